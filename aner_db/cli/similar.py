"""The flags that say which rows are alike."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from aner_db.cli import names
from aner_db.cli.loading import given
from aner_db.data.similar import Similar, similar_of
from aner_db.errors import InputError

# Each way to compare, with what it compares and the flags that tune it.
_WAYS = {
    "text": ("texts that are nearly the same", ("threshold",)),
    "passages": ("held-out texts of which some successive words occur in another row", ("within", "words")),
    "vectors": ("vectors of nearly one direction: a column of lists, or C1,C2,...", ("threshold",)),
    "files": ("files with the same bytes", ("root",)),
    "images": ("images that look the same", ("root", "distance")),
}
_TUNING = ("threshold", "within", "words", "root", "distance")
COLUMN_FLAGS = (*(f"--similar-{way}" for way in _WAYS), "--within")  # those that take one value


def add_flags(parser: ArgumentParser, title: str) -> None:
    group = parser.add_argument_group(title)
    ways = group.add_mutually_exclusive_group()
    for way, (meaning, tuning) in _WAYS.items():
        of_paths = {"nargs": "?", "const": "path"} if "root" in tuning else {}
        default = "; C holds their paths (path)" if of_paths else ""
        ways.add_argument(f"--similar-{way}", metavar="C", help=meaning + default, **of_paths)  # type: ignore[arg-type]
    ways.add_argument(
        "--duplicate-columns",
        action="append",
        default=[],
        metavar="C",
        help="rows that are equal in this column; repeatable, or separated by commas",
    )
    add = group.add_argument
    add("--threshold", type=float, metavar="F", help="the least score of texts (0.8) or vectors (0.95)")
    add("--within", metavar="C", help="the column in which to look for passages, if it is another")
    add("--words", type=int, metavar="N", help="the length of a passage (13)")
    add("--root", metavar="DIR", help="the folder that paths start from")
    add("--distance", type=int, metavar="N", help="the bits in which the hashes of two images may differ")


def chosen(arguments: Namespace) -> Similar | None:
    """What the flags ask for, unless one would be ignored."""
    options = given(arguments, _TUNING)
    way = next((way for way in _WAYS if getattr(arguments, f"similar_{way}") is not None), None)
    columns = names.all_at_commas(arguments.duplicate_columns)
    if ignored := [flag for flag in options if way is None or flag not in _WAYS[way][1]]:
        homes = [f"--similar-{home}" for home, (_, tuning) in _WAYS.items() if ignored[0] in tuning]
        raise InputError(
            f"--{ignored[0]} has no effect without {' or '.join(homes)}.", fix="add that, or leave it out."
        )
    if way is None:
        return None if columns is None else similar_of(columns)
    if getattr(arguments, "duplicates", None):
        raise InputError(f"--duplicates would have no effect with --similar-{way}.", fix="give one of them.")
    column = getattr(arguments, f"similar_{way}")
    if way == "vectors" and len(several := names.at_commas(column)) > 1:
        column = several
    by: Similar = getattr(Similar, way)(column, **options)
    return by
