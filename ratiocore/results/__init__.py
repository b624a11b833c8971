"""Imputed values, the steps that made them, and their tables."""
