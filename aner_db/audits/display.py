"""Tables for terminals and notebooks. Users' text is escaped here, and nowhere earlier."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from aner_db.errors import printable


class Table(NamedTuple):
    header: Sequence[str]
    lines: Sequence[Sequence[str]]
    align: str  # "l" or "r" for each column


def with_column(table: Table, title: str, cells: Sequence[str], align: str) -> Table:
    lines = [[*line, cell] for line, cell in zip(table.lines, cells, strict=True)]
    return Table([*table.header, title], lines, table.align + align)


def shortened(table: Table, most: int) -> Table:
    if len(table.lines) <= most:
        return table
    rest = [f"({len(table.lines) - most:,} more)", *[""] * (len(table.header) - 1)]
    return table._replace(lines=[*table.lines[:most], rest])


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text
    )


def as_text(table: Table) -> str:
    lines = [[printable(cell) for cell in line] for line in (table.header, *table.lines)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * min(width, 60) for width in widths])

    def padded(cell: str, width: int, side: str) -> str:
        gap = " " * (width - _width(cell))
        return gap + cell if side == "r" else cell + gap

    return "\n".join("  ".join(map(padded, line, widths, table.align)).rstrip() for line in lines)


_COLOURS = {"ok": "#1a7f37", "failed": "#cf222e", "not checked": "#9a6700"}


def as_card(title: str, verdict: str, status: str, facts: Sequence[str], tables: Sequence[Table]) -> str:
    """HTML for a notebook. Its classes keep MathJax from reading $...$ in a name."""
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><strong>{_escaped(title)}</strong>'
        f'<div style="margin:4px 0;font-weight:600;color:{_COLOURS[status]}">{_escaped(verdict)}</div>'
        '<div style="font:11px '
        f'monospace;white-space:pre-wrap;opacity:.7">{"<br>".join(map(_escaped, facts))}</div>'
        f"{''.join(map(_as_html, tables))}</div>"
    )


def _as_html(table: Table) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        parts = []
        for title, cell, side in zip(table.header, cells, table.align, strict=True):
            style = f"text-align:{'right' if side == 'r' else 'left'};padding:2px 10px"
            if tag == "th":
                style += ";border-bottom:1px solid #999"
            elif title == "status" and cell in _COLOURS:
                style += f";font-weight:600;white-space:nowrap;color:{_COLOURS[cell]}"
            elif title == "fingerprint":
                style += ";font-family:monospace"
            parts.append(f'<{tag} style="{style}">{_escaped(cell)}</{tag}>')
        return f"<tr>{''.join(parts)}</tr>"

    head, body = line("th", table.header), "".join(line("td", cells) for cells in table.lines)
    return (
        '<table style="margin:10px '
        f'0;border-collapse:collapse"><thead>{head}</thead><tbody>{body}</tbody></table>'
    )


def _escaped(text: str) -> str:
    return html.escape(printable(text))
