"""Features that a model should not have: one that numbers the rows, and one that gives the answer away."""

from __future__ import annotations

import numpy as np

from aner_db.audits.advice.answers import Answers, ranks
from aner_db.audits.advice.findings import Finding, Wording, percent
from aner_db.audits.advice.sample import Sample
from aner_db.audits.advice.values import Values
from aner_db.errors import listed, quoted
from aner_db.sources.sampling import sample_rows, scattered

_LEAST_ROWS = 10
_LEAST_REPEATS = 7  # so many that chance gives none once in a thousand times
_MOST_ERRORS = 0.1  # as a share of those of always guessing the commonest class
_LEAST_CORRELATION = 0.99
_SCORED_ROWS = 10_000
_MOST_FINDINGS = 5


def find_identifiers(sample: Sample, features: list[Values], wording: Wording) -> list[Finding]:
    findings = []
    for values in features:
        if values.are_whole and (evidence := _numbering(values, sample)):
            answers = sample.answers
            if answers and (score := _giveaway(values, _Trial(sample, answers, []), strict=False)):
                evidence += f", and {score}"
            option = wording.option("exclude", [values.name])
            message = f"the feature {values} numbers the rows: {evidence}. Pass {option}."
            findings.append(Finding("identifier", (values.name,), message))
    return _first_few(findings)


def _numbering(values: Values, sample: Sample) -> str | None:
    assert values.numbers is not None
    places = sample.in_source_order
    numbers, rows = values.numbers[places], sample.row_ids[places]
    if len(numbers) < _LEAST_ROWS or not (np.abs(numbers) < 2**53).all():
        return None
    if not (gaps := np.diff(np.sort(numbers))).all():
        return None
    span = f"from {numbers.min():.0f} to {numbers.max():.0f}" + " in a sample" * (len(sample) < sample.total)
    if np.ptp(np.diff(numbers) / np.diff(rows)) == 0:
        return f"it follows their order {span}"
    choices = gaps.sum() / np.gcd.reduce(gaps.astype(np.int64)) + 1
    if len(numbers) ** 2 / (2 * choices) >= _LEAST_REPEATS:
        return f"it never repeats, though it only runs {span}"
    return None


def find_giveaways(
    sample: Sample, features: list[Values], keys: list[np.ndarray], wording: Wording
) -> list[Finding]:
    assert sample.answers is not None
    trial, findings = _Trial(sample, sample.answers, keys), []
    for values in features:
        if score := _giveaway(values, trial, strict=True):
            option = wording.option("exclude", [values.name])
            message = f"{values} {score}. If it is not known when a prediction is due, pass {option}."
            findings.append(Finding("giveaway", (values.name,), message))
    return _first_few(findings)


def _first_few(findings: list[Finding]) -> list[Finding]:
    """The last one that is shown takes in the columns of the rest."""
    if len(findings) <= _MOST_FINDINGS:
        return findings
    *first, last = findings[:_MOST_FINDINGS]
    rest = [finding.columns[0] for finding in findings[_MOST_FINDINGS:]]
    return [*first, Finding(last.kind, (*last.columns, *rest), f"{last.message} Likewise {listed(rest)}.")]


class _Trial:
    """Rows with answers, in two halves. Groups stay whole, or any trait of a patient would tell the label."""

    def __init__(self, sample: Sample, answers: Answers, keys: list[np.ndarray]) -> None:
        known = np.flatnonzero(answers.is_known)
        self.answers, self.places = answers, known[sample_rows(len(known), _SCORED_ROWS)]
        units = sample.row_ids[self.places] + len(sample)
        if keys:
            codes = min(keys, key=lambda own: own.max() + 1 + np.count_nonzero(own < 0))[self.places]
            units = np.where(codes < 0, units, codes)
        self.halves = scattered(units) >> np.uint64(63) == 1


def _giveaway(values: Values, trial: _Trial, *, strict: bool) -> str | None:
    """The evidence, if it all but decides the answer, or unless `strict`, tells much of it."""
    answers = trial.answers
    if answers.classes is None:
        if values.numbers is None or not answers.is_target:
            return None
        correlation = _correlation(values.numbers[trial.places], answers.vectors[trial.places, 0])
        if abs(correlation) < (_LEAST_CORRELATION if strict else 0.5):
            return None
        return f"has a rank correlation of {correlation:.3f} with {quoted(answers.name)}"
    classes = answers.classes[trial.places]
    if values.numbers is not None:
        cells = np.nan_to_num(values.numbers, nan=-np.inf)
    elif values.texts is None:
        return None
    else:  # of a text with many values, only whether it is there
        cells = (
            values.codes if len(values.counts) <= 3 * len(answers.shares) + 10 else values.codes.clip(max=0)
        )
    blind = len(classes) - np.bincount(classes).max()
    errors = _errors(cells[trial.places], classes, trial.halves, is_ordered=values.numbers is not None)
    # The margin keeps a small table from passing by luck.
    if errors + 3 * np.sqrt(errors) + 2 > (_MOST_ERRORS if strict else 0.5) * blind:
        return None
    right, chance = (percent(1 - count / len(classes)) for count in (errors, blind))
    return f"alone predicts {quoted(answers.name)} in {right} of rows, where the commonest class has {chance}"


def _errors(cells: np.ndarray, classes: np.ndarray, halves: np.ndarray, *, is_ordered: bool) -> int:
    """Each half guesses the commonest class that the other has for that value, or for the nearest."""
    if halves.all() or not halves.any():
        return len(cells)
    distinct, codes = np.unique(cells, return_inverse=True)
    errors, width = 0, classes.max() + 1
    for learnt in (halves, ~halves):
        pairs, counts = np.unique(codes[learnt] * width + classes[learnt], return_counts=True)
        if len(pairs) > len(seen := pairs[np.diff(pairs // width, append=-1) != 0] // width):
            pairs = pairs[np.argsort(pairs // width * len(cells) + counts, kind="stable")]
        guesses = pairs[np.diff(pairs // width, append=-1) != 0] % width
        with np.errstate(invalid="ignore"):
            middles = np.nan_to_num(distinct[seen[:-1]] / 2 + distinct[seen[1:]] / 2)
        nearest = np.searchsorted(middles, distinct)
        nearest[seen] = np.arange(len(seen))
        asked = codes[~learnt]
        is_wrong = guesses[nearest[asked]] != classes[~learnt]
        if not is_ordered:
            is_wrong |= seen[nearest[asked]] != asked
        errors += int(np.count_nonzero(is_wrong))
    return errors


def _correlation(numbers: np.ndarray, targets: np.ndarray) -> float:
    is_there = ~np.isnan(numbers)
    if is_there.sum() < max(3 * _LEAST_ROWS, len(numbers) / 2):
        return 0.0
    a, b = (own - own.mean() for own in (ranks(numbers[is_there]), ranks(targets[is_there])))
    return float((a * b).sum() / (np.sqrt(np.square(a).sum() * np.square(b).sum()) or 1))
