"""The run or rank that stands apart from its like."""

from collections import defaultdict

import numpy as np

from tracedoctor.batches.jobs import Entry

_MEASURES = {
    "kernel_ns": "kernel time",
    "wait_ns": "launch waits",
    "span_ns": "span",
    "kernel_dispatches": "dispatches",
}
_FEWEST, _LEAST_CHANGE, _DEVIATIONS, _SHARED_KERNELS = 3, 1.2, 6, 0.7
_CLUSTERS_TRIED = 50


def _like_runs(entries: list[Entry]) -> list[list[Entry]]:
    """Runs of one format and kind of device that share most of their kernels."""
    clusters: dict[object, list[tuple[set[str], list[Entry]]]] = defaultdict(list)
    for entry in entries:
        if names := {kernel["name"] for kernel in entry.kernels}:
            own = clusters[entry.row["format"], _kind_of_device(entry.row["devices"])]
            like = (
                members
                for first, members in own[-_CLUSTERS_TRIED:]
                if len(first & names) >= _SHARED_KERNELS * len(first | names)
            )
            if (members := next(like, None)) is None:
                own.append((names, members := []))
            members.append(entry)
    return [members for own in clusters.values() for _, members in own if len(members) >= _FEWEST]


def _kind_of_device(devices: str) -> str:
    # Each rank has a GPU of its own, which may be known by nothing but its number.
    return "" if devices.startswith("GPU ") else devices


def mark_outliers(entries: list[Entry]) -> None:
    for members in _like_runs(entries):
        span = np.median([entry.row["span_ns"] or 0 for entry in members])
        for measure, title in _MEASURES.items():
            measured = [entry for entry in members if entry.row[measure]]
            if len(measured) < _FEWEST:
                continue
            values = np.array([entry.row[measure] for entry in measured], float)
            factors = values / np.median(values)
            distance = np.abs(np.log(np.maximum(factors, 1e-12)))
            apart = (distance > np.log(_LEAST_CHANGE)) & (distance > _DEVIATIONS * np.median(distance))
            if measure == "wait_ns":
                apart &= np.abs(values - np.median(values)) > 0.05 * span
            for index in np.flatnonzero(apart).tolist():
                told = f"{title} {factors[index]:.2f} times the median of {len(measured):,} like runs"
                measured[index].row.setdefault("stands_apart", told)
