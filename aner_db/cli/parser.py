"""The commands and their flags."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

import aner_db
from aner_db.cli import inspecting, repeats, searching, sharing, similar, splitting, streams
from aner_db.cli.outcome import Outcome
from aner_db.errors import printable

_FORMATS = "delimited text, JSON Lines, Parquet, .xlsx, or a folder of files such as images"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        streams.print_message(f"{self.prog}: {printable(message)}\n  Fix: see `{self.prog} --help`.\n")
        self.exit(2)


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser, commands = build_parsers()
    if argv and argv[0] == "check":
        arguments = _parse_check(commands["check"], argv[1:])
    elif argv and argv[0] in commands:  # lets a flag stand before an optional NAME or FILE
        arguments = commands[argv[0]].parse_intermixed_args(argv[1:])
    else:
        arguments = parser.parse_args(argv)
    arguments.doubts = repeats.review(arguments)
    return arguments


def _parse_check(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    """The word after --duplicates is FILE if the command lacks one, and else names columns."""
    flags_end = words.index("--") if "--" in words else len(words)
    flags = [re.sub("^--duplicates=", "--duplicate-columns=", word) for word in words[:flags_end]]
    arguments = parser.parse_intermixed_args([*flags, *words[flags_end:]])
    following = [word for word in arguments.duplicates if word]
    takes_file = arguments.split_column is not None or arguments.fold_column is not None
    if following and arguments.file is None and takes_file:
        arguments.file = following.pop()
    arguments.duplicate_columns = [*arguments.duplicate_columns, *following]
    return arguments


def build_parsers() -> tuple[argparse.ArgumentParser, Mapping[str, argparse.ArgumentParser]]:
    """The parser of `aner-db`, and that of each command."""
    parser = _Parser(
        prog="aner-db",
        description="Split data reproducibly, and prove which rows a model saw.",
        epilog="Exit status: 0 sound, 1 leakage or a failed audit, 2 bad input or usage.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"aner-db {aner_db.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(
        run: Callable[[argparse.Namespace], Outcome], *, on_registry: bool = True
    ) -> argparse.ArgumentParser:
        added = commands.add_parser(
            run.__name__, help=run.__doc__, description=run.__doc__, allow_abbrev=False
        )
        added.register("action", None, repeats.StoreLast)
        added.set_defaults(run=run, given=(), strict=False)
        if on_registry:
            added.add_argument("registry", metavar="DB", help="the registry file")
        if on_registry or run is splitting.split:
            added.add_argument(
                "--timeout",
                type=float,
                default=30.0,
                metavar="SECONDS",
                help="how long to wait for the registry (30)",
            )
        added.add_argument("--json", action="store_true", help="print JSON instead of text")
        if run in (splitting.split, splitting.check, splitting.extend, inspecting.audit):
            added.add_argument(
                "--strict", action="store_true", help="exit with 1 on an inconclusive or doubtful audit too"
            )
        if run in (splitting.split, splitting.check):
            added.add_argument("--no-advice", action="store_true", help="do not look for undeclared leaks")
        return added

    split = command(splitting.split, on_registry=False)
    split.add_argument("file", metavar="FILE", help=_FORMATS)
    _add_kinds(split)
    split.add_argument(
        "--registry", default="aner.duckdb", metavar="DB", help="where to store it (aner.duckdb)"
    )
    split.add_argument("--name", help="the name to store it under")
    _add_output(split, "DIR", "also write one file for each part here", required=False)
    similar.add_flags(split, "duplicates to keep in one part")
    _add_load_options(split).add_argument("--role", default="unassigned", help="the role of the whole file")

    check = command(splitting.check, on_registry=False)
    check.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        help="one file with a split or fold column, or a folder of train, test, ...",
    )
    check.add_argument("--split-column", metavar="C", help="the column that gives each row's part")
    check.add_argument("--fold-column", metavar="C", help="or the column that gives each row's fold")
    _add_roles(check)
    for role in ("train", "validation", "test"):
        check.add_argument(f"--{role}", metavar="FILE", help=f"the file of the {role} part")
    check.add_argument(
        "--duplicates",
        action="append",
        nargs="?",
        default=[],
        metavar="C",
        help="also look for rows with equal values, in all columns or in these",
    )
    similar.add_flags(check, "other duplicates to look for")
    _add_load_options(check)

    duplicates = command(searching.duplicates, on_registry=False)
    duplicates.add_argument("file", metavar="FILE", help=_FORMATS)
    duplicates.add_argument("other", metavar="OTHER", nargs="?", help="list only the pairs of FILE and this")
    duplicates.add_argument("--split-column", metavar="C", help="or only those of two parts that C gives")
    _add_roles(duplicates)
    duplicates.add_argument("--most", type=int, metavar="N", help="how many to list (20, or all in JSON)")
    similar.add_flags(duplicates, "what is alike (by default, rows that are equal)")
    _add_load_options(duplicates)

    advise = command(searching.advise, on_registry=False)
    advise.add_argument("file", metavar="FILE", help=_FORMATS)
    _add_load_options(advise)

    show, audit = command(inspecting.show), command(inspecting.audit)
    for of_one in (show, audit):
        of_one.add_argument("name", metavar="NAME", nargs="?", help="one split or history")
    audit.add_argument("--data", metavar="FILE", help="the split's source, if it has moved")
    similar.add_flags(audit, "duplicates to search a split for, which keeps the result")
    command(inspecting.sql).add_argument("query", metavar="QUERY", help="one SELECT or EXPLAIN")

    export = command(splitting.export)
    export.add_argument("name", metavar="NAME", help="the split")
    export.add_argument("--data", metavar="FILE", help="the split's source, if it has moved")
    _add_output(export, "DIR", "the folder to write to")

    _add_output(command(inspecting.report), "FILE", "the HTML file to write")

    extend = command(splitting.extend)
    extend.add_argument("parent", metavar="NAME", help="the split to carry over")
    extend.add_argument("file", metavar="FILE", help="the whole changed table")
    extend.add_argument("--name", required=True, metavar="NEW", help="the name of the new split")
    _add_strata(extend)
    similar.add_flags(extend, "duplicates to keep in one part")
    _add_load_options(extend)

    backup = command(inspecting.backup)
    backup.add_argument("out", metavar="OUT", help="the copy to write")
    backup.add_argument("--overwrite", action="store_true", help="replace what is there")
    sharing.add_commands(command)
    return parser, commands.choices


def _add_kinds(split: argparse.ArgumentParser) -> None:
    """Each is None unless given, which is how `kinds` knows of those that would be ignored."""
    add = split.add_argument_group("a partition: at random, or by time if there is a --time").add_argument
    add("--validation", type=float, metavar="F", help="fraction of the rows to validate on")
    add("--test", type=float, metavar="F", help="fraction of the rows to test on")
    add("--validation-from", metavar="TIME", help="validate from this time on")
    add("--test-from", metavar="TIME", help="test from this time on")
    add("--gap", metavar="DURATION", help="leave out this long before each held-out part, such as 7d")

    add = split.add_argument_group("folds").add_argument
    add("--folds", type=int, metavar="K", help="make K random folds")
    add("--repeats", type=int, metavar="N", help="make N different sets of them")
    add(
        "--leave-one-out", nargs="?", const=True, metavar="KEY", help="a fold for each value of a key, or row"
    )
    add("--held-out", metavar="ROLE", help="what those folds hold out: validation (default) or test")
    add("--rolling", type=int, metavar="K", help="validate on K successive periods; takes --gap too")
    add("--size", metavar="DURATION", help="the length of each period, such as 1mo")
    add("--start", metavar="TIME", help="where the first period starts")
    add("--window", metavar="DURATION", help="train on only this much of the past")

    others = split.add_argument_group("other kinds of split")
    add = others.add_argument
    add(
        "--leave-last",
        metavar="PER",
        help="for each PER, hold out the last --test (1) and --validation times",
    )
    add(
        "--cold-start", action="store_true", default=None, help="leave out the rows that would join two parts"
    )
    add("--keep", metavar="HOW", help="for --cold-start: random (default), or most to leave out few rows")
    add("--adopt", metavar="C", help="store the split that this column gives")
    _add_roles(others)
    add("--adopt-folds", metavar="C", help="store the folds that this column gives")

    drawing = split.add_argument_group("drawing at random")
    add = drawing.add_argument
    add("--seed", type=int, metavar="N", help="from 0 to 2**64 - 1; needed for anything random")
    _add_strata(drawing)
    add("--order", metavar="BY", help="rows (default), or keys for the same split in any order of rows")
    add("--tolerance", type=float, metavar="F", help="draw from the splits within this much of the best")


def _add_roles(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--map-role",
        action="append",
        metavar="VALUE=ROLE",
        help="what a value of that column means; repeatable",
    )


def _add_strata(parser: argparse._ActionsContainer) -> None:
    strata = parser.add_mutually_exclusive_group()
    strata.add_argument(
        "--stratify",
        action="append",
        metavar="C[:BINS]",
        help="balance this column, or that many bins of it, instead of the label; repeatable",
    )
    strata.add_argument("--no-stratify", action="store_true", default=None, help="balance nothing")


def _add_output(parser: argparse.ArgumentParser, metavar: str, help: str, *, required: bool = True) -> None:
    parser.add_argument("--out", required=required, metavar=metavar, help=help)
    parser.add_argument("--overwrite", action="store_true", help="replace what is there")


def _add_load_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    columns = parser.add_argument_group("columns")
    columns.add_argument("--label", metavar="C", help="classes")
    columns.add_argument("--target", metavar="C", help="numbers to regress on")
    columns.add_argument(
        "--multilabel", action="append", metavar="C", help="several labels a row: one column, or 0/1 columns"
    )
    columns.add_argument("--separator", metavar="TEXT", help="between the labels of a row (|)")
    columns.add_argument(
        "--groups",
        action="append",
        metavar="[NAME=]C",
        help="a key whose rows belong together, such as patients; repeatable; NAME=C1,C2 is a composite",
    )
    columns.add_argument(
        "--missing-groups", metavar="HOW", help="refuse (default), or alone to link such a row to nothing"
    )
    columns.add_argument(
        "--id", metavar="C", help="a unique key for each row; C1,C2 for one of several columns"
    )
    columns.add_argument("--time", metavar="C", help="when each row happened; held-out rows must come later")
    columns.add_argument("--time-end", metavar="C", help="when its outcome became known")
    columns.add_argument(
        "--time-format", metavar="FORMAT", help="for text that is not ISO, such as %%d/%%m/%%Y"
    )
    columns.add_argument(
        "--may-share",
        action="append",
        default=[],
        metavar="NAME",
        help="a key, or the time, on which parts may overlap; repeatable",
    )
    columns.add_argument("--weight", metavar="C", help="whole numbers that fractions count in place of rows")
    columns.add_argument(
        "--features", action="append", metavar="C", help="a feature; repeatable, or separated by commas"
    )
    columns.add_argument(
        "--exclude", action="append", metavar="C", help="not a feature; repeatable, or separated by commas"
    )
    columns.add_argument("--namespace", help="keys compare across files only within one namespace")

    folders = parser.add_argument_group(
        "a folder of files, where --label and --groups are regular expressions"
    )
    folders.add_argument("--pattern", action="append", metavar="GLOB", help="the files to take; repeatable")
    folders.add_argument("--no-label", action="store_true", default=None, help="its folders are not classes")
    folders.add_argument("--prefix", metavar="TEXT", help="what the ids start with, before the path")

    reading = parser.add_argument_group("reading the file (detected where it can be)")
    reading.add_argument(
        "--no-header", dest="header", action="store_false", default=None, help="the columns are c0, c1, ..."
    )
    reading.add_argument("--format", help="csv, jsonl, parquet or xlsx")
    reading.add_argument("--delimiter", metavar="CHARACTER", help=r"between cells; \t is a tab")
    quoting = reading.add_mutually_exclusive_group()
    quoting.add_argument("--quoting", action="store_true", default=None, help="double quotes enclose a cell")
    quoting.add_argument(
        "--no-quoting",
        dest="quoting",
        action="store_false",
        default=None,
        help="double quotes are plain text",
    )
    reading.add_argument("--decimal", metavar="CHARACTER", help='"." or ","')
    reading.add_argument("--encoding", help="such as utf-8 or cp1252")
    reading.add_argument("--skip-rows", type=int, metavar="N", help="lines above the header")
    reading.add_argument("--sheet", help="the sheet of a workbook")
    reading.add_argument(
        "--missing", action="append", metavar="TEXT", help="a spelling of a missing number; repeatable"
    )
    reading.add_argument(
        "--limit", action="append", default=[], metavar="NAME=N", help="change a limit; repeatable"
    )
    return columns
