"""The method `auto`."""

from ratiocore.methods.auto.model import METHODS

__all__ = ["METHODS"]
