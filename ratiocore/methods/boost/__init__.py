"""The method `boost`."""

from ratiocore.methods.boost.model import METHODS

__all__ = ["METHODS"]
