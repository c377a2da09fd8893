"""A new kind of split is one planner: storing, reopening, audits, export and the report take any plan."""

import json
import pickle
from contextlib import nullcontext

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest
from support import Tamper, client, contents, lines

import aner_db as ad
from aner_db.facade import unwrap
from aner_db.records.keys import Annotation, NamedAnnotation, Rule
from aner_db.records.plans import Plan, Slot
from aner_db.records.rows import RowSet
from aner_db.sources import keys_from_values
from aner_db.splits.eligible import Draft, divide
from aner_db.splits.saving import save

TRAIN, TEST, LEFT_OUT = Slot("train"), Slot("test"), Slot("left_out")


def named(view, kind, name, values):
    """A value for each row of the source, or None where it has none."""
    has = np.array([value is not None for value in values])
    keys = keys_from_values([value for value in values if value is not None], name)
    annotation = Annotation(RowSet.of_mask(view.source_sha256(), has), keys.codes, keys.texts, keys.types)
    return NamedAnnotation(kind, name, annotation, is_partial=not has.all())


def with_keys(view, **keys):
    groups = tuple(named(view, "group", name, values) for name, values in keys.items())
    return ad.Dataset(unwrap(view).changed(keys_of_groups=groups))


def planned(view, *divisions, rules=(), strata=(), name="made"):
    """Each division is a slot for each row."""
    parts = []
    for slots in divisions:
        distinct = list(dict.fromkeys(slots))
        parts += divide(
            unwrap(view).row_set, np.array(list(map(distinct.index, slots))), dict(enumerate(distinct))
        )
    kind = ad.Partition if all(part.slot.fold is None for part in parts) else ad.Folds
    plan = Plan(kind.kind, "by-hand", tuple(parts), tuple(rules), strata=tuple(strata))
    return kind(save(name, lambda: Draft(unwrap(view), plan)))


@pytest.fixture
def six(db):
    return ad.load({"x": np.arange(6.0), "k": list("uvwxyz")}, id="k", registry=db)


@pytest.fixture
def linked(six):
    """Rows 0 to 3 are one chain of patients and devices. Rows 3 and 5 have no device."""
    return with_keys(six, patient=list("abbcdd"), device=[1, 1, 2, None, 3, None])


BOTH_APART = (Rule("apart", "patient"), Rule("apart", "device"))


@pytest.mark.slow
def test_rows_that_are_left_out(six, db, tmp_path):
    made = planned(six, [TRAIN, TRAIN, TRAIN, LEFT_OUT, LEFT_OUT, TEST])
    for parts in (made, db.split("made", data=six)):
        assert [view.row_ids().tolist() for view in (parts.train(), parts.left_out(), parts.test())] == [
            [0, 1, 2],
            [3, 4],
            [5],
        ]
        assert parts.left_out().role() == "unassigned"
    audit = made.audit().require()
    assert [(part.name, part.achieved) for part in audit.parts] == [("train", 0.75), ("test", 0.25)]
    assert audit.facts["left_out"] == {"left_out": 2} and "left_out     2 rows" in str(audit)
    assert lines(db, "SELECT count(*) FROM split_rows") == [(4,)] and db.report(tmp_path / "report.html")

    files = made.export(tmp_path / "out")
    assert [file.stem for file in files] == ["train", "test", "memberships", "manifest"]
    assert pq.read_table(files[2])["role"].to_pylist() == ["train"] * 3 + ["left_out"] * 2 + ["test"]
    with pytest.raises(ad.InputError, match="cannot be extended"):
        made.extend(six)


def test_a_split_that_covers_all_rows_leaves_none_out(parts):
    assert len(parts.left_out()) == len(parts.train().kfold(2, seed=0).fold(0).left_out()) == 0


