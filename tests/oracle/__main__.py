"""Run more seeds by hand, from the folder tests: python -m oracle FIRST LAST [LENGTH]."""

import argparse
import sys
import traceback
from collections import Counter

from oracle.driver import drive

parser = argparse.ArgumentParser(prog="python -m oracle", description=__doc__)
parser.add_argument("first", type=int, help="the first seed")
parser.add_argument("last", type=int, help="the last seed")
parser.add_argument("length", type=int, nargs="?", default=30, help="random steps in each run")
arguments = parser.parse_args()

reached, failed = Counter(), []
for seed in range(arguments.first, arguments.last + 1):
    try:
        reached += drive(seed, arguments.length)
    except Exception as error:
        traceback.print_exception(error, limit=-3)
        failed.append(seed)
for outcome, count in sorted(reached.items()):
    print(f"{count:7,}  {outcome}")
print(f"Disagreements: {f'seeds {failed}' if failed else 'none'}.")
sys.exit(bool(failed))
