"""What a search for duplicates found, as a split or a use keeps it."""

from __future__ import annotations

import json
import re
from typing import NamedTuple


class Hits(NamedTuple):
    """The rows of one part that are like a row of another. For a fold, "train" is all the other folds."""

    seen: str
    held_out: str
    row_ids: tuple[int, ...]


class Search(NamedTuple):
    by: str  # what counts as alike, in words
    miss_chance: float = 0.0  # for one pair at the threshold
    is_key: bool = False  # it made the key "duplicates", and compared no parts itself
    hits: tuple[Hits, ...] = ()  # only a split has any: a use with one is refused
    compared: tuple[str, ...] = ()  # for a use, the fingerprints of the rows that it was compared with
    gap: str | None = None  # why finding nothing does not settle it

    @property
    def criterion(self) -> str:
        """`by` as it is on any table, each of which has its own matrix of vectors."""
        return re.sub(r"^vectors\(matrix=\w+", "vectors(matrix", self.by)

    def to_json(self) -> str:
        return json.dumps({**self._asdict(), "hits": [hits._asdict() for hits in self.hits]})

    @classmethod
    def from_json(cls, text: str) -> Search:
        fields = json.loads(text)
        hits = tuple(Hits(h["seen"], h["held_out"], tuple(h["row_ids"])) for h in fields["hits"])
        return cls(**{**fields, "hits": hits, "compared": tuple(fields["compared"])})