@pytest.mark.slow
def test_folds_with_their_own_train_parts(six, db, tmp_path):
    def window(fold):
        roles = ["left_out"] * fold + ["train"] * 3 + ["validation"] + ["left_out"] * (2 - fold)
        return [Slot(role, fold, division=fold) for role in roles]

    planned(six, *map(window, range(3)))
    folds = db.split("made", data=six)
    assert [(fold.train().row_ids().tolist(), fold.validation().row_ids().tolist()) for fold in folds] == [
        ([0, 1, 2], [3]),
        ([1, 2, 3], [4]),
        ([2, 3, 4], [5]),
    ]
    assert folds.fold(1).left_out().row_ids().tolist() == [0, 5]
    audit = folds.audit().require()
    assert audit.shared("train", "validation").rows == 0 and audit.shared("fold 0", "fold 1 train").rows == 1
    manifest = json.loads(folds.export(tmp_path / "out")[-1].read_text())
    assert [part["file"] for part in manifest["parts"]][:2] == ["fold_0_train.parquet", "fold_0.parquet"]
    assert db.splits()["fold_count"].to_pylist() == [3] and db.report(tmp_path / "report.html")


def test_repeated_folds_that_hold_out_tests(six, db):
    repeats = [
        [Slot("test", 2 * n + side, n) for side in sides]
        for n, sides in enumerate(([0, 0, 0, 1, 1, 1], [0, 1] * 3))
    ]
    folds = planned(six, *repeats, rules=[Rule("coverage")])
    assert folds.audit().require().shared("train", "test").rows == 0
    assert folds.fold(3).train().row_ids().tolist() == [0, 2, 4]
    db.history("model").record_test(ad.Dataset(unwrap(folds).part("test", 3)))
    assert lines(db, "SELECT split, times_tested FROM test_uses") == [("made", 1)]
    with pytest.raises(ad.InputError, match="cannot be extended"):
        folds.extend(six)


def test_hundreds_of_folds_are_stored_without_their_train_sides(db):
    view = ad.from_tensors(np.arange(601), registry=db).select(np.arange(1, 601))
    planned(view, [Slot("validation", row % 300) for row in range(600)], rules=[Rule("coverage")])
    folds = db.split("made")
    assert [fold.validation().row_ids().tolist() for fold in folds] == [[n + 1, n + 301] for n in range(300)]
    assert len(folds.fold(255).train()) == 598 and folds.audit().ok
    assert lines(db, "SELECT count(*) FROM parts") == [(300,)]


@pytest.mark.parametrize(
    ("slots", "rules", "reason"),
    [
        ([TRAIN] * 2 + [TEST] * 4, BOTH_APART, 'group "b" is in several parts'),
        ([TRAIN] + [TEST] * 5, BOTH_APART, 'group "1" is in several parts'),
        ([TRAIN] * 3 + [LEFT_OUT] + [TEST] * 2, [Rule("coverage")], "left_out holds rows"),
        ([TRAIN] * 4 + [TEST] * 2, [Rule("apart", "site")], 'claims the rule apart "site"'),
        ([TRAIN] * 4 + [TEST] * 2, [Rule("classes", "patient")], "claims the rule classes"),
        ([TRAIN] * 4 + [TEST] * 2, [Rule("luck")], "claims the rule luck"),
    ],
)
@pytest.mark.slow
def test_a_plan_that_breaks_its_rules_is_refused(linked, db, slots, rules, reason):
    before = contents(db)
    with pytest.raises(ad.RegistryError, match=reason):
        planned(linked, slots, rules=rules)
    assert contents(db) == before


def test_each_division_must_hold_every_row(six, db):
    whole = [Slot("validation", fold) for fold in (0, 0, 0, 1, 1, 1)]
    parts = [*unwrap(planned(six, whole, name="first")).parts]
    parts.append(parts[0]._replace(slot=Slot("validation", 2, division=1)))
    with pytest.raises(ad.RegistryError, match="is in 0 parts"):
        save("made", lambda: Draft(unwrap(six), Plan("folds", "by-hand", tuple(parts), ())))


def test_each_division_keeps_groups_and_classes_by_itself(six):
    view = with_keys(six, patient=list("aabbcc"))
    strata = [named(six, "stratum", "sex", list("fmfmff"))]
    divisions = [
        [Slot(role, fold, division=fold) for role in roles for _ in range(2)]
        for fold, roles in enumerate([("train", "validation", "left_out"), ("validation", "train", "train")])
    ]
    rules = [Rule("apart", "patient"), Rule("classes", "sex")]
    checks = planned(view, *divisions, rules=rules, strata=strata).audit().checks
    assert checks["shared_groups"].status == checks["classes"].status == "ok"


