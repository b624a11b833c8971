"""The robust ratio: its specification in NumPy, and the compiled loops."""
