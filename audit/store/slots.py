"""What the tasks leave for each other in the staging folder."""

import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Flags, Floats, Ints, Rows
from ratiocore.census.edits import Decision
from ratiocore.census.ids import Keys
from ratiocore.errors import Remark
from ratiocore.methods.fitting import Recalled
from ratiocore.pipeline import Prepared
from ratiocore.results.imputations import Imputations
from ratiocore.results.reasons import Failure
from ratiocore.simulation.design import Design
from ratiocore.simulation.protocols import Scenario
from ratioflow.audit.store.staging import Slot
from ratioflow.intake.sources.extract import Extract

EXTRACT = Slot[Extract]("extract")
SIDE_INPUTS = Slot[dict[str, str]]("side inputs")
DECISIONS = Slot[dict[str, Decision]]("decisions")
STALE = Slot[list[Remark]]("stale")
IS_COPY = Slot[bool]("copy")  # the database began as the parent's, so the rows are the same
IDS = Slot[pa.ChunkedArray]("ids")
ID_ORDER = Slot[tuple[Keys, Ints]]("id order")
DECIDED = Slot[Prepared]("decided")
DOUBTS = Slot[pd.DataFrame]("doubts")
PREPARED = Slot[Prepared]("prepared")  # with the corrections and stand-ins too
WANTED = Slot[Flags]("wanted")  # in a rerun, the blocks that bear on its scope
FAILED_VALIDATION = Slot[dict[str, dict[int, Failure]]]("failed validation")

# By target and level
LIMITS = Slot[Rows]("limits")
FITS = Slot[Rows]("fits")

# By target
FIT_CHECKSUMS = Slot[pa.Array]("fit checksums")
RECALLED = Slot[Recalled | None]("recalled")
IMPUTED = Slot[Imputations]("imputed")
GAPS = Slot[Ints]("gaps")
LEVEL_TOTALS = Slot[dict[str, Floats]]("level totals")
MODEL_NAMES = Slot[list[str]]("model names")
FAILURES = Slot[dict[int, Failure]]("failures")

TABLE_PART = Slot[pa.Table]("table")  # by audit table and target

# Of a simulation
DESIGN = Slot[Design]("design")
SCENARIO_COUNT = Slot[int]("scenarios")
SCENARIO = Slot[Scenario]("scenario")  # by number
TERMS = Slot[dict[int, list[Floats]]]("terms")  # by task of the round
