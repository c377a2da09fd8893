"""Columns, and stems of names, whose repeated values go with the label: keys that nobody declared."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aner_db.audits.advice.answers import Answers
from aner_db.audits.advice.findings import Finding, Wording, literal, percent
from aner_db.audits.advice.sample import Sample
from aner_db.audits.advice.stems import stems
from aner_db.audits.advice.values import Values
from aner_db.errors import quoted
from aner_db.records.rows import union
from aner_db.sources.sampling import scattered

_LEAST_VALUES = 10  # that repeat
_LEAST_SURENESS = 5
_MOST_CANDIDATES = 32
_MOST_FINDINGS = 4
_MOST_PAIRS = 100_000
_MOST_PARTNERS = 12  # of one row, so that a frequent value does not outweigh the others

Pairs = tuple[np.ndarray, np.ndarray]


class Key(NamedTuple):
    values: Values
    expression: str | None  # that finds it in the column
    strength: float
    evidence: str


def find_groups(sample: Sample, skipped: Collection[str], wording: Wording) -> list[Finding]:
    """The best key is taken as declared before the next is judged, so that one cause gives one finding."""
    skipped = {sample.context.columns.weight or "", *skipped}
    columns = [own for own in sample.columns if own.name not in skipped and _may_be_key(own)]
    columns = sorted(columns, key=lambda own: (own.texts is None, -len(own.counts)))[:_MOST_CANDIDATES]
    if (larger := sample.for_columns(len(columns))) is not sample and larger.answers:
        names = {own.name for own in columns}
        read = larger.read(list(dict.fromkeys(own.steps[0] for own in columns)))
        sample, columns = larger, [own for own in read if own.name in names]
    candidates = every = [each for own in columns for each in [(None, own), *stems(own)]]
    declared, findings = list(sample.keys), list[Finding]()
    while candidates and len(findings) < _MOST_FINDINGS:
        keys = [key for expression, own in candidates if (key := _judged(own, expression, sample, declared))]
        if not keys:
            break
        # Of equally strong keys, a whole column is easier to declare, and a coarser one guards more.
        best = min(keys, key=lambda k: (-round(k.strength, 1), bool(k.expression), len(k.values.counts)))
        candidates = [(key.expression, key.values) for key in keys if key is not best]
        best = _without_class(best, every, sample)
        findings.append(_finding(best, sample, wording))
        declared.append(best.values.codes)
    return findings


def _without_class(key: Key, candidates: Sequence[tuple[str | None, Values]], sample: Sample) -> Key:
    """The stem "benign/P12" only spells its label, and would cut a patient who has two. "P12" would not."""
    if not (key.expression and sample.answers and (classes := sample.answers.classes) is not None):
        return key
    count = len(key.values.counts)
    for expression, own in candidates:
        is_coarser = expression and own.name == key.values.name and _LEAST_VALUES <= len(own.counts) < count
        # Folders for roles may cut it in three again.
        if is_coarser and _count_pairs(own, key.values.codes) == count <= 3 * _count_pairs(own, classes):
            return Key(own, expression, key.strength, f"{np.count_nonzero(own.counts > 1):,} values repeat")
    return key


def _count_pairs(values: Values, others: np.ndarray) -> int:
    return len(union([(values.codes << 32 | others + 1)[values.codes >= 0]]))


def _may_be_key(values: Values) -> bool:
    if values.texts is not None:
        return len(values.counts) >= _LEAST_VALUES
    return values.are_whole and len(values.counts) >= _LEAST_VALUES and values.counts.max() > 1


def _judged(
    values: Values, expression: str | None, sample: Sample, declared: Sequence[np.ndarray]
) -> Key | None:
    answers, counts = sample.answers, values.counts
    assert answers is not None
    repeated = np.count_nonzero(counts > 1)
    if sample.context.origin.source.folder:  # two folders may number their files alike
        repeated = np.count_nonzero(np.bincount(values.codes[sample.in_source_order] + 1)[1:] > 1)
    if repeated < _LEAST_VALUES or counts.max() > counts.sum() / 2:
        return None
    # A value that is far commoner than the others stands for "unknown" or "none".
    is_usable = np.append(counts <= max(counts.sum() / 10, 4 * np.median(counts)), False)[values.codes]
    order = _by_value(values.codes, np.flatnonzero(is_usable))
    pairs = _unlinked(_sharing(values.codes, order), declared)
    if sample.sides is not None and not (sample.sides[pairs[0]] != sample.sides[pairs[1]]).any():
        return None
    if not answers.is_known.all():
        order = order[answers.is_known[order]]
        pairs = _unlinked(_sharing(values.codes, order), declared)
    answers = answers.among(is_usable)  # or a column that one class lacks would seem to go with the label
    strength, sureness = answers.agreement(*pairs)
    # A category with few values may well bear on the label. The more values, the less that explains.
    if sureness < _LEAST_SURENESS or strength < min(max(_LEAST_VALUES / repeated, 0.02), 0.9):
        return None
    if answers.classes is not None and strength > 0.9 and len(counts) <= 3 * len(answers.shares):
        return None  # another spelling of the label
    if values.numbers is not None and _is_measured(values, order, strength, sample, answers):
        return None
    return Key(values, expression, strength, f"rows that share a value have {answers.describe(*pairs)}")


def _by_value(codes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """In random order within a value, or neighbours in a sorted table would agree."""
    return places[np.argsort(codes[places] << 32 | (scattered(places) >> np.uint64(32)).astype(np.int64))]


def _sharing(codes: np.ndarray, order: np.ndarray) -> Pairs:
    def at_distances() -> Iterator[Pairs]:
        ordered, count = codes[order], 0
        for distance in range(1, _MOST_PARTNERS + 1):
            starts = np.flatnonzero(ordered[distance:] == ordered[:-distance])
            yield order[starts], order[starts + distance]
            if not len(starts) or (count := count + len(starts)) > _MOST_PAIRS / 2:
                return

    left, right = zip(*at_distances(), strict=True)
    return np.concatenate(left), np.concatenate(right)


def _unlinked(pairs: Pairs, keys: Sequence[np.ndarray]) -> Pairs:
    left, right = pairs
    for codes in keys:
        is_apart = (codes[left] != codes[right]) | (codes[left] < 0)
        left, right = left[is_apart], right[is_apart]
    return left, right


def _is_measured(
    values: Values, order: np.ndarray, strength: float, sample: Sample, answers: Answers
) -> bool:
    """Rows with nearby measurements agree too, unlike those with nearby codes."""
    codes = values.codes
    _, starts, sizes = np.unique(codes[order], return_index=True, return_counts=True)
    own = np.repeat(np.arange(len(sizes) - 1), sizes[:-1])
    partners = starts[own + 1] + (np.arange(len(own)) - starts[own]) % sizes[own + 1]
    if answers.agreement(order[: len(own)], order[partners]).strength < strength / 2:
        return False
    # Codes may have been given out class by class. Their rows are then together, or equally many.
    runs = np.count_nonzero(np.diff(codes[sample.in_source_order])) + 1
    is_even = sizes.mean() >= 2 and sizes.var() < sizes.mean() / 4
    return not (strength > 0.95 and (runs <= 1.05 * len(values.counts) or is_even))


def _finding(key: Key, sample: Sample, wording: Wording) -> Finding:
    values, codes = key.values, key.values.codes
    title = str(values)
    if key.expression:
        assert values.texts is not None
        example = values.texts[int((codes == values.counts.argmax()).argmax())].as_py()
        title = f"the stem of {values}, such as {quoted(example, 60)},"
    evidence = f"{title} looks like a key: {key.evidence}"
    if (sides := sample.sides) is not None:
        width = sides.max() + 1
        spans = np.bincount(union([(codes * width + sides)[codes >= 0]]) // width)
        count = np.count_nonzero(spans > 1)
        evidence += (
            f", and {count:,} of its {len(spans):,} values are in several parts"
            if len(sample) == sample.total
            else f", and {percent(count / np.count_nonzero(values.counts > 1))} of those that repeat in a "
            "sample are in several parts"
        )
    return Finding(
        "groups",
        (values.name,),
        f"{evidence}. If new data will have other values, {_fix(key, sample, wording)}.",
    )


def _fix(key: Key, sample: Sample, wording: Wording) -> str:
    name, expression = key.values.name, key.expression
    other = ", beside the keys that you have" if sample.keys else ""
    if sample.context.origin.source.folder and name == "path" and expression:
        return f"pass {wording.option('groups', expression)}{other}"
    if expression:
        call = f"groups=[re.search({literal(expression)}, name)[1] for name in ...]"
        return wording.either(f"pass {call}", "put the stem in a column and pass it to --groups") + other
    return f"pass {wording.option('groups', name)}{other}"
