"""The wheel, and an install from git, do the main job from outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import FOUNDING, ROOT


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), "--quiet", "--no-deps"], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_works(source, tmp_path):
    if source == "git":
        if not (ROOT / ".git").exists():
            pytest.skip("not a git checkout")
        package = f"git+{ROOT.as_uri()}"
    else:
        copy = shutil.copytree(
            ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "build", "out", "*.egg-info")
        )
        pip("wheel", copy, "--wheel-dir", tmp_path)
        [package] = tmp_path.glob("*.whl")
    pip("install", package, "--target", tmp_path / "site")
    assert {path.name.partition("-")[0] for path in (tmp_path / "site").iterdir()} == {"bin", "tracedoctor"}

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.run(
            [sys.executable, *map(str, arguments)], cwd=tmp_path, env=environment, capture_output=True, text=True
        ).stdout

    assert run("-c", "import tracedoctor.templates as t; print(t.__file__)").startswith(str(tmp_path / "site"))
    program, sides = (
        tmp_path / "site" / "bin" / "tracedoctor",
        (FOUNDING / "prompt-start.atp", FOUNDING / "slow-start.atp"),
    )
    assert "Wrote" in run(program, "report", FOUNDING) and "launch-delay" in (tmp_path / "report.html").read_text()
    assert "**Regression:**" in run(program, "compare", *sides, "--format", "markdown")