@pytest.mark.parametrize("fold", [None, 0])
def test_two_sides_cannot_escape_comparison_by_lying_in_two_divisions(six, fold):
    with pytest.raises(ad.RegistryError, match="are in different divisions"):
        planned(six, [Slot("train", fold, 0)] * 6, [Slot("test", fold, 1)] * 6)


def test_only_the_keys_that_a_plan_claims_bind_it(linked):
    # A row that is left out links nothing, and neither do the two rows without a device.
    whole = planned(linked, [TRAIN, LEFT_OUT, TEST, TRAIN, TEST, TEST], rules=BOTH_APART, name="apart")
    assert whole.audit().checks["shared_groups"].status == "ok"

    audit = planned(linked, [TRAIN] + [TEST] * 5, rules=BOTH_APART[:1]).audit()
    check = audit.checks["shared_groups"]
    assert audit.ok and (check.status, check.samples, audit.shared("train", "test").groups) == (
        "not checked",
        [1],
        1,
    )


def test_a_row_without_a_key_gets_none_of_its_neighbours(six, db, tmp_path):
    view = with_keys(six, device=[None, 1, None, 2, 2, None])
    planned(view, [TRAIN] * 3 + [TEST] * 3, rules=BOTH_APART[1:])
    parts = db.split("made", data=six)
    assert parts.view().groups().tolist() == [None, 1, None, 2, 2, None] and "1 group," in repr(parts.test())
    assert (
        pq.read_table(parts.export(tmp_path)[-2])["group_key"].to_pylist() == parts.view().groups().tolist()
    )


def test_several_strata_are_each_checked(six, db):
    strata = [
        named(six, "stratum", "sex", list("fmfmfm")),
        named(six, "stratum", "site", ["n", "n", None, "s", "n", "n"]),
    ]
    slots = [TRAIN] * 4 + [TEST] * 2
    for claimed, status in (("sex", "not checked"), ("site", "failed")):
        check = (
            planned(six, slots, rules=[Rule("classes", claimed)], strata=strata, name=claimed)
            .audit()
            .checks["classes"]
        )
        assert (check.status, check.samples) == (status, ["s"])
    with pytest.raises(ad.RegistryError, match="other rows, labels, keys or strata"):
        planned(six, slots, strata=strata[:1], name="sex")


@pytest.mark.slow
def test_a_history_compares_key_by_key_and_its_bytes_keep_the_names(six, linked):
    history = ad.connect().history("model")
    history.record_fit(linked.select([0, 3]))
    history = ad.connect().restore_history(history.to_bytes())
    with pytest.raises(ad.LeakageError, match="groups 1 "):
        history.record_test(linked.select([1]))
    other = ad.load({"k": ["new"]}, id="k")
    with pytest.raises(ad.LeakageError, match='groups "c"'):
        history.record_test(with_keys(other, device=[9], patient=["c"]))
    history.record_test(with_keys(other, device=["a"], patient=[1]))  # keys of different names are unrelated
    history.record_test(linked.select([5]))
    with pytest.raises(ad.GroupError, match='only one side has the key "device"'):
        history.record_test(with_keys(other, patient=["z"]))
    assert history.audit().checks["shared_groups"].status == "not checked"  # row 5 has no device

    audit = ad.check(train=linked.select([1]), test=linked.select([0, 2]))
    assert audit.checks["shared_groups"].samples == ["b", 1] and audit.shared("train", "test").groups == 2


def test_a_single_key_is_not_taken_for_the_first_of_several(six, linked):
    single = with_keys(six, device=[1, 1, 2, None, 3, None])
    with pytest.raises(ad.GroupError, match='only one side has the key "patient"'):
        ad.require_disjoint(linked.select([0]), single.select([4]))


def test_a_split_has_one_id_in_every_registry(parts, fixtures, db):
    elsewhere = ad.load(fixtures / "visits.csv", label="diagnosis", groups="patient", id="visit")
    elsewhere.partition(test=0.5, seed=0)
    twin, alias = (
        elsewhere.partition(validation=0.2, test=0.2, seed=42, name=name) for name in ("main", "alias")
    )
    assert twin.uid == parts.uid == db.split("main").uid == db.splits()["uid"][0].as_py() != alias.uid


