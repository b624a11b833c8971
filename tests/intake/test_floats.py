import struct

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratiocore.errors import InputError
from ratioflow.intake.sources.floats import as_typed

FRAME = pd.DataFrame(
    {"id": [1.0, 2.0], "code": [47.3, 47.11], "sales": [1234.6, None], "costs": [-0.1, 8e3]}
)
RECORDS = [("1", "47.3", 1234.6, -0.1), ("2", "47.11", None, 8000)]


def write_short_xport(frame, path, length=4):
    """As SAS writes numbers of a LENGTH under 8, which pyreadstat cannot."""
    pyreadstat.write_xport(frame, path, file_format_version=5)
    data = bytearray(path.read_bytes())
    for n in range(frame.shape[1]):
        struct.pack_into(">h", data, 640 + 140 * n + 4, length)
        struct.pack_into(">i", data, 640 + 140 * n + 84, length * n)
    start = data.index(b"HEADER RECORD*******OBS") + 80
    cells = b"".join(data[start + 8 * n :][:length] for n in range(frame.size))
    path.write_bytes(data[:start] + cells.ljust(80))


WRITERS = {
    "dta": lambda frame, path: frame.astype("float32").to_stata(path, write_index=False),
    "parquet": lambda frame, path: frame.astype("float32").to_parquet(path),
    "xpt": write_short_xport,
}


@pytest.mark.parametrize("ending", WRITERS)
def test_short_floats_give_the_codes_and_amounts_as_typed(load, tmp_path, ending):
    WRITERS[ending](FRAME, tmp_path / f"a.{ending}")
    assert load(path=f"a.{ending}").records == RECORDS


@pytest.mark.parametrize("ending", WRITERS)
def test_an_id_too_long_for_its_float_is_refused(load, tmp_path, ending):
    WRITERS[ending](FRAME.assign(id=[1.0, 123456789.0]), tmp_path / f"a.{ending}")
    with pytest.raises(InputError, match=r"row 2, column 'id': .* loses digits"):
        load(path=f"a.{ending}")


@given(st.integers(-99_999, 99_999), st.integers(0, 4), st.integers(4, 7))
def test_five_digits_survive_any_sas_length_from_four(digits, decimals, length):
    typed = float(f"{digits}e-{decimals}")
    cut = struct.unpack(">d", struct.pack(">d", typed)[:length].ljust(8, b"\0"))
    assert as_typed(np.array(cut), 8 * length - 11) == [typed]
