"""Damages published files at random, and uses them. Only an AnerError may come out, and no edit may pass.

python benchmarks/fuzz_published.py folder --seconds 120 --seed 1

`reader` only reads each file. `folder` verifies, merges and reopens the folders that can still be read.
"""

from __future__ import annotations

import contextlib
import json
import random
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from fuzz_checkpoints import damage_bytes, damage_header, places
from fuzzing import Attempt, fuzz

import aner_db as ad
from aner_db.sharing.contents import checksum, use_checksum
from aner_db.sharing.reading import read_document
from aner_db.sharing.row_text import RowParser

ODD_TEXTS = [
    *("0-999999999999999", "5-3", "0,0", "0-79", "3", "-1", "AAAA", "/w==", "/" * 4000, "../x", "/x"),
    *("partition", "folds", "two_way", "adopted", "rows-v1", "time-v1", "rolling-v1", "pinned-v1"),
    *("left_out", "validation", "apart", "classes", "coverage", "leaves_out", "counts", "alone"),
    *("label", "stratum", "weight", "duplicates", "label_sets", "x", "day", "user", "0001-01-01", "1/3"),
]


def damaged(data: bytes, chance: random.Random, *, sealed: bool) -> bytes:
    """If `sealed`, with the checksums recomputed, as a forger would."""
    if chance.random() < 0.1:
        whole = bytearray(data)
        damage_bytes(whole, chance)
        return bytes(whole)
    document = json.loads(data)
    for _ in range(chance.choice((1, 1, 2, 3))):
        if chance.random() < 0.7:
            damage_header(document, chance)
        else:
            node, key = chance.choice([(n, k) for n, k in places(document) if isinstance(n[k], str)])
            node[key] = chance.choice(ODD_TEXTS)
    if sealed:
        with contextlib.suppress(LookupError, TypeError):
            for use in document["uses"]:
                use["checksum"] = use_checksum(use, document["views"][use["view"]])
        document["checksum"] = checksum({k: value for k, value in document.items() if k != "checksum"})
    return json.dumps(document).encode()


def read(data: bytes, original: bytes, *, sealed: bool) -> None:
    limits = ad.Limits()
    published = read_document(data, "split-x.json", limits, RowParser(limits))
    if not (sealed or published.edits):
        assert json.loads(data) == json.loads(original), "an edit went unnoticed"


def table(count: int) -> dict[str, Any]:
    rows = np.arange(count)
    days = np.datetime64("2024-01-01") + rows
    return {
        "n": rows,
        "x": np.sin(rows),
        "y": rows % 2,
        "day": days,
        "known": days + 1,
        "user": rows // 4,
        "item": rows % 7,
        "tags": [("a|b", "b", "c")[row % 3] for row in rows],
        "text": rows % 70,
        "device": [int(row) // 2 if row % 5 else None for row in rows],
        "site": rows // 4 % 3,
    }


def publish_subjects(home: Path) -> list[Path]:
    """Small folders, each with a few kinds of split and use."""
    db = ad.connect()

    def load(count: int = 80, **options: Any) -> ad.Dataset:
        return ad.load(table(count), **{"label": "y", "groups": "user", "id": "n", **options}, registry=db)

    main = load().partition(validation=0.2, test=0.2, seed=1, stratify=["y", ad.Bins("x", 2)], name="main")
    main.train().kfold(2, seed=2, repeats=2, name="inner").retire("a typo")
    model = db.history("model")
    model.record_fit(main.train(), key="fit").log({"loss": float("nan"), "curve": [1, 0.5]})
    db.history("heir", parents=[model]).record_test(main.extend(load(96), name="grown").test())
    timed = load(time="day", time_end="known", groups=["user", "device"], missing_groups="alone")
    cut = timed.time_partition(validation=0.2, test_from="2024-03-05", gap="2d", name="cut")
    timed.rolling(2, size="1w", start="2024-02-20", name="rolling")
    timed.leave_last(per="site", may_share="user", name="last")
    retrained = db.history("retrained")
    for record, view in ((retrained.record_fit, cut.train()), (retrained.record_test, cut.test())):
        record(view)
    retrained.release(cut.test())
    load(groups=["user", "item"]).cold_start(test=0.3, seed=3, name="cold")
    load(label=None, multilabel="tags", weight="item").kfold(2, seed=4, name="tags")
    load().with_duplicates(["text"]).partition(test=0.2, seed=5, name="copies").audit(duplicates=["text"])
    load().adopt_folds("site", name="adopted")
    load().adopt(np.where(np.arange(80) < 60, "train", "test"), name="given")
    load().leave_one_out("site", name="sites")
    chosen = (
        "inner",
        "heir grown",
        "cut retrained",
        "rolling last",
        "cold tags",
        "copies given",
        "adopted sites",
    )
    return [db.publish(home / names, names=names.split())[0].parent for names in chosen]


def use_folder(folder: Path, home: Path, chance: random.Random) -> str:
    """Damage each file as far as the reader allows."""
    copy, data = home / "damaged", [table(80), table(96)]
    shutil.rmtree(copy, ignore_errors=True)
    for path in sorted(shutil.copytree(folder, copy).iterdir()):
        original = path.read_bytes()
        while path.read_bytes() == original:
            with contextlib.suppress(ad.AnerError):
                read(content := damaged(original, chance, sealed=True), original, sealed=True)
                path.write_bytes(content)
    audit = ad.verify(copy, data=data if chance.random() < 0.75 else None)
    str(audit), audit.to_html(), json.dumps(audit.to_dict())
    if not (audit.ok and audit.conclusive):
        return audit.verdict().partition(":")[0]
    db = ad.connect()
    db.merge(copy, data=data)
    for line in db.splits().to_pylist():
        split = db.split(line["name"])
        assert split.audit().ok, "what verify passed fails its audit"
        split.provenance()
    return "merged"


def prepare(target: str, home: Path) -> Attempt:
    folders = publish_subjects(home)
    if target == "folder":
        return lambda chance: use_folder(chance.choice(folders), home, chance)
    originals = [path.read_bytes() for folder in folders for path in sorted(folder.iterdir())]

    def attempt(chance: random.Random) -> str:
        original, sealed = chance.choice(originals), chance.random() < 0.5
        read(damaged(original, chance, sealed=sealed), original, sealed=sealed)
        return "read"

    return attempt


if __name__ == "__main__":
    sys.exit(fuzz(__doc__, ("reader", "folder"), prepare))
