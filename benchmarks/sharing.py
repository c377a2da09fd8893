"""History bytes and checkpoints beside a registry with the same keys, and the cost of sharing one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from harness import Result, scratch_folder, seconds, size_text

import aner_db as ad


def _texts(prefix: str, numbers: np.ndarray, width: int) -> pa.Array:
    return pc.binary_join_element_wise(
        prefix, pc.utf8_lpad(pa.array(numbers).cast(pa.string()), width, "0"), ""
    )


def _keys(count: int) -> Iterator[tuple[str, dict[str, object]]]:
    chance = np.random.default_rng(0)
    digits = np.frombuffer(chance.bytes(count * 16).hex().encode(), "S32")
    yield "ids that count up", {"id": np.arange(count)}
    yield "random 63-bit ids", {"id": chance.integers(2**63, size=count)}
    yield "ids of 32 random hex digits", {"id": pa.array(digits).cast(pa.string())}
    yield "shuffled paths as ids", {"id": _texts("images/train/batch/scan_", chance.permutation(count), 12)}
    yield (
        "ids, groups and times",
        {
            "id": _texts("visit-", np.arange(count), 9),
            "groups": _texts("patient-", chance.integers(count // 5, size=count), 8),
            "time": np.datetime64("2020-01-01") + chance.integers(10**8, size=count).astype("m8[s]"),
        },
    )


def _sizes(count: int) -> Iterator[Result]:
    rows = np.arange(count)
    for title, keys in _keys(count):
        with scratch_folder() as folder:
            db = ad.connect(folder / "study.duckdb")
            table = {"x": np.sin(rows), "y": rows % 2, **keys}
            view = ad.load(table, label="y", features=["x"], registry=db, **{name: name for name in keys})
            parts = view.partition(test=0.2, seed=0, may_share=[name for name in keys if name == "time"])
            model = ad.Classifier(hidden=(), batch_size=count, seed=0).fit(parts.train(), epochs=1)
            model.history.record_test(parts.test())
            model.save(folder / "model.aner")
            registry = (folder / "study.duckdb").stat().st_size / 1e6
            for noun, size in (
                ("History bytes", len(model.history.to_bytes())),
                ("Checkpoint", (folder / "model.aner").stat().st_size),
            ):
                work = f"{noun}, {size_text(count)} rows, {title}"
                yield Result(work, "the registry", size / 1e6, registry, "MB", at_most=1)


def _costs(count: int) -> Iterator[Result]:
    rows = np.arange(count)
    table = {"y": rows % 3, "patient": np.random.default_rng(0).integers(count // 5, size=count), "id": rows}
    with scratch_folder() as folder:
        db, published = ad.connect(folder / "study.duckdb"), folder / "published"

        def study() -> None:
            view = ad.load(table, label="y", groups="patient", id="id", registry=db)
            parts, history = view.partition(validation=0.2, test=0.2, seed=0), db.history("model")
            history.record_fit(parts.train())
            history.record_test(parts.test())

        making, size = seconds(study), f"{size_text(count)} rows"
        for title, work in (
            ("Publish", lambda: db.publish(published)),
            ("Verify, with the data", lambda: ad.verify(published, data=table).require()),
            ("Merge a registry", lambda: ad.connect(folder / "a.duckdb").merge(db)),
            ("Merge a folder", lambda: ad.connect(folder / "b.duckdb").merge(published, data=table)),
        ):
            yield Result(f"{title}: a split and a history, {size}", "making them", seconds(work), making)
        text, registry = (sum(p.stat().st_size for p in folder.glob(own)) for own in ("*/*", "study.duckdb"))
        yield Result(f"Published files, {size}", "the registry", text / 1e6, registry / 1e6, "MB")


def run(quick: bool) -> Iterator[Result]:
    yield from _sizes(5_000 if quick else 1_800_000)
    yield from _costs(5_000 if quick else 1_000_000)
