"""numba's cache, in a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ratiocore

HEAD = "from ratiocore.compiled import kernel\n"


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "ratiocore"
    copy.mkdir()
    for name in ("__init__.py", "compiled.py"):
        shutil.copy(Path(ratiocore.__file__).with_name(name), copy)
    caller = "from ratiocore.callee import callee\n@kernel\ndef caller(): return callee()"
    (copy / "caller.py").write_text(HEAD + caller)
    return copy


def called(package, value, **environment):
    (package / "callee.py").write_text(f"{HEAD}@kernel\ndef callee(): return {value}")
    program = "from ratiocore.caller import caller as c; print(c(), len(c.stats.cache_hits))"
    command = [sys.executable, "-B", "-c", program]
    printed = subprocess.check_output(command, cwd=package.parent, env=os.environ | environment)
    return tuple(map(int, printed.split()))


def test_an_edited_callee_in_another_file_is_compiled_anew(package):
    assert [called(package, value) for value in (1, 1, 2)] == [(1, 0), (1, 1), (2, 0)]


def test_kernels_run_where_no_cache_can_be_written(package):
    (blocked := package / "__pycache__").touch()
    assert called(package, 7, XDG_CACHE_HOME=str(blocked), NUMBA_CACHE_DIR=str(blocked)) == (7, 0)
