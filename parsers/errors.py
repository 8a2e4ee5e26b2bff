"""The errors that users see as one line."""

import os
from pathlib import Path


def path_text(path: str | Path) -> str:
    """A path as valid Unicode, whatever bytes the file system holds."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


class TraceDoctorError(Exception):
    """Bad input or usage; the message is complete without a traceback."""


class UnreadableError(TraceDoctorError):
    """A file cannot be read as an export."""

    def __init__(self, file: str | Path, why: str) -> None:
        super().__init__(str(file), why)
        self.file = path_text(file)
        self.why = why

    def __str__(self) -> str:
        return f"{self.file}: {self.why}"


class NotAnExportError(UnreadableError):
    """The file is something else altogether, so a folder scan passes over it."""
