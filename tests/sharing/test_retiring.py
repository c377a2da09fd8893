import pickle
import re

import pytest
from sharing.tools import load_visits, names
from support import lines

import aner_db as ad


def test_retiring_frees_the_names_and_hides_nothing(ours):
    old_split, old = ours.split("main", data=load_visits(ours).to_arrow()), ours.history("mlp")
    old_split.retire("a mistyped seed")
    old.retire("it saw the wrong split")

    with pytest.raises(ad.RegistryError, match='no split named "main"'):
        ours.split("main")
    new_split = load_visits(ours).partition(test=0.2, seed=43, name="main")
    new = ours.history("mlp")

    split_title, title = f"main (retired {old_split.uid[:8]})", f"mlp (retired {old.uid[:8]})"
    assert new.uid != old.uid and len(new.uses()) == 0
    assert ours.split("main").uid == new_split.uid and ours.split(split_title).uid == old_split.uid
    assert lines(ours, "SELECT split, times_tested, times_fitted FROM test_uses ORDER BY ALL") == [
        ("main", 1, 1),  # its rows overlap what the retired history used
        (split_title, 1, 0),
    ]
    assert lines(ours, "SELECT subject, former_name, reason FROM retirements ORDER BY ALL") == [
        (split_title, "main", "a mistyped seed"),
        (title, "mlp", "it saw the wrong split"),
    ]
    assert ours.histories().select(["name", "tests", "retired"]).to_pylist() == [
        {"name": title, "tests": 1, "retired": True},
        {"name": "mlp", "tests": 0, "retired": False},
    ]


@pytest.mark.slow
def test_the_report_lists_what_was_retired_and_why(ours, tmp_path):
    history = ours.history("mlp")
    history.retire("<script>wrong</script> split")
    ours.split("main").retire("a mistyped seed")

    page = ours.report(tmp_path / "report.html").read_text()

    section = page.partition('<section id="retired">')[2].partition("</section>")[0]
    assert "a mistyped seed" in section and "&lt;script&gt;wrong&lt;/script&gt; split" in section
    assert f"mlp (retired {history.uid[:8]})" in section and "<script>" not in page
    assert "0.75" in re.search('<section id="test.*?</section>', page, re.DOTALL)[0]


@pytest.mark.slow
def test_live_objects_and_checkpoints_follow_the_id(parts, db, tmp_path):
    from sklearn.dummy import DummyClassifier

    from aner_db.sklearn import Guarded

    model = ad.Classifier(hidden=(), seed=0, history="mlp").fit(parts.train(), epochs=1)
    old = db.history("mlp")
    guarded = Guarded(DummyClassifier(), history=db.history("mlp")).fit(parts.train())
    model.save(tmp_path / "model.aner")
    saved, pickled, before = old.to_bytes(), pickle.dumps(old), len(old.uses())
    old.retire("a bad run")
    parts.retire("a bad seed")
    new = db.history("mlp")

    model.evaluate(parts.test())
    guarded.score(parts.test())
    ad.Classifier.load(tmp_path / "model.aner").evaluate(parts.test())
    db.restore_history(saved).record_test(parts.test())
    pickle.loads(pickled).record_test(parts.test())

    assert old.uses()["purpose"].to_pylist()[before:] == ["test"] * 5 and len(new.uses()) == 0
    with pytest.raises(ad.LeakageError):
        old.record_fit(load_visits(db))
    assert old.audit().ok and parts.audit().ok and len(db.histories()) == 2


@pytest.mark.slow
def test_a_parent_by_a_name_that_was_ever_retired_is_refused(ours):
    old = ours.history("mlp")
    old.retire("a bad run")
    for _ in ("while the name is free", "and once another has it"):
        for make in (ours.history, ours.new_history):
            with pytest.raises(ad.RegistryError, match="was retired, so that name could mean either"):
                make("heir", parents=["mlp"])
        ours.history("mlp")

    assert len(ours.histories()) == 2
    assert len(ours.history("heir", parents=[f"mlp (retired {old.uid[:8]})"]).uses()) == 3


@pytest.mark.slow
def test_create_false_and_new_history(ours):
    with pytest.raises(ad.RegistryError, match='no history named "mpl"'):
        ours.history("mpl", create=False)
    with pytest.raises(ad.RegistryError, match='no history named "mpl"'):
        ours.history("mpl", parents=["mlp"], create=False)
    assert len(ours.history("mlp", create=False).uses()) == 3

    first, second = ours.new_history("mlp"), ours.new_history("mlp")
    second.retire("it crashed")
    ours.history("a.%-9")

    assert [first.name, second.name, ours.new_history("mlp").name] == ["mlp-1", "mlp-2", "mlp-3"]
    assert [ours.new_history(stem).name for stem in ("a.%", "a")] == ["a.%-10", "a-1"]
    assert "mpl" not in names(ours.histories())


@pytest.mark.parametrize("reason", ["", None, 7, "a\0b"])
def test_retiring_needs_a_reason(small_study, reason):
    for subject in (small_study.parts, small_study.db.history("mlp", create=False)):
        with pytest.raises(ad.InputError, match="the reason for retiring"):
            subject.retire(reason)
    assert lines(small_study.db, "FROM retirements") == []
