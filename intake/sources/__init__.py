"""Files of each format, opened as tables that DuckDB can scan."""
