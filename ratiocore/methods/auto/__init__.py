"""The method `auto`."""

from .model import METHODS

__all__ = ["METHODS"]
