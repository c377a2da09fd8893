"""The search for the passages of some rows in others, which are streamed past them.

A row that asks holds passages; a row that answers may contain some. The score of such a pair is the share of
the holder's distinct passages that the other contains.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from aner_db.records.ragged import ranges
from aner_db.similarity.arrays import batches, distinct, run_starts, set_matrix, shared_counts
from aner_db.similarity.goals import Best, Chains, Delegates, Links, Question
from aner_db.similarity.normal_form import Texts
from aner_db.similarity.words import Words, same_bytes

_LOW = 0xFFFFFFFF


class Passages:
    """The distinct passages of the rows that ask, whose texts are `held`."""

    def __init__(self, held: Iterable[Texts], words: int, question: Question) -> None:
        self._question, self._askers = question, np.flatnonzero(question.asks)
        hashes, starts, sizes, counts = self._read(held, min(words, 1 << 40))
        order = np.argsort(hashes)
        is_first = run_starts(hashes[order])
        firsts = order[is_first]
        self._hashes, self._starts, self._sizes = hashes[firsts], starts[firsts], sizes[firsts]
        del hashes, starts, sizes
        keys = np.repeat(np.arange(len(counts)) << 32, counts)
        keys[order] += np.cumsum(is_first) - 1
        keys = distinct(keys)
        self._held = self._matrix(keys, len(counts))
        self._holders = Delegates(question.sides, len(self._hashes))
        self._holders.add(keys & _LOW, self._askers[keys >> 32])
        # Nearly every run of a corpus is turned away by one look at this table.
        bits = min(max(len(self._hashes).bit_length() + 5, 16), 27)
        self._shift, self._may_hold = np.uint64(64 - bits), np.zeros(1 << bits, bool)
        self._may_hold[self._hashes >> self._shift] = True

    def _read(self, held: Iterable[Texts], most: int) -> list[np.ndarray]:
        """The hash, first byte and size of each passage, and each row's number of passages."""
        data, self._lengths = bytearray(), set[int]()
        found = [(np.zeros(0, np.uint64), *[np.zeros(0, np.int64)] * 3)]
        for words in map(Words, held):
            lengths = np.diff(words.offsets).clip(max=most)
            counts = (np.diff(words.offsets) - lengths + 1) * (lengths > 0)
            self._lengths.update(distinct(lengths[lengths > 0]).tolist())
            firsts, lengths = ranges(words.offsets[:-1], counts), np.repeat(lengths, counts)
            starts, stops = words.starts[firsts], words.starts[firsts + lengths]
            found.append((words.hashes(firsts, lengths), starts + len(data), stops - starts, counts))
            data += words.data.data
        self._data = np.frombuffer(data + bytes(8), np.uint8)
        return list(map(np.concatenate, zip(*found, strict=True)))

    def _matrix(self, keys: np.ndarray, height: int) -> Any:
        """From sorted keys, each a row and a passage."""
        return set_matrix(np.searchsorted(keys, np.arange(height + 1) << 32), keys & _LOW, len(self._hashes))

    def _matches(self, corpus: Iterable[Texts]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Block by block and sorted: a row that answers, and a passage of another side that it contains."""
        rows = np.flatnonzero(self._question.answers)
        for words in map(Words, corpus):
            own, rows = np.split(rows, [len(words.offsets) - 1])
            found = [self._runs_found(words, own, length) for length in self._lengths]
            if len(keys := distinct(np.concatenate([np.zeros(0, np.int64), *found]))):
                yield keys >> 32, keys & _LOW

    def _runs_found(self, words: Words, rows: np.ndarray, length: int) -> np.ndarray:
        hashes = words.every_hash(length)
        firsts = np.flatnonzero(self._may_hold.take((hashes >> self._shift).view(np.int64)))
        texts = np.searchsorted(words.offsets, firsts, "right") - 1
        order = np.argsort(hashes[firsts])  # a search in order stays in the cache
        firsts, texts = firsts[order], texts[order]
        passages = np.searchsorted(self._hashes, hashes[firsts]).clip(max=len(self._hashes) - 1)
        starts = words.starts[firsts]
        likely = np.flatnonzero(
            (self._hashes[passages] == hashes[firsts])
            & (firsts + length <= words.offsets[texts + 1])
            & (self._sizes[passages] == words.starts[firsts + length] - starts)
            & (self._holders.unlike(passages, self._question.sides[rows[texts]]) >= 0)
        )
        passages, starts, texts = passages[likely], starts[likely], texts[likely]
        same = same_bytes(words.data, starts, self._data, self._starts[passages], self._sizes[passages])
        return (rows[texts] << 32 | passages)[same]

    def _rows_of(self, rows: np.ndarray, passages: np.ndarray) -> tuple[np.ndarray, Any]:
        """The distinct rows of some matches, and the matrix of what each contains."""
        is_first = run_starts(rows)
        return rows[is_first], self._matrix((np.cumsum(is_first) - 1) << 32 | passages, int(is_first.sum()))

    def _held_of(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each holder, by its place among the askers, with each of its passages that is wanted."""
        places = np.flatnonzero(wanted[self._held.indices])
        return np.searchsorted(self._held.indptr, places, "right") - 1, self._held.indices[places]

    def pairs(self, corpus: Iterable[Texts], require: Callable[[int], None]) -> Links:
        """Of two rows that each contain a passage of the other, the one with the higher score comes first."""
        asks, answers, _ = self._question
        holders, sizes = self._held.T.tocsr().astype(np.int32), np.diff(self._held.indptr)
        found, halves = [], 0
        for matches in self._matches(corpus):
            rows, contained = self._rows_of(*matches)
            for some in batches(contained @ np.diff(holders.indptr).astype(np.int64), 1 << 24):
                shared = (contained[some] @ holders).tocoo()
                links = Links(
                    self._askers[shared.col], rows[some][shared.row], shared.data / sizes[shared.col]
                )
                found.append(links := links.where(links.left != links.right))
                halves += 2 * len(links.left) - int((answers[links.left] & asks[links.right]).sum())
                require(halves // 2)
        links = Links.joined(found)
        keys = np.minimum(links.left, links.right) << 32 | np.maximum(links.left, links.right)
        order = np.lexsort((links.left, -links.scores, keys))
        links = links.where(order[run_starts(keys[order])])
        require(len(links.left))
        return links

    def partners(self, corpus: Iterable[Texts]) -> Links:
        """Only the first rows to contain each passage are kept, so the corpus's copies take no memory."""
        sides, nothing = self._question.sides, np.zeros(0, np.int64)
        containers, kept = Delegates(sides, len(self._hashes)), [(nothing, nothing)]
        for rows, passages in self._matches(corpus):
            containers.add(passages, rows)
            is_delegate = (containers.first[passages] == rows) | (containers.second[passages] == rows)
            is_kept = np.isin(rows, rows[is_delegate])
            kept.append((rows[is_kept], passages[is_kept]))
        rows, contained = self._rows_of(*map(np.concatenate, zip(*kept, strict=True)))
        holders, passages = self._held_of(containers.first >= 0)
        others = containers.unlike(passages, sides[self._askers[holders]])
        keys = distinct((holders << 32 | others)[others >= 0])
        holders, others = keys >> 32, keys & _LOW
        shared = shared_counts(self._held, holders, contained, np.searchsorted(rows, others))
        best = Best(len(self._askers))
        best.offer(Links(holders, others, shared / np.diff(self._held.indptr)[holders]))
        return Links(self._askers, best.partners, best.scores).where(best.partners >= 0)

    def chains(self, corpus: Iterable[Texts]) -> np.ndarray:
        """All who hold or contain a passage that was found are linked through its first holder."""
        chains = Chains(np.arange(len(self._question.asks)), self._question)
        is_found = np.zeros(len(self._hashes), bool)

        def link(rows: np.ndarray, passages: np.ndarray) -> None:
            keys = distinct(rows << 32 | self._holders.first[passages])
            chains.add(Links(keys >> 32, keys & _LOW, np.ones(len(keys))))

        for rows, passages in self._matches(corpus):
            is_found[passages] = True
            link(rows, passages)
        holders, passages = self._held_of(is_found)
        link(self._askers[holders], passages)
        return chains.codes()
