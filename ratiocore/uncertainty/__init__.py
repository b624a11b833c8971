"""Intervals for imputed values, and standard errors for totals."""
