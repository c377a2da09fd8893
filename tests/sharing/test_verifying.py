import json

import numpy as np
import pytest
from sharing.tools import VISITS, editing, file_of, load_visits, row_ids, swap_rows

import aner_db as ad


def failures(audit):
    return {name: check.samples for name, check in audit.checks.items() if check.status == "failed"}


def test_a_sound_folder_passes_with_its_data(small_study):
    audit = ad.verify(small_study.folder, data=VISITS)

    assert isinstance(audit, ad.Audit) and audit.ok and audit.conclusive
    assert [name for name, check in audit.checks.items() if check.status != "ok"] == ["duplicates"]


def test_without_the_data_it_says_what_it_could_not_check(small_study):
    audit = ad.verify(small_study.folder)

    assert audit.ok and not audit.conclusive and audit.verdict().startswith("INCONCLUSIVE")
    assert [name for name, check in audit.checks.items() if check.status == "not checked"] == [
        *("data", "selection", "classes", "shared_groups", "duplicates")
    ]
    assert '"patient" could not be rebuilt' in audit.checks["shared_groups"].note


def swap_a_row(split):
    train, _, test = (part["rows"] for part in split["parts"])
    swap_rows(train, test, row_ids(train)[:1], row_ids(test)[:1])


def test_a_forged_membership_is_found(folder):
    with editing(folder, "split", "main", forged=True) as split:
        swap_a_row(split)

    audit = ad.verify(folder, data=VISITS)

    found = failures(audit)
    assert found["selection"] == ["main"] and found["files"] == ["mlp"] and "shared_groups" in found
    assert "by seed 42, train differs in 2 rows: row IDs 0, " in audit.checks["selection"].note
    assert 'step 1 has other rows than train of split "main"' in audit.checks["files"].note
    with pytest.raises(ad.LeakageError):
        audit.require()


@pytest.mark.slow
def test_a_forged_seed_or_setting_is_found_and_not_merged(folder, small_study):
    for edit, note in [
        ({"seed": 43}, "by seed 43, train differs"),
        ({"rules": [{"rule": "coverage", "about": None, "setting": None}]}, "another set of rules"),
        ({"request": "0" * 64}, "not the request that was stored"),
    ]:
        with editing(folder, "split", "main", forged=True) as split:
            split |= json.loads(file_of(small_study.folder, "split", "main").read_text()) | edit
        audit = ad.verify(folder, data=VISITS)
        assert failures(audit) == {"selection": ["main"]} and note in audit.checks["selection"].note

    with pytest.raises(ad.InputError, match=r'(?s)fails its verification.*split "main"'):
        small_study.db.merge(folder, data=VISITS)


@pytest.mark.slow
def test_an_edit_is_found_without_the_data(folder):
    with editing(folder, "split", "main") as split:
        split["seed"] = 43
    with editing(folder, "history", "mlp") as history:
        history["uses"][2]["metrics"][0]["value"] = 0.95
    (folder / "split-conflict-0.json").write_text("<<<<<<< ours\n{}")

    audit = ad.verify(folder)

    assert failures(audit) == {"files": ["mlp", "split-conflict-0.json", "main"]}
    assert 'history "mlp": step 3 does not match its checksum' in audit.checks["files"].note
    assert audit.conclusive and audit.verdict().startswith("FAILED: files.")


@pytest.mark.slow
def test_a_forged_use_that_leaks_is_found_and_not_merged(folder):
    with editing(folder, "history", "mlp", forged=True) as history:
        fitted, _, tested = history["views"]
        fitted["is_part"] = None
        swap_rows(fitted["rows"], dict(tested["rows"]), [], row_ids(tested["rows"])[:1])

    for data in (VISITS, None):
        assert '"mlp"' in failures(ad.verify(folder, data=data))["shared_rows"][0]
    db = ad.connect()
    with pytest.raises(ad.LeakageError, match='"mlp"'):
        db.merge(folder, data=VISITS)
    assert len(db.splits()) == len(db.histories()) == 0


