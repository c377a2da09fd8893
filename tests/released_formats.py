"""Writes the registry, checkpoint and history that later releases must keep reading.

Usage: python tests/released_formats.py fixtures/format_N
"""

import gzip
import hashlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import aner_db as ad

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
VIEWS = (
    "split_rows",
    "split_parts",
    "history_uses",
    "history_rows",
    "test_uses",
    "source_files",
    "violations",
)


def digest(db, view, columns):
    lines = db.sql(f"SELECT {', '.join(columns)} FROM {view} ORDER BY ALL").to_pylist()
    return f"{len(lines)} lines, {hashlib.sha256(json.dumps(lines, default=str).encode()).hexdigest()[:16]}"


def write(target):
    target.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        db, file = ad.connect(Path(folder, "study.duckdb")), shutil.copy(FIXTURES / "visits.csv", folder)
        columns = {"label": "diagnosis", "groups": "patient", "id": "visit", "registry": db}
        data = ad.load(file, **columns)
        parts = data.partition(validation=0.2, test=0.2, seed=42, name="main")
        folds = parts.train().kfold(3, seed=1, stratify="marker", name="folds")
        ad.load(data.to_arrow()[:160], **columns).partition(test=0.25, seed=2, name="early").extend(
            data, name="grown"
        )
        ad.iris(registry=db).split(name="iris")
        ad.load({"k": [1, "b", 3], "s": ["train", "dev", "test"]}, id="k", namespace="n", registry=db).adopt(
            "s", name="adopted"
        )

        history = db.history("model")
        history.reserve(parts.test(), key="first")
        history.record_cv(folds)
        model = ad.Classifier(hidden=(4,), seed=3, history=history).fit(
            parts.train(), epochs=3, validation=parts.validation()
        )
        model.save(target / "model.aner", remember_registry=False)
        model.evaluate(parts.test())
        (target / "history.bytes").write_bytes(db.history("child", parents=[history]).to_bytes())

        names = {view: db.sql(f"FROM {view}").column_names for view in VIEWS}
        expected = {
            "views": {
                view: {"columns": " ".join(names[view]), "digest": digest(db, view, names[view])}
                for view in VIEWS
            },
            "splits": {name: db.split(name).provenance() for name in db.splits()["name"].to_pylist()},
            "probabilities": model.predict_proba(data.select([0, 1])).tolist(),
            "next_loss": ad.Classifier.load(target / "model.aner")
            .fit(parts.train(), epochs=1)
            .log[-1]["loss"],
        }
        (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
        (target / "study.duckdb.gz").write_bytes(gzip.compress(db.path.read_bytes(), mtime=0))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
