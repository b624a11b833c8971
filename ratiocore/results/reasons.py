"""Why a gap stayed one, why a value is suspect, and why a domain failed."""

from dataclasses import dataclass
from enum import IntEnum


class Reason(IntEnum):
    """Why a gap stayed one."""

    FILLED = 0
    NO_PREDICTOR = 1
    TOO_FEW_DONORS = 2
    FIT_FAILED = 3
    UNREADABLE = 4
    EXPECTATION = 5
    GATE = 6
    UNDETERMINED = 7


REASONS = {
    Reason.FILLED: None,
    Reason.NO_PREDICTOR: "no predictor is reported and positive",
    Reason.TOO_FEW_DONORS: "too few donors at every level",
    Reason.FIT_FAILED: "domain failed: a fit failed",
    Reason.UNREADABLE: "domain failed: unreadable amount",
    Reason.EXPECTATION: "domain failed: an expectation was not met",
    Reason.GATE: "domain failed: quality gate",
    Reason.UNDETERMINED: "no balance rule determines an allowed value",
}


class Suspicion(IntEnum):
    NONE = 0
    DISAGREEMENT = 1
    BEYOND_DONORS = 2
    INHERITED = 3
    FORCED = 4
    ONE_DONOR = 5


SUSPICIONS = {
    Suspicion.NONE: None,
    Suspicion.DISAGREEMENT: "another predictor gives a value over 30 times different",
    Suspicion.BEYOND_DONORS: "the predictor is over 10 times the donors', lone giants aside",
    Suspicion.ONE_DONOR: "a single donor more than doubles the ratio above the fence",
    Suspicion.INHERITED: "a balance made it from a suspect value",
    Suspicion.FORCED: "a balance or bound made it over 30 times the model's value",
}


@dataclass(frozen=True)
class Failure:
    """Why a domain failed. The message has no value of any record."""

    reason: Reason
    message: str
