"""Cells without types, from one delimited file or sheet or from several, as a source."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from aner_db.errors import quoted
from aner_db.limits import Limits
from aner_db.sources import cells
from aner_db.sources.file_sets import FileSet, different_columns
from aner_db.sources.origin import Origin
from aner_db.sources.pieces import Pieces
from aner_db.sources.readers import layout
from aner_db.sources.source import Source, require_size
from aner_db.sources.spill import Spill
from aner_db.sources.spilled_source import SpilledSource


@dataclass(frozen=True, eq=False)
class Grid:
    """The trimmed cells of one file."""

    texts: dict[str, Pieces]
    origin: Origin
    writer: Any
    arrangement: Hashable  # rows of files that agree on this can be written under one header
    rounded_rows: Mapping[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.texts.values())))


def grid_source(
    read: Iterable[Grid],
    files: FileSet,
    options: Mapping[str, Any],
    limits: Limits,
    spill: Spill | None = None,
) -> Source:
    """Types come from the cells of all files together, as they would in one file."""
    grids: list[Grid] = []
    rounded_rows: dict[str, int] = {}
    rows = 0
    for grid in read:
        grids.append(grid)
        if odd := grids[0].texts.keys() ^ grid.texts.keys():
            raise different_columns(odd, grids[0].origin.path, grid.origin.path)
        rounded_rows = {name: rows + row for name, row in grid.rounded_rows.items()} | rounded_rows
        rows += len(grid)
        require_size(rows, len(grid.texts), limits, quoted(files.root))
    first, *others = grids
    origin = Origin.joined([grid.origin for grid in grids], files, options)
    is_large = spill is not None and spill.has_overflowed
    texts = {name: Pieces.chained(grid.texts[name] for grid in grids) for name in first.texts}
    if not is_large:
        texts = {name: Pieces.of(text.whole()) for name, text in texts.items()}
    pieced = cells.typed_pieces(texts, origin.spelling or cells.Spelling())
    for grid in grids:
        layout.notice_totals(grid.texts, pieced, grid.origin)
    is_uniform = all(grid.arrangement == first.arrangement for grid in others)
    writer = first.writer.followed_by([grid.writer for grid in others]) if is_uniform else None
    if spill is not None and is_large:
        return SpilledSource(pieced, spill, limits, origin, writer)
    columns = {name: column.whole() for name, column in pieced.items()}
    columns |= {name: replace(columns[name], rounded_row=row) for name, row in rounded_rows.items()}
    return Source(columns, limits, origin, writer)
