"""Reads `time=` and `time_end=`."""

from __future__ import annotations

from typing import Any

from aner_db import sources
from aner_db.records.keys import Annotation, NamedAnnotation
from aner_db.records.rows import RowSet
from aner_db.sources import Source, arrays
from aner_db.sources.identity.times import times_of


def read_times(
    source: Source, time: Any, time_end: Any, time_format: str | None, whole: RowSet, *, beside: Any = None
) -> tuple[NamedAnnotation, ...]:
    """The "time", then the "time_end" if there is one. An array is named after its kind."""
    given = {"time": time} if time_end is None else {"time": time, "time_end": time_end}
    fields, names = [], []
    for kind, values in given.items():
        field = sources.given_field(source, values, "times", beside=beside)
        fields.append(field if isinstance(values, str) else field._replace(what=kind))
        names.append(source.resolve_path(values) if isinstance(values, str) else kind)
    return tuple(
        NamedAnnotation(kind, name, Annotation.of_numbers(whole, arrays.read_only(ticks.view()), unit))
        for kind, name, (ticks, unit) in zip(given, names, times_of(fields, time_format), strict=True)
    )
