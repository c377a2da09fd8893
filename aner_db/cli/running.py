"""Runs a command, prints what it has to say and chooses the exit status."""

from __future__ import annotations

import contextlib
import io
import sys
import traceback
import warnings
from collections.abc import Sequence

from aner_db.cli import streams
from aner_db.errors import AnerError, LeakageError, LeakageWarning

SOUND, UNSOUND, BAD_INPUT, CRASHED = 0, 1, 2, 3


def run(argv: Sequence[str] | None) -> int:
    try:
        streams.prepare()
        with warnings.catch_warnings():
            warnings.simplefilter("default", LeakageWarning)
            warnings.showwarning = lambda message, *_, **__: streams.print_message(
                f"aner-db: warning: {message}\n"
            )
            status, text = _status_and_text(sys.argv[1:] if argv is None else argv)
        printed = streams.print_result(text)
    except AnerError as error:
        streams.print_message(f"aner-db: {type(error).__name__}: {error}\n")
        return UNSOUND if isinstance(error, LeakageError) else BAD_INPUT
    except Exception:  # Python's own status for this is 1, which here would mean leakage
        streams.print_message(traceback.format_exc())
        return CRASHED
    return status if printed or status == UNSOUND else BAD_INPUT


def _status_and_text(argv: Sequence[str]) -> tuple[int, str]:
    from aner_db.cli.parser import parse  # imported here, so that a broken installation gives CRASHED

    try:
        with contextlib.redirect_stdout(io.StringIO()) as help_text:
            arguments = parse(argv)
    except SystemExit as stop:  # --help, --version or wrong usage
        return BAD_INPUT if stop.code else SOUND, help_text.getvalue()
    outcome = arguments.run(arguments)
    passed = outcome.sound and (outcome.conclusive or not arguments.strict)
    return SOUND if passed else UNSOUND, (outcome.as_json() if arguments.json else outcome.text) + "\n"
