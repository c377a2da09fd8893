"""The definitions of duplicates, written out slowly, and a comparison of each search with them."""

import unicodedata
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import aner_db as ad
from aner_db.data import duplicates
from aner_db.facade import unwrap


def view_of(**columns):
    return unwrap(ad.load(pa.table(columns), features=[]))


def listed(found):
    return list(zip(found.rows.tolist(), found.other_rows.tolist(), strict=True))


def normal(text):
    folded = unicodedata.normalize("NFKC", text or "").casefold()
    return " ".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded).split())


def shingles(text):
    text = normal(text)
    return {text[start : start + 5] for start in range(max(1, len(text) - 4))} - {""}


def text_scores(texts, threshold):
    """The score of each ordered pair of rows that are alike."""
    sets, least = list(map(shingles, texts)), Fraction(str(threshold))
    return {
        (i, j): len(a & b) / len(a | b)
        for i, a in enumerate(sets)
        for j, b in enumerate(sets)
        if i != j and a and len(a & b) * least.denominator >= len(a | b) * least.numerator
    }


def words_of(text):
    def alone(c):
        return unicodedata.name(c, "").startswith(("CJK", "HIRAGANA", "KATAKANA", "THAI"))

    return "".join(f" {c} " if alone(c) else c for c in normal(text)).split()


def passage_scores(held, corpus, words):
    def runs(own, length):
        return {tuple(own[start : start + length]) for start in range(len(own) - length + 1)}

    scores, corpus = {}, list(map(words_of, corpus))
    for i, own in enumerate(map(words_of, held)):
        length = min(words, len(own))
        for j, other in enumerate(corpus):
            if own and i != j and (shared := runs(own, length) & runs(other, length)):
                scores[i, j] = len(shared) / len(runs(own, length))
    return scores


def assert_every_search_agrees(columns, by, scores, seed=0):
    """On one table in a shuffled order, on two parts of it that overlap, and on two tables."""
    whole, draws = view_of(**columns), np.random.default_rng(seed)
    count = len(whole)
    shuffled = whole.select(draws.permutation(count))
    assert_pairs(duplicates.pairs(shuffled, None, by), scores)
    assert_chains(shuffled, by, scores)

    sides = draws.integers(3, size=count)
    crossing = {(i, j): score for (i, j), score in scores.items() if sides[i] != sides[j]}
    assert_partners(duplicates.crossings(shuffled, sides[shuffled.rows], by), crossing)

    left, right = draws.random((2, count)) < 0.6
    between = {(i, j): score for (i, j), score in scores.items() if left[i] and right[j]}
    assert_pairs(duplicates.pairs(whole.select(left), whole.select(right), by), between)
    assert_partners(duplicates.hits(whole.select(left), whole.select(right), by), between)

    if cut := count // 2:
        first = view_of(**{name: values[:cut] for name, values in columns.items()}, other=[0] * cut)
        second = view_of(**{name: values[cut:] for name, values in columns.items()})
        between = {(i, j - cut): score for (i, j), score in scores.items() if i < cut <= j}
        assert_pairs(duplicates.pairs(first, second, by), between, one_table=False)
        assert_partners(duplicates.hits(first, second, by), between)


def assert_pairs(found, scores, one_table=True):
    def comes_first(i, j):
        return not one_table or (scores[i, j], j) > (scores.get((j, i), -1), i)

    expected = sorted(pair for pair in scores if comes_first(*pair))
    assert listed(found) == expected
    assert found.scores.tolist() == pytest.approx([scores[pair] for pair in expected], abs=1e-9)


def assert_partners(found, scores):
    assert found.rows.tolist() == sorted({i for i, _ in scores})
    assert found.scores.tolist() == pytest.approx([scores.get(pair) for pair in listed(found)], abs=1e-9)


def assert_chains(view, by, scores):
    chain_of = list(range(len(view)))
    for i, j in scores:
        low, high = sorted((chain_of[i], chain_of[j]))
        if low != high:
            chain_of = [low if chain == high else chain for chain in chain_of]
    expected = np.unique(chain_of, return_inverse=True)[1]
    assert duplicates.chains(view, by)[0].tolist() == expected[view.rows].tolist()
