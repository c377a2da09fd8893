"""Finds the published sources among the data that a caller gives."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from aner_db import sources
from aner_db.data.context import Context
from aner_db.data.folders import folder_view
from aner_db.data.loading import Declared
from aner_db.data.view import View
from aner_db.errors import InputError
from aner_db.facade import inner_of
from aner_db.limits import Limits
from aner_db.sharing.contents import PublishedSource
from aner_db.sources import Source
from aner_db.sources.file_sets import is_folder_of_files, settled
from aner_db.sources.origin import FOLDER_FORMAT
from aner_db.sources.readers.folder_columns import BY_FOLDER, FolderOptions


@dataclass
class Matches:
    found: dict[str, Source] = field(default_factory=dict)  # by digest
    contexts: list[Context] = field(default_factory=list)  # of those that came as views, with their keys
    strays: list[Source] = field(default_factory=list)  # what was given, and is no published source


def match(data: Any, wanted: Sequence[PublishedSource], limits: Limits) -> Matches:
    matches, digests = Matches(), {source.sha256 for source in wanted}
    readings = list({json.dumps(s.reading, sort_keys=True): s.reading for s in wanted}.values())
    for reading in readings:
        if reading.get("format") == "catalogue":
            source = sources.catalogue_source(reading["name"])
            matches.found[source.sha256] = source
    readings = [{}, *(reading for reading in readings if reading and reading.get("format") != "catalogue")]

    def take(table: Any) -> Source | None:
        """None if the table is a published source; else the table as it was read."""
        read, errors, is_wanted = list[Source](), list[InputError](), False
        for source, context in _each_reading(table, readings, limits, errors):
            read.append(source)
            if source.sha256 in digests:
                is_wanted, matches.found[source.sha256] = True, source
                matches.contexts += [context] if context else []
                if digests <= matches.found.keys():
                    break
        missing = [source for source in wanted if source.sha256 not in matches.found]
        if is_wanted or any(_as_released(table, source, limits, matches) for source in missing):
            return None
        if not read:
            raise errors[0]
        return max(read, key=lambda source: any(source.row_count == other.rows for other in missing))

    strays = [(table, stray) for table in _tables(data) if (stray := take(table))]
    paths = [table for table, _ in strays if isinstance(table, str | os.PathLike)]
    if len(paths) > 1 and not digests <= matches.found.keys():
        with contextlib.suppress(InputError):
            if take(paths) is None:  # they are the pieces of one table
                strays = [pair for pair in strays if not isinstance(pair[0], str | os.PathLike)]
    matches.strays = [stray for _, stray in strays]
    return matches


def _tables(data: Any) -> Sequence[Any]:
    """A list holds tables, unless it holds the rows of one."""
    data = settled(data)
    if not isinstance(data, list | tuple):
        return [] if data is None else [data]
    first = data[0] if data else None
    cells = first.values() if isinstance(first, Mapping) else ()
    return [data] if any(isinstance(cell, str) or not isinstance(cell, Iterable) for cell in cells) else data


def _each_reading(
    table: Any, readings: Sequence[Mapping[str, Any]], limits: Limits, errors: list[InputError]
) -> Iterator[tuple[Source, Context | None]]:
    if (view := inner_of(table, View)) is not None:
        yield view.context.origin.source, view.context
        return
    if is_folder_of_files(table):
        usual: Iterable[Mapping[str, Any]] = (
            {"format": FOLDER_FORMAT, "label": own, "groups": {}, "pattern": []} for own in (BY_FOLDER, None)
        )
        readings = [*(reading for reading in readings if "format" in reading), *usual]
    for reading in readings:
        try:
            yield _read(table, reading, limits)
        except InputError as error:
            errors.append(error)


def _read(table: Any, reading: Mapping[str, Any], limits: Limits) -> tuple[Source, Context | None]:
    if reading.get("format") == "mnist":
        return sources.mnist_source(table, reading["part"], limits=limits), None
    if reading.get("format") == FOLDER_FORMAT:
        options = FolderOptions.checked(reading["label"], reading["groups"] or None, reading["pattern"])
        context = folder_view(table, options, None, limits, None, Declared(missing_groups="alone")).context
        return context.origin.source, context
    return sources.open_source(table, **reading, limits=limits), None


def _as_released(table: Any, wanted: PublishedSource, limits: Limits, matches: Matches) -> bool:
    """The source of an old split may have its digest only as the first release read it."""
    if "format" in wanted.reading or inner_of(table, View) is not None:
        return False
    try:
        source = sources.find_source(table, [wanted.reading], limits, wanted.sha256)
    except InputError:
        return False
    if source.sha256 == wanted.sha256:
        matches.found[source.sha256] = source
    return source.sha256 == wanted.sha256
