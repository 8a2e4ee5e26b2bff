"""What a reader may be told: the unit of bare times, and the limits on input."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tracedoctor.parsers.errors import UnreadableError

NANOSECONDS_PER = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}


@dataclass(frozen=True)
class Limits:
    """Bounds far above real exports, so that a runaway file is refused and not swapped in."""

    unpacked_bytes: int = 16 * 2**30
    expansion: int = 300
    line_length: int = 16 * 2**20
    json_nesting: int = 500
    columns: int = 20_000
    query_seconds: int = 300

    def refusal(self, name: str, file: str | Path, what: str) -> UnreadableError:
        """The error for passing the limit called `name`."""
        option = name.replace("_", "-")
        return UnreadableError(
            file, f"{what} passes the limit of {getattr(self, name):,}; raise it with --limit {option}=N"
        )


@dataclass(frozen=True)
class ReadOptions:
    time_unit: str | None = None
    limits: Limits = Limits()
    on_progress: Callable[[str, int, int], None] | None = field(default=None, compare=False, repr=False)
    """Called with a file's name, the bytes read and its size."""
