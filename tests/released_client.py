"""A program written against release 0.1.0. It prints, as JSON, only what that release promised.

Usage, in an empty folder: python released_client.py
What the release printed is fixtures/format_1/client.json, so nothing here may change.
"""

import contextlib
import hashlib
import io
import json
import runpy
import shlex
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import aner_db as ad

VISITS = Path(__file__).resolve().parent.parent / "fixtures" / "visits.csv"
COLUMNS = {"label": "diagnosis", "groups": "patient", "id": "visit"}
WORDING_AND_TIMES = {"subject", "verdict", "note", "settings", "created_at", "recorded_at", "uid"}
QUERIES = {
    "split_rows": "SELECT split, fold, role, source_sha256, row_id, id, id_type, label, label_type, "
    "group_key, group_key_type, namespace FROM split_rows WHERE row_id = 7",
    "split_parts": "SELECT split, fold, role, row_count, group_count, seed, fingerprint, source_sha256, "
    "kind, algorithm, typeof(created_at) AS time_type FROM split_parts WHERE split IN ('main', 'cv')",
    "history_uses": "SELECT history, step, purpose, row_count, fingerprint, metrics::JSON ->> 'score' AS "
    "score, inherited_from, typeof(recorded_at) AS time_type, role, view_name, key, source_sha256 "
    "FROM history_uses WHERE history <> 'mlp'",
    "history_rows": "SELECT history, step, purpose, source_sha256, row_id, id, id_type, group_key, "
    "group_key_type, namespace FROM history_rows WHERE row_id = 7",
    "test_uses": "SELECT split, times_tested, history_count, times_fitted, times_selected, "
    "times_preprocessed, times_cross_validated FROM test_uses",
    "source_files": "SELECT source_sha256, path, row_count, label_column, group_column, id_column "
    "FROM source_files",
    "violations": "SELECT subject, check_name, detail, subject_type FROM violations",
}


def promised(value):
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: promised(item) for key, item in value.items() if key not in WORDING_AND_TIMES}
    return [promised(item) for item in value] if isinstance(value, list | tuple) else value


def brief(values):
    return hashlib.sha256(json.dumps(promised(values)).encode()).hexdigest()[:16]


def refusal(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except ad.AnerError as error:
        return type(error).__name__
    return None


def use_views(data, parts, folds):
    train, few = parts.train(), parts.test().select([2, 0])
    standardizer, schedule = train.fit_standardizer(), train.batches(50, seed=3)
    examples = ad.load({"text": [[1, 2, 3], [4, 5]]}).examples("text", width=2)
    return {
        "source": [data.rows(), data.role(), data.source_sha256(), data.fingerprint(), data.provenance()],
        "split": [parts.name, parts.kind, parts.fingerprint(), parts.provenance(), len(parts.view())],
        "parts": [v.provenance() for v in (train, few, parts.train_and_validation(), folds.fold(1).train())],
        "arrays": [few.row_ids(), few.features(), few.labels(), few.one_hot(), few.groups(), few.ids()],
        "columns": [few.feature_names(), few.classes(), few.features("int32", names=["age"])],
        "table": few.to_arrow().to_pylist(),
        "targets": ad.load("visits.csv", target="marker").select([0, 1]).targets(),
        "positions": parts.test().positions(few),
        "folds": [folds.count(), [[fold.index, brief(fold.validation().row_ids())] for fold in folds]],
        "batches": [schedule.count(), [brief(batch.row_ids()) for batch in schedule]],
        "standardizer": [standardizer.mean, standardizer.scale, standardizer.rows()],
        "standardized": ad.transform(standardizer, few),
        "examples": len(examples),
    }


def use_audits(data, parts):
    leaky = ad.check(train=data.select(np.arange(200)), test=data.select(np.arange(195, 240)))
    shared = leaky.shared("train", "test")
    return {
        "split": parts.audit().require().to_dict(),
        "leaky": leaky.to_dict(),
        "shared": [bool(leaky), shared.rows, shared.groups, brief(shared.affected)],
        "require": refusal(leaky.require),
        "disjoint": [refusal(ad.require_disjoint, parts.test(), other) for other in (parts.train(), data)],
    }


def use_histories(db, parts, folds):
    history = db.history("by hand")
    uses = [
        history.reserve(parts.test()),
        history.record_cv(folds),
        history.record_preprocessing(parts.train().fit_standardizer()),
        history.record_fit(parts.train(), key="once"),
        history.record_fit(parts.train(), key="once"),
        history.record_selection(parts.validation()),
        history.record_test(parts.test()),
    ]
    uses[-1].log({"score": 0.5})
    db.history("child", parents=[history])
    restored = ad.connect().restore_history(history.to_bytes())

    model = ad.Classifier(hidden=(4,), seed=1, history="mlp")
    model.fit(parts.train(), epochs=2, validation=parts.validation()).save("mlp.aner")
    loaded = ad.Classifier.load("mlp.aner")
    return {
        "uses": [[use.step, use.purpose, use.rows, use.fingerprint] for use in uses],
        "restored": [restored.name, restored.uid == history.uid, restored.uses()["purpose"].to_pylist()],
        "audit": history.audit().ok,
        "model": [loaded.log, loaded.evaluate(parts.test()).to_dict(), loaded.predict(parts.test())[:5]],
    }


def be_refused(db, data, parts):
    history = db.history("by hand")
    return {
        "fit on all rows": refusal(history.record_fit, data),
        "fit on test": refusal(history.record_fit, parts.test()),
        "fit without groups": refusal(history.record_fit, ad.load("visits.csv").select([0])),
        "key of another use": refusal(history.record_selection, parts.validation(), key="once"),
        "split of test": refusal(parts.test().kfold, 2, seed=1),
        "taken name": refusal(data.partition, test=0.5, seed=1, name="main"),
        "too many folds": refusal(data.kfold, 61, seed=1),
        "unknown column": refusal(ad.load, "visits.csv", label="nope"),
        "limit": refusal(ad.load, "visits.csv", limits=ad.Limits(source_rows=10)),
        "unknown split": refusal(db.split, "nope"),
    }


def use_python():
    with ad.connect("study.duckdb") as db:
        data = ad.load("visits.csv", **COLUMNS, registry=db)
        parts = data.partition(validation=0.2, test=0.2, seed=42, name="main")
        folds = parts.train().kfold(3, seed=1, name="cv")
        return {
            "views": use_views(data, parts, folds),
            "audits": use_audits(data, parts),
            "histories": use_histories(db, parts, folds),
            "refusals": be_refused(db, data, parts),
            "listings": [db.splits().to_pylist(), db.histories().to_pylist()],
            "export": sorted(path.name for path in db.export("cv", "cv")),
            "manifest": json.loads(Path("cv/manifest.json").read_text()),
            "memberships": pq.read_table("cv/memberships.parquet").to_pylist()[:2],
            "exported": hashlib.sha256(Path("cv/fold_0.csv").read_bytes()).hexdigest(),
            **{view: db.sql(f"{query} ORDER BY ALL").to_pylist() for view, query in QUERIES.items()},
        }


def command(line):
    """As `python -m aner_db`, without the time that a new process takes."""
    sys.argv, printed = ["aner-db", *shlex.split(line), "--json"], io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()):
        try:
            runpy.run_module("aner_db", run_name="__main__")
        except SystemExit as stop:
            return {"status": stop.code, "printed": json.loads(printed.getvalue() or "null")}


