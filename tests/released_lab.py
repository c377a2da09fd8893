"""Writes fixtures/format_1/lab and fixtures/pinned_splits.json: all that release 0.1.0 can store.

Usage, with that release on the path: python tests/released_lab.py FIXTURES
"""

import gzip
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from released_formats import VIEWS, digest
from released_requests import KEYED, VISIT_COLUMNS, answer, make_splits, table, write_files

import aner_db as ad

SPLITS_OF_FILES = ("visits", "json lines", "parquet folder", "read options", "digits", "iris", "wine")
SPLITS_OF_ODD_FILES = ("speech.tsv", "chat.jsonl", "far.parquet", "unknown.csv")

CRASH = """
import os, sys, aner_db as ad
db = ad.connect(sys.argv[1] + "/crashed.duckdb")
data = ad.load(sys.argv[1] + "/visits.csv", label="diagnosis", groups="patient", id="visit", registry=db)
parts = data.partition(test=0.2, seed=1, name="before")
with db:
    parts.train().kfold(2, seed=2, name="in the log")
    db.history("crashed").record_test(parts.test(), key="last").log({"accuracy": 0.5})
    os._exit(0)
"""


def write_odd_files(folder):
    """Files that later releases may read otherwise. Their stored splits must still reopen."""
    speech = ['0\t"Well', "1\tyes", '2\tno"', *(f"{row}\tline {row}" for row in range(3, 10))]
    (folder / "speech.tsv").write_text("\n".join(["n\ttext", *speech, ""]))
    chat = [{"n": row, "content": ["a", "b"] if row == 3 else f"text {row}"} for row in range(8)]
    (folder / "chat.jsonl").write_text("".join(json.dumps(line) + "\n" for line in chat))
    days = np.array(["9999-12-31", "1500-01-01", *["2020-01-01"] * 6], "datetime64[us]")
    far = pa.table({"n": range(8), "at": days})
    pq.write_table(far, folder / "far.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    owners = [1, 1, 2, 2, 3, 3, "NA", "NA"]
    (folder / "unknown.csv").write_text("n,owner\n" + "".join(f"{n},{o}\n" for n, o in enumerate(owners)))


def record_histories(db, splits, folder):
    visits, outer, folds = splits["visits"], splits["outer"], splits["folds"]
    for name, keyed in (("unkeyed", False), ("keyed", True)):
        history = db.history(name)
        uses = {
            purpose: record(given, key=purpose if keyed else None)
            for purpose, record, given in every_purpose(history, splits)
        }
        for loss in (0.9, 0.5, 0.25):
            uses["fit"].log({"loss": loss, "epochs": 3})
        uses["selection"].log({"curve": [1, float("nan"), float("inf")], "naïve": {"by": None, "ok": True}})
        for _ in range(2):
            uses["test"].log({"accuracy": 0.75})

    for fold in folds:
        history = db.history(f"fold {fold.index}")
        history.record_fit(fold.train())
        history.record_selection(fold.validation()).log({"accuracy": fold.index / 4})
    db.history("ensemble", parents=["fold 0", "fold 1"]).record_preprocessing(folds.view())
    db.history("child", parents=["keyed"]).record_fit(outer.train_and_validation(), key="refit")
    db.history("grandchild", parents=["child"]).record_test(splits["outer 2"].test())
    db.history("empty")

    foreign = ad.connect().history("foreign")
    foreign.record_fit(splits["inner"].train()).log({"loss": 1.5})
    db.history("of a foreign parent", parents=[foreign]).record_selection(splits["inner"].validation())

    several = db.history("several sources")
    several.record_fit(visits.train())
    several.record_fit(splits["tensors"].train().select([5, 1, 3]))
    several.record_preprocessing(splits["namespace"].train())
    several.record_test(splits["namespace"].test())
    several.record_test(ad.load(table(603, 609), **KEYED, role="test", namespace="zoo", registry=db))
    db.history("mixed keys").record_fit(splits["mixed keys"].train())
    db.history("regrouped").record_fit(splits["regrouped subset"].train())
    declared = db.history("declared roles")
    declared.record_fit(ad.load(table(0, 20), role="train", registry=db))
    declared.record_test(ad.load(table(20, 30), role="test", registry=db))
    db.history("unassigned").record_selection(ad.load(folder / "visits.csv", **VISIT_COLUMNS, registry=db))


def every_purpose(history, splits):
    outer = splits["outer"]
    train = (
        ad.load(table(), **KEYED, features=["weight"]).partition(validation=0.2, test=0.2, seed=30).train()
    )
    return [
        ("reserve", history.reserve, outer.test()),
        ("cv", history.record_cv, splits["in train and validation"]),
        ("preprocessing", history.record_preprocessing, train.fit_standardizer()),
        ("fit", history.record_fit, outer.train()),
        ("selection", history.record_selection, outer.validation()),
        ("test", history.record_test, outer.test()),
    ]


def save_models(db, parts, folder):
    """Each is saved before its test, which it can then know of only through its link to the registry."""
    train, validation = parts.train(), parts.validation()
    slow = {"optimizer": "sgd", "learning_rate": 1e-5, "standardizer": False}
    models = {
        "adam": ad.Classifier(hidden=(3, 2), batch_size=50, seed=1, history="adam"),
        "sgd": ad.Classifier(**slow, seed=2),
        "full": ad.FullBatchClassifier(hidden=(2,), seed=3, standardizer=train.fit_standardizer()),
        "full_sgd": ad.FullBatchClassifier(**slow, seed=4, history=db.history("full_sgd")),
    }
    expected = {}
    for name, model in models.items():
        model.fit(train, epochs=2, validation=validation if name == "adam" else None)
        if name == "full_sgd":
            model.evaluate(leaky_validation(parts, folder.parent))
        save_without_local_path(model, folder / f"{name}.aner")
        saved_uses = model.history.uses()["purpose"].to_pylist()
        evaluation = model.evaluate(parts.test()).to_dict()
        alone = type(model).load(folder / f"{name}.aner", registry=ad.connect())
        expected[name] = {
            "class": type(model).__name__,
            "history": model.history.name,
            "uid": model.history.uid,
            "saved_uses": saved_uses,
            "uses": model.history.uses()["purpose"].to_pylist(),
            "evaluation": evaluation,
            "model": describe_model(alone, parts),
        }
    return expected


def leaky_validation(parts, folder):
    """Fitted rows, and a few test rows that a history could not record with them."""
    rows = [*parts.train().row_ids()[:5], *parts.validation().row_ids()[:5], *parts.test().row_ids()[:3]]
    return ad.load(folder / "visits.csv", **VISIT_COLUMNS, role="validation").select(rows)


def describe_model(model, parts):
    return {
        "settings": json.loads(json.dumps(model.settings())),
        "features": list(model.feature_names()),
        "classes": np.asarray(model.classes()).tolist(),
        "probabilities": model.predict_proba(parts.test().select([0, 1])).tolist(),
        "log_after_one_more_epoch": list(model.fit(parts.train(), epochs=1).log),
    }


def save_without_local_path(model, path):
    """As if the folder had since been moved: only the relative path leads to the registry."""
    from aner_db.training.registry_link import Link

    def moved(relative, _):
        return Link(relative, "/moved/away/lab.duckdb")

    with mock.patch("aner_db.training.registry_link.Link", moved):
        model.save(path)


def table_digest(listing, columns):
    lines = sorted(json.dumps(line, default=str) for line in listing.select(columns).to_pylist())
    return f"{len(lines)} lines, {hashlib.sha256(json.dumps(lines).encode()).hexdigest()[:16]}"


def describe_registry(db):
    views = {view: db.sql(f"FROM {view} LIMIT 0").column_names for view in VIEWS}
    listings = {"splits": db.splits(), "histories": db.histories()}
    return {
        "views": {v: {"columns": " ".join(c), "digest": digest(db, v, c)} for v, c in views.items()},
        "listings": {
            name: {"columns": " ".join(found.column_names), "digest": table_digest(found, found.column_names)}
            for name, found in listings.items()
        },
    }


def describe_data(split):
    view = split.train()
    values = json.dumps([view.features().tolist(), view.to_arrow().num_rows])
    return {"features": len(view.feature_names()), "digest": hashlib.sha256(values.encode()).hexdigest()[:16]}


def as_lines(sections):
    """JSON with one line for each member of a section."""

    def section(members):
        return ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in members.items())

    return "{\n" + ",\n".join(f'"{title}": {{\n{section(of)}\n}}' for title, of in sections.items()) + "\n}\n"


