"""The project as a user installs it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

from harness import environment

ROOT = Path(__file__).parents[1]
FOLDERS = ["audit", "ratioflow", "expectations", "flows", "intake", "ratiocore", "tasks"]
UV = os.environ.get("UV") or shutil.which("uv")


@pytest.mark.skipif(not UV or not (ROOT / ".git").exists(), reason="needs uv and a git checkout")
@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_with_nothing_compiled(tmp_path):
    def call(*command, **options):
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert ran.returncode == 0, ran.stderr
        return ran.stderr

    call("git", "clone", ROOT, "clone")
    call(UV, "build", "--wheel", "--out-dir", "dist", "clone")
    call(UV, "venv", "--python", sys.executable, "env")
    call(UV, "pip", "install", "--python", "env", "--no-deps", *tmp_path.glob("dist/*.whl"))
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    sources = [
        f for folder in FOLDERS for f in (tmp_path / "clone" / folder).rglob("*") if f.is_file()
    ]
    installed = [
        f for f in packages.glob("ratio[cf]???/**/*") if f.is_file() and f.suffix != ".pyc"
    ]
    assert sorted(f.name for f in installed) == sorted(f.name for f in sources)
    shutil.rmtree(tmp_path / "clone")
    assert {p.name for p in packages.glob("[a-z]*") if "-" not in p.name} == {
        "ratiocore",
        "ratioflow",
    }
    # The libraries come from this environment, without its hook for the editable ratioflow.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    printed = call(
        "env/bin/ratioflow", "demo", "--rows", "2000", env=environment(tmp_path / "home")
    )
    assert "Compiling the numerical loops" in printed
    assert "is complete: 2,000 records" in printed


def test_the_version_is_the_projects(ratioflow):
    stated = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert ratioflow("--version").out == f"ratioflow {stated}\n"
