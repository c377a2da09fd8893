"""The command line and the loop of the fuzzers that damage what aner_db wrote."""

from __future__ import annotations

import argparse
import random
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import scratch_folder

import aner_db as ad

Attempt = Callable[[random.Random], str]  # damages one input and uses it; names the outcome


def fuzz(description: str, targets: Sequence[str], prepare: Callable[[str, Path], Attempt]) -> int:
    """`prepare` gets the chosen target and a scratch folder. Gives the exit status."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("target", choices=targets)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", ad.LeakageWarning)
    warnings.simplefilter("error", RuntimeWarning)

    outcomes: Counter[str] = Counter()
    with scratch_folder() as folder:
        attempt, deadline = prepare(options.target, folder), time.monotonic() + options.seconds
        while time.monotonic() < deadline:
            case = f"{options.seed}/{outcomes.total()}"
            try:
                outcomes[attempt(random.Random(case))] += 1
            except ad.AnerError as error:
                outcomes[type(error).__name__] += 1
            except Exception:
                outcomes["FAULT"] += 1
                print(f"case {case}:\n{traceback.format_exc(limit=-4)}", file=sys.stderr)
    print(f"{outcomes.total():,} inputs: {dict(outcomes)}")
    return 1 if outcomes["FAULT"] else 0
