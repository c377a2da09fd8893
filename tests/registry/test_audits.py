"""Each audit fails when its fault is planted, and names the culprit."""

import json
import shutil

import pytest
from support import Tamper, lines, row_set_of

import aner_db as ad

GROUPS = "(SELECT first_of_kind(keys, 'group') FROM keyed_sets LIMIT 1)"


@pytest.fixture(scope="module")
def sound(tmp_path_factory, fixtures):
    db = ad.connect(tmp_path_factory.mktemp("audits") / "study.duckdb")
    data = ad.load(fixtures / "visits.csv", label="diagnosis", groups="patient", id="visit", registry=db)
    parts = data.partition(validation=0.2, test=0.2, seed=42, name="main")
    parts.train().kfold(3, seed=1, name="folds")
    history = db.history("model")
    history.record_fit(parts.train())
    history.record_selection(parts.validation())
    history.record_test(parts.test())
    ad.load({"y": ["unused", "labels"]}, label="y", registry=db)
    Tamper(db)
    return db, parts


@pytest.fixture
def tamper(sound, tmp_path):
    return Tamper(ad.connect(shutil.copy(sound[0].path, tmp_path)))


@pytest.fixture
def main(sound):
    return sound[1]


def failed(tamper, name="main"):
    """The failed checks of a split, which `violations` must list too."""
    audit = tamper.db.split(name).audit()
    checks = {key: check for key, check in audit.checks.items() if check.status == "failed"}
    assert not audit.ok and not audit and "FAILED" in str(audit)
    assert {
        key for (key,) in lines(tamper.db, "SELECT check_name FROM violations WHERE subject = ?", [name])
    } == set(checks)
    return checks


def regroup(tamper, row, code):
    tamper.run(
        f"UPDATE annotation_rows SET codes = codes[:{row % 64}] || [{code}] || codes[{row % 64 + 2}:] "
        f"WHERE annotation_id = {GROUPS} AND first_row = {row - row % 64}"
    )


def test_a_sound_registry_passes_and_says_what_was_not_checked(sound):
    db, parts = sound
    audit = parts.audit().require()
    assert {name: check.status for name, check in audit.checks.items() if check.status != "ok"} == {
        "duplicates": "not checked"
    }
    assert [(part.name, part.rows, part.requested) for part in audit.parts] == [
        ("train", 144, pytest.approx(0.6)),
        ("validation", 48, 0.2),
        ("test", 48, 0.2),
    ]
    assert parts.view().source_sha256() in str(audit)
    assert parts.test().fingerprint()[:16] in str(audit)
    assert json.loads(json.dumps(audit.to_dict()))["checks"]["coverage"]["status"] == "ok"
    assert db.audit().ok and db.history("model").audit().ok and lines(db, "FROM violations") == []


@pytest.mark.slow
def test_a_lost_row(tamper, main):
    row = int(main.test().row_ids()[3])
    tamper.remove(row, "test")
    checks = failed(tamper)
    assert checks.keys() == {"coverage", "schema", "fingerprints"}
    assert (checks["coverage"].count, checks["coverage"].samples) == (1, [row])
    with pytest.raises(ad.RegistryError, match=f"row {row} is in 0 parts"):
        tamper.db.split("main").audit().require()
    with pytest.raises(ad.RegistryError, match="altered or damaged"):
        tamper.db.split("main").test()


@pytest.mark.slow
def test_a_row_in_two_parts(tamper, main):
    row = int(main.train().row_ids()[0])
    tamper.add(row, "test")
    checks = failed(tamper)
    assert checks["shared_rows"].samples == checks["coverage"].samples == [row]
    audit = tamper.db.split("main").audit()
    shared = audit.shared("train", "test")
    assert (shared.rows, shared.groups, shared.affected.tolist()) == (1, 1, [row])
    assert audit.shared("validation", "test").rows == 0
    with pytest.raises(ad.LeakageError):
        audit.require()
    assert ("shared_rows",) in lines(tamper.db, "SELECT check_name FROM violations WHERE subject = 'model'")


