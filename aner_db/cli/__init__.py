"""The `aner-db` command."""

from __future__ import annotations

import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence

from aner_db.cli.parser import parse
from aner_db.errors import AnerError, LeakageError, LeakageWarning

SOUND, UNSOUND, BAD_INPUT, CRASHED, INTERRUPTED = 0, 1, 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parse(sys.argv[1:] if argv is None else argv)
    with warnings.catch_warnings():
        warnings.simplefilter("default", LeakageWarning)
        warnings.showwarning = lambda message, *_, **__: print(
            f"aner-db: warning: {message}", file=sys.stderr
        )
        try:
            outcome = arguments.run(arguments)
        except AnerError as error:
            print(f"aner-db: {type(error).__name__}: {error}", file=sys.stderr)
            return UNSOUND if isinstance(error, LeakageError) else BAD_INPUT
        except KeyboardInterrupt:
            return INTERRUPTED
        except Exception:  # Python's own status for this is 1, which here would mean leakage
            traceback.print_exc()
            return CRASHED
    try:
        print(outcome.as_json() if arguments.json else outcome.text, flush=True)
    except BrokenPipeError:  # as with `| head`; Python would complain again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return SOUND if outcome.sound else UNSOUND
