"""The rules, a module each. A module's docstring is the one source for `explain`, the docs and the report.

A docstring has a title line, paragraphs on what is found, then `Likely cause:` and `Try:`, and last
`Subject:`, `Severity:` and `Spoils:` lines. The module's `check(audit)` yields findings, or raises
`UncheckedError`. Rules run in the order below, and each sees what the earlier ones spoiled, so that
a root cause silences its symptoms.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

RULE_NAMES = (
    *("truncated-file", "unread-rows", "realigned-columns", "no-device-work", "missing-records"),
    *("missing-timestamp", "coarse-timestamps", "clock-mismatch", "negative-duration", "stage-order"),
    *("shared-timestamps", "queue-reorder", "queue-overlap", "marker-misses-work", "impossible-concurrency"),
    *("slow-zero-copy", "serialized-by-profiler"),
    *("counter-range", "wave-count", "dead-counter", "counter-contradiction", "counter-scale"),
    *("impossible-rate", "unstable-counter"),
    *("fetch-amplification", "instruction-excess", "emulated-local-memory", "low-occupancy", "small-launch"),
    *("work-group-size", "register-spill", "bank-conflicts"),
    *("launch-delay", "slow-first-launch", "cross-queue-stall", "cross-context-wait", "failed-call"),
    *("resource-leak", "blocking-write", "redundant-sync", "persistent-map-read", "host-memory-argument"),
    "deprecated-call",
)


class UncheckedError(Exception):
    """Raised by a rule that cannot run, or cannot run to its end, with the reason."""


@dataclass(frozen=True)
class Description:
    name: str
    title: str
    paragraphs: list[str]
    cause: str
    remedy: str
    subject: str
    severity: str
    spoils: str

    @property
    def advice(self) -> str:
        return f"Likely cause: {self.cause} Try: {self.remedy}"


def module_of(name: str) -> str:
    return name.replace("-", "_")


@cache
def describe(name: str) -> Description:
    """Read from the source, so that `explain` need not import the rule and all that it works with."""
    source = Path(__file__).with_name(f"{module_of(name)}.py").read_text("utf-8")
    prose, *labelled = re.split(r"\n(?:Likely cause|Try|Subject|Severity|Spoils): ", source.split('"""')[1])
    title, *paragraphs = (" ".join(paragraph.split()) for paragraph in prose.strip().split("\n\n"))
    return Description(name, title, paragraphs, *(" ".join(text.split()) for text in labelled))
