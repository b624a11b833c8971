"""The configuration file, and an extract's way into DuckDB."""