@pytest.mark.parametrize(
    ("old", "new", "how"),
    [
        ("v001,p19,south,42,95", "v001,p19,south,42,96", "differs in a value"),
        ("v001,p19,", "v001,p20,", 'differs in "patient"'),
        ("v001,p19,south,42,95,153,3.29,severe\n", "", "has 239 rows, not 240"),
    ],
    ids=["value", "key", "row"],
)
@pytest.mark.slow
def test_changed_data_is_found(small_study, tmp_path, old, new, how):
    (changed := tmp_path / "visits.csv").write_text(VISITS.read_text().replace(old, new))

    audit = ad.verify(small_study.folder, data=changed)

    assert failures(audit) == {"data": [str(changed)]} and how in audit.checks["data"].note


@pytest.mark.slow
def test_a_key_must_come_from_the_column_that_is_claimed(folder):
    with editing(folder, "history", "mlp", forged=True) as history:
        history["views"][2]["columns"]["groups"] = "site"
    with editing(folder, "split", "main", forged=True) as split:
        split["sources"].append({**split["sources"][0], "sha256": "0" * 64, "rows": 5})
        split["sources"].append({**split["sources"][1], "rows": 6})

    audit = ad.verify(folder, data=VISITS)

    assert failures(audit) == {"data": ["mlp"], "files": ["main"]}
    assert 'its group "patient" is not what the data gives' in audit.checks["data"].note


@pytest.mark.slow
def test_a_parent_cannot_lose_a_use_that_its_heir_has(ours, tmp_path):
    ours.history("heir", parents=["mlp"])
    ours.publish(tmp_path, names="heir")
    with editing(tmp_path, "history", "mlp", forged=True) as history:
        history["uses"].pop()

    audit = ad.verify(tmp_path, data=VISITS)

    assert failures(audit) == {"files": ["mlp"]} and "lacks step 3 of its heir" in audit.checks["files"].note
    assert "a split that is not published here" in audit.doubts[0].detail


@pytest.mark.slow
def test_keys_from_arrays_are_not_checked_and_not_merged(tmp_path):
    db, other = ad.connect(), ad.connect()
    view = load_visits(db, groups=np.arange(240) // 4)
    db.history("mlp").record_test(view.partition(test=0.2, seed=0, name="main").test())
    db.publish(tmp_path)

    audit = ad.verify(tmp_path, data=VISITS)

    assert audit.ok and not audit.conclusive and audit.checks["shared_groups"].status == "not checked"
    assert 'the group "groups" of split "main" is not a column' in audit.checks["data"].note
    for data in (VISITS, None):
        with pytest.raises(ad.InputError, match="cannot all be rebuilt"):
            other.merge(tmp_path, data=data)
    assert other.merge(tmp_path, data=view).splits == ["main"]


@pytest.mark.slow
def test_what_this_release_cannot_read_or_plan_is_not_passed(folder):
    with editing(folder, "split", "main", forged=True) as split:
        split["algorithm"] = "groups-v9"
    audit = ad.verify(folder, data=VISITS)
    assert audit.ok and not audit.conclusive and "no planner here" in audit.checks["selection"].note

    with editing(folder, "split", "main", forged=True) as split:
        split["view"]["columns"]["label"] = "marker"
    audit = ad.verify(folder, data=VISITS)
    assert audit.ok and not audit.conclusive
    assert 'the label "diagnosis" of split "main" cannot be read' in audit.checks["data"].note


@pytest.mark.slow
def test_uses_after_a_release_are_not_passed_without_their_ids(tmp_path):
    db = ad.connect()
    first, grown = (ad.load({"n": np.arange(count)}, id="n", registry=db) for count in (20, 30))
    test, history = first.partition(test=0.2, seed=0).test(), db.history("retrained")
    history.record_test(test)
    history.release(test)
    history.record_fit(grown)
    db.publish(tmp_path)

    audit = ad.verify(tmp_path)

    assert audit.ok and "only up to its first release" in audit.checks["distinct_roles"].note
