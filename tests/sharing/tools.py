"""A study with every kind of split, and edits of published files made without aner_db's code."""

import base64
import contextlib
import hashlib
import json
import warnings
from pathlib import Path

import numpy as np
from support import lines

import aner_db as ad

VISITS = Path(__file__).resolve().parents[2] / "fixtures" / "visits.csv"
VIEWS = (
    *("split_rows", "split_parts", "history_uses", "history_rows", "test_uses", "source_files", "violations"),
    *("history_metrics", "doubts", "left_out_rows", "split_keys", "split_times", "history_keys"),
    *("history_times", "retirements"),
)


def views(db, *, but=()):
    with db:
        return {name: lines(db, f"FROM {name} ORDER BY ALL") for name in VIEWS if name not in but}


def load_visits(db, **options):
    columns = {"label": "diagnosis", "groups": "patient", "id": "visit", **options}
    return ad.load(VISITS, **columns, registry=db)


def names(listing):
    return listing["name"].to_pylist()


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@contextlib.contextmanager
def quietly():
    with warnings.catch_warnings(action="ignore", category=ad.LeakageWarning):
        yield


def table(count=160):
    """No key, label or value occurs in a digest by chance."""
    rows = np.arange(count)
    noise = rows * 2654435761 % 2**32 * 40503 // 2**13 % 1_000_003
    hours = (rows * 37 % 160 + rows // 160 * 160) * np.timedelta64(31, "h")
    start = np.datetime64("1987-03-05T06:07") + hours
    return {
        "case": [f"case_{row:03}" for row in rows],
        "person": [f"person_{row // 4}" for row in rows],
        "ward": [f"ward_{row // 4 % 4}" for row in rows],
        "bed": [f"bed_{row // 8}" if row % 5 else None for row in rows],
        "drug": [f"drug_{n % 13}" for n in noise],
        "outcome": [("was_cured", "was_unchanged")[n % 2] for n in noise],
        "signs": [("sign_a|sign_b", "sign_b", "sign_c")[n % 3] for n in noise],
        "has_fever": noise % 5 % 2,
        "has_cough": noise % 7 % 2,
        "came": [str(moment) for moment in start],
        "went": [str(moment) for moment in start + np.timedelta64(50, "h")],
        "dose": noise % 997 + 0.015625,
        "days": noise % 9 + 1,
        "side": [("side_x", "side_x", "side_y")[row // 4 % 3] for row in rows],
        "note": [f"note_{row if row % 16 else 0}" for row in rows],
    }


def every_kind(db, file, grown):
    """Returns the splits by name."""

    def load(data=file, **options):
        return ad.load(data, **{"label": "outcome", "groups": "person", "id": "case", **options}, registry=db)

    plain, timed = load(), load(time="came", time_end="went", groups=None)
    main = plain.partition(validation=0.2, test=0.2, seed=42, name="main")
    by_ward = plain.leave_one_out("ward", held_out="test", name="wards")
    cut = timed.time_partition(validation=0.2, test_from="1987-08-20", gap="2d", name="cut")
    some = plain.select(np.arange(160) % 5 > 0).with_groups("bed")
    splits = [
        main,
        by_ward,
        cut,
        main.train().kfold(3, seed=1, repeats=2, name="inner"),
        main.extend(load(grown), name="grown"),
        by_ward.extend(load(grown), name="grown wards"),
        cut.extend(load(grown, time="came", time_end="went", groups=None), name="grown cut"),
        plain.split(test=0.25, seed=2),
        plain.partition(
            test=0.3, seed=3, stratify=["outcome", ad.Bins("dose", 3)], order="keys", name="bins"
        ),
        plain.adopt("side", roles={"side_x": "train", "side_y": "test"}, name="adopted"),
        plain.adopt_folds("ward", name="adopted folds"),
        plain.adopt(np.where(np.arange(160) < 120, "train", "test"), name="from an array"),
        plain.with_duplicates(["note"]).partition(test=0.2, seed=4, name="copies"),
        some.partition(test=0.3, seed=5, stratify=False, name="some"),
        load(groups=["person", "drug"]).cold_start(test=0.3, seed=6, name="cold"),
        load(groups={"place": ("ward", "side"), "bed": "bed"}, missing_groups="alone").partition(
            test=0.3, seed=7, stratify=False, may_share="place", name="composite"
        ),
        load(label=None, multilabel="signs", weight="days").kfold(2, seed=8, name="signs"),
        load(label=None, multilabel=["has_fever", "has_cough"]).partition(test=0.2, seed=9, name="flags"),
        timed.rolling(2, size="1mo", start="1987-06-01", window="2mo", name="rolling"),
        load(time="came").leave_last(per="person", name="last"),
    ]
    model = db.history("model")
    model.record_cv(splits[3])
    model.record_fit(main.train(), key="fit").log({"loss": float("nan"), "curve": [1, {"é": 0.5}]})
    model.record_selection(main.validation()).log({"accuracy": 0.875})
    db.history("heir", parents=[model]).record_test(splits[4].test())
    retrained = db.history("retrained")
    retrained.record_fit(cut.train())
    retrained.record_test(cut.test())
    retrained.release(cut.test())
    splits[12].audit(duplicates=["note"])
    main.advise()
    return {split.name: split for split in splits}


def file_of(folder, noun, name):
    documents = {path: json.loads(path.read_text()) for path in folder.glob(f"{noun}-*.json")}
    [path] = [path for path, document in documents.items() if document["name"] == name]
    return path


def _sha256(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def row_ids(entry):
    if "bitmap" in entry:
        bits = np.unpackbits(np.frombuffer(base64.b64decode(entry["bitmap"]), np.uint8), bitorder="little")
        return np.flatnonzero(bits).tolist()
    ends = [[int(end) for end in text.split("-")] for text in entry["ranges"].split(",")]
    return [row for pair in ends for row in range(pair[0], pair[-1] + 1)]


def set_rows(entry, rows):
    entry.pop("bitmap", None)
    entry["ranges"] = ",".join(map(str, sorted(rows)))


def swap_rows(one, other, these, those):
    set_rows(one, {*row_ids(one)} - {*these} | {*those})
    set_rows(other, {*row_ids(other)} - {*those} | {*these})


def _seal_rows(entry, sha256):
    rows, words = row_ids(entry), {}
    for row in rows:
        words[row >> 6] = words.get(row >> 6, 0) | 1 << (row & 63)
    packed = b"".join(word.to_bytes(8) + bits.to_bytes(8) for word, bits in words.items())
    entry.update(count=len(rows), fingerprint=hashlib.sha256(bytes.fromhex(sha256) + packed).hexdigest())


def seal(document):
    """As a forger would: every fingerprint and checksum fits again."""
    for view in document.get("views", []):
        _seal_rows(view["rows"], document["sources"][view["source"]]["sha256"])
    for step, use in enumerate(document.get("uses", []), start=1):
        use["step"] = step
        use["checksum"] = _sha256([{**use, "view": document["views"][use["view"]], "checksum": None}])[:16]
    if "parts" in document:
        named = []
        for part in document["parts"]:
            _seal_rows(part["rows"], document["sources"][0]["sha256"])
            own = f" {part['role']}" if part["role"] in ("train", "left_out") else ""
            named.append(
                (part["role"] if part["fold"] is None else f"fold {part['fold']}{own}", part["rows"])
            )
        text = ",".join(f"{name} {rows['fingerprint']}" for name, rows in sorted(named))
        document["fingerprint"] = hashlib.sha256(text.encode()).hexdigest()
    document["checksum"] = _sha256({name: value for name, value in document.items() if name != "checksum"})


@contextlib.contextmanager
def editing(folder, noun, name, *, forged=False):
    path = file_of(folder, noun, name)
    document = json.loads(path.read_text())
    yield document
    if forged:
        seal(document)
    path.write_text(json.dumps(document))
