"""The `aner-db` command."""

from __future__ import annotations

from collections.abc import Sequence

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, by default that of `sys.argv`, and return its exit status."""
    try:
        from aner_db.cli.interrupts import interruptible  # imported here, where Ctrl-C is caught

        with interruptible(ends_process=argv is None):
            from aner_db.cli.running import run

            return run(argv)
    except KeyboardInterrupt:
        return INTERRUPTED