def use_commands():
    lines = Path("visits.csv").read_text().splitlines(keepends=True)
    Path("early.csv").write_text("".join(lines[:161]))
    Path("marked.csv").write_text("g,x,part\na,1,train\na,2,train\nb,2,val\nb,1,val\nc,5,later\nc,5,later\n")
    Path("bare.txt").write_text("title\n" + "".join(f"{n};{n % 3},5;{n % 2}\n" for n in range(12)))
    columns = "--label diagnosis --groups patient --id visit"
    return {
        line: command(line)
        for line in (
            f"split early.csv {columns} --validation 0.2 --test 0.2 --seed 42 --name main --out parts",
            "split early.csv --target marker --features age,pulse --folds 2 --seed 1 --stratify site",
            "split bare.txt --no-header --format csv --delimiter ';' --decimal , --encoding utf-8 "
            "--skip-rows 1 --missing NA --label c2 --no-stratify --exclude c0 --namespace n --role train "
            "--limit source_rows=12 --validation 0.25 --seed 2 --registry other.duckdb --timeout 5",
            "extend aner.duckdb main visits.csv --name grown",
            "check --train parts/train.csv --validation parts/validation.csv --test parts/test.csv "
            + columns,
            f"check --train early.csv --test parts/test.csv {columns}",
            "check --duplicates marked.csv --split-column part --groups g --map-role later=test",
            "show aner.duckdb main",
            "show study.duckdb",
            "show study.duckdb child",
            "audit aner.duckdb",
            "audit aner.duckdb grown",
            "audit study.duckdb 'by hand'",
            "sql aner.duckdb 'SELECT split, sum(row_count) AS n FROM split_parts GROUP BY 1 ORDER BY 1'",
            "export aner.duckdb main --out parts",
            "export aner.duckdb main --out parts --data early.csv --overwrite",
            "report other.duckdb --out report.html",
            "backup aner.duckdb copy.duckdb",
            "backup aner.duckdb copy.duckdb --timeout 1",
            "split visits.csv --test 0.2",
            "split visits.csv --test 0.2 --seed 1 --role test",
            "sql aner.duckdb 'DELETE FROM uses'",
            "audit nowhere.duckdb",
        )
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", ad.LeakageWarning)
    shutil.copy(VISITS, "visits.csv")
    seen = promised(use_python() | use_commands())
    print(
        "{\n" + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in seen.items()) + "\n}"
    )
