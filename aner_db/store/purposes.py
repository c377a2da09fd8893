"""The registry's table of purposes, and the proofs that a new use needs by it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from aner_db.store.session import Session

Line = Mapping[str, Any]  # of the table `uses`
Pair = tuple[int, int]  # IDs of keyed sets; where terms matter, the second is held out and decides


class Purpose(NamedTuple):
    held_out: int
    roles: list[str]
    refused_after: list[str]
    rule: str
    orders: bool

    @property
    def rules(self) -> list[str]:
        """Those by which it binds later uses."""
        return [self.rule, "time_order"] if self.orders else [self.rule]


_purposes: dict[str, Purpose] = {}


def read_purposes(session: Session) -> Mapping[str, Purpose]:
    """They are part of the format, so a process reads them once."""
    if not _purposes:
        _purposes.update({name: Purpose(*rest) for name, *rest in session.rows("purposes")})
    return _purposes


class Rivals(NamedTuple):
    new: Line
    earlier: Line
    pair: Pair
    are_alike: bool  # of one source, with the same keys


def binding_sets(session: Session, steps: Sequence[Line]) -> dict[int, int]:
    """The keyed set by which each step binds new ones: its own, or what releases have left of that."""
    sets = {line["step"]: line["keyed_set_id"] for line in steps}
    if any(line["purpose"] == "release" for line in steps):
        sets |= dict(session.rows("releases", id=steps[0]["history_id"]))
    return {step: set_id for step, set_id in sets.items() if set_id is not None}


def prove(session: Session, claims: Mapping[Pair, Collection[str]]) -> dict[Pair, bool]:
    """Have the database prove these rules of each pair, unless it has before. Returns which are alike."""
    if not claims:
        return {}
    states = session.rows("pair_states", seen=[a for a, _ in claims], held_out=[b for _, b in claims])
    proofs, time_proofs = [], []
    for b, a, proved, are_timed, _ in states:
        for rule in sorted({*claims[a, b]} - {*proved}):
            if rule != "time_order":
                proofs.append({"held_out_id": b, "seen_id": a, "rule": rule})
            elif are_timed:
                time_proofs.append({"held_out_id": b, "seen_id": a})
    session.insert("proofs", proofs)
    session.insert("time_proofs", time_proofs)
    return {(a, b): not differ for b, a, *_, differ in states}


def prove_uses(session: Session, steps: Sequence[Line], new: Sequence[Line]) -> list[Rivals]:
    """Prove the `new` uses, of which only the last may be a release, against those that bind them.

    The trigger on `uses` decides for itself which proofs are needed, so a pair missed here is refused.
    """
    purposes, lines = read_purposes(session), [*steps, *new]
    sets = binding_sets(session, steps) | {line["step"]: line["keyed_set_id"] for line in new}
    claims, rivals = defaultdict[Pair, set[str]](set), []
    for line in new:
        purpose = purposes[line["purpose"]]
        for earlier in lines[: line["step"] - 1]:
            are_inherited = line["inherited_from"] and earlier["inherited_from"]
            if earlier["purpose"] in purpose.refused_after and earlier["step"] in sets and not are_inherited:
                rival, ids = purposes[earlier["purpose"]], (sets[earlier["step"]], line["keyed_set_id"])
                pair = ids if purpose.held_out > rival.held_out else ids[::-1]
                claims[pair].update(rival.rules)
                if "apart" in rival.rules:
                    rivals.append((line, earlier, pair))
    are_alike = prove(session, claims)
    return [Rivals(line, earlier, pair, are_alike[pair]) for line, earlier, pair in rivals]
