"""The searches for duplicates beside datasketch, rensa, a set of word tuples and faiss.

Our times include loading the table. `python benchmarks/duplicates.py PART...` runs some of the parts.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import duplicates_texts as texts
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from harness import Result, interleaved_seconds, peak_megabytes, scratch_folder, seconds, size_text

import aner_db as ad

Pair = tuple[int, int]

SEARCH = """import sys, aner_db as ad
ad.find_duplicates(ad.load(sys.argv[1]), by=ad.Similar.text("text"))"""
CHAINS = """import sys, aner_db as ad
ad.load(sys.argv[1]).with_duplicates(ad.Similar.text("text"))"""
PASSAGES = """import sys, aner_db as ad
ad.find_duplicates(ad.load(sys.argv[1]), ad.load(sys.argv[2]), by=ad.Similar.passages("text"))"""
VECTORS = """import sys, aner_db as ad
ad.find_duplicates(ad.load(sys.argv[1]), ad.load(sys.argv[2]), by=ad.Similar.vectors("vector"))"""


def found_by(by: ad.Similar, *tables: Any) -> set[Pair]:
    found = ad.find_duplicates(*map(ad.load, tables), by=by)
    return set(zip(found["row_id"].to_pylist(), found["other_row_id"].to_pylist(), strict=True))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    results = []
    return seconds(lambda: results.append(work())), results[0]


def has(peer: str) -> bool:
    if importlib.util.find_spec(peer) is None:
        print(f'duplicates: skipped what needs {peer}; pip install -e ".[benchmark]".', file=sys.stderr)
        return False
    return True


def real_data() -> Path:
    return Path(os.environ.get("ANER_DB_REAL_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


def none_of(work: str, count: int) -> Result:
    return Result(work, "none", count, 0, "", at_most=0)


def banking77(quick: bool) -> Iterator[Result]:
    if not (path := real_data() / "text" / "banking77.csv.gz").exists():
        print("duplicates: skipped Banking77, which is missing; pass --data.", file=sys.stderr)
        return
    table, by = (
        pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True))[
            : 1000 if quick else None
        ],
        ad.Similar.text("text"),
    )
    questions = table["text"].to_pylist()
    truth = texts.brute_force(questions)
    yield none_of(f"Banking77: pairs wrong or missed, of {len(truth)}", len(found_by(by, table) ^ truth))
    if has("datasketch"):
        times = interleaved_seconds(
            lambda _: found_by(by, table), lambda _: texts.with_datasketch(questions), 3
        )
        recall = len(texts.with_datasketch(questions)) / len(truth)
        yield Result("Banking77", f"datasketch, verified, which finds {recall:.0%}", *times, at_least=5)


def paragraphs(quick: bool) -> Iterator[Result]:
    count, words, by = 2_000 if quick else 200_000, texts.english(real_data()), ad.Similar.text("text")
    with scratch_folder() as folder:
        path, work = folder / "paragraphs.parquet", f"{size_text(count)} paragraphs"
        planted = texts.write_paragraphs(path, words, count)
        ours, found = sorted((timed(lambda: found_by(by, path)) for _ in range(3)), key=lambda run: run[0])[1]
        written = pq.read_table(path)["text"].to_pylist()
        truth = texts.verified(written, planted)
        yield none_of(f"{work}: false pairs", len(found - texts.verified(written, found)))
        yield Result(
            f"{work}: missed, of {len(truth):,} planted pairs",
            "a thousandth",
            len(truth - found),
            len(truth) / 1000,
            "pairs",
            at_most=1,
        )
        if has("rensa"):
            peer, theirs = timed(lambda: texts.with_rensa(written))
            yield Result(
                work,
                f"rensa, verified, which finds {len(truth & theirs) / len(truth):.1%}",
                ours,
                peer,
                at_least=1,
            )
        yield Result(f"{work}: memory", "the target", peak_megabytes(SEARCH, path), 2000, "MB", at_most=1)

        one, copies = written[0], count // 4
        for name, rows in {
            "copies of one": [one] * copies,
            "copies with a changing number": [
                f"{one[:200]} {number} {one[200:]}" for number in range(copies)
            ],
        }.items():
            pq.write_table(pa.table({"text": written + rows}), path)
            took, keyed = timed(lambda: ad.load(path).with_duplicates(by))
            if len(set(keyed.groups("duplicates")[count:].tolist())) != 1:
                raise AssertionError(f"the {name} are not one chain")
            yield Result(f"The same and {copies:,} {name}, `with_duplicates`", work, took, ours, at_most=15)
            yield Result("The same: memory", "", peak_megabytes(CHAINS, path), 0, "MB")

        texts.write_paragraphs(path, words, 10 * count)
        took, found = timed(lambda: found_by(by, path))
        yield Result(
            f"{size_text(10 * count)} paragraphs, {len(found):,} pairs", work, took, ours, at_most=15
        )
        yield Result("The same: memory", "", peak_megabytes(SEARCH, path), 0, "MB")


def passages(quick: bool) -> Iterator[Result]:
    if not (path := real_data() / "text" / "gsm8k.csv.gz").exists():
        print("duplicates: skipped GSM8K, which is missing; pass --data.", file=sys.stderr)
        return
    questions = [row["text"] for row in ad.load(path).to_arrow().to_pylist() if row["split"] == "test"]
    with scratch_folder() as folder:
        test, corpus = folder / "test.parquet", folder / "corpus.parquet"
        pq.write_table(pa.table({"text": questions}), test)
        texts.write_corpus(corpus, texts.english(real_data()), questions, 10**6 if quick else 10**9)
        ours, found = timed(lambda: found_by(ad.Similar.passages("text"), test, corpus))
        peer, theirs = timed(lambda: texts.with_word_tuples(questions, corpus))
        work = f"GSM8K's test questions in {corpus.stat().st_size / 1e9:.2f} GB of Parquet"
        yield Result(work, "a set of word tuples", ours, peer, at_least=3)
        yield none_of(
            f"The same: questions wrong or missed, of {len(theirs)}", len({a for a, _ in found} ^ theirs)
        )
        yield Result(
            "The same: memory", "the target", peak_megabytes(PASSAGES, test, corpus), 1000, "MB", at_most=1
        )


def vectors(quick: bool) -> Iterator[Result]:
    draws, counts = np.random.default_rng(0), (200, 1000) if quick else (20_000, 100_000)
    test, train = (draws.standard_normal((count, 384), np.float32) for count in counts)
    planted = len(test) // 20
    test[:planted] = train[:planted] + test[:planted] * draws.uniform(0, 0.5, (planted, 1))
    tables = [pa.table({"vector": pa.FixedSizeListArray.from_arrays(m.ravel(), 384)}) for m in (test, train)]
    work, by = f"{counts[0]:,} by {counts[1]:,} vectors of 384 numbers", ad.Similar.vectors("vector")

    def with_faiss() -> set[Pair]:
        import faiss

        queries, stored, index = test.copy(), train.copy(), faiss.IndexFlatIP(384)
        faiss.normalize_L2(queries)
        faiss.normalize_L2(stored)
        index.add(stored)
        ends, _, others = index.range_search(queries, 0.95)
        rows = np.repeat(np.arange(len(test)), np.diff(ends).astype(int))
        return set(zip(rows.tolist(), others.tolist(), strict=True))

    if has("faiss"):
        (ours, found), (peer, theirs) = timed(lambda: found_by(by, *tables)), timed(with_faiss)
        yield Result(work, "faiss, `IndexFlatIP.range_search`", ours, peer, at_most=1.5)
        yield none_of(f"The same: pairs that only one finds, of {len(theirs)}", len(found ^ theirs))
    with scratch_folder() as folder:
        paths = [folder / "test.parquet", folder / "train.parquet"]
        for table, path in zip(tables, paths, strict=True):
            pq.write_table(table, path)
        size = (test.nbytes + train.nbytes) / 1e6
        yield Result(
            "The same from Parquet: memory", "the vectors", peak_megabytes(VECTORS, *paths), size, "MB"
        )


PARTS = {part.__name__: part for part in (banking77, paragraphs, passages, vectors)}


def run(quick: bool) -> Iterator[Result]:
    for part in PARTS.values():
        yield from part(quick)


if __name__ == "__main__":
    from run import line

    for name in sys.argv[1:] or PARTS:
        for result in PARTS[name](False):
            print(line(result), flush=True)