@pytest.mark.slow
def test_a_row_moved_away_from_its_group(tamper, main):
    row, patient = int(main.train().row_ids()[0]), main.train().groups()[0]
    tamper.remove(row, "train")
    tamper.add(row, "test")
    checks = failed(tamper)
    assert checks["shared_groups"].samples == [patient] and "coverage" not in checks
    assert tamper.db.history("model").audit().checks["shared_groups"].status == "failed"
    whole = tamper.db.audit()
    assert not whole.ok and any(patient in sample for sample in whole.checks["shared_groups"].samples)


@pytest.mark.slow
def test_a_row_validated_by_two_folds(tamper):
    row = int(tamper.db.split("folds").fold(0).validation().row_ids()[0])
    tamper.add(row, "fold 1", "folds")
    assert failed(tamper, "folds")["coverage"].samples == [row]
    assert tamper.db.split("main").audit().ok


@pytest.mark.slow
def test_a_class_lost_from_a_part(tamper):
    in_test = (
        "(SELECT bits FROM row_set_words WHERE row_set_id = "
        f"{row_set_of('main', 'test')} AND word = first_row >> 6)"
    )
    severe = "annotation_id = 1 AND code = 2"
    tamper.run(
        f"INSERT INTO annotation_rows FROM (SELECT 1, first_row, bits & {in_test} AS b, "
        f"0, NULL, NULL FROM annotation_rows WHERE {severe}) WHERE b <> 0",
        f"UPDATE annotation_rows SET bits = bits & ~{in_test} WHERE {severe}",
    )
    checks = failed(tamper)
    assert checks["classes"].samples == ["severe"] and "missing from test" in checks["classes"].note
    assert "fingerprints" in checks


@pytest.mark.parametrize(
    ("statement", "check", "culprit"),
    [
        ("UPDATE parts SET role = 'train' WHERE role = 'test'", "distinct_roles", "train is stored 2 times"),
        ("DELETE FROM parts WHERE role = 'test'", "distinct_roles", "test is stored 0 times"),
        (
            "UPDATE parts SET fold = 0 WHERE role = 'test'",
            "distinct_roles",
            "fold 0 is stored 1 times, and was not requested",
        ),
        (
            "UPDATE parts SET role = if(role = 'test', 'train', 'test') WHERE role <> 'validation'",
            "fingerprints",
            "parts do not match",
        ),
        (
            f"DELETE FROM annotation_rows WHERE annotation_id = {GROUPS} AND first_row = 64",
            "schema",
            "from row 64",
        ),
        (
            f"DELETE FROM annotation_values WHERE annotation_id = {GROUPS} AND code = 5",
            "schema",
            "one value for each",
        ),
        ("DELETE FROM annotation_rows WHERE annotation_id = 1", "schema", "annotation 1"),
        (
            f"UPDATE annotation_values SET text = 'p99' WHERE annotation_id = {GROUPS} AND code = 5",
            "fingerprints",
            "checksums",
        ),
        (
            f"UPDATE annotation_values SET type = 1 WHERE annotation_id = {GROUPS}",
            "fingerprints",
            "checksums",
        ),
        (
            "UPDATE keyed_sets SET namespace = 'x' WHERE keyed_set_id = 2",
            "schema",
            "train does not have the source, keys and terms",
        ),
        ("UPDATE parts SET division = 1 WHERE role = 'test'", "distinct_roles", "test is stored 1 times"),
        ("UPDATE keyed_sets SET fingerprint = 'f' WHERE keyed_set_id = 2", "fingerprints", "keyed set 2"),
        ("UPDATE sources SET row_count = 239 WHERE source_id = 1", "schema", "past the end"),
    ],
)
@pytest.mark.slow
def test_a_planted_fault(tamper, statement, check, culprit):
    tamper.run(statement)
    assert culprit in failed(tamper)[check].note


@pytest.mark.slow
def test_two_groups_swapped_between_parts_keep_all_counts_but_not_their_fingerprints(tamper, main):
    def rows_of_a_pair(view):
        keys = view.groups().tolist()
        key = next(key for key in keys if keys.count(key) == 2 and view.labels()[keys.index(key)] == 0)
        return view.row_ids()[view.groups() == key].tolist()

    for row in rows_of_a_pair(main.train()) + rows_of_a_pair(main.test()):
        tamper.add(row, "train")
        tamper.add(row, "test")
    assert failed(tamper).keys() == {"fingerprints"}


