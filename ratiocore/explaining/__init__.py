"""How a record's values, or a domain's fits, came about, for a run and the library alike."""
