"""Each rule about time, with a hit and a legal near miss."""

import pytest

from tests.support import FOUNDING, alarms, csv_text, event_rows, found, launched, only, steady, torch_trace

QUEUED, SUBMIT, START, END = range(2, 6)


def changed(rows, row, **stamps):
    for stage, value in stamps.items():
        rows[row][{"queued": QUEUED, "submit": SUBMIT, "start": START, "end": END}[stage]] = value
    return rows


def backlog(count=8):
    """All queued at once, and run back to back for 100 us each."""
    return [["k", 0, n, n + 0.5, 100 + 101 * n, 200 + 101 * n] for n in range(count)]


def trust(run, row):
    return run.commands.loc[row, ["duration_trust", "timeline_trust", "wait_trust"]].tolist()


def test_missing_timestamp(load):
    run = load(event_rows(*changed(steady(5), 2, end="0")))
    assert alarms(run) == [("missing-timestamp", "error")] and run.summary().timed_calls[0] == 4
    assert trust(load(event_rows(*changed(steady(5), 2, queued="0"))), 2) == ["ok", "ok", "wrong"]


def test_a_rebased_log_and_an_uncollected_stage_are_not_missing(load):
    assert alarms(load(event_rows(*changed(steady(5), 0, submit=0, start=0), origin=0))) == []
    assert alarms(load(event_rows(*([name, queue, "0", "0", *rest] for name, queue, _, _, *rest in steady(5))))) == []
    assert alarms(load(event_rows(*changed(steady(5), 3, start="0"), origin=0))) == [("missing-timestamp", "error")]


def test_a_stage_that_repeats_queued_was_never_reported(load):
    text = (FOUNDING / "prompt-start.atp").read_text()
    unreported = text.replace("88400001008000", "88400001000000", 1).replace("88400001528000", "88400001000000")
    assert alarms(load(unreported)) == [("missing-timestamp", "error")]
    assert alarms(load(text.replace("88400001001000", "88400001000000"))) == []


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ({"submit": 2050}, ["ok", "ok", "wrong"]),
        ({"queued": 2005}, ["ok", "ok", "wrong"]),
        ({"start": 1500}, ["wrong", "wrong", "wrong"]),
        ({"queued": 2500}, ["wrong", "wrong", "wrong"]),
    ],
)
def test_stage_order_spoils_only_what_it_must(load, stamps, expected):
    run = load(event_rows(*changed(steady(5), 2, **stamps)))
    assert alarms(run) == [("stage-order", "error")] and trust(run, 2) == expected and trust(run, 3) == ["ok"] * 3


def test_ties_between_stages_are_legal(load):
    assert alarms(load(event_rows(*changed(steady(5), 2, submit=2000, start=2000)))) == []


def test_negative_duration(load):
    run = load(event_rows(*changed(steady(5), 2, end=2009)))
    assert alarms(run) == [("negative-duration", "error")]
    assert run.summary()[["total_ns", "reported_total_ns"]].values.tolist() == [[400_012, 400_012 - 997]]
    assert alarms(load(event_rows(*steady(5)[::-1]))) == []


def test_overlap_blames_the_command_that_covers_others(load):
    run = load(event_rows(*changed(backlog(), 2, end=750)))
    assert alarms(run) == [("queue-overlap", "error")] and only(run, "queue-overlap").rows.tolist() == [2]


@pytest.mark.parametrize(("row", "stamps"), [(3, {"end": 550}), (4, {"start": 460})])
def test_of_two_that_overlap_the_unusual_one_is_blamed(load, row, stamps):
    assert only(load(event_rows(*changed(backlog(), row, **stamps))), "queue-overlap").rows.tolist() == [row]


