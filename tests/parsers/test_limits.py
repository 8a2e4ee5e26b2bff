"""Past a limit the refusal is quick and clear, in a process whose memory and CPU time are capped."""

import gzip
import resource
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support import REPORTED, cli


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    command = [sys.executable, "-m", "tracedoctor", "check", *map(str, arguments)]
    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True, timeout=120)


def assert_refused(outcome, limit):
    [line] = outcome.stderr.splitlines()
    assert outcome.returncode == 2 and f"--limit {limit}=N" in line


CASES = {
    "expansion": lambda: gzip.compress(b"start,end\n") + gzip.compress(b"1000,2000\n" * 10**6) * 2000,
    "line-length": lambda: b"name,start,end\n" + b"x" * 20 * 2**20,
    "json-nesting": lambda: b'{"traceEvents": [{"ph": "X", "args": ' + b'{"a":' * 10**5,
    "columns": lambda: b"start,end" + b",c" * 50_000 + b"\n1,2\n",
}


@pytest.mark.parametrize("limit", CASES)
def test_default_limits(write, limit):
    assert_refused(capped(write(CASES[limit]())), limit)


def test_unpacked_size(write):
    path = write((REPORTED / "healthy-first-launch.csv").read_bytes())
    with path.open("r+b") as file:
        file.truncate(17 * 2**30)
    assert_refused(capped(path), "unpacked-bytes")


def test_a_query_that_never_ends(tmp_path):
    with closing(sqlite3.connect(tmp_path / "endless.db")) as database:
        endless = "with recursive n(i) as (select 1 union all select i + 1 from n)"
        database.execute(f"create view OPS as {endless} select i BeginNs, i EndNs from n where i < 0")
    assert_refused(capped(tmp_path / "endless.db", "--limit", "query-seconds=1"), "query-seconds")


def test_a_limit_can_be_raised(write):
    path = write(b"start,end" + b",c" * 25_000 + b"\n10,21" + b"," * 25_000 + b"\n")
    assert cli("check", path).exit_code == 2 and cli("check", path, "--limit", "columns=30000").exit_code == 0
