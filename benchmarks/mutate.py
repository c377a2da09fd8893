"""Breaks the guards and audits one at a time, on copies of the checkout, and lists what no test notices.

The breaks are listed in breaks/, each under the test that should notice it.
"""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from breaks import BREAKS
from breaks.notation import Break, NamedTest
from breaks.staleness import find_test, why_stale
from trials import Outcome, own_copy, workers


class Verdict(NamedTuple):
    """A break is "misnamed" if only another test of the same file notices it."""

    kind: Literal["noticed", "misnamed", "unnoticed", "invalid"]
    outcome: Outcome
    seconds: float


def judge(change: Break, named_only: bool) -> Verdict:
    copy, named, start = own_copy(), find_test(change.test), time.monotonic()
    with copy.broken_by(change):
        first = outcome = copy.run([named])
        if first.kind == "passed" and not named_only:
            outcome = copy.run([NamedTest(named.file)])
    kinds = {"passed": "unnoticed", "failed": "noticed" if outcome is first else "misnamed"}
    return Verdict(kinds.get(outcome.kind, "invalid"), outcome, time.monotonic() - start)


def without_a_break(tests: Sequence[NamedTest]) -> Outcome:
    return own_copy().run(tests)


def by_file(tests: Iterable[NamedTest]) -> list[list[NamedTest]]:
    files = defaultdict(list)
    for test in dict.fromkeys(tests):
        files[test.file].append(test)
    return list(files.values())


def run(chosen: Sequence[Break], *, jobs: int, named_only: bool, verbose: bool) -> int:
    start, counts, witnesses = time.monotonic(), Counter[str](), []
    with workers(jobs) as pool:
        verdicts = pool.map(judge, chosen, [named_only] * len(chosen))
        for change, (kind, outcome, seconds) in zip(chosen, verdicts, strict=True):
            counts[kind] += 1
            if outcome.kind == "failed":
                witnesses.append(NamedTest.parse(find_test(change.test).file, outcome.test))
            if verbose or kind != "noticed":
                note = change.test if kind == "unnoticed" else outcome
                print(f"{kind} ({seconds:.1f} s) {change}\n    {note}", flush=True)
        # A test that fails anyway has noticed nothing.
        unsound = [found for found in pool.map(without_a_break, by_file(witnesses)) if found.kind != "passed"]
    if unsound:
        print("These tests do not pass even without a break:", *unsound, sep="\n    ")
        return 2
    print(f"{len(witnesses)} of {len(chosen)} breaks were noticed, in {time.monotonic() - start:.0f} s.")
    return 2 if counts["invalid"] else 1 if counts["unnoticed"] else 0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Exits with 1 if a break goes unnoticed, and with 2 if one is stale or proves nothing.",
    )
    parser.add_argument("text", nargs="*", help="only the breaks whose file, code or test holds one of these")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many breaks to try at once")
    parser.add_argument("--list-stale", action="store_true", help="only check that code and tests exist")
    parser.add_argument("--named-only", action="store_true", help="never try the rest of a test's file")
    parser.add_argument("--verbose", action="store_true", help="also say how each break was noticed")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    wanted = arguments.text or [""]
    chosen = [b for b in BREAKS if any(text in f"{b.file} {b.old} {b.test}" for text in wanted)]
    if not chosen:
        print("No break holds that text.")
        return 2
    stale = {change: reason for change in chosen if (reason := why_stale(change))}
    for change, reason in stale.items():
        print(f"stale {change}\n    {reason}")
    current, status = [change for change in chosen if change not in stale], 0
    print(f"{len(current)} of {len(chosen)} breaks fit their code and test.", flush=True)
    if current and not arguments.list_stale:
        status = run(current, jobs=arguments.jobs, named_only=arguments.named_only, verbose=arguments.verbose)
    return 2 if stale else status


if __name__ == "__main__":
    sys.exit(main())
