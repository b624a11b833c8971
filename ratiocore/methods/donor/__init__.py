"""`donor`: all of a record's gaps from one near, sound record, scaled by size."""