@pytest.mark.slow
def test_a_row_given_to_another_group_of_its_part(tamper, main):
    codes = (
        f"(SELECT code FROM annotation_values WHERE annotation_id = {GROUPS} AND text = "
        f"'{main.train().groups()[-1]}')"
    )
    regroup(tamper, main.train().row_ids()[0], codes)
    assert failed(tamper).keys() == {"fingerprints"}


def test_keys_or_labels_of_another_source(tamper):
    unused = "(SELECT annotation_id FROM annotation_values WHERE text = 'unused')"
    tamper.run(
        "INSERT INTO keyed_sets SELECT * REPLACE (99 AS keyed_set_id, "
        f"[('group', 'g', {unused}, false)] AS keys) FROM keyed_sets LIMIT 1",
        "INSERT INTO histories VALUES (9, 'uid', 'odd', '2030-01-01')",
        "INSERT INTO uses SELECT * REPLACE (9 AS history_id, 99 AS keyed_set_id) FROM uses WHERE step = 1",
        "INSERT INTO splits SELECT * REPLACE (9 AS split_id, 'odd' AS name, 'odd' AS uid, "
        f"[('label', 'y', {unused}, false)] AS classes) FROM splits LIMIT 1",
        "INSERT INTO parts SELECT * REPLACE (9 AS split_id) FROM parts WHERE split_id = 1",
    )
    for audit in (tamper.db.history("odd").audit(), tamper.db.split("odd").audit()):
        assert not audit.ok and "does not cover" in audit.checks["schema"].note


@pytest.mark.slow
def test_a_fold_with_the_wrong_role(tamper):
    tamper.run("UPDATE parts SET role = 'test' WHERE fold = 1")
    assert failed(tamper, "folds")["distinct_roles"].samples == ["fold 1"]


@pytest.mark.parametrize(
    ("statement", "subject", "check"),
    [
        (
            "UPDATE uses SET keyed_set_id = (SELECT keyed_set_id FROM uses WHERE step = 1) WHERE step = 3",
            "model",
            "shared_rows",
        ),
        ("DELETE FROM uses WHERE step = 1", "model", "coverage"),
        ("UPDATE uses SET role = 'test' WHERE step = 1", "model", "distinct_roles"),
        (
            f"UPDATE row_set_words SET bits = 1 WHERE row_set_id = {row_set_of('main', 'validation')}",
            "model",
            "fingerprints",
        ),
        ("UPDATE annotation_values SET text = 'edited' WHERE text = 'unused'", None, "fingerprints"),
    ],
)
@pytest.mark.slow
def test_a_planted_fault_outside_the_splits(tamper, statement, subject, check):
    tamper.run(statement)
    found = lines(tamper.db, "SELECT subject, check_name FROM violations WHERE subject_type <> 'split'")
    assert any(name == check and subject in (None, owner) for owner, name in found)
    assert tamper.db.audit().checks[check].status == "failed"


def test_damaged_keys_are_not_read_back(tamper):
    regroup(tamper, 9, 0)
    with pytest.raises(ad.RegistryError, match="annotation 2 does not match"):
        tamper.db.split("main").train()


def test_damaged_rows_do_not_reach_a_checkpoint(tamper, main):
    tamper.remove(int(main.train().row_ids()[0]), "train")
    with pytest.raises(ad.RegistryError, match="row set . does not match"):
        tamper.db.history("model").to_bytes()


def test_a_keyed_set_that_lost_its_keys_is_not_read_back(tamper):
    tamper.run(
        "INSERT INTO keyed_sets SELECT * REPLACE (99 AS keyed_set_id, keys[2:] AS keys) "
        "FROM keyed_sets LIMIT 1",
        "UPDATE uses SET keyed_set_id = 99 WHERE step = 1",
    )
    with pytest.raises(ad.RegistryError, match="keyed set 99 does not match"):
        tamper.db.history("model").to_bytes()


def test_swapped_roles_are_not_read_back(tamper):
    tamper.run("UPDATE parts SET role = if(role = 'test', 'train', 'test') WHERE role <> 'validation'")
    with pytest.raises(ad.RegistryError, match="do not match its fingerprint"):
        tamper.db.split("main").train()


