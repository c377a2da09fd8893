"""One request for each kind of split that release 0.1.0 can make. It uses the public API only.

What the release answered is in fixtures/pinned_splits.json, so nothing here may change.
"""

import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import aner_db as ad

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
VISIT_COLUMNS = {"label": "diagnosis", "groups": "patient", "id": "visit"}
KEYED = {"label": "kind", "groups": "owner", "id": "number"}


def table(start=0, stop=120):
    """Rows come from arithmetic, as NumPy's generators may change. A longer table has the shorter in it."""
    rows = np.arange(start, stop)
    noise = rows * 2654435761 % 2**32 * 40503 // 2**13 % 1_000_003
    owners = np.where(rows % 7, rows // 3, noise % 20)
    return {
        "number": rows + 1000,
        "owner": [f"o{owner}" for owner in owners],
        "kind": [("ant", "bee", "cat")[code] for code in noise % 3],
        "shelf": noise // 3 % 4,
        "lit": noise // 12 % 2 == 0,
        "weight": noise % 997 / 8,
        "gappy": np.where(noise % 11, noise % 97, np.nan),
        "by_owner": [("train", "Training", "dev", "train", "TEST")[owner % 5] for owner in owners],
        "by_row": ["later" if row % 4 == 0 else "train" for row in rows],
    }


def write_files(folder):
    """The data files, beside the registry that remembers them."""
    shutil.copy(FIXTURES / "visits.csv", folder)
    rows = pa.table(table(0, 40)).select(["number", "owner", "kind", "weight"])
    lines = rows.to_pylist()
    (folder / "rows.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    cells = (f"é{n};{kind};{weight}".replace(".", ",") for n, _, kind, weight in map(dict.values, lines))
    (folder / "bare.txt").write_bytes("\n".join(["made in 2020", *cells, "é0;ant;?", ""]).encode("cp1252"))
    (folder / "shards").mkdir()
    for number in (0, 1):
        pq.write_table(rows.slice(20 * number, 20), folder / "shards" / f"part-{number}.parquet")
    (folder / "digits").mkdir()
    pixels = (np.arange(30 * 784) * 7 % 251).astype(np.uint8).tobytes()
    (folder / "digits/train-images-idx3-ubyte").write_bytes(struct.pack(">4I", 2051, 30, 28, 28) + pixels)
    (folder / "digits/train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, 30) + b"\0\1\2" * 10)


def make_splits(db, folder, *, named):
    """Every split by its title, which is also its name if `named`."""
    made = {}

    def ask(title, method, *arguments, **options):
        made[title] = method(*arguments, **options, name=title if named else None)
        return made[title]

    def load(start=0, stop=120, **options):
        return ad.load(table(start, stop), **options, registry=db)

    _plain_splits(ask, load)
    _splits_of_other_sources(ask, db, folder)
    _nested_and_extended_splits(ask, load)
    return made


def _plain_splits(ask, load):
    bare, labelled, keyed = load(), load(label="kind"), load(**KEYED)
    ask("bare", bare.partition, validation=0.15, test=0.25, seed=0)
    ask("validation only", labelled.partition, validation=0.2, seed=1)
    ask("test only", load(id="number").partition, test=1 / 3, seed=2**64 - 1)
    ask("groups only", load(groups="owner").partition, validation=0.2, test=0.2, seed=3)
    ask("not stratified", keyed.partition, test=0.2, seed=4, stratify=False)
    ask("not group-aware", keyed.partition, test=0.2, seed=4, group_aware=False)
    ask("by label's name", labelled.partition, test=0.2, seed=5, stratify="kind")
    ask("by integers", keyed.partition, test=0.3, seed=6, stratify="shelf")
    ask("by booleans", load(label="lit").partition, test=0.3, seed=6, stratify=True)
    ask("by quantiles", load(target="weight").partition, validation=0.2, test=0.2, seed=7, stratify="weight")
    ask("by quantiles with gaps", keyed.partition, test=0.25, seed=7, stratify="gappy")
    ask("chosen features", load(label="shelf", features=["weight", "gappy"]).partition, test=0.2, seed=8)
    ask("namespace", load(**KEYED, namespace="zoo", exclude=["gappy"]).partition, test=0.2, seed=9)
    ask("declared train", load(**KEYED, role="train").partition, validation=0.2, seed=10)
    ask("subset", keyed.select(np.arange(119, 20, -2)).partition, test=0.3, seed=11)
    ask("key arrays", load(groups=np.arange(120) // 4, id=np.arange(120) * 3).partition, test=0.2, seed=12)
    mixed = [row // 2 if row % 4 < 2 else f"k{row // 2}" for row in range(120)]
    ask("mixed keys", load(groups=mixed, namespace="mixed").partition, test=0.2, seed=13)
    subset = labelled.select(np.arange(100, 10, -1))
    ask("regrouped subset", subset.with_groups(np.arange(90) // 3).partition, test=0.2, seed=14)
    ask("regrouped by column", subset.with_groups("owner").kfold, 3, seed=14)
    ask("two-way", labelled.split, test=0.25, seed=15)
    ask("bare folds", bare.kfold, 2, seed=16)
    ask("stratified folds", labelled.kfold, 5, seed=17)
    ask("folds of quantiles", keyed.kfold, 3, seed=18, stratify="weight", group_aware=False)
    ask("100 folds", bare.kfold, 100, seed=19)
    ask("adopted bare", bare.adopt, "by_owner")


def _splits_of_other_sources(ask, db, folder):
    ask("iris", ad.iris(registry=db).split)
    ask("wine", ad.wine(registry=db).split)
    ask("iris seeded", ad.iris(registry=db).split, test=0.3, seed=20)
    visits = ad.load(folder / "visits.csv", **VISIT_COLUMNS, registry=db)
    ask("visits", visits.partition, validation=0.2, test=0.2, seed=42)
    ask("json lines", ad.load(folder / "rows.jsonl", **KEYED, registry=db).partition, test=0.25, seed=21)
    shards = ad.load(folder / "shards", id="number", exclude=["kind"], registry=db)
    ask("parquet folder", shards.partition, test=0.25, seed=22)
    reading = {"header": False, "skip_rows": 1, "delimiter": ";", "decimal": ",", "encoding": "cp1252"}
    text = ad.load(folder / "bare.txt", **reading, missing=["?"], id="c0", label="c1", registry=db)
    ask("read options", text.partition, test=0.25, seed=23)
    ask("digits", ad.mnist(folder / "digits", "train", registry=db).partition, validation=0.2, seed=24)
    rows = np.arange(60)
    tensors = ad.from_tensors(rows.reshape(-1, 1) / [2, 4], rows % 2, groups=rows // 3, id=rows, registry=db)
    ask("tensors", tensors.partition, validation=0.2, test=0.2, seed=25)


def _nested_and_extended_splits(ask, load):
    # The second table drops twelve rows, and the third brings them back.
    first, second, third = load(**KEYED), load(12, 150, **KEYED), load(0, 180, **KEYED)
    outer = ask("outer", first.partition, validation=0.2, test=0.2, seed=30)
    inner = ask("inner", outer.train().partition, validation=0.25, seed=31)
    innermost = ask("innermost", inner.train().kfold, 2, seed=32)
    refit = ask("in train and validation", outer.train_and_validation().kfold, 3, seed=33)
    folds = ask("folds", first.kfold, 3, seed=34)
    in_fold = ask("in a fold", folds.fold(1).train().split, test=0.25, seed=35)

    outer = ask("outer 2", outer.extend, second)
    inner = ask("inner 2", inner.extend, outer.train())
    ask("innermost 2", innermost.extend, inner.train())
    ask("in train and validation 2", refit.extend, outer.train_and_validation())
    folds = ask("folds 2", folds.extend, second)
    ask("in a fold 2", in_fold.extend, folds.fold(1).train())
    outer = ask("outer 3", outer.extend, third, stratify=False)
    ask("inner 3", inner.extend, outer.train())
    ask("folds 3", folds.extend, third, stratify="shelf")

    adopted = ask("adopted", first.adopt, "by_owner")
    ask("adopted 2", adopted.extend, load(0, 150, **KEYED, exclude=["by_owner"]))
    leaky = ask("adopted leaky", first.adopt, "by_row", roles={"later": "test"}, group_aware=False)
    ask("adopted leaky 2", leaky.extend, load(0, 150, **KEYED, exclude=["by_row"]), stratify=True)
    plain = {"id": "number", "namespace": "plain"}
    binned = ask("ungrouped", load(**plain).partition, test=0.25, seed=36, stratify="weight")
    ask("ungrouped 2", binned.extend, load(12, 150, **plain))


def answer(split):
    """What a request must keep giving. The fingerprint covers the rows of every part."""
    return {"name": split.name, "kind": split.kind, "provenance": split.provenance()}
