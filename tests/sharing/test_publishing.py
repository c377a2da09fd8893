import base64
import hashlib
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from sharing.tools import VISITS, editing, file_of, files_of, load_visits, names, quietly, table
from support import lines

import aner_db as ad


def test_publishing_again_changes_no_byte_and_touches_no_file(small_study, folder):
    stamps = {path: path.stat().st_ino for path in folder.iterdir()}

    assert sorted(small_study.db.publish(folder)) == sorted(stamps)

    assert {path: path.stat().st_ino for path in folder.iterdir()} == stamps
    small_study.db.publish(folder.with_name("again"))
    assert files_of(folder) == files_of(folder.with_name("again")) == files_of(small_study.folder)


def test_the_file_of_a_split_is_pinned(small_study):
    """Two people who make the same split must write the same bytes, with any release."""
    path = file_of(small_study.folder, "split", "main")
    assert path.name == "split-main-ee9bd2e2966d54a4.json"
    assert hashlib.sha256(path.read_bytes()).hexdigest()[:16] == "358ef4767d79a541"


@pytest.mark.slow
def test_no_file_holds_a_key_a_label_a_value_or_a_path(whole_study):
    text = b"\n".join([name.encode() + content for name, content in files_of(whole_study.folder).items()])
    text += b"\n".join(map(base64.b64decode, re.findall(rb'"bitmap": "(.*?)"', text)))
    columns = table(200)
    values = {
        value for column in columns.values() for value in column if isinstance(value, str | np.floating)
    }
    secrets = {piece for value in values for piece in re.split("[|T]", str(value)) if len(piece) > 5}
    secrets |= {"has_fever", "has_cough", str(whole_study.folder.parent), "cases.csv"}

    assert len(secrets) > 700 and len(files_of(whole_study.folder)) == 23
    assert [secret for secret in secrets if secret.encode() in text] == []
    assert not re.search(rb"1987-\d", text)


@pytest.mark.slow
def test_doubts_and_expressions_that_quote_keys_are_not_published(fixtures, tmp_path):
    db, people = ad.connect(), [f"{name}{row // 4}" for row in range(20) for name in ("ann_", "Ann_")]
    cases = {"person": people, "signs": ["fever,cough", "fever"] * 20}
    with quietly():
        parts = ad.load(cases, groups="person", multilabel="signs", registry=db).partition(test=0.3, seed=0)
    scans = ad.from_folder(fixtures / "scans", label="(clear|spotted)", registry=db)
    scans.partition(test=0.3, seed=0)
    doubts = dict(parts.audit().doubts)
    assert "nn_" in doubts["shared_groups"] and "fever" in doubts["classes"]

    text = "".join(path.read_text() for path in db.publish(tmp_path))

    assert not re.search("nn_|fever|spotted|png", text)
    audit = ad.verify(tmp_path, data=[cases, scans])
    assert audit.ok and not audit.conclusive and dict(audit.doubts).keys() == doubts.keys()


@pytest.mark.slow
def test_names_choose_what_is_published_with_all_that_it_rests_on(whole_study, tmp_path):
    def published(chosen):
        files = whole_study.db.publish(tmp_path / str(len(list(tmp_path.iterdir()))), names=chosen)
        return sorted(json.loads(file.read_text())["name"] for file in files)

    assert published("inner") == ["inner", "main"]
    assert published(["grown cut", "heir"]) == ["cut", "grown cut", "heir", "model"]


def test_what_cannot_be_published_writes_nothing(small_study, tmp_path):
    (tmp_path / "file").write_text("")
    for target, chosen, error, message in [
        ("new", ["main", "mian"], ad.RegistryError, 'no split or history named "mian"'),
        ("new", [], ad.InputError, "names is empty"),
        ("new", [7], ad.InputError, "a name to publish"),
        ("file", None, ad.InputError, "cannot be read"),
        ("file/inside", None, ad.InputError, "could not be written"),
    ]:
        with pytest.raises(error, match=message):
            small_study.db.publish(tmp_path / target, names=chosen)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_an_altered_file_is_not_overwritten(small_study, folder):
    with editing(folder, "history", "mlp") as history:
        history["uses"].pop()
    before = files_of(folder)
    with pytest.raises(ad.InputError, match="has been altered or damaged"):
        small_study.db.publish(folder)
    assert files_of(folder) == before

    with editing(folder, "history", "mlp") as history:
        history["format"] = 2
    with pytest.raises(ad.InputError, match="^the published file .* has a newer format"):
        small_study.db.publish(folder)


