"""The options for reading a file, checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from aner_db.arguments import flag
from aner_db.errors import InputError, listed, quoted
from aner_db.sources.cells import SPACES

_FORMATS = {
    "csv": "csv",
    "tsv": "csv",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "parquet": "parquet",
    "xlsx": "xlsx",
}
_ALIASES = {"json": "jsonl", "excel": "xlsx", "txt": "csv", "delimited": "csv"}
_DELIMITER_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_APPLICABLE = {
    "csv": (
        "delimited text",
        {"header", "delimiter", "decimal", "quoting", "encoding", "skip_rows", "missing"},
    ),
    "xlsx": ("a workbook", {"header", "decimal", "skip_rows", "sheet", "missing"}),
    "jsonl": ("JSON Lines", {"encoding", "skip_rows", "missing"}),
    "parquet": ("Parquet", set()),
    "frame": ("a table in memory", set()),
}


def _spelled(name: str) -> str:
    if name == "quoting":
        return "quoting= (--quoting, --no-quoting)"
    return "header=False (--no-header)" if name == "header" else f"{name}= (--{name.replace('_', '-')})"


def _require(valid: bool, name: str, value: object, rule: str) -> None:
    if not valid:
        raise InputError(f"{_spelled(name)} must be {rule}, not {quoted(value)}.")


@dataclass(frozen=True)
class ReadOptions:
    header: bool = True
    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    sheet: str | int | None = None
    missing: tuple[str, ...] = ()
    quoting: bool | None = None
    as_released: bool = False  # read as the first release did, for a split that it stored

    @classmethod
    def checked(
        cls,
        header: Any,
        format: Any,
        delimiter: Any,
        decimal: Any,
        encoding: Any,
        skip_rows: Any,
        sheet: Any,
        missing: Any,
        quoting: Any,
    ) -> ReadOptions:
        header = flag(header, "header= (--no-header)")  # pandas' header=0 means the opposite of False
        if format is not None:
            name = str(format).lower().lstrip(".")
            _require(name in _FORMATS | _ALIASES, "format", format, f"one of {listed(_FORMATS, 6)}")
            format, delimiter = (
                (_FORMATS | _ALIASES)[name],
                "\t" if name == "tsv" and not delimiter else delimiter,
            )
        if delimiter is not None:
            delimiter = _DELIMITER_NAMES.get(str(delimiter), delimiter)
            valid = isinstance(delimiter, str) and len(delimiter) == 1 and delimiter not in '"\r\n\0'
            _require(valid, "delimiter", delimiter, 'one character, such as ";", or "tab"')
        _require(decimal in (None, ".", ","), "decimal", decimal, '"." or ","')
        _require(
            encoding is None or isinstance(encoding, str), "encoding", encoding, 'a name such as "cp1252"'
        )
        if skip_rows is not None:
            _require(_is_count(skip_rows), "skip_rows", skip_rows, "a number of lines, 0 or more")
            skip_rows = int(skip_rows)
        if sheet is not None and not isinstance(sheet, str):
            _require(_is_count(sheet), "sheet", sheet, "a name, or a position from 0")
            sheet = int(sheet)
        words = [] if missing is None else missing if isinstance(missing, list | tuple | set) else [missing]
        _require(
            all(isinstance(word, str | int | float) for word in words),
            "missing",
            missing,
            "a list of strings",
        )
        spellings = tuple(sorted({str(word).strip(SPACES) for word in words}))
        quoting = None if quoting is None else flag(quoting, "quoting=")
        return cls(header, format, delimiter, decimal, encoding, skip_rows, sheet, spellings, quoting)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> ReadOptions:
        given = {field.name: None for field in fields(cls) if field.name != "as_released"} | {"header": True}
        if unknown := stored.keys() - given.keys():
            raise InputError(
                f"the read options {listed(sorted(unknown))} are unknown.", fix="upgrade aner_db."
            )
        return cls.checked(**given | dict(stored))

    def _given(self) -> dict[str, Any]:
        defaults = asdict(ReadOptions(as_released=self.as_released))
        return {name: value for name, value in asdict(self).items() if value != defaults[name]}

    def require_applicable(self, format: str) -> None:
        description, applicable = _APPLICABLE[format]
        for name in self._given():
            if name not in applicable and (name != "format" or format == "frame"):
                raise InputError(f"{_spelled(name)} does not apply to {description}.", fix="leave it out.")

    def stored(self, format: str) -> dict[str, Any]:
        """The keyword arguments that read the file again, as JSON can hold them."""
        return self._given() | {"format": format} | ({"missing": list(self.missing)} if self.missing else {})


def _is_count(value: Any) -> bool:
    return hasattr(value, "__index__") and not isinstance(value, bool) and value >= 0
