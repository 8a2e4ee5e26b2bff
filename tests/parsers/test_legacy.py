import pytest

import tracedoctor
from tests.support import FOUNDING, SYNTHETIC, alarms, by_name, only

RCP = (SYNTHETIC / "rcp-opencl.atp").read_text()


def test_threads_queues_and_boards():
    run = tracedoctor.load(SYNTHETIC / "rcp-opencl.atp")
    commands = run.commands
    assert commands.duration.tolist() == [30_007, 300_011, 40, 200_013, 210_017]
    assert commands.kind.tolist() == ["write", "kernel", "map", "kernel", "kernel"]
    assert commands.thread.tolist() == [100, 100, 100, 200, 200]
    assert commands.ordering.tolist() == ["promised"] * 3 + ["none"] * 2
    assert commands.grid[1] == 640 * 480 and commands.group.isna()[3]
    assert run.devices == ["Ellesmere", "Ellesmere #2"]
    assert run.calls.name[commands.call[2]] == "clEnqueueMapBuffer"
    assert (run.to_dict()["profiler_version"], run.to_dict()["driver_version"]) == ("5.6.7219", "2671.3")
    assert alarms(run) == []


def test_markers_nest_and_can_be_renamed():
    markers = by_name(tracedoctor.load(SYNTHETIC / "rcp-opencl.atp"), "marker")
    assert {name: row["total_ns"] for name, row in markers.items()} == {"frame one": 431_000, "upload done": 51_500}


def test_a_reused_handle_means_its_latest_creation():
    leak = only(tracedoctor.load(SYNTHETIC / "rcp-opencl.atp"), "resource-leak")
    assert leak.count == 6 and leak.calls.tolist()[-1] == 17


def test_hsa_packets_and_copies():
    run = tracedoctor.load(SYNTHETIC / "rcp-hsa.atp")
    kernels = run.commands[run.commands.kind == "kernel"]
    assert kernels.name.tolist() == ["saxpy(float, float*, float*)", "reduce<unsigned int>"]
    assert kernels.duration.tolist() == [100_003, 50_007]
    assert (kernels.grid.tolist(), kernels.group.tolist(), kernels.lds.tolist()) == (
        [2**20, 2**18],
        [256, 256],
        [512, 0],
    )
    assert run.summary("transfer")[["total_ns", "bytes"]].values.tolist() == [[10_007, 65_536]]
    assert by_name(run, "api")["hsa_amd_profiling_convert_tick_to_system_domain"]["total_ns"] == 201


def test_codexl_hsa_layout():
    assert by_name(tracedoctor.load(SYNTHETIC / "codexl-hsa.atp"))["&__vector_copy_kernel"]["total_ns"] == 803 + 811


def test_a_long_device_name_runs_into_the_next_field(load):
    run = load(RCP.replace("Ellesmere 0x3000", "Radeon_RX_Vega_M_GH_Graphics_Card0x3000"))
    assert run.kernel_dispatches == 3 and alarms(run) == []


def test_a_lost_line_is_reported_and_the_times_survive(load):
    run = load(RCP.replace("CL_SUCCESS = clSetKernelArg ( 0x3000;0;8;[0x4000] )\n", ""))
    assert alarms(run) == [("unread-rows", "error")] and run.kernel_dispatches == 3


def test_a_count_is_never_trusted(load):
    run = load(RCP.replace("200\n3\n66", "200\n999999999999\n66"))
    assert alarms(run) == [("unread-rows", "error")] and len(run.calls) == 20


def test_excluded_calls_rule_out_the_leak_check(load):
    run = load(RCP.replace("UserTimer", "CLExcludedAPIs=clReleaseKernel\nUserTimer"))
    assert "resource-leak" in run.unchecked.rule.tolist() and "resource-leak" not in run.findings.rule.tolist()


def test_stream_profiler_with_semicolons_inside_sizes():
    run = tracedoctor.load(SYNTHETIC / "stream-profiler.csv")
    row = by_name(run)["transpose"]
    assert (row["total_ns"], row["ALUInsts"], row["Wavefronts"]) == (1_250_000, 24, 4096)
    assert run.summary("transfer").bytes.tolist() == [2**20, 2**20] and alarms(run) == []


def test_occupancy_alone_is_a_run():
    rows = by_name(tracedoctor.load(SYNTHETIC / "hawaii.occupancy"))
    assert [rows[name]["occupancy_percent"] for name in ("spill_heavy", "tile_heavy", "light")] == [10, 30, 100]
    assert [rows[name]["occupancy_limiter"] for name in ("spill_heavy", "tile_heavy")] == [
        "vector registers",
        "local memory",
    ]


def test_a_trace_and_a_table_of_one_stem_are_two_runs(write, tmp_path):
    trace = write(RCP, "session.atp")
    write((FOUNDING / "fetch-size.tsv").read_bytes(), "session.csv")
    assert [run.format for run in tracedoctor.load_all(tmp_path)] == ["atp", "legacy-counters"]
    assert tracedoctor.load(trace).files == [str(trace)]


def test_a_trace_cut_before_its_times_is_refused(load):
    with pytest.raises(tracedoctor.UnreadableError, match=r"line \d+: .*before its timestamp section"):
        load(RCP[: RCP.index("=====ocl Timestamp")])


def test_commas_as_both_separator_and_decimal_mark(load):
    row = by_name(load("Method , ExecutionOrder , Time , FetchSize\nk__k1_Barts1 , 1 , 0,39588 , 4096,25\n"))["k"]
    assert (row["total_ns"], row["FetchSize"]) == (395_880, 4096.25)
