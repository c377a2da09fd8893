"""Texts for the benchmarks of duplicates, and the same searches as their peers do them."""

from __future__ import annotations

import functools
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

Pair = tuple[int, int]

_BREAKS = re.compile(r"[\W_]+")  # as the definition has it, for texts without combining marks


def english(folder: Path) -> pa.Array:
    """The words of the State of the Union addresses in order; without those, the words of the docs."""
    if (speeches := folder / "text" / "sotu_1790_1860.jsonl").exists():
        texts = [json.loads(line)["text"] for line in speeches.read_text("utf-8").splitlines()]
    else:
        texts = [page.read_text("utf-8") for page in sorted(Path(__file__).parents[1].glob("docs/*.md"))]
    return pa.array(" ".join(texts).split(), pa.large_string())


def _phrases(words: pa.Array, count: int, draws: np.random.Generator) -> np.ndarray:
    """Runs of three words from random places, so that unrelated texts share what real ones do."""
    return (draws.integers(len(words) - 3, size=(count + 2) // 3)[:, None] + np.arange(3)).ravel()[:count]


def _joined(words: pa.Array, chosen: np.ndarray, offsets: np.ndarray) -> pa.Array:
    return pc.binary_join(
        pa.LargeListArray.from_arrays(offsets, words.take(chosen)), pa.scalar(" ", words.type)
    )


def write_paragraphs(path: Path, words: pa.Array, count: int) -> list[Pair]:
    """Paragraphs of 40 to 120 words. One in twenty is an earlier one with up to 8% of its words replaced."""
    draws, planted = np.random.default_rng(0), []
    with pq.ParquetWriter(path, pa.schema({"text": pa.large_string()})) as writer:
        for first in range(0, count, 50_000):
            size = min(50_000, count - first)
            lengths, copies = draws.integers(40, 121, size), np.arange(size - size // 20, size)
            originals = draws.choice(copies[0], len(copies), replace=False)
            lengths[copies] = lengths[originals]
            offsets = np.concatenate([[0], np.cumsum(lengths)])
            chosen = _phrases(words, offsets[-1], draws)
            for original, copy in zip(originals.tolist(), copies.tolist(), strict=True):
                own = chosen[offsets[copy] : offsets[copy + 1]]
                is_replaced = draws.random(len(own)) < draws.uniform(0, 0.08)
                own[:] = np.where(is_replaced, own, chosen[offsets[original] : offsets[original + 1]])
                planted.append((first + original, first + copy))
            writer.write_table(pa.table({"text": _joined(words, chosen, offsets)}))
    return planted


def write_corpus(path: Path, words: pa.Array, questions: Sequence[str], file_bytes: int) -> None:
    """Pages of about 3 kB, a tenth with curly quotes. One in 5,000 holds a question, in capitals."""
    draws, size = np.random.default_rng(0), min(5000, file_bytes // 3000)
    with (
        path.open("wb") as file,
        pq.ParquetWriter(file, pa.schema({"text": pa.large_string()}), compression="none") as writer,
    ):
        while file.tell() < file_bytes:
            offsets = np.concatenate([[0], np.cumsum(draws.integers(100, 900, size))])
            pages = _joined(words, _phrases(words, offsets[-1], draws), offsets).to_pylist()
            pages[::10] = [page.replace(", and", ", \u201cand\u201d") for page in pages[::10]]
            pages[draws.integers(size)] += f" {questions[draws.integers(len(questions))].upper()} The end."
            writer.write_table(pa.table({"text": pa.array(pages, pa.large_string())}))


def normal(text: str) -> str:
    return _BREAKS.sub(" ", unicodedata.normalize("NFKC", text).casefold()).strip()


def shingles(text: str) -> set[str]:
    text = normal(text)
    return {text[start : start + 5] for start in range(max(1, len(text) - 4))} - {""}


def verified(texts: Sequence[str], pairs: Iterable[Pair]) -> set[Pair]:
    """Those with a Jaccard index of at least 0.8."""
    set_of = functools.lru_cache(20_000)(lambda row: shingles(texts[row]))
    return {
        (a, b)
        for a, b in pairs
        if 9 * len(set_of(a) & set_of(b)) >= 4 * (len(set_of(a)) + len(set_of(b))) > 0
    }


def brute_force(texts: Sequence[str]) -> set[Pair]:
    """Every pair, from the product of the whole matrix of shingles with itself."""
    from sklearn.feature_extraction.text import CountVectorizer

    matrix = CountVectorizer(analyzer=shingles, dtype=np.int32).fit_transform(texts)
    sizes, found = np.diff(matrix.indptr), set()
    for first in range(0, len(texts), 500):
        shared = (matrix[first : first + 500] @ matrix.T).tocoo()
        rows = shared.row + first
        is_alike = (9 * shared.data >= 4 * (sizes[rows] + sizes[shared.col])) & (rows < shared.col)
        found.update(zip(rows[is_alike].tolist(), shared.col[is_alike].tolist(), strict=True))
    return found


def _pairs_of(neighbours: Iterable[Iterable[int]]) -> Iterator[Pair]:
    return ((row, other) for row, others in enumerate(neighbours) for other in others if row < other)


def with_datasketch(texts: Sequence[str]) -> set[Pair]:
    """With its defaults, and its call for many texts."""
    from datasketch import MinHash, MinHashLSH

    sketches = MinHash.bulk([shingle.encode() for shingle in shingles(text)] for text in texts)
    index = MinHashLSH(threshold=0.8)
    for row, sketch in enumerate(sketches):
        index.insert(row, sketch)
    return verified(texts, _pairs_of(map(index.query, sketches)))


def with_rensa(texts: Sequence[str]) -> set[Pair]:
    """With 16 bands of 8, and its calls for many texts. It gets lists, which are made faster than sets."""
    from rensa import RMinHash, RMinHashLSH

    sketches = []
    for first in range(0, len(texts), 200):
        forms = map(normal, texts[first : first + 200])
        tokens = [[form[start : start + 5] for start in range(max(1, len(form) - 4))] for form in forms]
        sketches += RMinHash.from_token_sets(tokens, 128, 0)
    index = RMinHashLSH(0.8, 128, 16)
    index.insert_many(sketches)
    return verified(texts, _pairs_of(index.query_all(sketches)))


def with_word_tuples(questions: Sequence[str], corpus: Path) -> set[int]:
    """The questions of which 13 successive words are in the corpus. None has fewer."""

    def runs(text: str) -> Iterator[tuple[str, ...]]:
        words = normal(text).split()
        return zip(*(words[start:] for start in range(13)), strict=False)

    wanted, seen = {run for question in questions for run in runs(question)}, set()
    for batch in pq.ParquetFile(corpus).iter_batches(1000):
        for page in batch["text"].to_pylist():
            seen.update(wanted.intersection(runs(page)))
    return {row for row, question in enumerate(questions) if not seen.isdisjoint(runs(question))}
