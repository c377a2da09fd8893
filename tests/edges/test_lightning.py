import contextlib
import gc
import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from ranks import run_on_two
from support import lines

import aner_db as ad

pytestmark = pytest.mark.slow

QUIET = dict.fromkeys(
    ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
)
STEPS = 4


@pytest.fixture(scope="module")
def pl():
    return pytest.importorskip("lightning.pytorch")


@pytest.fixture(scope="module")
def views():
    roles = ["train"] * 2 * STEPS + ["validation"] * 6 + ["test"] * 2
    data = ad.load({"x": np.arange(len(roles))})
    parts = data.adopt(roles)
    return SimpleNamespace(data=data, train=parts.train(), validation=parts.validation(), test=parts.test())


@pytest.fixture(scope="module")
def whole(views):
    return [
        batch.row_ids().tolist() for epoch in range(3) for batch in views.train.batches(2, seed=1 + epoch)
    ]


def model_of(pl, **hooks):
    import torch

    class Model(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.linear, self.seen, self.validated = torch.nn.Linear(1, 1), [], []

        def training_step(self, batch):
            self.seen.append(batch[0][:, 0].int().tolist())
            self.log("steps", float(len(self.seen)))
            return self.linear(batch[0]).sum()

        def validation_step(self, batch, batch_idx, dataloader_idx=0):
            self.validated += batch[0][:, 0].int().tolist()
            self.log("validated_after", float(len(self.seen)))

        def test_step(self, batch):
            self.log("mean", batch[0].mean())

        def predict_step(self, batch):
            return batch

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    return type("Model", (Model,), hooks)()


def loader_of(view, kind=None, size=2, **options):
    from torch.utils.data import DataLoader

    from aner_db.torch import BatchSampler, TorchDataset

    order = {"seed": 1} if view.role() == "train" else {"shuffle": False}
    return (kind or DataLoader)(
        TorchDataset(view), batch_sampler=BatchSampler(view, size, **order), **options
    )


def trainer_of(pl, *callbacks, **options):
    return pl.Trainer(callbacks=list(callbacks), accelerator="cpu", devices=1, **(QUIET | options))


def callback_of(history, views, **others):
    from aner_db.lightning import HistoryCallback

    declared = {"train": views.train, "validation": views.validation, "test": views.test}
    return HistoryCallback(history, **(declared | others))


def purposes(history):
    return history.uses()["purpose"].to_pylist()


@pytest.mark.parametrize("workers", [0, 1])
def test_the_sampler_follows_the_epochs_of_lightning(pl, views, whole, tmp_path, workers):
    def fit(checkpoint=None, **options):
        trainer, model = trainer_of(pl, **options), model_of(pl)
        trainer.fit(model, loader_of(views.train, num_workers=workers), ckpt_path=checkpoint)
        trainer.save_checkpoint(tmp_path / "last.ckpt")
        return model.seen

    assert fit(max_epochs=1) + fit(tmp_path / "last.ckpt", max_epochs=3) == whole
    assert fit(max_epochs=3, limit_train_batches=3) == [b for n, b in enumerate(whole) if n % STEPS < 3]


@pytest.mark.parametrize("kind", ["plain", "a worker", "stateful"])
def test_any_checkpoint_resumes_at_the_next_batch(pl, views, whole, tmp_path, kind):
    stateful = kind == "stateful" and pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader
    history, saved = ad.connect().history("model"), {}

    def save(hook, trainer):
        taken = len(trainer.lightning_module.seen)
        if taken in ((4, 6, 7) if kind == "plain" else (4, 6)):
            trainer.save_checkpoint(path := tmp_path / f"{hook}-{taken}.ckpt")
            saved[path] = taken

    def fit(*callbacks, checkpoint=None, **limits):
        trainer = trainer_of(pl, callback_of(history, views), *callbacks, val_check_interval=2, **limits)
        train = loader_of(views.train, stateful, num_workers=int(kind == "a worker"))
        validation = loader_of(views.validation, size=6)
        trainer.fit(model_of(pl), train, validation, ckpt_path=checkpoint, weights_only=True)
        return trainer

    hooks = ["on_train_batch_start", "on_train_batch_end", "on_train_epoch_end"]
    hooks += ["on_train_epoch_start", "on_validation_end"] if kind == "plain" else []
    saver = pl.callbacks.LambdaCallback(**{h: lambda trainer, *_, h=h: save(h, trainer) for h in hooks})
    fit(saver, max_epochs=2)
    for steps in (4, 6):
        save("stopped", fit(max_steps=steps))
    for path, taken in saved.items():
        for limit in [{"max_steps": 10}, {"max_epochs": 2}][: 2 if kind == "plain" else 1]:
            seen = fit(checkpoint=path, **limit).lightning_module.seen
            assert seen == whole[taken : limit.get("max_steps", 2 * STEPS)], (path.name, limit)


def test_a_resume_with_other_batches_is_refused(pl, views, tmp_path):
    from torch.utils.data import DataLoader

    from aner_db.torch import TorchDataset

    callback = callback_of(ad.connect().history("model"), views)
    trainer = trainer_of(pl, callback, max_steps=1)
    trainer.fit(model_of(pl), loader_of(views.train))
    trainer.save_checkpoint(tmp_path / "a.ckpt")
    for loader, message in [
        (loader_of(views.train, size=4), "size is 2 in the state and 4 here"),
        (DataLoader(TorchDataset(views.train)), "other training loaders"),
    ]:
        with pytest.raises(ad.InputError, match=message):
            trainer_of(pl, callback, max_epochs=1).fit(model_of(pl), loader, ckpt_path=tmp_path / "a.ckpt")


@pytest.mark.parametrize("package", ["lightning.pytorch", "pytorch_lightning"])
def test_each_use_is_recorded_before_the_work_and_gets_its_metrics(pl, views, package):
    pl, db = pytest.importorskip(package), ad.connect()
    history, before = db.history("model"), []
    hooks = ("on_train_batch_start", "on_validation_batch_start", "on_test_batch_start")
    model = model_of(pl, **dict.fromkeys(hooks, lambda *_: before.append(len(history.uses()))))
    trainer = trainer_of(pl, callback_of(history, views), max_epochs=2, limit_val_batches=1)
    trainer.fit(model, loader_of(views.train, size=8), loader_of(views.validation))
    trainer.test(model, loader_of(views.test), verbose=False)
    assert before == [0, 1, 2, 2, 2, 3]
    assert [
        (purpose, json.loads(m))
        for purpose, m in lines(db, "SELECT purpose, metrics FROM history_uses ORDER BY step")
    ] == [
        ("fit", {"steps": 2}),
        ("selection", {"validated_after": 2}),
        ("test", {"mean": 14.5}),
    ]
    trainer.validate(model, loader_of(views.validation), verbose=False)
    trainer.predict(model, loader_of(views.validation))
    with pytest.warns(ad.LeakageWarning, match="records nothing"):
        trainer.predict(model, loader_of(views.train))
    assert purposes(history)[3:] == ["selection"] * 2 and history.audit().conclusive


def test_other_data_is_refused_before_any_step(pl, views):
    history = ad.connect().history("model")
    train, validation, test = map(loader_of, (views.train, views.validation, views.test))
    for loaders, options in [
        ((test,), {}),
        (({"a": train, "b": test},), {}),
        ((train, test), {}),
        ((train, [validation, test]), {}),
    ]:
        with pytest.raises(ad.LeakageError, match="is not the view"):
            trainer_of(pl, callback_of(history, views), max_epochs=1, **options).fit(
                model := model_of(pl), *loaders
            )
        assert model.seen == model.validated == purposes(history) == []

    trainer, model = trainer_of(pl, callback_of(history, views), max_epochs=1), model_of(pl)
    trainer.fit(model, train, validation)
    for call, loader in [(trainer.validate, test), (trainer.test, validation), (trainer.test, train)]:
        with pytest.raises(ad.LeakageError, match="is not the view"):
            call(model, loader)
    assert purposes(history) == ["fit", "selection"]


def test_a_reloaded_loader_is_checked_again(pl, views):
    model = model_of(pl, train_dataloader=lambda self: loader_of(views.test if self.seen else views.train))
    callback = callback_of(ad.connect().history("model"), views)
    with pytest.raises(ad.LeakageError, match="is not the view"):
        trainer_of(pl, callback, max_epochs=2, reload_dataloaders_every_n_epochs=1).fit(model)
    assert len(model.seen) == STEPS


def test_the_data_of_a_tuner_is_checked_and_recorded(pl, views, whole, tmp_path):
    history, model, train = ad.connect().history("model"), model_of(pl, lr=0.5), loader_of(views.train)

    def tune(loader):
        trainer = trainer_of(pl, callback_of(history, views), max_epochs=1, default_root_dir=tmp_path)
        pl.tuner.Tuner(trainer).lr_find(model, loader, num_training=2)
        return trainer

    with pytest.raises(ad.LeakageError, match="the Tuner trained on is not the view"):
        tune(loader_of(views.test))
    trainer = tune(train)
    assert purposes(history) == ["fit"]
    model.seen.clear()
    trainer.fit(model, train)
    assert model.seen == whole[:STEPS]


def test_the_sanity_check_takes_no_row_from_the_first_validation(pl, views):
    unassigned = views.data.select(views.validation.row_ids())
    callback, model = callback_of(ad.connect().history("model"), views, validation=unassigned), model_of(pl)
    trainer_of(pl, callback, max_epochs=1).fit(model, loader_of(views.train), loader_of(unassigned))
    assert model.validated[4:] == unassigned.row_ids().tolist()


def test_a_lightning_checkpoint_brings_its_history_to_an_empty_registry(pl, views, tmp_path, new_process):
    trainer = trainer_of(pl, callback_of(ad.connect().history("model"), views), max_epochs=1)
    trainer.fit(model_of(pl), loader_of(views.train))
    trainer.save_checkpoint(full := tmp_path / "full.ckpt")
    trainer.save_checkpoint(bare := tmp_path / "bare.ckpt", weights_only=True)
    db, seen = ad.connect(), views.data.select([0, 1])
    new_process()

    def test(callback, **options):
        trainer_of(pl, callback).test(model_of(pl), loader_of(seen), verbose=False, **options)

    with pytest.raises(ad.LeakageError, match="was fitted on"):
        test(callback_of(db.history("model"), views, test=seen), ckpt_path=full, weights_only=True)
    (callback := callback_of(db.history("loaded"), views, test=seen)).restore(full)
    with pytest.raises(ad.LeakageError, match="was fitted on"):
        test(callback)
    with pytest.warns(ad.LeakageWarning, match="holds no history"):
        test(callback_of(db.history("bare"), views, test=seen), ckpt_path=bare)
    (tmp_path / "cut.ckpt").write_bytes(full.read_bytes()[:100])
    for name in ("cut.ckpt", "missing.ckpt"):
        with pytest.raises(ad.InputError, match="cannot be read as a Lightning checkpoint"):
            callback.restore(tmp_path / name)


@pytest.mark.parametrize("way", ["kept", "interrupted", "best weights"])
def test_a_module_that_outlives_its_fold_is_refused(pl, views, tmp_path, new_process, way):
    def stop(*_):
        raise RuntimeError("stopped")

    db, folds = ad.connect(), views.train.kfold(2, seed=0)
    model = model_of(pl, **{"on_train_batch_end": stop} if way == "interrupted" else {})
    best = pl.callbacks.ModelCheckpoint(tmp_path, monitor="validated_after", save_weights_only=True)

    def fit(fold, model, *callbacks):
        train, validation = fold.train(), fold.validation()
        callback = callback_of(db.new_history("fold"), views, train=train, validation=validation)
        trainer = trainer_of(pl, callback, *callbacks, max_epochs=2, enable_checkpointing=bool(callbacks))
        trainer.fit(model, loader_of(train), loader_of(validation))

    with contextlib.suppress(RuntimeError):
        fit(folds.fold(0), model, best)
    linear, model = model.linear, model_of(pl)
    gc.collect()
    fit(folds.fold(1), model)
    if way == "best weights":
        assert "epoch=0" in best.best_model_path
        model = type(model).load_from_checkpoint(best.best_model_path)
    else:
        model.linear = linear
    with pytest.raises(ad.LeakageError):
        fit(folds.fold(1), model)


def test_an_interrupted_module_that_is_initialised_again_is_fresh(pl, views, new_process):
    db, model = ad.connect(), model_of(pl)
    stop = pl.callbacks.LambdaCallback(on_train_batch_end=lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        trainer_of(pl, callback_of(db.history("a"), views), stop).fit(model, loader_of(views.train))
    model.linear.reset_parameters()
    trainer_of(pl, callback_of(db.history("b"), views), max_steps=1).fit(model, loader_of(views.train))
    assert purposes(db.history("b")) == ["fit"]


TWO_PROCESSES = """
for title, declared, served in [
    ("one serves the test part", train, [train, test][RANK]),
    ("each declares its own", *[train.select(range(RANK, 24, 2))] * 2),
    ("the history refuses", test, test),
]:
    callback = HistoryCallback(db.history(title), train=declared)
    trainer = pl.Trainer(callbacks=[callback], devices=2, use_distributed_sampler=False, max_epochs=1)
    try:
        model = type("Unvalidated", (Model,), {"validation_step": pl.LightningModule.validation_step})()
        trainer.fit(model, DataLoader(TorchDataset(served, load=load)))
    except ad.AnerError as error:
        print(f"{title}: {type(error).__name__}, {len(callback.history.uses())} uses")
"""


def test_the_recipe_and_its_refusals_on_two_processes(pl, fixtures, tmp_path):
    page = (fixtures.parent / "docs" / "lightning.md").read_text(encoding="utf-8")
    recipe, expected = re.search(r"```python\n(.*?)```.*?```text output\n(.*?)\n", page, re.DOTALL).groups()
    shutil.copytree(fixtures / "scans", tmp_path / "fixtures" / "scans")
    printed = run_on_two(recipe.replace("devices=1", "devices=2") + TWO_PROCESSES, tmp_path)
    for own in printed:
        assert expected in own
        assert "one serves the test part: LeakageError, 0 uses" in own
        assert "each declares its own: LeakageError, 0 uses" in own
        assert "the history refuses: RoleError, 0 uses" in own
