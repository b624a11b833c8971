"""The run folder: its tables, publishing, reading and the report."""