def test_a_retired_name_is_free_and_its_holder_keeps_its_record(parts, visits, db):
    old = db.history("model")
    old.record_test(parts.test())
    with client(db) as connection:
        with pytest.raises(duckdb.Error, match="name of a history is taken"):
            connection.execute("INSERT INTO histories VALUES (9, 'other', 'model', '2030-01-01')")
        with pytest.raises(duckdb.Error, match="name of a split is taken"):
            connection.execute(
                "INSERT INTO splits SELECT * REPLACE (9 AS split_id, 'other' AS uid) FROM splits"
            )
        connection.execute(
            "INSERT INTO remarks SELECT unnest(?), 'retired', NULL, 'a typo', '2030-01-01'",
            [[old.uid, parts.uid]],
        )
    with pytest.raises(ad.RegistryError, match="no split named"):
        db.split("main")
    again, new = visits.partition(validation=0.2, test=0.2, seed=42, name="main"), db.history("model")
    new.record_test(again.test())
    assert again.uid != parts.uid and new != old and parts.audit().ok and new.uses().num_rows == 1
    assert lines(db, "SELECT times_tested, history_count FROM test_uses") == [(2, 2), (2, 2)]


@pytest.mark.slow
def test_the_nesting_of_splits_is_guarded_and_audited(parts, visits, db):
    parts.train().kfold(2, seed=0, name="inner"), visits.kfold(2, seed=0, name="beside")
    claim = "INSERT INTO enclosures SELECT {}, uid, 'test' FROM splits WHERE name = 'main'"
    with client(db) as connection:
        for split_id, reason in ((3, 'it lies inside "main", and shares rows'), (9, "there is no split 9")):
            with pytest.raises(duckdb.Error, match=reason):
                connection.execute(claim.format(split_id))
        with pytest.raises(duckdb.Error, match='"main" has no part "tset"'):
            connection.execute(claim.format(2).replace("'test'", "'tset'"))
    Tamper(db).run(claim.format(3))
    assert db.split("inner").audit().ok
    assert "holds out as test" in db.split("beside").audit().checks["shared_rows"].note
    assert lines(db, "SELECT subject, check_name FROM violations") == [("beside", "shared_rows")]


@pytest.mark.parametrize(
    ("shared", "group_aware", "is_extension", "reason"),
    [
        ("id", False, True, "shares ids"),
        ("group", True, True, "shares groups"),
        ("group", False, True, None),
        ("group", True, False, None),
    ],
)
@pytest.mark.slow
def test_only_an_extension_is_kept_from_the_keys_of_what_is_held_out_around_it(
    db, shared, group_aware, is_extension, reason
):
    def adopted(ids, groups, **options):
        table = {"k": ids, "g": groups, "s": ["train", "train", "test", "test"]}
        return ad.load(table, id="k", groups="g", registry=db).adopt("s", **options)

    adopted([1, 2, 3, 4], list("aabb"), group_aware=group_aware, name="outer")
    keys = ([3, 6, 7, 8], list("ccdd")) if shared == "id" else ([5, 6, 7, 8], list("bbdd"))
    inner = adopted(*keys)
    if is_extension:
        inner.extend(inner.view())
    claim = "INSERT INTO enclosures SELECT max(split_id), arg_min(uid, split_id), 'test' FROM splits"
    with client(db) as connection, pytest.raises(duckdb.Error, match=reason) if reason else nullcontext():
        connection.execute(claim)


@pytest.mark.slow
def test_a_private_registry_starts_only_when_it_is_asked_something(monkeypatch):
    view = ad.from_tensors(np.arange(20), np.arange(20) % 2)
    with monkeypatch.context() as patch:
        patch.setattr("aner_db.store.engines.MemoryEngine.open", lambda *_, **__: pytest.fail("it started"))
        first = view.partition(test=0.2, seed=1, name="main")
        inner = first.train().kfold(2, seed=0)
        assert view.partition(test=0.2, seed=1).name == "main"
        with pytest.raises(ad.RegistryError, match="seed 1, and this request has 2"):
            view.partition(test=0.2, seed=2, name="main")
    assert pickle.loads(pickle.dumps(inner)).audit().ok and first.audit().ok
    assert view.partition(test=0.2, seed=1).name == "main" and view.partition(test=0.2, seed=3).audit().ok
