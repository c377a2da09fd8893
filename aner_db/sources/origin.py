"""Where the rows of a source came from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from aner_db.errors import quoted
from aner_db.sources.alignment import RowLabels
from aner_db.sources.cells import Spelling
from aner_db.sources.file_sets import FileSet

FOLDER_FORMAT = "files"  # in the read options of a source with a row for each file


@dataclass(frozen=True, eq=False)
class Origin:
    """For messages, and for reading the source again."""

    path: Path | None = None
    options: Mapping[str, Any] | None = None
    spelling: Spelling | None = None  # for formats that take missing=
    lines: np.ndarray | None = None  # the line of each row, from 1
    line_noun: str = "line"
    row_labels: RowLabels = field(default_factory=RowLabels)
    files: FileSet | None = None
    ends: Sequence[int] = ()  # the row after the last of each file, if there are several and `lines`
    metadata: Mapping[bytes, bytes] | None = None  # for the schema of its tables

    @classmethod
    def joined(cls, origins: Sequence[Origin], files: FileSet, options: Mapping[str, Any]) -> Origin:
        """That of several text files or sheets, end to end."""
        if files.is_single:
            return origins[0]
        lines = [origin.lines for origin in origins if origin.lines is not None]
        # Decimal commas are recognised only if every file could have them.
        spellings = (origin.spelling for origin in origins if origin.spelling)
        return replace(
            origins[0],
            path=files.root,
            options={**options, **files.stored()},
            spelling=min(spellings, key=lambda spelling: spelling.may_use_commas),
            lines=np.concatenate(lines),
            files=files,
            ends=np.cumsum(list(map(len, lines))).tolist(),
        )

    def place(self, row: int) -> str:
        if self.lines is None:
            return f"row {row}"
        place = f"{self.line_noun} {self.lines[row]}"
        if self.files is None:
            return place
        path = self.files.paths[int(np.searchsorted(self.ends, row, "right"))]
        return f"{place} of {quoted(path.relative_to(self.files.root))}"

    def would_change(self, folder: Path, replaced: Iterable[Path]) -> bool:
        if self.path is None:
            return False
        is_whole = self.files is None or self.files.is_folder
        if is_whole and folder.resolve().is_relative_to(self.path.resolve()):
            return True
        own = set(map(Path.resolve, self.files.paths if self.files else [self.path]))
        return not own.isdisjoint(map(Path.resolve, replaced))