def test_legal_overlap(load):
    assert only(load(event_rows(*changed(backlog(), 3, end=508))), "queue-overlap").severity == "note"
    assert alarms(load(event_rows(*steady(4), *steady(4, queue=1)))) == []
    assert alarms(load(event_rows(*changed(backlog(), 2, end=750)), out_of_order=True)) == []
    assert alarms(load(event_rows(*changed(backlog(), 3, end=550)), threshold="overlap=50us")) == []


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("cudaLaunchKernel", ["error"]),
        ("hipLaunchKernel", ["warning"]),
        ("cudaLaunchKernelExC", []),
        ("cudaGraphLaunch", []),
    ],
)
def test_overlap_depends_on_what_the_launch_promises(load, call, expected):
    run = load(torch_trace(*launched(1, 0, 20, call=call), *launched(2, 10, 50, call=call)))
    assert [severity for _, severity in alarms(run)] == expected


def test_reorder_blames_the_command_that_moved(load):
    run = load(event_rows(*changed(backlog(), 2, start=2000, end=2100)))
    assert alarms(run) == [("queue-reorder", "error")] and only(run, "queue-reorder").rows.tolist() == [2]
    assert trust(run, 2) == ["ok", "wrong", "wrong"]
    assert alarms(load(event_rows(*([name, queue, 0, 1, *rest] for name, queue, _, _, *rest in backlog()[::-1])))) == []


def test_shared_end(load):
    run = load(event_rows(*changed(backlog(), 2, start=403, end=503)))
    assert alarms(run) == [("shared-timestamps", "error")] and only(run, "shared-timestamps").rows.tolist() == [2, 3]


def test_no_estimate_where_it_does_not_fit(load):
    run = load(event_rows(["a", 0, 0, 90, 100, 200], ["b", 0, 1, 95, 110, 200]))
    assert only(run, "shared-timestamps").estimate is None and "guess" not in only(run, "shared-timestamps").message


def test_ties_on_a_microsecond_timer_are_legal(load):
    assert alarms(load(torch_trace(*launched(1, 0, 20, 2), *launched(2, 6, 20, 2)))) == []


def test_a_clock_offset_is_one_finding_and_spares_durations(load):
    run = load(torch_trace(*(event for n in range(9) for event in launched(n + 1, 100 * n, 100 * n - 3000))))
    assert alarms(run) == [("clock-mismatch", "error")] and only(run, "clock-mismatch").count == 9
    assert (run.trust["duration"], run.trust["timeline"]) == ("ok", "wrong")


def test_a_kernel_may_start_before_its_launch_returns(load):
    assert (
        alarms(load(torch_trace(*(event for n in range(9) for event in launched(n + 1, 100 * n, 100 * n + 1))))) == []
    )


@pytest.mark.parametrize(("returned", "expected"), [(30, [("clock-mismatch", "error")]), (61, [])])
def test_a_kernel_must_end_before_the_wait_for_it(load, returned, expected):
    wait = ("cuda_runtime", "cudaDeviceSynchronize", 8, returned - 8, {"correlation": 2})
    assert alarms(load(torch_trace(*launched(1, 0, 10), wait))) == expected


def test_host_stamps_on_another_epoch(load):
    rows = [
        [name, queue, queued, submit, start + 10**15, end + 10**15]
        for name, queue, queued, submit, start, end in steady(5)
    ]
    run = load(event_rows(*rows))
    assert alarms(run) == [("clock-mismatch", "error")] and (run.trust["duration"], run.trust["wait"]) == (
        "ok",
        "wrong",
    )


def test_zero_duration(load):
    assert alarms(load("start,end\n1001,90004\n100007,100007\n200001,290009\n")) == [("coarse-timestamps", "error")]
    run = load(torch_trace(*launched(1, 0, 20, 0), *launched(2, 30, 50, 1)))
    assert only(run, "coarse-timestamps").severity == "note"


def test_a_coarse_timer_but_not_round_numbers(load):
    steps = [(10**9 + 10**7 * n, 10**9 + 10**7 * n + 10**6 * (1 + n % 2)) for n in range(30)]
    assert alarms(load(csv_text("start,end", steps))) == [("coarse-timestamps", "warning")]
    assert alarms(load(csv_text("start,end", [(start, start + 10**6) for start, _ in steps]))) == []


