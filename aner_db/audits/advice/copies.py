"""Rows that repeat others: in a text, a file or a vector, or in all their features."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from aner_db.audits.advice.findings import Finding, Wording, literal
from aner_db.audits.advice.sample import Sample
from aner_db.audits.advice.values import Values, coded
from aner_db.data import duplicates
from aner_db.data.context import Context, LazySource
from aner_db.data.similar import Similar
from aner_db.data.view import View
from aner_db.errors import counted, listed
from aner_db.selection.links import chains
from aner_db.sources import arrays, open_source
from aner_db.sources.identity.hashing import mix
from aner_db.sources.readers.folder_columns import SHA256
from aner_db.sources.sampling import sample_rows, scattered

_MOST_COPIES = 5  # on average, or the values are categories
_SEARCHED_BYTES = 1 << 21
_SEARCHED_ROWS = 10_000
_LEAST_ITEMS = 8  # of a list that is a vector, or the tokens of a text
_BEYOND_CHANCE = 20
_MOST_SPELLED = 8  # columns


def find_copies(sample: Sample, features: list[Values], wording: Wording) -> list[Finding] | None:
    """`features` are those of the sample's columns that a model may see. None if nothing can be compared."""
    if all(piece.context.origin.source.folder for piece in sample.pieces):
        [hashes] = sample.read([SHA256])
        count = _count_twins(hashes.codes, _sides(sample))
        by = wording.either('ad.Similar.files("path")', "--similar-files")
        return [_finding(sample, (SHA256,), count, "the same bytes", by, wording)] if count else []
    smaller, large = sample.with_large_cells()
    is_seen = sample.context.columns.set_aside().isdisjoint
    contents = [
        (values, own)
        for own, columns in ((sample, sample.columns), (smaller, large))
        for values in columns
        if is_seen([values.name, values.steps[0]]) and _is_content(values)
    ]
    if contents:
        findings = [finding for values, own in contents if (finding := _of_content(values, own, wording))]
        if findings or any(values in large for values, _ in contents):
            return findings
    if len(features) < 2:  # in one column, a copy cannot be told from chance
        return [] if contents else None
    if not (count := _count_equal_rows(features, _sides(sample))):
        return []
    names = [values.name for values in features]
    are_few = len(names) <= _MOST_SPELLED
    flag = wording.option("duplicate-columns", ",".join(names if are_few else [*names[:3], "..."]))
    by = wording.either(literal(names) if are_few else "finding.columns", flag)
    how = f"the same values in {counted(len(names), 'column')} ({listed(names, 3)})"
    return [_finding(sample, tuple(names), count, how, by, wording)]


def _sides(sample: Sample) -> np.ndarray:
    """Copies matter between parts, or before a split between rows that no key keeps together."""
    if sample.sides is not None:
        return sample.sides
    return chains(sample.keys) if sample.keys else np.arange(len(sample))


def _count_twins(codes: np.ndarray, sides: np.ndarray) -> int:
    """The rows whose code is also on another side."""
    codes, sides = codes[codes >= 0], sides[codes >= 0]
    one_side = np.zeros(codes.max(initial=0) + 1, sides.dtype)
    one_side[codes] = sides
    return int(np.count_nonzero(np.isin(codes, codes[sides != one_side[codes]])))


def _is_content(values: Values) -> bool:
    if values.texts is not None:
        is_rich = values.is_prose
    else:
        size = sum(piece.nbytes for piece in values.pieces) / sum(map(len, values.pieces))
        is_rich = size >= 4 * _LEAST_ITEMS and all(
            arrays.is_list(t) or arrays.is_bytes(t) for t in values.types
        )
    return is_rich and 0 < values.counts.sum() <= _MOST_COPIES * len(values.counts)


def _of_content(values: Values, sample: Sample, wording: Wording) -> Finding | None:
    sides, name = _sides(sample), values.name
    count, how = _count_twins(values.codes, sides), f"the same {values}"
    by = wording.either(literal([name]), wording.option("duplicate-columns", name))
    if values.texts is not None:
        count, how = max(count, _count_alike(values.texts, sides, sample.context)), f"nearly {how}"
        by = wording.either(f"ad.Similar.text({literal(name)})", wording.option("similar-text", name))
    return _finding(sample, (name,), count, how, by, wording) if count else None


def _count_alike(texts: pa.Array, sides: np.ndarray, context: Context) -> int:
    most = min(_SEARCHED_ROWS, max(16, _SEARCHED_BYTES * len(texts) // texts.nbytes))
    places = sample_rows(len(texts), most)
    source = open_source({"text": arrays.take(texts, places)})
    origin = LazySource(source.sha256, source.row_count, context.origin.limits, source=source)
    view = View(Context(origin, context.database, context.columns, "unassigned"), np.arange(len(places)))
    return len(duplicates.crossings(view, sides[places], Similar.text("text")).rows)


def _count_equal_rows(features: list[Values], sides: np.ndarray) -> int:
    """0 if the columns have so few values that rows are equal by chance."""
    salts = scattered(np.arange(len(features)))
    hashes = np.zeros(len(sides), np.uint64)
    for values, salt in zip(features, salts, strict=True):
        hashes += mix(values.hashes + salt)
    if not (equal := _equal_pairs(hashes)):
        return 0
    codes = coded(hashes, np.zeros(len(hashes), bool))
    if len(codes) > _MOST_COPIES * (codes.max() + 1):
        return 0
    pairs = len(hashes) * (len(hashes) - 1) / 2
    chances = np.array([_equal_pairs(values.hashes) / pairs for values in features])
    if equal < _BEYOND_CHANCE * pairs * chances.prod():
        return 0
    # Columns that depend on one another also beat that. But then many more rows are equal in all but one.
    for place in np.argsort(chances, kind="stable")[:16]:
        nearly = _equal_pairs(hashes - mix(features[place].hashes + salts[place]))
        if nearly > 4 * equal + 3 * pairs * np.delete(chances, place).prod():
            return 0
    return _count_twins(codes, sides)


def _equal_pairs(hashes: np.ndarray) -> int:
    counts = np.unique(hashes, return_counts=True)[1]
    return int((counts * (counts - 1)).sum()) // 2


def _finding(
    sample: Sample, columns: tuple[str, ...], count: int, how: str, by: str, wording: Wording
) -> Finding:
    rows = counted(count, "row") + ("" if len(sample) == sample.total else " of a sample")
    other = "another row" if sample.sides is None else "a row of another part"
    fix = wording.either(f"call with_duplicates({by}) and then split", f"split with {by}")
    message = f"{rows} {'has' if count == 1 else 'have'} {how} as {other}. To keep copies together, {fix}."
    return Finding("duplicates", columns, message)
