"""The docs are current, and their commands and scripts run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs.generate import PAGES
from tests.support import FIXTURES, ROOT

DOCUMENTS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_document = pytest.mark.parametrize("document", DOCUMENTS, ids=lambda path: path.name)


def blocks(document, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", document.read_text())


@pytest.mark.parametrize("name", PAGES)
def test_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text() == PAGES[name](), "run `make docs`"


@pytest.mark.parametrize(
    "document",
    [each for each in DOCUMENTS if re.search("```(console|python)", each.read_text())],
    ids=lambda path: path.name,
)
def test_examples_run(document, tmp_path):
    """A command exits with 0, or as its comment says; and its output holds each piece shown between `...`."""
    (tmp_path / "fixtures").symlink_to(FIXTURES)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for text in blocks(document, "toml"):
        (tmp_path / "example.toml").write_text(text)
    for command, shown in re.findall(
        r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(document, "console"))
    ):
        outcome = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert outcome.returncode == int(command.partition("# status ")[2] or 0), (command, outcome.stderr)
        for piece in shown.split("..."):
            assert " ".join(piece.split()) in " ".join(outcome.stdout.split()), command
    subprocess.run([sys.executable, "-c", "".join(blocks(document, "python"))], cwd=tmp_path, check=True)


@each_document
def test_links_lead_somewhere(document):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", document.read_text())
    assert [target for target in targets if not (document.parent / target).exists()] == []