def write(fixtures, folder):
    target = fixtures / "format_1" / "lab"
    target.mkdir(parents=True)
    write_files(folder)
    write_odd_files(folder)
    (folder / "models").mkdir()
    with ad.connect(folder / "lab.duckdb") as db:
        automatic, named = (make_splits(db, folder, named=named) for named in (False, True))
        for file in SPLITS_OF_ODD_FILES:
            options = {"groups": "owner", "missing": ["NA"]} if file == "unknown.csv" else {}
            ad.load(folder / file, **options, registry=db).partition(test=0.25, seed=1, name=file)
        record_histories(db, named, folder)
        models = save_models(db, named["visits"], folder / "models")
        names = db.splits()["name"].to_pylist()
        expected = {
            **describe_registry(db),
            "provenance": {name: db.split(name).provenance() for name in names},
            "data": {name: describe_data(db.split(name)) for name in SPLITS_OF_FILES + SPLITS_OF_ODD_FILES},
            "uids": {name: db.history(name).uid for name in db.histories()["name"].to_pylist()},
            "models": models,
        }
        for name in ("grandchild", "ensemble", "several sources", "mixed keys", "keyed", "empty"):
            (target / f"{name.replace(' ', '_')}.history").write_bytes(db.history(name).to_bytes())
        named["visits"].export(folder / "out")
    shutil.copy(folder / "out" / "manifest.json", target)
    shutil.copytree(folder / "models", target / "models")

    subprocess.run([sys.executable, "-c", CRASH, folder], check=True)
    for file in ("lab.duckdb", "crashed.duckdb", "crashed.duckdb.wal"):
        (target / f"{file}.gz").write_bytes(gzip.compress((folder / file).read_bytes(), mtime=0))
    expected["crashed"] = describe_registry(ad.connect(folder / "crashed.duckdb"))
    (target / "expected.json").write_text(as_lines(expected))
    answers = {"automatic": {title: answer(split) for title, split in automatic.items()}}
    (fixtures / "pinned_splits.json").write_text(as_lines(answers))


if __name__ == "__main__":
    warnings.simplefilter("ignore", ad.LeakageWarning)
    with tempfile.TemporaryDirectory() as temporary:
        write(Path(sys.argv[1]), Path(temporary))
