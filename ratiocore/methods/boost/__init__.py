"""The method `boost`."""
