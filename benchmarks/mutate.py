"""Breaks the guards and audits one at a time, on a copy of the checkout,
        and lists each break that no test notices.

Usage: python benchmarks/mutate.py [TEXT]    (only the breaks whose file or code holds TEXT)
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
GUARDS, AUDITS = "registry/test_guards.py", "registry/test_audits.py"
HISTORIES, CHECK = "histories/test_histories.py", "views/test_check.py"
PURPOSES = "histories/test_purposes.py"


class Break(NamedTuple):
    file: str
    old: str
    new: str
    tests: str


def breaks(file: str, tests: str, *changes: tuple[str, str]) -> Iterator[Break]:
    return (Break(file, old, new, tests) for old, new in changes)


def skipped_triggers() -> Iterator[Break]:
    text = (ROOT / "sql/triggers.sql").read_text()
    for trigger in re.findall(r"CREATE TRIGGER.*?;", text, flags=re.DOTALL):
        yield Break("sql/triggers.sql", trigger, "", GUARDS)
    for check in re.findall(r"    UNION ALL SELECT detail FROM .*\n", text):
        yield Break("sql/triggers.sql", check, "", GUARDS)
    for action in ('"update", ', ', "delete"'):
        yield Break(
            "aner_db/store/schema.py",
            '("update", "delete")',
            '["update", "delete"]'.replace(action, ""),
            GUARDS,
        )


def forgotten_purposes() -> Iterator[Break]:
    file = "sql/audits/5_histories.sql"
    for line in re.findall(r"    \('\w+', +\[.*\]\)", (ROOT / file).read_text()):
        rivals = line[line.rindex("[") :]
        yield Break(file, line, line.replace(rivals, "[" + rivals.partition(", ")[2]), PURPOSES)


def sql_breaks() -> Iterator[Break]:
    yield from breaks(
        "sql/triggers.sql",
        GUARDS,
        ("SELECT detail FROM layout_faults('added')", "SELECT '' AS detail WHERE false"),
        ("WHERE group_aware", "WHERE NOT group_aware"),
        ("step >= first_step", "step > first_step"),
        ("FROM changed WHERE annotation_id NOT IN", "FROM changed WHERE false AND annotation_id NOT IN"),
    )
    yield from breaks(
        "sql/audits/1_basics.sql",
        f"{CHECK} {AUDITS}",
        ("a = b OR a = 2 OR b = 2", "a = b OR a = 2"),
        ("a = b OR a = 2 OR b = 2", "a = b OR b = 2"),
        ("a = b OR a = 2 OR b = 2", "true"),
        ("* 4 + type + 1", "* 4 + 1"),
        ("code::BIGINT * 1664525 + ", ""),
    )
    yield from breaks(
        "sql/audits/2_overlap.sql",
        CHECK,
        ("(VALUES ('group'), ('id'))", "(VALUES ('group'))"),
        ("(VALUES ('group'), ('id'))", "(VALUES ('id'))"),
        ("same_source OR same_namespace,", "true,"),
        ("same_source OR same_namespace,", "same_namespace,"),
        ("same_namespace AND a_keys <> b_keys", "a_keys <> b_keys"),
        ("same_namespace AND a_keys <> b_keys", "same_namespace AND NOT same_source"),
        ("FROM sides(pairs) WHERE same_source", "FROM sides(pairs) WHERE false"),
        ("FROM sides(pairs) WHERE same_source", "FROM sides(pairs)"),
        ("FROM held WHERE a_keys = b_keys", "FROM held WHERE false"),
        ("WHERE (a_groups IS NULL) <> (b_groups IS NULL)", "WHERE (a_groups IS NULL) > (b_groups IS NULL)"),
        (
            "NOT same_source AND (a_ids IS NULL) <> (b_ids IS NULL)",
            "NOT same_source AND (a_ids IS NULL) < (b_ids IS NULL)",
        ),
        ("NOT same_source AND (a_ids", "(a_ids"),
        ("x.text <> y.text OR NOT types_match(x.type, y.type)", "x.text <> y.text"),
        ("x.text <> y.text OR NOT", "NOT"),
    )
    yield from breaks(
        "sql/audits/2_overlap.sql",
        HISTORIES,
        (" UNION ALL SELECT DISTINCT a, b FROM touched_rows('undecided')", ""),
        ("USING (word) WHERE (x.bits & y.bits) <> 0", "USING (word)"),
    )
    yield from breaks(
        "sql/audits/3_storage.sql",
        f"{GUARDS} {AUDITS}",
        ("stored.row_count IS DISTINCT FROM s.row_count", "stored.row_count < s.row_count"),
        ("stored.row_count IS DISTINCT FROM s.row_count", "stored.row_count > s.row_count"),
        ("repeats > 0", "false"),
        (">= sources.row_count", "> sources.row_count"),
        ("lines = value_count AND ", ""),
        ("codes = value_count AND ", ""),
        ("low = 0 AND ", ""),
        (" AND high = value_count - 1", ""),
        ("stored.bits = expected.bits AND ", ""),
        ("row_count = bit_count(expected.bits) AND ", ""),
        ("low >= 0 AND ", ""),
        ("high < value_count", "high <= value_count"),
        ("WHERE NOT same_source OR ", "WHERE "),
        ("NOT same_source OR annotation_id NOT IN", "NOT same_source OR false AND annotation_id NOT IN"),
        ("FROM covers WHERE NOT whole", "FROM covers WHERE false"),
        ("chosen.source_id <> selections.source_id", "false"),
        ("OR selection_id NOT IN", "OR false AND selection_id NOT IN"),
        ("[groups_id, ids_id]) AS annotation_id FROM chosen", "[groups_id]) AS annotation_id FROM chosen"),
        ("of_values = values_checksum AND ", ""),
        (" AND of_rows = rows_checksum", ""),
        ("UNION ALL SELECT *, 'fingerprints' FROM changed_selections('owned_selections')", ""),
        ("UNION ALL SELECT *, 'schema' FROM row_faults('owned_annotations')", ""),
        ("FROM value_faults('owned_annotations')", "FROM value_faults('owned_annotations') WHERE false"),
        (
            "FROM selection_faults('owned_selections')",
            "FROM selection_faults('owned_selections') WHERE false",
        ),
        (
            "dataset_faults('owned_datasets') USING (dataset_id)",
            "dataset_faults('owned_datasets') USING (dataset_id) WHERE false",
        ),
    )
    yield from breaks(
        "sql/audits/4_splits.sql",
        f"{GUARDS} {AUDITS}",
        ("count(*) > 1 OR ", ""),
        ("count(stored.role) <> count(requested.part)", "count(stored.role) < count(requested.part)"),
        ("count(stored.role) <> count(requested.part)", "count(stored.role) > count(requested.part)"),
        (" OR bool_or(fold IS NOT NULL AND role <> 'validation')", ""),
        ("bit_or(if(is_part, bits, 0)) <> bit_or(if(is_part, 0, bits))", "false"),
        ("OR sum(if(is_part, bit_count(bits), -bit_count(bits))) <> 0", ""),
        ("times <> eligible::INTEGER", "times <> 1"),
        ("times > 1", "times > 2"),
        ("min(selection_id) <> max(selection_id)", "false"),
        ("coalesce(strata_id, labels_id)", "coalesce(labels_id, strata_id)"),
        ("WHERE fingerprint IS DISTINCT FROM of_parts", "WHERE false"),
        ("THEN group_aware", "THEN false"),
        ("THEN group_aware", "THEN true"),
        ("THEN strata_id IS NOT NULL", "THEN false"),
        ("THEN strata_id IS NOT NULL", "THEN true"),
        (
            "JOIN classes USING (selection_id, annotation_id)",
            "JOIN classes USING (selection_id, annotation_id) WHERE false",
        ),
    )
    yield from breaks(
        "sql/audits/5_histories.sql",
        f"{GUARDS} {HISTORIES} {AUDITS}",
        ("earlier.step < later.step", "earlier.step = later.step - 1"),
        ("IS NULL OR earlier.inherited_from IS NULL", "IS NULL"),
        ("later.inherited_from IS NULL OR ", ""),
        ("(later.inherited_from IS NULL OR earlier.inherited_from IS NULL)", "true"),
        ("later.role_declared AND earlier", "later.role_declared OR earlier"),
        ("FROM mismatches('rivals')", "FROM mismatches('rivals') WHERE false"),
        ("IS NOT TRUE", "IS FALSE"),
        ("max(step) <> count(*)", "false"),
        ("count(DISTINCT uid) FILTER (purpose = 'test')", "count(uid) FILTER (purpose = 'test')"),
        ("count(DISTINCT uid) FILTER (purpose = 'fit')", "0"),
        ("FROM storage_faults('owners')", "FROM storage_faults('owners') WHERE false"),
    )
    yield from breaks(
        "sql/views.sql",
        AUDITS,
        (" WHERE binding", ""),
        ("FROM history_findings('histories')", "FROM history_findings('histories') WHERE false"),
        ("FROM unused_annotation_faults()", "FROM unused_annotation_faults() WHERE false"),
    )
    yield Break(
        "sql/queries/splits.sql", "WHERE extends_id IS NOT NULL", "WHERE false", "views/test_extend.py"
    )


def python_breaks() -> Iterator[Break]:
    views, store = "aner_db/views/", "aner_db/store/"
    registry, files = "registry/test_registry.py", "registry/test_bad_files.py"
    yield Break(
        views + "context.py",
        'HELD_OUT = ("validation", "test")',
        'HELD_OUT = ("test",)',
        "views/test_dataset.py",
    )
    yield Break(views + "context.py", "source.sha256 != sha256", "False", registry)
    yield from breaks(
        views + "dataset.py",
        "views/test_dataset.py",
        ('self._refuse_held_out("trained on")', "pass"),
        ('self._refuse_held_out("used to fit a standardizer")', "pass"),
        ("if len(repeated):", "if False:"),
        ("keys.take(np.argsort(self._rows))", "keys"),
    )
    yield from breaks(
        views + "splitting.py",
        f"views/test_dataset.py views/test_splits.py {registry}",
        ('self.view._refuse_held_out("split or folded")', "pass"),
        ("self.test and self.view._context.test_is_separate", "False"),
        ("self.group_aware and not has_groups", "False"),
        ("(contents.labels, contents.strata, self.eligible.groups, self.eligible.ids)", "()"),
    )
    yield from breaks(
        views + "extension.py",
        "views/test_extend.py",
        ("np.flatnonzero(lowest < highest)", "()"),
        ("2 if request.group_aware else 1", "1"),
        ("if any(map(len, touched)):", "if False:"),
        ("touched if group_aware else", "touched if False else"),
        ("if request.group_aware and request.eligible.groups:", "if False:"),
        ("old._context.namespace != grown._context.namespace", "False"),
        ("overlap.require_comparable(", "print("),
    )
    yield Break(views + "adoption.py", "if divided.any():", "if False:", "views/test_splits.py")
    yield Break(views + "audit.py", "return not self._names(FAILED)", "return True", CHECK)
    yield from breaks(
        views + "checking.py",
        CHECK,
        ("combinations(views, 2)}", "list(combinations(views, 2))[:1]}"),
        ("if blind else", "if False else"),
        ("overlap.require_comparable(", "print("),
    )
    yield from breaks(
        store + "datasets.py",
        AUDITS,
        ("selection.fingerprint != fingerprint", "False"),
        ("annotation.fingerprint != fingerprint", "False"),
    )
    yield Break(store + "splits.py", 'parts_fingerprint(parts) != line["fingerprint"]', "False", AUDITS)
    yield from breaks(
        store + "histories.py",
        HISTORIES,
        ("self._require_prefix(uses)", "pass"),
        ("self.replayed.append(line)", "pass"),
        ("identity.uid not in (None, uid)", "False"),
        ("by_uid.get(use.uid) or by_key.get(use.key)", "by_uid.get(use.uid)"),
    )
    yield from breaks(
        store + "use_messages.py",
        HISTORIES,
        ("            _warn_of_retest(", "            print("),
        ("            _warn_of_selection_elsewhere(", "            print("),
        ("overlap.warn_of_blind_spots(", "print("),
    )
    yield from breaks(
        store + "user_sql.py",
        registry,
        ("            _require_reading(cursor, text)", "            pass"),
        (" READ ONLY", ""),
        ("_explained_kinds(cursor, text)\n", '["SELECT"]\n'),
    )
    yield from breaks(
        store + "database.py",
        f"{files} registry/test_concurrency.py",
        (" or self._seen or ", " or "),
        ("        if self.left_its_process:", "        if False:"),
    )
    yield from breaks(
        store + "engines.py",
        files,
        ("version > schema.current_version()", "False"),
        ("if blocks < needed:", "if False:"),
    )
    yield Break(
        store + "lock.py",
        "            _wait_for(descriptor, _LOCK, deadline)",
        "            pass",
        "registry/test_concurrency.py",
    )
    yield from breaks(
        "aner_db/training/model.py",
        "training/test_classifier.py",
        ('intents.append(Intent("selection", validation._seen()))', "pass"),
        ('intents.insert(0, Intent("preprocessing", state.inputs.standardizer._seen()))', "pass"),
        ("if earlier.order == order:", "if True:"),
    )
    yield from breaks(
        "aner_db/sklearn/cv.py",
        "edges/test_sklearn_cv.py",
        ("verify_x(view, X)", "pass"),
        ("verify_y(view, y)", "pass"),
    )
    yield Break(
        "aner_db/sklearn/guarded.py", "if unknown :=", "if False and", "edges/test_sklearn_guarded.py"
    )


def is_noticed(copy: Path, change: Break) -> bool:
    file = copy / change.file
    whole = file.read_text()
    if change.old not in whole:
        raise SystemExit(f"{change.file} no longer holds {change.old!r}; update this script.")
    file.write_text(whole.replace(change.old, change.new, 1))
    try:
        smoke = [sys.executable, "-c", "import aner_db as ad; ad.connect().sql('FROM violations, test_uses')"]
        tests = [sys.executable, "-m", "pytest", "-qx", *(f"tests/{name}" for name in change.tests.split())]
        options = {
            "cwd": copy,
            "capture_output": True,
            "env": os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"},
        }
        if subprocess.run(smoke, **options).returncode:
            raise SystemExit(f"{change.file} does not even run with {change.new!r} for {change.old!r}.")
        return subprocess.run(tests, **options).returncode == 1
    finally:
        file.write_text(whole)


def main() -> int:
    wanted = sys.argv[1] if sys.argv[1:] else ""
    every = [*skipped_triggers(), *forgotten_purposes(), *sql_breaks(), *python_breaks()]
    chosen, missed = [change for change in every if wanted in change.file + change.old], 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(
            shutil.copytree(
                ROOT, Path(folder, "copy"), ignore=shutil.ignore_patterns(".*", "__pycache__", "build")
            )
        )
        (copy / "aner_db" / "sql").symlink_to(copy / "sql")
        for change in chosen:
            if not is_noticed(copy, change):
                missed += 1
                print(f"unnoticed in {change.file}: {change.old[:80]!r} -> {change.new[:80]!r}", flush=True)
    print(f"{len(chosen) - missed} of {len(chosen)} breaks were noticed.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
