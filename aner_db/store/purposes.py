"""The registry's table of purposes, and the proofs that a new use needs by it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from aner_db.store.session import Session

Line = Mapping[str, Any]  # of the table `uses`


class Purpose(NamedTuple):
    held_out: int
    roles: list[str]
    refused_after: list[str]


_purposes: dict[str, Purpose] = {}


def read_purposes(session: Session) -> Mapping[str, Purpose]:
    """They are part of the format, so a process reads them once."""
    if not _purposes:
        _purposes.update({name: Purpose(*rest) for name, *rest in session.rows("purposes")})
    return _purposes


class Rivals(NamedTuple):
    new: Line
    earlier: Line
    are_alike: bool  # of one source, with the same keys


def prove_apart(session: Session, steps: Sequence[Line], new: Sequence[Line]) -> list[Rivals]:
    """Have the database prove the `new` uses apart from those that bind them, unless it has before.

    The trigger on `uses` decides for itself which proofs are needed, so a pair missed here is refused.
    """
    purposes, lines = read_purposes(session), [*steps, *new]
    pairs: dict[tuple[int, int], list[tuple[Line, Line]]] = defaultdict(list)
    for line in new:
        purpose = purposes[line["purpose"]]
        for earlier in lines[: line["step"] - 1]:
            if earlier["purpose"] in purpose.refused_after and not (
                line["inherited_from"] and earlier["inherited_from"]
            ):
                ids = line["keyed_set_id"], earlier["keyed_set_id"]
                is_further = purpose.held_out > purposes[earlier["purpose"]].held_out
                pairs[ids if is_further else ids[::-1]].append((line, earlier))
    if not pairs:
        return []
    states = session.rows("pair_states", held_out=[a for a, _ in pairs], seen=[b for _, b in pairs])
    session.insert(
        "proofs", [{"held_out_id": a, "seen_id": b} for a, b, is_proved, _ in states if not is_proved]
    )
    return [Rivals(*uses, not differ) for a, b, _, differ in states for uses in pairs[a, b]]
