"""The `tracedoctor` program."""

import gc
import io
import sys


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Imports make many objects and no garbage, and the default threshold has them scanned again and again.
    gc.set_threshold(200_000)
    from tracedoctor.cli.commands import app

    try:
        app(prog_name="tracedoctor")
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
