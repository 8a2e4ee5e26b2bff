import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pandas as pd
import pytest

import tracedoctor
from benchmarks.writers import WRITERS, healthy
from tests.support import FOUNDING, cli
from tracedoctor.batches import jobs


@pytest.fixture
def tree(tmp_path):
    return shutil.copytree(FOUNDING, tmp_path / "tree")


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_index_and_tables(tree, tmp_path):
    (tree / "notes.txt").write_text("no export")
    (tree / "cut.atp").write_bytes((FOUNDING / "slow-start.atp").read_bytes()[:900])
    outcome = cli("batch", tree, "-o", tmp_path / "out")
    index = pd.read_parquet(tmp_path / "out" / "index.parquet").set_index("run")
    assert outcome.exit_code == 2 and len(index) == 11
    assert index.status[["cut.atp", "shared-end.txt", "fetch-size.tsv"]].tolist() == ["unreadable", "error", "warning"]
    assert index.kernel_ns["fetch-size.tsv"] == 395_880 + 1_874_700
    assert (
        "launch-delay"
        in pd.read_parquet(tmp_path / "out" / "findings.parquet").query("run == 'slow-start.atp'").rule.tolist()
    )
    assert (
        pd.read_parquet(tmp_path / "out" / "kernels.parquet").query("run == 'slow-start.atp'").calls.tolist()
        == [12] * 3
    )


def test_a_rerun_does_only_what_changed(tree, monkeypatch):
    def skipped(**settings):
        return tracedoctor.batch(tree, tree / "out", **settings).skipped

    assert [skipped(), skipped()] == [0, 10]
    (tree / "shared-end.txt").write_text("start,end\n10,21\n")
    (tree / "slow-start.atp").unlink()
    next((tree / "out" / "reports").glob("prompt*")).unlink()
    assert skipped() == 7 and len(list((tree / "out" / "reports").iterdir())) == 9
    assert skipped(device="Tahiti") == 0
    monkeypatch.setattr(jobs, "VERSION", "next")
    assert skipped(device="Tahiti") == 0


@pytest.mark.skipif(sys.platform != "linux", reason="the patch reaches only forked workers")
def test_a_crashed_worker_is_one_row(tree, tmp_path, monkeypatch):
    write_report = jobs.write_report
    monkeypatch.setattr(
        jobs,
        "write_report",
        lambda runs, *rest: os._exit(9) if "c60" in runs[0].files[0] else write_report(runs, *rest),
    )
    index = tracedoctor.batch(tree, tmp_path / "out", jobs=2).index
    assert len(index) == 10 and index.run[index.why.notna()].tolist() == ["two-queues-c60.atp"]


def test_a_killed_batch_resumes_to_the_same_index(tmp_path):
    for copy in range(8):
        shutil.copytree(FOUNDING, tmp_path / "tree" / str(copy))
    command = [sys.executable, "-m", "tracedoctor", "batch", tmp_path / "tree", "-o", tmp_path / "out"]
    with subprocess.Popen(command, start_new_session=True) as process:
        until(lambda: len(list((tmp_path / "out").glob(".results/*.json"))) > 5)
        os.killpg(process.pid, signal.SIGKILL)
    resumed, whole = (tracedoctor.batch(tmp_path / "tree", tmp_path / out) for out in ("out", "whole"))
    assert 5 < resumed.skipped < 80 and resumed.index.equals(whole.index) and resumed.kernels.equals(whole.kernels)
    assert (tmp_path / "out" / "index.html").read_text() == (tmp_path / "whole" / "index.html").read_text()


def test_the_rank_that_stands_apart(tmp_path):
    # The last is much faster too, but it is another program.
    for rank, (share, kernels) in enumerate([(0.5, 4), (0.51, 4), (0.49, 4), (0.52, 4), (0.9, 4), (0.1, 40)]):
        work = healthy("pytorch", 80, kernels=kernels)
        work.end = work.start + ((work.end - work.start) * share).astype(int)
        (folder := tmp_path / "tree" / f"rank{rank}").mkdir(parents=True)
        WRITERS["pytorch"](work, folder)
    index = tracedoctor.batch(tmp_path / "tree", tmp_path / "out").index
    assert index.run[index.stands_apart.notna()].tolist() == ["rank4/trace.json"]


def test_odd_names_stay_inside_the_output(write, tmp_path):
    for name in ("a\\..\\..\\up.csv", "a b#?.csv", "a_b__.csv", "x" * 240, os.fsdecode(b"caf\xe9.csv")):
        write("name,start,end\n../../k,10,21\n", f"tree/{name}")
    index = tracedoctor.batch(tmp_path / "tree", tmp_path / "out").index
    assert sorted(tmp_path / "out" / report for report in index.report) == sorted(
        (tmp_path / "out" / "reports").iterdir()
    )
    assert index.report.nunique() == 5


def test_on_a_dask_cluster(tree, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    dask, announced = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        announced,
    ]
    with ExitStack() as stack:
        for role in (["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2):
            process = stack.enter_context(subprocess.Popen([*dask, *role, *local], stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
        until(lambda: announced.exists() and announced.read_text().rstrip().endswith("}"))
        monkeypatch.chdir(tmp_path)
        remote = tracedoctor.batch("tree", "remote", scheduler=json.loads(announced.read_text())["address"])
    assert (
        remote.index.equals(tracedoctor.batch("tree", "local").index)
        and len(list((tmp_path / "remote" / "reports").iterdir())) == 10
    )
