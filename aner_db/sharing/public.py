"""What may be published of settings, read options and remarks.

Each is a list of what is known to hold no value of the data, so whatever is added elsewhere stays private.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from fractions import Fraction
from typing import Any

import numpy as np

from aner_db.data.columns import Columns
from aner_db.history.container import Field
from aner_db.records.keys import Annotation
from aner_db.records.searches import Search
from aner_db.records.times import Moment, read_moment
from aner_db.sharing.contents import hidden_name
from aner_db.sources.origin import FOLDER_FORMAT
from aner_db.store.remarks import Remark

_MOST_COUNT = 2**63 - 1


def _count(field: Field) -> int | None:
    return None if field.is_null else field.integer(0, _MOST_COUNT)


# Each setting with its reader. The times "cuts" and "start" are published as anchors.
SETTINGS: dict[str, Callable[[Field], Any]] = {
    **dict.fromkeys(("validation", "test", "tolerance"), Field.share),
    **dict.fromkeys(("fold_count", "repeats", "last_validation", "last_test"), _count),
    **dict.fromkeys(
        ("held_out", "order", "keep", "gap", "size", "window", "per", "key"), Field.optional_text
    ),
    "group_aware": Field.flag,
    "may_share": Field.texts,
}
DETAILS = ("role", "role_declared", "test_is_separate", "view_name", "parent", "stratify", "adopted_column")
COLUMNS = (
    *("label", "target", "groups", "id", "features", "exclude", "time", "time_end", "time_format"),
    *("missing_groups", "may_share", "multilabel", "separator", "weight"),
)
TABLE_OPTIONS = ("header", "delimiter", "decimal", "encoding", "skip_rows", "sheet", "missing", "quoting")

_OWN_OPTIONS = {"catalogue": ("name",), "mnist": ("part",), FOLDER_FORMAT: ("label", "groups", "pattern")}
_SHORTEST_TELLING = 3  # a shorter value stands in many an expression by chance

# The words of a doubt may quote keys. One that holds a phrase here is published as that sentence.
_DOUBTS = {
    "was tested on these rows before": "the history {}, and had been fitted or selected since.",
    "these test rows overlap rows that": "{} another history selected or cross-validated on.",
    "stands for an earlier score": "its rerun key {}, and the history had changed since.",
    "place some rows differently": "this extension and another {}.",
}
_OTHER_DOUBT = "its authors' registry keeps a doubt here, whose words are not published."


def settings_of(settings: Mapping[str, Any], times: Annotation | None) -> dict[str, Any]:
    public = {name: settings[name] for name in SETTINGS if name in settings}
    if times and "cuts" in settings:
        public["cuts"] = {role: _anchor(cut, times) for role, cut in settings["cuts"].items()}
    if times and settings.get("start") is not None:
        public["start"] = _anchor(settings["start"], times)
    return public


def _anchor(spelled: str, times: Annotation) -> dict[str, Any]:
    """A cut is often the time of a row, so it is told as its distance from the nearest row after it."""
    assert times.numbers is not None
    cut, ticks = read_moment(spelled, times.unit, "a cut"), times.numbers
    later = np.flatnonzero(ticks >= cut.tick)
    place = int(later[ticks[later].argmin()] if len(later) else ticks.argmax())
    distance = Moment.of_tick(ticks[place], times.unit).position - cut.position
    return {"row": int(times.row_set.row_ids()[place]), "earlier_by": str(distance), "zone": cut.offset}


def cut_at(anchor: Mapping[str, Any] | None, times: Annotation | None) -> str | None:
    if anchor is None or times is None:
        return None
    [tick] = times.numbers_at(np.array([anchor["row"]]))
    position = Moment.of_tick(tick, times.unit).position - Fraction(anchor["earlier_by"])
    return Moment(position, times.unit, anchor["zone"]).spelled()


def columns_of(columns: Columns, source_sha256: str) -> dict[str, Any]:
    given, usual = asdict(columns), asdict(Columns())
    public = {name: given[name] for name in COLUMNS if given[name] != usual[name]}
    if isinstance(columns.multilabel, tuple):
        public["multilabel"] = [hidden_name(source_sha256, name) for name in columns.multilabel]
        if "exclude" in public:  # they are set aside anyway
            public["exclude"] = [name for name in columns.exclude if name not in columns.multilabel]
    return public


def reading_of(options: Mapping[str, Any], annotations: Iterable[Annotation]) -> dict[str, Any]:
    """Without the names of files, and without a table's format, since any that gives the digest will do."""
    form = options.get("format")
    if form not in _OWN_OPTIONS:
        return {name: options[name] for name in TABLE_OPTIONS if name in options}
    reading = {"format": form, **{name: options[name] for name in _OWN_OPTIONS[form]}}
    if form == FOLDER_FORMAT:
        written = "\n".join([options["label"] or "", *options["groups"].values(), *options["pattern"]])
        values = (value for annotation in annotations for value in annotation.texts.to_pylist())
        if any(len(value) >= _SHORTEST_TELLING and value in written for value in values):
            return {}
    return reading


def blurred(remark: Remark) -> Remark | None:
    """A remark as it is published, which is also what a published one gives. None for one that is not."""
    if remark.kind == "doubt":
        known = (sentence.format(words) for words, sentence in _DOUBTS.items() if words in remark.detail)
        return remark._replace(detail=next(known, _OTHER_DOUBT), remarked_at=None)
    if remark.kind == "search":
        search = Search.from_json(remark.detail)
        gap = search.gap and "some rows could not be searched"  # its reason may name a file
        return remark._replace(detail=search._replace(gap=gap).to_json(), remarked_at=None)
    # Advice binds nothing, and would make the files of one split differ between those who asked and the rest.
    return remark if remark.kind == "retired" else None
