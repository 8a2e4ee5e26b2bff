"""A workload as an APP Profiler trace, padded as real ones are. Each command brings two calls."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.lines import joined, padded, picked, write_lines
from benchmarks.workload import KERNEL, MARKER, ROUND, Workload

_FUNCTIONS = ["clEnqueueNDRangeKernel", "clEnqueueWriteBuffer", "clEnqueueBarrierWithWaitList", "clEnqueueMapBuffer"]
_COMMANDS = [f"CL_COMMAND_{name}" for name in ("NDRANGE_KERNEL", "WRITE_BUFFER", "BARRIER", "MAP_BUFFER")]
_NOTE = "Device type = APU;Buffer location = Pinned host memory;Map location = Pinned host memory;Zero copy = True"
_CONTEXT, _BUFFER = "0x1cda560", "0x1efd530"


def _handles(base: int, numbers: Any) -> Any:
    return picked([hex(base + 0x100 * number) for number in range(int(numbers.max()) + 1)], numbers)


def _timed(function: Any, start: Any, end: Any) -> Any:
    return joined(padded("66", 5), padded(function, 45), padded(start, 21), padded(end, 21))


def _enqueues(work: Workload, queue: Any, event: Any) -> tuple[Any, Any]:
    kernel = _handles(0x7000000, work.name)
    arguments = [
        joined(kernel, ";1;NULL;[", work.grid, "];[256];0;NULL;[", event, "] )"),
        joined(_BUFFER, ";CL_FALSE;0;", work.bytes, ";0x7fd0b01ec010;0;NULL;[", event, "] )"),
        joined("0;NULL;[", event, "] )"),
        joined(_BUFFER, ";CL_FALSE;CL_MAP_READ;0;4096;0;NULL;[", event, f"];[CL_SUCCESS] /* {_NOTE} */ )"),
    ]
    function, result = picked(_FUNCTIONS, work.kind), picked(["CL_SUCCESS"] * 3 + ["0x7f0000"], work.kind)
    calls = joined(result, " = ", function, " ( ", queue, ";", pc.choose(work.kind, *arguments))
    launch = joined(padded(kernel, 25), picked(work.names, work.name), "      {", work.grid, "}     {256}")
    detail = pc.if_else(work.kind == KERNEL, launch, pc.if_else(work.kind == MARKER, "", padded(work.bytes, 20)))
    command = joined(
        *(padded("4592", 8), padded(picked(_COMMANDS, work.kind), 40)),
        *(padded(stamps, 21) for stamps in (work.queued, work.submit, work.start, work.end)),
        *(
            padded(work.queue, 10),
            padded(queue, 25),
            padded("0", 10),
            padded(_CONTEXT, 25),
            padded(work.device, 30),
            detail,
        ),
    )
    return calls, joined(_timed(function, work.called, work.returned), pc.if_else(work.recorded, command, ""))


def write_atp(work: Workload, folder: Path) -> Path:
    queue, event = _handles(0x2000000, work.queue), _handles(0x30000000, np.arange(len(work)) % 4096)
    queues, last = np.arange(work.queue.max() + 1), np.arange(ROUND - 1, len(work), ROUND)
    created = work.called[0] - 10**6 + 10 * queues
    released, finished = work.returned + 200, work.returned[last] + 1000
    parts = [
        (
            joined(_handles(0x2000000, queues), f" = clCreateCommandQueue ( {_CONTEXT};0x1d17430;0;NULL )"),
            _timed("clCreateCommandQueue", created, created + 5),
            created,
        ),
        (*_enqueues(work, queue, event), work.called),
        (
            joined("CL_SUCCESS = clReleaseEvent ( ", event, " )"),
            _timed("clReleaseEvent", released, released + 300),
            released,
        ),
        (
            joined("CL_SUCCESS = clFinish ( ", queue.take(last), " )"),
            _timed("clFinish", finished, work.synced),
            finished,
        ),
    ]
    order, path = np.argsort(np.concatenate([part[2] for part in parts]), kind="stable"), folder / "session.atp"
    with path.open("wb") as file:
        file.write(b"TraceFileVersion=3.2\nProfilerVersion=5.2.6553\nApplication=synthetic\n")
        for column, title in enumerate(("ocl API Trace Output", "ocl Timestamp Output")):
            file.write(f"====={title}=====\n4242\n{len(order)}\n".encode())
            write_lines(file, pa.concat_arrays([part[column] for part in parts]).take(order))
    return path
