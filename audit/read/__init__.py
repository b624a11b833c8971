"""Explaining, comparing, verifying and exporting a published run."""