@pytest.mark.slow
def test_a_split_that_is_not_group_aware_reports_its_shared_groups_without_failing(visits, db):
    parts = visits.partition(test=0.3, seed=1, group_aware=False)
    both = set(parts.train().groups()) & set(parts.test().groups())
    audit = parts.audit()
    check, shared = audit.checks["shared_groups"], audit.shared("train", "test")
    assert audit.ok and (check.status, check.count, shared.groups) == ("not checked", len(both), len(both))
    assert shared.affected.tolist() == [
        r for r, g in zip(parts.test().row_ids(), parts.test().groups(), strict=True) if g in both
    ]
    assert lines(db, "FROM violations") == [] and db.audit().ok
    assert f"Found but allowed: shared_groups ({len(both)})" in audit.verdict()

    folds = visits.kfold(3, seed=1, group_aware=False).audit()
    assert folds.shared("train", "validation").groups == folds.checks["shared_groups"].count > 0
    with pytest.raises(ad.InputError, match='"fold 0"'):
        folds.shared("train", "test")


def test_what_was_not_given_is_not_called_ok():
    audit = ad.load({"x": list(range(10))}).partition(test=0.5, seed=0).audit()
    assert [name for name, check in audit.checks.items() if check.status == "not checked"] == [
        "classes",
        "shared_groups",
        "duplicates",
    ]
    assert audit.shared("train", "test").unchecked == ("groups", "duplicates")
    assert "INCONCLUSIVE" in ad.connect().audit().verdict()


def test_a_split_by_a_column_names_a_class_that_a_part_lacks():
    view = ad.load({"y": ["rare"] + ["common"] * 99, "sex": ["f", "m"] * 50}, label="y")
    audit = view.partition(test=0.2, seed=0, stratify="sex").audit()
    check = audit.checks["classes"]
    assert audit.ok and (check.status, check.samples) == ("not checked", ["rare"])
    assert 'class "rare" is missing from' in check.note and "every class is in" not in str(audit)

    common = view.select(slice(1, None)).partition(test=0.2, seed=0, stratify="sex")
    assert common.audit().checks["classes"].status == "ok"


def test_an_unstratified_split_may_lack_a_class():
    audit = (
        ad.load({"y": ["rare"] + ["common"] * 9}, label="y")
        .partition(test=0.5, seed=0, stratify=False)
        .audit()
    )
    assert audit.ok and (audit.checks["classes"].status, audit.checks["classes"].samples) == (
        "not checked",
        ["rare"],
    )


def unchecked(audit):
    return {name for name in ("shared_rows", "shared_groups") if audit.checks[name].status == "not checked"}


@pytest.mark.slow
def test_a_history_or_registry_is_not_called_ok_where_it_could_not_be_checked(parts, visits, db):
    history = db.history("model")
    history.record_fit(parts.train())
    assert unchecked(history.audit()) == {"shared_rows", "shared_groups"} and unchecked(db.audit()) == set()
    history.record_test(parts.test())
    assert unchecked(history.audit()) == set()

    ad.iris(registry=db).split()
    assert unchecked(db.audit()) == {"shared_groups"} and "1 of 3 have no groups" in str(db.audit())

    blind = db.history("blind")
    blind.record_fit(ad.from_tensors([1, 2], role="train"))
    blind.record_test(ad.from_tensors([3, 4], role="test"))
    assert "INCONCLUSIVE" in blind.audit().verdict() and '"blind"' in db.audit().checks["shared_rows"].note

    apart = db.history("apart")
    apart.record_fit(visits)
    apart.record_test(ad.load(visits.to_arrow()[:50], groups="patient", id="visit", namespace="other"))
    assert unchecked(apart.audit()) == {"shared_rows", "shared_groups"}

    db.history("greedy").record_fit(visits)
    assert unchecked(db.history("merged", parents=["model", "greedy"]).audit()) == {
        "shared_rows",
        "shared_groups",
    }


def test_what_a_history_could_compare_decides_each_check():
    db, rows = ad.connect(), ad.from_tensors([1, 2])
    for name, fitted, tested in (
        ("by row", rows.select([0]), rows.select([1])),
        ("by id", ad.from_tensors([1], id=[1]), ad.from_tensors([2], id=[2])),
    ):
        history = db.history(name)
        history.record_fit(fitted)
        history.record_test(tested)
        assert unchecked(history.audit()) == {"shared_groups"}
