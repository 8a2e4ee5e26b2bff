"""Text by the column, fast enough to write inputs of hundreds of megabytes."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_CHUNK = 50_000


def text(values: Any) -> Any:
    return values if isinstance(values, str) else pa.array(values).cast(pa.large_string())


def padded(values: Any, width: int) -> Any:
    return (
        values.ljust(width - 1) + " "
        if isinstance(values, str)
        else joined(pc.ascii_rpad(text(values), width - 1), " ")
    )


def picked(choices: Sequence[str], indices: Any) -> Any:
    return pa.array(choices, pa.large_string()).take(indices)


def joined(*parts: Any, separator: str = "") -> Any:
    columns = [
        pa.scalar(part, pa.large_string()) if isinstance(part, str) else text(part) for part in (*parts, separator)
    ]
    return pc.binary_join_element_wise(*columns)


def microseconds(nanoseconds: Any) -> Any:
    whole, fraction = np.divmod(np.abs(nanoseconds), 1000)
    return joined(picked(["", "-"], (nanoseconds < 0).astype(int)), whole, ".", pc.ascii_lpad(text(fraction), 3, "0"))


def write_lines(file: BinaryIO, lines: Any) -> None:
    for first in range(0, len(lines), _CHUNK):
        file.write(("\n".join(lines.slice(first, _CHUNK).to_pylist()) + "\n").encode())
