"""Runs the benchmarks beside their peers, and prints the ratios as a Markdown table."""

import argparse
import importlib
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from harness import Result

MODULES = (
    "splits",
    "small",
    "balance",
    "multilabel",
    "keys_and_time",
    "duplicates",
    "advice",
    "batches",
    "windows",
    "tuning",
    "classifier",
    "scale",
    "large_files",
    "sharing",
    "spark",
    "durability",
)


def figure(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def line(result: Result) -> str:
    if result.at_most is None:
        ratio, target = f"{result.ratio:.3g}x better", f"{result.at_least:g}x" if result.at_least else ""
        if 0 < result.ratio < 1:
            ratio = f"{1 / result.ratio:.3g}x worse"
    else:
        ratio, target = f"{result.ratio:.3g}x as much", f"at most {result.at_most:g}x"
    peer = f"{result.peer_name}: {figure(result.peer, result.unit)}"
    if not result.peer:
        peer, ratio, target = "", "", result.peer_name
    verdict = {True: ", met", False: ", **missed**", None: ""}[result.met]
    return f"| {result.work} | {figure(result.ours, result.unit)} | {peer} | {ratio} | {target}{verdict} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "modules", nargs="*", metavar="MODULE", help=f"some of {', '.join(MODULES)}; all by default"
    )
    parser.add_argument(
        "--quick", action="store_true", help="tiny sizes: shows that they run, and measures nothing"
    )
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the folder of the real data sets")
    arguments = parser.parse_args()
    if unknown := set(arguments.modules) - set(MODULES):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    if arguments.data:
        os.environ["ANER_DB_REAL_DATA"] = str(arguments.data)

    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("duckdb", "numpy", "pyarrow", "scikit-learn")
    )
    print(f"Python {platform.python_version()}, {libraries}; {os.cpu_count()} cores, {platform.machine()}")
    missed = 0
    for name in arguments.modules or MODULES:
        print(f"\n### {name.replace('_', ' ').capitalize()}\n")
        print("| Work | aner_db | Beside | Ratio | Target |\n| --- | --- | --- | --- | --- |")
        for result in importlib.import_module(name).run(arguments.quick):
            print(line(result), flush=True)
            missed += result.met is False
    return 1 if missed and not arguments.quick else 0


if __name__ == "__main__":
    sys.exit(main())
