import math
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from brute_force_duplicates import assert_every_search_agrees, listed, normal, shingles, text_scores, view_of
from hypothesis import example, given, settings
from hypothesis import strategies as st

import aner_db as ad
from aner_db.data import duplicates
from aner_db.data.similar import Similar
from aner_db.facade import unwrap
from aner_db.similarity import candidates, normal_form, sketches, texts
from aner_db.similarity import shingles as shingling
from aner_db.sources import arrays

ALPHABETS = [
    "ab ",
    "abcdefg .",
    "aA\u0301ßẞİ\u0131ﬁ Σς<\u0338\0",
    "漢字かなｶﾞ。㍿ 1①",
    "कि्षा ।",
    "ᄀ\u1161ᆨ가 😀𐐀",
]


def encoded(values):
    return normal_form.Texts(*arrays.parts(arrays.from_strings(values)))


@st.composite
def families(draw):
    """A few texts, and copies of them with a stretch replaced."""
    letters = draw(st.sampled_from(ALPHABETS))
    found = draw(st.lists(st.text(letters, max_size=40), min_size=1, max_size=4))
    for _ in range(draw(st.integers(1, 10))):
        text, place = draw(st.sampled_from(found)), draw(st.integers(0, 40))
        found.append(
            text[:place] + draw(st.text(letters, max_size=3)) + text[place + draw(st.integers(0, 2)) :]
        )
    return [*found, None]


def paragraphs(count, seed, words=30):
    draws = np.random.default_rng(seed)
    return [" ".join(f"{word:x}" for word in row) for row in draws.integers(1 << 20, size=(count, words))]


def mixture(seed):
    """Unrelated texts, edited copies, and the texts of two templates."""
    found, draws = paragraphs(60, seed), np.random.default_rng(seed)
    found += [text[: draws.integers(120, 180)] for text in draws.choice(found, 60)]
    return found + [f"{found[n % 2][: 60 + 90 * (n % 2)]} {draws.integers(3000)} thanks" for n in range(160)]


@pytest.fixture
def verified(monkeypatch):
    """The numbers of pairs that were looked at: a measure of work that no clock disturbs."""
    counts, ranges = [], candidates.ranges

    def counting(starts, lengths):
        counts.append(int(lengths.sum()))
        return ranges(starts, lengths)

    monkeypatch.setattr(candidates, "ranges", counting)
    return counts


@settings(max_examples=60)
@given(st.lists(st.one_of(st.text(), *(st.text(letters) for letters in ALPHABETS)), max_size=6))
@example(["e", "\u0301e\u0301", "é" + "x" * 60 + "e\u0301!", "", "…", "a\0é\0b"])
def test_the_normal_form_is_that_of_the_definition(values):
    offsets, data = normal_form.normal_form(encoded(values))

    assert arrays.from_parts(offsets, data).to_pylist() == [normal(v) and normal(v) + " " for v in values]


def agrees_with_brute_force(values, threshold, seed):
    by = Similar.text("text", threshold=threshold)
    assert_every_search_agrees({"text": values}, by, text_scores(values, threshold), seed)


CASES = families(), st.sampled_from([0.05, 0.3, 0.5, 0.6, 0.75, 0.8, 0.9, 1]), st.integers(0, 99)


@settings(max_examples=8)
@given(*CASES)
def test_searches_equal_brute_force(values, threshold, seed):
    agrees_with_brute_force(values, threshold, seed)


@pytest.mark.slow
@settings(max_examples=120)
@given(*CASES)
def test_searches_equal_brute_force_in_tiny_steps(values, threshold, seed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(candidates, "_ROUND_PAIRS", 2)
        patch.setattr(candidates, "_BATCH_ENTRIES", 7)
        patch.setattr(candidates, "_LONG_RANGE", 1)
        patch.setattr(shingling, "_BLOCK_BYTES", 300)
        patch.setattr(shingling, "_VERIFIED_BYTES", 60)
        agrees_with_brute_force(values, threshold, seed)


@pytest.mark.parametrize(
    ("length", "threshold", "count"),
    [(8, 0.8, 1), (8, np.float32(0.8), 1), (8, 0.8000001, 0), (9, 5 / 6, 0), (9, Fraction(5, 6), 1)],
)
def test_the_threshold_is_an_exact_decimal(length, threshold, count):
    view = view_of(text=["abcdefghij"[:length], "abcdefghij"[: length + 1]])

    assert len(duplicates.pairs(view, None, Similar.text("text", threshold=threshold)).rows) == count


def test_a_short_text_is_one_substring_and_an_empty_one_matches_nothing():
    view = view_of(text=["Hi!", "hi", "hi u", "", "", None, None, "?!", "?!", "hi u2"])

    assert listed(duplicates.pairs(view, None, Similar.text("text", threshold=0.01))) == [(0, 1)]


def test_thousands_of_letters_are_told_apart():
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 9000)))
    values = [text, text[:8000], text[:7000], text[::-1]]

    found = duplicates.pairs(view_of(text=values), None, Similar.text("text"))

    assert found.scores.tolist() == [7996 / 8996, 6996 / 7996]


