"""Making, publishing and keeping runs."""
