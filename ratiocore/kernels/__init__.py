"""The compiled loops of the ratio methods."""
