"""Finding the reported values that are wrong."""