@pytest.mark.slow
@pytest.mark.parametrize("threshold", [0.4, 0.8, 0.95, 1])
@pytest.mark.parametrize("exact_bytes", [0, texts.EXACT_BYTES])
def test_bands_and_crowds_equal_brute_force(monkeypatch, exact_bytes, threshold):
    monkeypatch.setattr(texts, "EXACT_BYTES", exact_bytes)

    agrees_with_brute_force(mixture(1), threshold, 1)


@pytest.mark.parametrize("limit", ["EXACT_BYTES", "EXACT_CANDIDATES"])
def test_only_a_search_by_bands_states_a_chance_of_a_miss(monkeypatch, limit):
    view, by = view_of(text=mixture(2)), Similar.text("text")
    exact = duplicates.pairs(view, None, by)
    monkeypatch.setattr(texts, limit, 0)

    banded = duplicates.pairs(view, None, by)

    assert (exact.miss_chance, listed(banded)) == (0, listed(exact))
    assert 0 < banded.miss_chance <= 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("size", [5, 50, 500])
def test_the_stated_chance_of_a_miss_holds_at_the_threshold(monkeypatch, size):
    """Fewer bands make misses frequent enough to count."""
    monkeypatch.setattr(texts, "EXACT_BYTES", 0)
    monkeypatch.setattr(sketches, "_MISS_CHANCE", 0.05)
    letters = np.random.default_rng(size).integers(97, 123, (6000, size + 4), np.uint8)
    whole = [row.tobytes().decode() for row in letters]
    cut = [text[: -size // 5] for text in whole]
    at_edge = {(n, n + 6000) for n in range(6000) if len(shingles(whole[n])) == size}

    found = duplicates.pairs(view_of(text=whole + cut), None, Similar.text("text"))

    assert len(at_edge) > 5800
    expected = found.miss_chance * len(at_edge)
    assert 0 < len(at_edge - set(listed(found))) <= expected + 3 * math.sqrt(expected)


def test_sketches_and_bands_are_pinned():
    bands = sketches.Bands.chosen(0.8)
    ((_, sketch),) = sketches.sketched(shingling.Shingled([encoded(["Which rows did it see?"])]))

    assert (bands[:3], next(bands.bins()).tolist(), sketch[0, :6].tolist()) == (
        (8, 98, 79),
        [1, 2, 39, 76, 77, 103, 109, 115],
        [212, 186, 92, 3, 3, 5],
    )


@pytest.mark.parametrize("exact_bytes", [pytest.param(0, marks=pytest.mark.slow), texts.EXACT_BYTES])
@pytest.mark.parametrize("length", [40, pytest.param(150, marks=pytest.mark.slow)])
def test_near_copies_do_not_cost_their_square(monkeypatch, verified, exact_bytes, length):
    """With a changing number, copies of a long text are all alike, and those of a short one mostly not."""
    monkeypatch.setattr(texts, "EXACT_BYTES", exact_bytes)
    monkeypatch.setattr(candidates, "_ROUND_PAIRS", 1 << 12)
    count, template, by = 3000, paragraphs(1, 0)[0][:length], Similar.text("text")
    numbers = np.random.default_rng(0).integers(10**5, 10**6, count)
    view = view_of(text=[f"{template[:20]} {number} {template[20:]}" for number in numbers])
    is_late = view.rows >= count // 2

    for search in (
        lambda: duplicates.chains(view, by),
        lambda: duplicates.hits(view.select(is_late), view.select(~is_late), by),
        lambda: duplicates.crossings(view, view.rows >= count - 5, by),
    ):
        verified.clear()
        search()
        assert 0 < sum(verified) < count**2 / 20
    assert (duplicates.chains(view, by)[0].max() == 0) == (length == 150)


def test_too_many_pairs_are_refused_and_the_other_searches_answer(monkeypatch):
    view, by = view_of(text=["The same text."] * 5000), Similar.text("text")

    with pytest.raises(ad.LimitError, match="12,497,500(.|\n)*with_duplicates"):
        duplicates.pairs(view, None, by)
    assert duplicates.hits(view, view, by).other_rows.tolist() == [1] + [0] * 4999

    monkeypatch.setattr(duplicates, "MOST_PAIRS", 44)
    with pytest.raises(ad.LimitError, match="at least 45"):
        duplicates.pairs(view_of(text=[f"{paragraphs(1, 0)[0]} {n}" for n in range(10)]), None, by)


def test_too_many_near_copies_are_refused_before_their_pairs_are_tried(monkeypatch, verified):
    monkeypatch.setattr(duplicates, "MOST_PAIRS", 600_000)
    text = paragraphs(1, 0)[0]

    with pytest.raises(ad.LimitError, match="at least 604,450"):
        duplicates.pairs(view_of(text=[f"{text} {n}" for n in range(1100)]), None, Similar.text("text"))
    assert not verified


def test_hits_name_the_closest_row():
    text = paragraphs(1, 0)[0]
    view = view_of(text=[text, text[:-20], text[:-3], text[:-10]])

    assert listed(duplicates.hits(view.select([0]), view, Similar.text("text"))) == [(0, 2)]


def test_texts_are_read_as_they_were_typed_and_through_paths(tmp_path):
    (tmp_path / "codes.csv").write_text("text\n007\n7\n007\n")
    (tmp_path / "numbers.csv").write_text("text\n1.50\n1.5\n1.50\n")
    (tmp_path / "gaps.csv").write_text("text\nunknown\nunknown\nsome\nSome\n")
    nested = view_of(meta=[{"title": "One"}, {"title": None}, None, {"title": "one"}])
    coded = view_of(text=pa.array(["a", "b", "A"]).dictionary_encode())

    def found(view, column="text"):
        return listed(duplicates.pairs(view, None, Similar.text(column)))

    assert found(unwrap(ad.load(tmp_path / "codes.csv", features=[]))) == [(0, 2)]
    assert found(unwrap(ad.load(tmp_path / "numbers.csv"))) == [(0, 2)]
    assert found(unwrap(ad.load(tmp_path / "gaps.csv", missing=["unknown"]))) == [(2, 3)]
    assert (found(nested, "meta.title"), found(coded)) == ([(0, 3)], [(0, 2)])


@pytest.mark.parametrize("values", [[1, 1], [["a"], ["a"]], [b"a", b"a"]])
def test_a_column_that_is_not_text_is_refused(values):
    with pytest.raises(ad.InputError, match='column "text" is not text'):
        duplicates.pairs(view_of(text=values), None, Similar.text("text"))


def test_banking77(real_data):
    data = ad.load(real_data / "text/banking77.csv.gz")
    view, by = unwrap(data), Similar.text("text")
    is_test = np.array(data.to_arrow()["split"].to_pylist()) == "test"
    test, train = view.select(is_test), view.select(~is_test)

    found = (
        duplicates.pairs(view, None, by),
        duplicates.pairs(test, train, by),
        duplicates.hits(test, train, by),
    )

    assert [(len(some.rows), some.miss_chance) for some in found] == [(401, 0), (175, 0), (151, 0)]


def test_the_least_threshold_finds_any_shared_substring():
    data = ad.load({"text": ["hello you", "hello me", "bye"]})
    assert len(ad.find_duplicates(data, by=ad.Similar.text("text", threshold=1e-300))) == 1


def test_a_text_that_is_on_two_sides_is_a_partner_for_either():
    text = "where is the card that I ordered last week"
    found = duplicates.crossings(view_of(text=[text, text, text + "s"]), [0, 1, 0], Similar.text("text"))
    assert listed(found) == [(0, 1), (1, 0), (2, 1)]
