"""What a method is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa

from ratiocore.arrays import Flags
from ratiocore.estimators.estimator import Estimator
from ratiocore.settings import Tuning

if TYPE_CHECKING:
    from ratiocore.results.ledger import Ledger
    from ratiocore.study import Study


class Model(Protocol):
    """What a method learned about one target, beyond a ratio for each domain."""

    def predict(self, study: "Study", ledger: "Ledger") -> None:
        """Move the ratio's values in `ledger`, step by step, in the leaves that were learned."""

    def tables(self, study: "Study") -> dict[str, pa.Table]:
        """Audit tables by name. A run adds the columns `target` and `run_id`."""


@dataclass(frozen=True)
class Method:
    """Every method fits a ratio in each domain. Some go on to learn a model from there."""

    summary: str
    estimator: Estimator
    min_donors: int = 10
    fence: float = inf  # the multiplier of the IQR
    guarded: bool = False  # gross errors, true zeros and large businesses get their own handling
    learn: Callable[["Study", Flags], Model] | None = None  # takes the leaves that use the method
    own_keys: tuple[str, ...] = ()  # the settings that only this method reads

    def reads(self, key: str) -> bool:
        """Whether the setting makes any difference to this method, as it is tuned."""
        if key in ("stages", "stop", "sequence"):
            return key in self.own_keys
        if self.estimator.weight == "none" and key == "gamma":
            return self.estimator.start != "median"
        return self.estimator.weight != "none" or key not in ("c", "scale", "tolerance")

    def tuned(self, tuning: Tuning) -> "Method":
        """The method with the user's settings in place of its own."""

        def given(*keys: str) -> dict[str, object]:
            return {key: value for key in keys if (value := getattr(tuning, key)) is not None}

        changes = given("gamma", "weight", "scale", "c", "start", "tolerance")
        estimator = replace(self.estimator, **changes)  # type: ignore[arg-type]
        return replace(self, estimator=estimator, **given("min_donors", "fence"))  # type: ignore[arg-type]
