"""Each rule about the host's behaviour: a trace that shows it, and the small change that makes it legal."""

import pytest

from tests.support import FOUNDING, SYNTHETIC, event_rows, found, only, steady

RCP, CROSSED, C60 = (
    path.read_text()
    for path in (SYNTHETIC / "rcp-opencl.atp", FOUNDING / "cross-context-wait.atp", FOUNDING / "two-queues-c60.atp")
)
CASES = [
    ("blocking-write", RCP, "0x4000;CL_TRUE", "0x4000;CL_FALSE"),
    ("persistent-map-read", RCP, "CL_MAP_READ", "CL_MAP_WRITE"),
    ("host-memory-argument", RCP, "Ellesmere", "Carrizo"),
    ("host-memory-argument", RCP, "8;[0x4000]", "8;[0x4100]"),
    ("deprecated-call", RCP, "OpenCL 2.1", "OpenCL 1.2"),
    ("redundant-sync", RCP, "( 0x1000;0x900;0;", "( 0x1000;0x900;CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;"),
    ("cross-context-wait", CROSSED, "( 0x10001;0x9001", "( 0x10000;0x9001"),
    ("cross-queue-stall", C60, "CL_TRUE", "CL_FALSE"),
    ("serialized-by-profiler", (FOUNDING / "slow-start.atp").read_text(), "ProfilerVersion=2.5", "ProfilerVersion=5.2"),
]


@pytest.mark.parametrize(("rule", "text", "old", "new"), CASES, ids=[case[0] for case in CASES])
def test_hit_and_near_miss(load, rule, text, old, new):
    assert len(found(load(text), rule)) == 1
    assert found(load(text.replace(old, new)), rule) == []


def test_failed_calls(load):
    assert [each["status"] for each in only(load(RCP), "failed-call").evidence] == [
        "CL_INVALID_KERNEL_NAME",
        "CL_INVALID_WORK_GROUP_SIZE",
    ]
    assert found(load(C60), "failed-call") == []


def test_a_released_object_is_no_leak(load):
    text = (SYNTHETIC / "rcp-hsa.atp").read_text()
    assert only(load(text), "resource-leak").evidence[0]["name"] == "hsa_signal_create"
    assert found(load(text.replace("hsa_signal_store_relaxed", "hsa_signal_destroy")), "resource-leak") == []


def test_waiting_behind_another_queue_is_no_launch_delay(load):
    waiting = [["k", 0, 10_000 * n, 10_000 * n + 1, 10_000 * n + 5000, 10_000 * n + 5100] for n in range(5)]
    assert only(load(event_rows(*waiting)), "launch-delay").count == 5
    assert found(load(event_rows(*waiting, *steady(5, "other", 4980, 10_000, queue=1))), "launch-delay") == []


@pytest.mark.parametrize(("first", "count"), [(900, 1), (300, 0)])
def test_slow_first_launch(load, first, count):
    assert len(found(load(event_rows(*steady(1, length=first), *steady(5)[1:])), "slow-first-launch")) == count


def test_where_a_queues_time_went(load):
    rows = [["a", 0, 0, 1, 10, 110], ["WriteBuffer", 1, 20, 21, 60, 160], ["a", 0, 300, 301, 330, 430]]
    queue, copies = load(event_rows(*rows)).summary("queue").to_dict("records")
    parts = ("busy_ns", "waiting_behind_ns", "waiting_idle_ns", "nothing_submitted_ns", "copy_overlap_ns")
    assert [queue[part] for part in parts] == [200_006, 0, 40_000, 189_997, 0]
    assert [copies[part] for part in parts] == [100_003, 40_000, 0, 290_000, 50_003]
