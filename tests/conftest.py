import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real tables, which belong to others and are not part of the project."""
    beside = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("RATIOFLOW_REAL_DATA", beside))
    if not folder.is_dir():
        pytest.skip(f"no real tables in {folder}; RATIOFLOW_REAL_DATA names their folder")
    return folder
