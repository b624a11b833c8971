"""The method's settings. matching.py chooses the donors, and taking.py enters their values."""

from dataclasses import dataclass

from ratiocore.methods.ratio import Ratio

USUAL_MAX_USES = 5


@dataclass(frozen=True)
class NearestDonor(Ratio):
    """To each target it is the default ratio, which tells what to expect of a gap.

    A donor serves several targets, so donors are matched once, before any target is fitted.
    """

    own_keys = ("max_uses",)


NEAREST_DONOR = NearestDonor("the values of one near, sound record, scaled by size")