@pytest.mark.slow
def test_publishing_never_takes_a_use_away(small_study, ours, folder):
    before = files_of(folder)
    ours.history("mlp").record_test(small_study.parts.test())
    ours.split("main").advise()
    ours.publish(folder)
    ahead = files_of(folder)
    assert [name[:7] for name in ahead if ahead[name] != before[name]] == ["history"]

    small_study.db.publish(folder)
    assert files_of(folder) == ahead

    other = ad.connect()
    other.restore_history(small_study.db.history("mlp", create=False).to_bytes()).record_test(
        small_study.parts.test()
    )
    other.history("new")
    with pytest.raises(ad.RegistryError, match=r"(?s)each hold what the other lacks.*prefix"):
        other.publish(folder)
    assert files_of(folder) == ahead

    both = ad.connect()
    both.merge(folder, data=VISITS)
    both.merge(other, prefix="other/")
    both.publish(folder)
    assert len(files_of(folder)) == 4 and ahead.items() <= files_of(folder).items()
    assert ad.verify(folder, data=VISITS).verdict().startswith("OK")


@pytest.mark.slow
def test_any_name_gives_a_file_in_the_folder(tmp_path):
    db, odd = ad.connect(), ["../../up", "/root", "A", "a", "é\x1b[31m", "x" * 1000, "nul.'\"\\"]
    for name in odd:
        db.history(name)

    files = db.publish(tmp_path / "a" / "b")

    assert sorted(files) == sorted(path for path in tmp_path.rglob("*") if path.is_file())
    assert all(re.fullmatch(r"a/b/[a-z0-9-]{1,70}\.json", f.relative_to(tmp_path).as_posix()) for f in files)
    other = ad.connect()
    other.merge(tmp_path / "a" / "b")
    assert sorted(names(other.histories())) == sorted(odd)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.slow
def test_two_git_branches_publish_and_merge_without_a_conflict(tmp_path):
    def git(*words):
        who = ("-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false")
        subprocess.run(["git", *who, *words], cwd=tmp_path, check=True, capture_output=True)

    git("init", "-b", "trunk")
    git("commit", "--allow-empty", "-m", "Start")
    folder, team = tmp_path / "splits", {}
    for seed, person in enumerate(("ann", "bob")):
        git("switch", "-c", person, "trunk")
        db = team[person] = ad.connect()
        visits = load_visits(db)
        main = visits.partition(test=0.2, seed=42, name="main")  # the same split on both
        history = db.history("mlp")  # two histories of one name
        history.record_cv(main.train().kfold(2, seed=seed, name=f"{person}'s folds"))
        history.record_test(main.test())
        db.publish(folder)
        git("add", "splits")
        git("commit", "-m", "Publish")

    git("merge", "ann", "-m", "Merge")

    audit = ad.verify(folder, data=VISITS)
    assert audit.verdict().startswith("OK") and (audit.facts["splits"], audit.facts["histories"]) == (3, 2)
    assert 'more than one history "mlp"' in audit.doubts[-1].detail
    with pytest.raises(ad.RegistryError, match=r'(?s)"mlp" would belong to two different histories.*prefix'):
        team["ann"].merge(folder, data=VISITS)
    assert team["ann"].merge(folder, data=VISITS, prefix="bob/").histories == ["bob/mlp"]
    assert team["ann"].merge(folder, data=VISITS).histories == []
    assert lines(team["ann"], "SELECT times_tested, history_count FROM test_uses") == [(2, 2)]
    before = files_of(folder)
    team["ann"].publish(folder)
    assert files_of(folder) == before

    uids = [db.history("mlp").uid[:8] for db in team.values()]
    fresh = ad.connect().merge(folder, data=VISITS, prefix="all/")
    assert sorted(fresh.histories) == sorted(f"all/mlp ({uid})" for uid in uids)
