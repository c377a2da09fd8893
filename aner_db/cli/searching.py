"""The commands that look for leaks that nobody declared. They store nothing."""

from __future__ import annotations

import textwrap
from argparse import Namespace
from collections.abc import Callable
from itertools import combinations, zip_longest
from typing import Any

import numpy as np

from aner_db.audits import display
from aner_db.audits.advice import Advice, advise_view
from aner_db.audits.duplicates import Comparison, blank_side, comparison_of, what_hides
from aner_db.cli import loading, similar
from aner_db.cli.outcome import Outcome
from aner_db.data.duplicates import Found, hits, pairs
from aner_db.data.similar import Similar
from aner_db.data.view import View
from aner_db.errors import AnerError, InputError, counted, printable, warn
from aner_db.facade import unwrap
from aner_db.sources.duplicates import cell_blocks

_PAIRS_SHOWN = 20
_CELL_WIDTH, _CELL_LINES = 44, 4


def advise(arguments: Namespace) -> Outcome:
    """Look in a sample for keys, times and features that could leak."""
    advice = advise_view(unwrap(loading.load(arguments.file, arguments)), flags=True)
    return Outcome(str(advice), _as_json(advice))


def with_advice(outcome: Outcome, arguments: Namespace, give: Callable[..., Advice]) -> Outcome:
    """It changes no verdict and no exit status, not even by failing."""
    if arguments.no_advice:
        return outcome
    try:
        advice = give(flags=True)
    except AnerError as error:
        warn("there is no advice.", found=str(error).partition("\n")[0])
        return outcome._replace(data=outcome.data | {"advice": None})
    text = f"{outcome.text}\n\n{advice}" if advice else outcome.text
    return outcome._replace(text=text, data=outcome.data | _as_json(advice))


def _as_json(advice: Advice) -> dict[str, Any]:
    return {"advice": [finding.to_dict() for finding in advice]}


def duplicates(arguments: Namespace) -> Outcome:
    """List the pairs of alike rows in a table or folder, or between two, side by side."""
    by, sides = similar.chosen(arguments), _sides(arguments)
    if arguments.most is not None and arguments.most < 0:
        raise InputError(f"--most must be 0 or more, not {arguments.most}.")
    views = list({id(view): view for both in sides for view in both if view is not None}.values())
    comparison = comparison_of(by or True, views)
    assert comparison is not None
    by = comparison.by
    searches = [pairs(view, other, by) for view, other in sides]
    rows, other_rows, scores = (np.concatenate([s[field] for s in searches]) for field in range(3))
    found = Found(rows, other_rows, scores, max(search.miss_chance for search in searches))
    if not len(rows) and (gap := _gap(comparison, views, sides)):
        warn("finding no pair does not show that there is none.", found=gap + ".")
    most = _PAIRS_SHOWN if arguments.most is None and not arguments.json else arguments.most
    shown = np.argsort(-found.scores, kind="stable")[:most]
    view, other = sides[0]
    lines = [
        {"row_id": row, "other_row_id": other_row, "score": score, "value": value, "other_value": other_value}
        for row, other_row, score, value, other_value in zip(
            *(column[shown].tolist() for column in (rows, other_rows, scores)),
            _values(view, by, by.columns, rows[shown]),
            _values(view if other is None else other, by, by.other_columns, other_rows[shown]),
            strict=True,
        )
    ]
    row_count = len(np.unique(np.concatenate([rows, other_rows]) if other is None else rows))
    totals = {
        "by": by.describe(),
        "pair_count": len(rows),
        "row_count": row_count,
        "miss_chance": found.miss_chance,
    }
    table = "" if arguments.json or not lines else display.as_text(_side_by_side(lines)) + "\n\n"
    return Outcome(table + _summary(totals, len(lines), other is not None), totals | {"pairs": lines})


def _sides(arguments: Namespace) -> list[tuple[View, View | None]]:
    """Each view with the one that it is compared with. Of two parts, the one further held out comes first."""
    if arguments.split_column is None:
        if arguments.map_role:
            raise InputError("--map-role has no effect without --split-column.", fix="leave it out.")
        files = [file for file in (arguments.file, arguments.other) if file is not None]
        view, *others = (unwrap(loading.load(file, arguments)) for file in files)
        return [(view, others[0] if others else None)]
    if arguments.other is not None:
        raise InputError("duplicates takes either two files, or one with --split-column.")
    parts, _ = loading.parts_in_column(arguments)
    if len(parts) < 2:
        raise InputError("the split column gives one part, so there is nothing to compare it with.")
    return [(unwrap(held_out), unwrap(seen)) for seen, held_out in combinations(parts.values(), 2)]


def _gap(comparison: Comparison, views: list[View], sides: list[tuple[View, View | None]]) -> str | None:
    both = [(view, view if other is None else other) for view, other in sides]
    for view, other in both:
        if gap := blank_side(comparison.by, {"one side": view}, {"one side": other}):
            return gap
    return what_hides(comparison, views, views, lambda by: any(len(hits(*two, by).rows) for two in both))


def _values(view: View, by: Similar, columns: tuple[str, ...], rows: np.ndarray) -> list[str]:
    """What tells a person which row it is: what was compared or, for a vector, its id."""
    source, own = view.context.origin.source, view.context.columns
    if source.folder is not None:
        columns = ("path",)
    elif by.kind == "vectors":
        columns = (own.id,) if isinstance(own.id, str) else ()
    distinct, places = np.unique(rows, return_inverse=True)
    # In blocks, since the column of a corpus may not fit in memory.
    blocks = [cell_blocks(source, name, distinct, as_typed=True) for name in columns[:8]]
    cells = [[cell for block in column for cell in block.to_pylist()] for column in blocks]
    texts = [", ".join(_as_text(column[place]) for column in cells) for place in range(len(distinct))]
    return [texts[place] for place in places]


def _as_text(cell: object) -> str:
    if isinstance(cell, dict) and "bytes" in cell:
        cell = cell.get("path") or cell["bytes"]
    return f"({counted(len(cell), 'byte')})" if isinstance(cell, bytes) else "" if cell is None else str(cell)


def _side_by_side(pairs_shown: list[dict[str, Any]]) -> display.Table:
    def wrapped(text: str) -> list[str]:
        start = text[: 2 * _CELL_WIDTH * _CELL_LINES]
        return textwrap.wrap(start, _CELL_WIDTH, max_lines=_CELL_LINES, placeholder=" ...")

    lines: list[list[str]] = []
    for pair in pairs_shown:
        cells = (
            [f"{pair['score']:.3f}"],
            [str(pair["row_id"])],
            wrapped(pair["value"]),
            [str(pair["other_row_id"])],
            wrapped(pair["other_value"]),
        )
        lines += map(list, zip_longest(*cells, fillvalue=""))
    return display.Table(["score", "row", "value", "other row", "other value"], lines, "rrlrl")


def _summary(totals: dict[str, Any], shown: int, has_two_sides: bool) -> str:
    rows = counted(totals["row_count"], "row") + (" of the first side" if has_two_sides else "")
    sentences = [f"{counted(totals['pair_count'], 'pair')} by {printable(totals['by'])}, touching {rows}."]
    if shown < totals["pair_count"]:
        sentences.append(f"Shown: the {shown:,} most alike; --most N or --json lists more.")
    if totals["miss_chance"]:
        sentences.append(f"A pair at the threshold is missed with a chance of {totals['miss_chance']:.1g}.")
    return " ".join(sentences)
