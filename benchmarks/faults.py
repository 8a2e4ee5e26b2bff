"""Each kind of data fault, planted at a random place and with a random size above the noise."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from benchmarks.workload import KERNEL, MAP, MARKER, ROUND, WRITE, Workload
from benchmarks.writers import OPENCL, WITH_COUNTERS, WRITERS

TIMED = tuple(name for name in WRITERS if name not in ("legacy-counters", "compute"))
WITH_HOST = ("atp", "events", "rocprof-v1", "rocprofv3", "rocpd", "pytorch", "intercept")
_ABOVE_NOISE = {"intercept": 80_000}


@dataclass
class Site:
    """Where a fault goes: a healthy workload, and the least error that its format can tell from noise."""

    work: Workload
    random: Generator
    noise: int
    settings: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def of(work: Workload, format: str, seed: int) -> Site:
        return Site(work, np.random.default_rng(seed), _ABOVE_NOISE.get(format, 8_000))

    def size(self, largest: float, least: float | None = None) -> int:
        least = least or self.noise
        return int(np.exp(self.random.uniform(np.log(least), np.log(max(largest, least + 1)))))

    def row(self, kind: int = KERNEL, fits: Any = True) -> int:
        """Never in the first or last round, where a loss cannot be told from the edge of the capture."""
        rows = np.flatnonzero((self.work.kind == kind) & fits)
        return int(self.random.choice(rows[(rows >= ROUND) & (rows < len(self.work) - ROUND)]))

    def kernels_in_a_row(self, count: int, shortest: int = 0) -> list[int]:
        """Kernels that follow each other on one queue within one round."""
        work = self.work
        order = np.argsort(work.queue, kind="stable")
        windows = np.lib.stride_tricks.sliding_window_view(order[np.isin(work.kind[order], (KERNEL, WRITE))], count)
        fits = (work.kind[windows] == KERNEL).all(axis=1) & ((work.end - work.start)[windows] > shortest).all(axis=1)
        fits &= (np.ptp(windows // ROUND, axis=1) == 0) & (np.ptp(work.queue[windows], axis=1) == 0)
        return self.random.choice(windows[fits]).tolist()


def zero_stamps(site: Site) -> list[int]:
    row = site.row()
    site.work.start[row] = site.work.end[row] = 0
    return [row]


def late_submit(site: Site) -> list[int]:
    row = site.row()
    site.work.submit[row] = site.work.start[row] + site.size(10**8)
    return [row]


def early_start(site: Site) -> list[int]:
    row = site.row()
    site.work.start[row] = site.work.called[row] - site.size(10**11, 2 * site.noise)
    return [row]


def end_before_start(site: Site) -> list[int]:
    row = site.row()
    site.work.end[row] = site.work.start[row] - site.size(10**7, 2_000)
    return [row]


def late_end(site: Site) -> list[int]:
    row, following = site.kernels_in_a_row(2, site.noise)
    site.work.end[row] = site.work.start[following] + site.size(10**7)
    site.work.complete[row] = site.work.end[row] + 5_000
    return [row]


def start_inside_previous(site: Site) -> list[int]:
    previous, row = site.kernels_in_a_row(2, 2 * site.noise)
    work = site.work
    work.start[row] = work.end[previous] - site.size(work.end[previous] - work.start[previous] - 1000)
    return [row]


def swapped_stamps(site: Site) -> list[int]:
    rows = site.kernels_in_a_row(2, site.noise)
    for stamps in (site.work.start, site.work.end, site.work.complete):
        stamps[rows] = stamps[rows[::-1]]
    return rows


def shared_end(site: Site) -> list[int]:
    rows, work = site.kernels_in_a_row(int(site.random.integers(2, 5))), site.work
    work.start[rows] += work.end[rows[-1]] - work.end[rows]
    work.end[rows], work.complete[rows] = work.end[rows[-1]], work.complete[rows[-1]]
    return rows


def clock_offset(site: Site) -> list[int]:
    offset = site.size(10**12, 5 * 10**6)
    site.work.start -= offset
    site.work.end -= offset
    return list(range(len(site.work)))


def zero_duration(site: Site) -> list[int]:
    row = site.row()
    site.work.end[row] = site.work.start[row]
    return [row]


def rounded_stamps(site: Site) -> list[int]:
    site.work.rounded = True
    return list(range(len(site.work)))


def instant_transfer(site: Site) -> list[int]:
    row = site.row(WRITE)
    site.work.end[row] = site.work.start[row] + site.size(500, 10)
    return [row]


def early_marker(site: Site) -> list[int]:
    work = site.work
    row = site.row(MARKER, work.start - work.submit > 3 * site.noise)
    work.start[row] -= site.size(work.start[row] - work.submit[row], 2 * site.noise)
    work.end[row] = work.start[row] + 300
    return [row]


def slow_map(site: Site) -> list[int]:
    work, row = site.work, site.row(MAP)
    extra = site.size(10**7, 300_000)
    round_end = (row // ROUND + 1) * ROUND
    behind = np.flatnonzero((work.queue == work.queue[row])[row + 1 : round_end]) + row + 1
    work.end[row] += extra
    for name in ("called", "returned", "queued", "submit", "start", "end"):
        getattr(work, name)[round_end:] += extra
    work.start[behind] += extra
    work.end[behind] += extra
    work.synced[row // ROUND :] += extra
    return [row]


def one_kernel_device(site: Site) -> list[int]:
    site.work.device = "Loveland"
    return np.flatnonzero(site.work.kind == KERNEL).tolist()


def lost_record(site: Site) -> list[int]:
    row = site.row()
    site.work.recorded[row] = False
    return [row]


def _alter(site: Site, name: str, change: Callable[[float], float], fits: Any = True) -> list[int]:
    row = site.row(fits=fits)
    site.work.counters[name][row] = round(change(site.work.counters[name][row]), 2)
    return [row]


def dead_counter(site: Site) -> list[int]:
    site.work.counters[str(site.random.choice(["MemUnitBusy", "VALUInsts", "Wavefronts", "FetchSize"]))][:] = 0
    return list(range(len(site.work)))


def percent_over_100(site: Site) -> list[int]:
    return _alter(site, str(site.random.choice(["VALUBusy", "MemUnitBusy"])), lambda _: site.size(1000, 103))


def stalled_over_busy(site: Site) -> list[int]:
    row = site.row()
    site.work.counters["MemUnitStalled"][row] = site.work.counters["MemUnitBusy"][row] + site.size(15, 3)
    return [row]


def halved_fetch_size(site: Site) -> list[int]:
    work = site.work
    rows = np.flatnonzero(work.name == work.name[site.row()])
    site.settings["expect_bytes"] = {
        work.names[work.name[rows[0]]]: int(work.counters["FetchSize"][rows].mean() * 1024)
    }
    work.counters["FetchSize"][rows] /= site.random.choice([2, 4, 8])
    return rows.tolist()


def wrong_wave_count(site: Site) -> list[int]:
    return _alter(site, "Wavefronts", lambda waves: waves * site.random.choice([0, 0.5, 0.9, 3, 4]))


def jumping_counter(site: Site) -> list[int]:
    return _alter(site, "VALUInsts", lambda count: count * site.size(100, 5))


@dataclass(frozen=True)
class Fault:
    plant: Callable[[Site], list[int]]
    """Spoils the workload, and returns the rows at fault."""
    rules: tuple[str, ...]
    """The rules that describe it. Which applies depends on what else the format records."""
    formats: tuple[str, ...]


_SPREADSHEETS = ("events", "rocprof-v1", "rocprofv3-counters", "compute")
FAULTS = (
    Fault(zero_stamps, ("missing-timestamp",), TIMED),
    Fault(late_submit, ("stage-order",), (*OPENCL, "rocprof-v1")),
    Fault(early_start, ("stage-order", "clock-mismatch"), WITH_HOST),
    Fault(end_before_start, ("negative-duration",), tuple(WRITERS)),
    Fault(late_end, ("queue-overlap",), TIMED),
    Fault(start_inside_previous, ("queue-overlap", "stage-order", "clock-mismatch"), TIMED),
    Fault(swapped_stamps, ("queue-reorder", "stage-order", "clock-mismatch"), TIMED),
    Fault(shared_end, ("shared-timestamps",), TIMED),
    Fault(clock_offset, ("clock-mismatch",), WITH_HOST),
    Fault(zero_duration, ("coarse-timestamps",), tuple(WRITERS)),
    Fault(rounded_stamps, ("coarse-timestamps",), _SPREADSHEETS),
    Fault(instant_transfer, ("impossible-rate",), OPENCL),
    Fault(early_marker, ("marker-misses-work",), OPENCL),
    Fault(slow_map, ("slow-zero-copy",), ("atp",)),
    Fault(one_kernel_device, ("impossible-concurrency",), OPENCL),
    Fault(lost_record, ("missing-records",), tuple(name for name in WRITERS if name != "events")),
    Fault(dead_counter, ("dead-counter",), WITH_COUNTERS),
    Fault(percent_over_100, ("counter-range",), WITH_COUNTERS),
    Fault(stalled_over_busy, ("counter-contradiction",), WITH_COUNTERS),
    Fault(halved_fetch_size, ("counter-scale",), WITH_COUNTERS),
    Fault(wrong_wave_count, ("wave-count",), WITH_COUNTERS),
    Fault(jumping_counter, ("unstable-counter",), WITH_COUNTERS),
)
