import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from brute_force_duplicates import assert_every_search_agrees, listed, passage_scores, view_of
from hypothesis import given, settings
from hypothesis import strategies as st

import aner_db as ad
from aner_db.data import compared, duplicates
from aner_db.data.similar import Similar
from aner_db.facade import unwrap
from aner_db.similarity.words import Words
from aner_db.sources import duplicates as reading

WORDS = ["a", "B", "b,", "é", "漢", "字な", "ไทย", "-", "eightlet", "eightletter", "eightletters" * 2]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join)
ROWS = st.lists(st.tuples(TEXTS, st.one_of(TEXTS, st.none())), min_size=2, max_size=10)
CASES = ROWS, st.integers(1, 5), st.booleans(), st.integers(0, 99)


def agrees_with_brute_force(rows, words, has_within, seed):
    held, corpus = map(list, zip(*rows, strict=True))
    by = Similar.passages("text", within="page" if has_within else None, words=words)
    scores = passage_scores(held, corpus if has_within else held, words)
    assert_every_search_agrees({"text": held, "page": corpus}, by, scores, seed)


@settings(max_examples=8)
@given(*CASES)
def test_passages_equal_brute_force(rows, words, has_within, seed):
    agrees_with_brute_force(rows, words, has_within, seed)


@pytest.mark.slow
@settings(max_examples=120)
@given(*CASES)
def test_passages_equal_brute_force_in_tiny_blocks(rows, words, has_within, seed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compared, "_BLOCK_BYTES", 70)
        agrees_with_brute_force(rows, words, has_within, seed)


def test_a_question_is_found_in_a_longer_document():
    question = "Janet's ducks lay 16 eggs per day. She eats three for breakfast, every morning!"
    page = (
        "quiz: janet s ducks lay 16 eggs -- per day; she eats three for breakfast every morning. answer: 13"
    )
    test, corpus = view_of(question=["Other", question]), view_of(page=["janet s ducks", page])

    found = duplicates.hits(test, corpus, Similar.passages("question", within="page"))

    assert (listed(found), found.scores.tolist(), found.miss_chance) == ([(1, 1)], [1.0], 0)


def test_a_passage_is_made_of_whole_words_of_one_row():
    corpus = view_of(text=["zero one", "two three", "bone two", "one twos", "two one"])

    assert listed(duplicates.hits(view_of(text=["one two"]), corpus, Similar.passages("text"))) == []


def test_each_character_of_a_script_without_spaces_is_a_word():
    corpus = view_of(text=["明天天气很差", "他说今天天气很好啊"])

    found = duplicates.pairs(view_of(text=["今天天气很好吗"]), corpus, Similar.passages("text", words=5))

    assert (listed(found), found.scores.tolist()) == ([(0, 1)], [2 / 3])


def test_equal_hashes_are_not_taken_for_equal_words(monkeypatch):
    monkeypatch.setattr(Words, "_word_hashes", lambda words: np.ones(len(words.starts) - 1, np.uint64))
    corpus = view_of(text=["some long words", "some long wordy", "some long word"])

    found = duplicates.pairs(view_of(text=["some long words"]), corpus, Similar.passages("text"))

    assert listed(found) == [(0, 0)]


def test_too_many_pairs_of_passages_are_refused(monkeypatch):
    view, by = view_of(text=["the same words"] * 10), Similar.passages("text")
    monkeypatch.setattr(duplicates, "MOST_PAIRS", 45)
    assert len(duplicates.pairs(view, None, by).rows) == 45

    monkeypatch.setattr(duplicates, "MOST_PAIRS", 44)
    with pytest.raises(ad.LimitError, match="with_duplicates"):
        duplicates.pairs(view, None, by)


def test_parquet_is_streamed_even_where_whole_blocks_lack_a_field(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_BLOCK_BYTES", 1)
    records = [{"body": f"page {n} here"} if not 16 <= n < 40 else {} for n in range(70)]
    pq.write_table(pa.table({"meta": list(map(json.dumps, records)), "doc": records}), tmp_path / "c.parquet")
    corpus, test = unwrap(ad.load(tmp_path / "c.parquet")), view_of(text=["page 3", "page 20", "page 69"])

    for path in ("meta.body", "doc.body"):
        assert listed(duplicates.hits(test, corpus, Similar.passages("text", within=path))) == [
            (0, 3),
            (2, 69),
        ]
    with pytest.raises(ad.InputError, match='column "meta" has no field "bdy"'):
        duplicates.hits(test, corpus, Similar.passages("text", within="meta.bdy"))


@pytest.mark.parametrize(("words", "count"), [(13, 3), (8, 80)])
def test_gsm8k(real_data, words, count):
    data = ad.load(real_data / "text/gsm8k.csv.gz")
    view, is_test = unwrap(data), np.array(data.to_arrow()["split"].to_pylist()) == "test"

    found = duplicates.hits(
        view.select(is_test), view.select(~is_test), Similar.passages("text", words=words)
    )

    assert len(found.rows) == count


def test_all_who_hold_a_passage_that_is_found_are_chained():
    view = view_of(text=["a b", "a b", "c", "d"], page=["", "", "x a b", ""])
    assert duplicates.chains(view, Similar.passages("text", within="page"))[0].tolist() == [0, 0, 0, 1]
