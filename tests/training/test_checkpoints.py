import errno
import os
import shutil

import numpy as np
import pytest
from training.tools import edited, purposes, same_parameters, setting

import aner_db as ad


@pytest.mark.parametrize(
    ("kind", "optimizer"), [(ad.Classifier, "adam"), (ad.Classifier, "sgd"), (ad.FullBatchClassifier, "adam")]
)
@pytest.mark.slow
def test_continuing_after_every_epoch_is_bit_identical(kind, optimizer, split, memory, tmp_path):
    options = {"hidden": (5, 4), "optimizer": optimizer, "seed": 9}
    if kind is ad.Classifier:
        options["batch_size"] = 2  # enough steps to pass Adam's flush of negligible moments
    straight = kind(**options).fit(split.train(), epochs=5)

    model = kind(**options)
    for epoch in range(5):
        model.fit(split.train(), epochs=1).save(tmp_path / "model")
        model = kind.load(tmp_path / "model", registry=memory)
        assert model.completed_epochs == epoch + 1

    assert same_parameters(model, straight)
    assert (model.log, model.settings()) == (straight.log, straight.settings())


def test_a_loaded_model_knows_its_rows_and_their_order(saved, split, clinic, memory):
    model, train = ad.Classifier.load(saved), split.train()

    assert set(model.log[1]) == {"epoch", "loss", "validation_loss", "validation_accuracy"}
    assert model.classes().tolist() == clinic.classes().tolist()
    with pytest.raises(ad.InputError, match="another order"):
        model.fit(train.select(np.arange(len(train))[::-1]), epochs=1)
    other = memory.history("borrows-the-standardizer")
    assert other.record_preprocessing(model.standardizer).fingerprint == train.fingerprint()
    with pytest.raises(ad.LeakageError):
        other.record_test(clinic.select(train.row_ids()[:1]))


@pytest.mark.slow
def test_a_checkpoint_finds_its_registry_and_forgets_no_later_use(saved, split, clinic, tmp_path):
    study, moved, elsewhere = tmp_path / "study", tmp_path / "moved", tmp_path / "elsewhere"
    (study / "models").mkdir(parents=True)
    (elsewhere / "models").mkdir(parents=True)
    model = ad.Classifier.load(saved, registry=study / "study.duckdb")
    model.save(study / "models/old")
    model.save(study / "models/unlinked", remember_registry=False)
    model.evaluate(split.test())
    everything = purposes(model)

    with pytest.raises(ad.LeakageError):
        ad.Classifier.load(study / "models/old").fit(clinic.select(split.test().row_ids()), epochs=1)
    assert b"study.duckdb" not in (study / "models/unlinked").read_bytes()

    shutil.copy(study / "models/old", elsewhere / "models")
    stranger = ad.connect(elsewhere / "study.duckdb")
    assert purposes(ad.Classifier.load(elsewhere / "models/old")) == everything
    assert len(stranger.histories()) == 0

    study.rename(moved)
    assert purposes(ad.Classifier.load(moved / "models/old")) == everything

    (moved / "study.duckdb").write_bytes(b"no longer a registry")
    with pytest.raises(ad.RegistryError, match="pass registry="):
        ad.Classifier.load(moved / "models/old")

    (moved / "study.duckdb").unlink()
    assert purposes(ad.Classifier.load(moved / "models/old")) == everything[:-1]
    assert not (moved / "study.duckdb").exists() and not study.exists()


def test_the_longer_history_wins_and_divergence_is_refused(saved, split, tmp_path):
    here, there = ad.connect(), ad.connect()
    ad.Classifier.load(saved, registry=here)
    ahead = ad.Classifier.load(saved, registry=there).fit(split.train(), epochs=1)
    ahead.save(tmp_path / "ahead")
    assert purposes(ad.Classifier.load(tmp_path / "ahead", registry=here)) == purposes(ahead)

    ad.Classifier.load(saved, registry=here).evaluate(split.test())
    ahead.fit(split.train(), epochs=1).save(tmp_path / "ahead")
    with pytest.raises(ad.RegistryError, match="diverged"):
        ad.Classifier.load(tmp_path / "ahead", registry=here)

    (tmp_path / "namesake").write_bytes(edited(saved.read_bytes(), setting("history.uid", "f" * 32)))
    with pytest.raises(ad.RegistryError, match="belongs to another history"):
        ad.Classifier.load(tmp_path / "namesake", registry=here)


def test_a_failed_save_leaves_the_old_file(saved, memory, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    model, path = ad.Classifier.load(saved, registry=memory), tmp_path / "model"
    path.write_bytes(b"old")
    for unusable in (tmp_path, tmp_path / "missing" / "model", "", None, "a\0b"):
        with pytest.raises(ad.InputError):
            model.save(unusable)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ad.AnerError, match="No space left"):
        model.save(path)

    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"old")]


def test_a_save_never_replaces_the_registry(saved, db):
    with pytest.raises(ad.InputError, match="would destroy"):
        ad.Classifier.load(saved, registry=db).save(db.path)


def test_damaged_newer_and_foreign_files_are_named(saved, tmp_path):
    data, path = saved.read_bytes(), tmp_path / "model"
    with pytest.raises(ad.InputError, match="cannot be read"):
        ad.Classifier.load(path)
    for content, message in [
        (data[:-1], "damaged or truncated"),
        (data[:10], "damaged or truncated"),
        (data[:-99] + bytes([data[-99] ^ 1]) + data[-98:], "checksum"),
        (data[:12] + b"\3" + data[13:], "newer format"),
        (b"PK\3\4", "not an aner_db checkpoint"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ad.InputError, match=message):
            ad.Classifier.load(path, registry=tmp_path / "unused.duckdb")
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(ad.InputError, match="holds a Classifier"):
        ad.FullBatchClassifier.load(saved)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("model.hidden", [2**62], "wrong length"),
        ("model.hidden", [2**62] * 500, "wrong length"),
        ("model.optimizer", "sgd", "wrong length"),
        ("model.epochs", 2**62, "wrong length"),
        ("model.learning_rate", float("nan"), "above 0"),
        ("model.steps", 0, "not an integer"),
        ("model.classes", ["a", 1, "b"], "not text"),
        ("model.classes", [1, 1, 2], "class twice"),
        ("model.features", [], "is empty"),
        ("model.parameters:0", np.inf, "not finite"),
        ("model.moments:-1", -1, "negative"),
        ("model.standardizer.scale:0", 0, "above 0"),
        ("model.trained_on", [], "lacks rows"),
        ("history.uses", [], "lacks rows"),
        ("history.uses.0.purpose", "cv", "lacks rows"),
        ("registry", {"relative": "\0", "absolute": "a"}, "not a path"),
    ],
)
def test_a_valid_checksum_does_not_excuse_a_senseless_model(saved, tmp_path, path, value, message):
    (tmp_path / "model").write_bytes(edited(saved.read_bytes(), setting(path, value)))

    with pytest.raises(ad.InputError, match=message):
        ad.Classifier.load(tmp_path / "model")