def test_exponents_are_coarse_only_if_digits_were_lost(load):
    run = load("start,end\n8.1097E+14,8.1097E+14\n")
    assert alarms(run) == [("coarse-timestamps", "error")] and run.summary().total_ns.isna().all()
    assert alarms(load("start,end\n8.10970000000001E+14,8.10970000012345E+14\n")) == []


def test_a_duration_column_survives_a_spreadsheet(load):
    run = load("Index,KernelName,gpu-id,queue-id,BeginNs,EndNs,DurationNs\n0,k,1,0,8.1097E+14,8.1097E+14,5573\n")
    assert run.summary().total_ns.tolist() == [5573] and (run.trust["duration"], run.trust["timeline"]) == (
        "ok",
        "wrong",
    )


@pytest.mark.parametrize(("end", "expected"), [(60, [("marker-misses-work", "warning")]), (111, [])])
def test_marker(load, end, expected):
    assert alarms(load(event_rows(*steady(1), ["clEnqueueMarker", 0, 2, 3, end, end]))) == expected


@pytest.mark.parametrize(
    ("device", "expected"), [("C-60", ["error"]), ("Cypress", ["warning"]), ("Cayman", []), ("Tahiti", [])]
)
def test_concurrency(load, device, expected):
    run = load(event_rows(*steady(2), *steady(2, length=50, queue=1)), device=device)
    assert [each.severity for each in found(run, "impossible-concurrency")] == expected


@pytest.mark.parametrize(("end", "expected"), [(101_001, [("impossible-rate", "error")]), (10_000_001, [])])
def test_transfer_rate(load, end, expected):
    assert alarms(load(f"name,bytes,start,end\nWriteBuffer,{2**26},100000,{end}\n", device="Tahiti")) == expected


def test_wall_time(load):
    assert alarms(load(event_rows(*backlog()), wall_time="500us")) == [("impossible-rate", "error")]
    assert alarms(load(event_rows(*steady(1), *steady(1, queue=1), *steady(1, queue=2)), wall_time="150us")) == []


def test_a_slow_map_that_copies_is_legal(load):
    text = (FOUNDING / "two-queues-c60.atp").read_text()
    assert found(load(text), "slow-zero-copy") and not found(
        load(text.replace("copy = True", "copy = False")), "slow-zero-copy"
    )


def launches(count):
    return [event for n in range(count) for event in launched(n + 1, 100 * n, 100 * n + 10)]


def test_a_launch_without_a_kernel(load):
    events = launches(9)
    assert only(load(torch_trace(*events[:9], *events[10:])), "missing-records").evidence[0]["correlation"] == 5
    assert alarms(load(torch_trace(*events[:-1]))) == []


def test_launches_during_graph_capture_have_no_kernels(load):
    events = launches(9)
    capture = [("cuda_runtime", f"cudaStream{edge}Capture", at, 1, {}) for edge, at in (("Begin", 390), ("End", 420))]
    assert alarms(load(torch_trace(*events[:9], *events[10:], *capture))) == []


def test_no_device_work(load):
    assert alarms(load(torch_trace(("cpu_op", "aten::add", 0, 5, {})))) == [("no-device-work", "error")]
    assert alarms(load("name,start,end\n")) == [("no-device-work", "error")]
    assert alarms(load("name,start,end\nReadBuffer,10,21\n")) == []


@pytest.mark.parametrize(
    ("end", "expected"), [(1_790_000_000_000_000_000, [("impossible-rate", "error")]), (9 * 10**12, [])]
)
def test_a_command_may_last_an_hour_but_not_years(load, end, expected):
    assert alarms(load(f"start,end\n5000000000001,{end}\n")) == expected


def test_stage_order_without_a_start(load):
    assert alarms(load("queued,end\n5000000900001,5000000000004\n")) == [("stage-order", "error")]
