"""The method `boost`."""

from .model import METHODS

__all__ = ["METHODS"]
