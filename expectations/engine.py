"""Runs expectations on a frame, with nothing written to disk or sent anywhere."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.expectation import Expectation

RESULT_FORMAT = {"result_format": "COMPLETE", "partial_unexpected_count": 0}


@dataclass(frozen=True)
class Verdict:
    success: bool
    unexpected: list[int] | None  # the frame's index at fault; None if it judges a whole column
    raised: bool  # the expectation could not be evaluated, which says nothing of the data


class Engine:
    def __init__(self) -> None:
        logging.getLogger("great_expectations").setLevel(logging.CRITICAL)  # it logs values
        settings = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        )
        context = gx.get_context(project_config=settings, mode="ephemeral")
        asset = context.data_sources.add_pandas("ratioflow").add_dataframe_asset("frame")
        self._batches = asset.add_batch_definition_whole_dataframe("whole")
        self.results: list[dict[str, Any]] = []

    def judge(
        self, suite: str, frame: pd.DataFrame, expectations: Sequence[Expectation]
    ) -> list[Verdict]:
        """A verdict for each expectation, in the order given."""
        numbered = [e.copy(update={"meta": {"place": n}}) for n, e in enumerate(expectations)]
        batch = self._batches.get_batch({"dataframe": frame})
        with warnings.catch_warnings(action="ignore"):
            outcome = batch.validate(
                gx.ExpectationSuite(suite, numbered), result_format=RESULT_FORMAT
            )
        verdicts = {}
        for result in outcome.results:
            asked, info = result.expectation_config, result.exception_info or {}
            assert asked is not None
            raised = bool(info.get("raised_exception", bool(info)))
            unexpected = result.result.get("unexpected_index_list")
            verdicts[(asked.meta or {})["place"]] = Verdict(
                bool(result.success), unexpected, raised
            )
            self.results.append(
                {
                    "suite": suite,
                    "type": asked.type,
                    "kwargs": {k: v for k, v in asked.kwargs.items() if k != "batch_id"},
                    "success": bool(result.success),
                    "element_count": result.result.get("element_count"),
                    "unexpected_count": result.result.get("unexpected_count"),
                }
            )
        return [verdicts[place] for place in range(len(numbered))]
