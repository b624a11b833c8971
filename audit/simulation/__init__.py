"""A simulation's folder and report."""
