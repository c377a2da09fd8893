"""Damages checkpoints and history bytes at random, and uses them. Only an AnerError may come out.

python benchmarks/fuzz_checkpoints.py checkpoint --seconds 120 --seed 1
"""

from __future__ import annotations

import copy
import hashlib
import json
import random
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from fuzzing import Attempt, fuzz

import aner_db as ad
from aner_db.classifiers import checkpoint
from aner_db.history.history_bytes import decode_history

ODD_VALUES = [
    *(None, True, False, -1, 0, 1, 2, 64, 2**31, 2**53, 2**63 - 1, 2**64, -(2**63), 10**400),
    *(0.0, 1e-320, 1e308, float("nan"), float("inf")),
    *("", "\0", "\ud800", "é'\"\x1b", "x" * 5000, "0" * 64, "test", "fit", "sgd", "train"),
    *("release", "time", "time_end", "per", "group", "may_share", "time_order", "utc", "integer", "decimal"),
    *("1 months", "-3 days", "999999999 months", "1e30", "0.5"),
    *("NaN", '"\\ud800"', "1e999", "[" * 500 + "]" * 500, [], {}, [[]], [0], [2**40, 2**40]),
]
ODD_WORDS = [struct.pack("<q", n) for n in (0, 1, -1, 2**40, 2**63 - 1, -(2**63))] + [
    struct.pack("<d", x) for x in (1e308, -1e308, 5e-324, float("nan"))
]


def places(node: Any) -> Iterator[tuple[Any, Any]]:
    """Every (container, key) below a JSON value."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def damage_header(header: Any, chance: random.Random) -> None:
    everywhere = list(places(header))
    node, key = chance.choice(everywhere)
    match chance.randrange(6):
        case 0:
            del node[key]
        case 1 if isinstance(node, list):
            node.insert(chance.randrange(len(node)), copy.deepcopy(node[key]))
        case 2 if type(node[key]) is int:
            node[key] += chance.choice((-1, 1))
        case 3:  # what stands under this name elsewhere is the likeliest to pass
            other = chance.choice([container for container, name in everywhere if name == key])
            node[key] = copy.deepcopy(other[key])
        case _:
            node[key] = copy.deepcopy(chance.choice(ODD_VALUES))


def damage_bytes(data: bytearray, chance: random.Random) -> None:
    place = chance.randrange(len(data) or 1)
    match chance.randrange(8):
        case 0:
            del data[place : place + chance.choice((1, 8, len(data)))]
        case 1:
            data[place:place] = chance.randbytes(chance.choice((1, 8)))
        case 2 | 3 | 4:
            data[place & ~7 : (place & ~7) + 8] = chance.choice(ODD_WORDS)
        case _ if data:
            data[place] ^= 1 << chance.randrange(8)


def damaged(data: bytes, chance: random.Random) -> bytes:
    """Mostly with the checksum recomputed, or nothing behind it would be reached."""
    end = 24 + struct.unpack_from("<Q", data, 16)[0]
    header, body = json.loads(data[24:end]), bytearray(data[end:-32])
    if chance.random() < 0.2:
        whole = bytearray(data[:-32])
        damage_bytes(whole, chance)
        return bytes(whole) + (data[-32:] if chance.random() < 0.3 else hashlib.sha256(whole).digest())
    for _ in range(chance.choice((1, 2, 3, 4))):
        if chance.random() < 0.7:
            damage_header(header, chance)
        else:
            damage_bytes(body, chance)
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    content = data[:16] + struct.pack("<Q", len(text)) + text + body
    return content + hashlib.sha256(content).digest()


class Subjects:
    """Small models, so that damage is spread over the structure and not lost among the weights."""

    def __init__(self, folder: Path) -> None:
        rows = np.arange(80)
        groups = np.array([row // 4 if row % 8 < 4 else f"é{row // 4}" for row in range(80)], object)
        view = ad.from_tensors(np.column_stack([np.sin(rows), rows]), rows % 2, groups=groups, id=rows)
        parts = view.partition(validation=0.2, test=0.2, seed=0)
        self.path = folder / "model"
        self.originals: dict[str, list[tuple[bytes, ad.Partition]]] = {"checkpoint": [], "history": []}
        for model in (
            ad.Classifier(hidden=(2,), seed=0),
            ad.FullBatchClassifier(optimizer="sgd", seed=0, standardizer=False),
        ):
            model.fit(parts.train(), epochs=2, validation=parts.validation())
            model.history.reserve(parts.test(), key="final")
            if isinstance(model, ad.FullBatchClassifier):
                model.evaluate(view.partition(validation=0.5, seed=1).validation())
            self._keep(model, parts)
        self._add_timed(rows)

    def _add_timed(self, rows: np.ndarray) -> None:
        """With a partial and an empty key, ends, a gap, an order within a key, and a release."""
        days = np.datetime64("2024-01-01") + rows
        table = {"x": np.sin(rows), "y": rows % 2, "day": days, "known": days + 1, "user": rows % 3}
        table |= {"device": [int(row) if row % 5 else None for row in rows], "ward": [None] * len(rows)}
        keys = {"groups": ["user", "device", "ward"], "missing_groups": "alone"}
        view = ad.load(table, label="y", time="day", time_end="known", id=rows, **keys)
        first = view.select(rows < 60).time_partition(validation=0.2, test=0.2, gap="2d", may_share="user")
        for model, later in (
            (ad.Classifier(seed=0), view.time_partition(test=0.1, gap="1w", may_share="user")),
            (ad.FullBatchClassifier(seed=0), view.leave_last(per="user")),
        ):
            model.fit(first.train(), epochs=1, validation=first.validation()).evaluate(first.test())
            model.history.release(first.test())
            model.history.reserve(later.test())
            self._keep(model, later)

    def _keep(self, model: ad.Classifier | ad.FullBatchClassifier, parts: ad.Partition) -> None:
        model.save(self.path)
        self.originals["checkpoint"].append((self.path.read_bytes(), parts))
        self.originals["history"].append((model.history.to_bytes(), parts))

    def use_history(self, data: bytes, parts: ad.Partition) -> None:
        decode_history(data)  # spares most inputs the cost of a new registry
        history = ad.connect().restore_history(data)
        history.uses()
        require_readable(history.to_bytes())
        history.record_test(parts.test()).log({"accuracy": 1})

    def use_checkpoint(self, data: bytes, parts: ad.Partition) -> None:
        saved = checkpoint.decode(data, "the checkpoint")
        self.path.write_bytes(data)
        kind = ad.Classifier if saved.settings.batch_size else ad.FullBatchClassifier
        model = kind.load(self.path, registry=ad.connect())  # so that no damaged path is followed
        repr(model), model.log, model.parameters(), model.predict(parts.test())
        model.fit(parts.train(), epochs=1).save(self.path)
        require_readable(self.path.read_bytes())
        str(model.evaluate(parts.test()))


def require_readable(data: bytes) -> None:
    try:
        decode_history(data) if b"HIST" in data[:12] else checkpoint.decode(data, "the checkpoint")
    except ad.AnerError as error:
        raise AssertionError("aner_db wrote what it cannot read") from error


def prepare(target: str, folder: Path) -> Attempt:
    subjects = Subjects(folder)
    use = subjects.use_checkpoint if target == "checkpoint" else subjects.use_history

    def attempt(chance: random.Random) -> str:
        original, parts = chance.choice(subjects.originals[target])
        use(damaged(original, chance), parts)
        return "accepted"

    return attempt


if __name__ == "__main__":
    sys.exit(fuzz(__doc__, ("checkpoint", "history"), prepare))
