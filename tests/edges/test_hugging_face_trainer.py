import json
import re
import shutil

import pyarrow as pa
import pytest
from ranks import run_on_two
from support import lines

import aner_db as ad

pytestmark = pytest.mark.slow

ROLES = ["train"] * 8 + ["validation"] * 2 + ["test"] * 4
IDS = [[row, row + 1, 1] for row in range(len(ROLES))]
TABLE = {"input_ids": IDS, "labels": IDS, "name": [f"row {row}" for row in range(len(ROLES))]}


@pytest.fixture(scope="module")
def datasets():
    return pytest.importorskip("datasets")


@pytest.fixture(scope="module")
def transformers(datasets):
    pytest.importorskip("accelerate")
    return pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def data():
    return ad.load(TABLE)


@pytest.fixture(scope="module")
def split(data):
    return data.adopt(ROLES)


@pytest.fixture
def served(datasets, split):
    from aner_db.huggingface import to_datasets

    return to_datasets(split)


@pytest.fixture
def trainer_of(transformers, split, tmp_path):
    from aner_db.huggingface import HistoryCallback

    def trainer_of(history, train, validation=None, *, model=None, views=(), callbacks=(), **options):
        config = transformers.GPT2Config(vocab_size=20, n_positions=4, n_embd=4, n_layer=1, n_head=1)
        options = {"max_steps": 2, "save_strategy": "no", "disable_tqdm": True, "use_cpu": True} | options
        declared = {"train": split.train(), "validation": split.validation(), "test": split.test()}
        return transformers.Trainer(
            model or transformers.GPT2LMHeadModel(config),
            transformers.TrainingArguments(
                tmp_path, report_to="none", per_device_train_batch_size=2, **options
            ),
            train_dataset=train,
            eval_dataset=validation,
            callbacks=[HistoryCallback(history, **(declared | dict(views))), *callbacks],
        )

    return trainer_of


def purposes(history):
    return history.uses()["purpose"].to_pylist()


def test_to_datasets_gives_the_parts_that_a_split_has(datasets, data, split, served):
    from aner_db.huggingface import to_datasets

    assert {role: list(part) for role, part in served.items()} == {
        role: getattr(split, role)().to_arrow().to_pylist() for role in ("train", "validation", "test")
    }
    folds = data.kfold(2, seed=0, held_out="test")
    assert to_datasets(folds.fold(1)).num_rows == {"train": 7, "test": 7}
    for other, message in [(folds, r"folds\.fold"), (data, "not Dataset")]:
        with pytest.raises(ad.InputError, match=message):
            to_datasets(other)


def test_to_datasets_keeps_features_and_takes_categories(datasets):
    from aner_db.huggingface import to_datasets

    def train_of(table):
        return to_datasets(ad.load(table).adopt(["train", "test"]))["train"]

    labelled = datasets.Dataset.from_dict({"y": [1, 0]}).cast_column(
        "y", datasets.ClassLabel(names=["a", "b"])
    )
    assert train_of(labelled).features == labelled.features
    assert list(train_of(pa.table({"y": pa.array(["a", "b"]).dictionary_encode()}))) == [{"y": "a"}]
    with pytest.raises(ad.InputError, match='cannot hold column "m"'):
        train_of(pa.table({"m": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8()))}))


def test_a_changed_dataset_is_followed_by_its_values_or_its_mark(datasets, data, split, served):
    pytest.importorskip("torch")
    from torch.utils.data import Subset

    from aner_db.facade import unwrap
    from aner_db.trainers.tracing import Trace

    def found(dataset, view=None):
        trace = Trace(dataset, unwrap(view or split.train()))
        return (
            "foreign"
            if trace.foreign
            else "unknown"
            if trace.unknown
            else ["whole", "partial"][trace.is_partial]
        )

    def mapped(dataset):
        return dataset.map(lambda row: {"length": len(row["name"])}, remove_columns="name")

    def joined(*parts):
        return datasets.concatenate_datasets(list(parts))

    train, validation, test = served.values()
    everything = datasets.Dataset.from_dict(TABLE)
    cases = {
        "whole": [
            train.shuffle(seed=0).remove_columns("name").with_format("torch"),
            train.map(lambda row: {"length": len(row["name"])}),
            joined(train, train),
            everything.select(range(8)),
            Subset(everything, range(8)),
        ],
        "partial": [train.filter(lambda row: row["labels"][0] % 2), train.select(range(3))],
        "foreign": [
            test,
            everything.select(range(1, 9)),
            Subset(everything, [-1]),
            joined(train, test).shuffle(seed=0),
            mapped(test),
            mapped(joined(train, validation)).select(range(4, 10)),
        ],
        "unknown": [
            mapped(train),
            mapped(everything),
            train.map(lambda row: {"labels": [0]}),
            train.remove_columns("name").with_transform(dict),
            train.to_iterable_dataset(),
        ],
    }
    assert {name: list(map(found, own)) for name, own in cases.items()} == {
        name: [name] * len(own) for name, own in cases.items()
    }
    refit = split.train_and_validation()
    assert [found(mapped(joined(train, other)), refit) for other in (validation, test)] == [
        "unknown",
        "foreign",
    ]

    # Values that the view shares with other rows
    coins = ad.load({"y": [0, 1, 0, 1, 1], "z": range(5)})
    sides = [datasets.Dataset.from_dict({"y": y}) for y in ([1, 0], [0, 1, 1])]
    assert [found(side, coins.select([0, 1])) for side in sides] == ["whole", "foreign"]


def test_each_use_is_recorded_and_gets_its_metrics(transformers, trainer_of, served):
    db, before = ad.connect(), []
    history = db.history("model")

    class Spy(transformers.TrainerCallback):
        def on_step_begin(self, *arguments, **others):
            before.append(purposes(history))

    trainer = trainer_of(
        history, served["train"], served["validation"], callbacks=[Spy()], eval_strategy="steps", eval_steps=1
    )
    results = [trainer.train().metrics, trainer.evaluate(), trainer.predict(served["test"]).metrics]
    trainer.evaluate(served["test"])
    assert before == [["fit"], ["fit", "selection"]]
    assert purposes(history) == ["fit", "selection", "selection", "test", "test"]
    logged = [json.loads(text) for (text,) in lines(db, "SELECT metrics FROM history_uses ORDER BY step")]
    assert logged[0]["train_loss"] == results[0]["train_loss"] and logged[2:4] == results[1:]
    assert logged[1]["eval_loss"] == results[1]["eval_loss"]
    assert history.audit().conclusive


def test_other_data_is_refused(datasets, trainer_of, served, split):
    history, (train, validation, test) = ad.connect().history("model"), served.values()
    for trainer, error in [
        (trainer_of(history, test), ad.LeakageError),
        (trainer_of(history, test, views={"train": split.test()}), ad.RoleError),
        (trainer_of(history, train, test, views={"validation": split.test()}), ad.RoleError),
    ]:
        with pytest.raises(error):
            trainer.train()
        assert trainer.state.global_step == 0 and purposes(history) == []

    for evaluated in (test, {"a": validation, "b": test}):
        trainer = trainer_of(history, train, evaluated, eval_strategy="steps", eval_steps=1)
        with pytest.raises(ad.LeakageError, match="evaluated during training is not the view"):
            trainer.train()
    trainer = trainer_of(history, train)
    for call in (trainer.evaluate, trainer.predict):
        for other in (train, datasets.concatenate_datasets([validation, test]), train):
            with pytest.raises(ad.LeakageError, match="to evaluate is not the view"):
                call(other)
    assert "test" not in purposes(history)


def test_a_mapped_dataset_is_recorded_as_its_part_with_a_doubt(trainer_of, served):
    history = ad.connect().history("model")
    mapped = served.map(lambda row: {"attention_mask": [1, 1, 1]})
    trainer = trainer_of(history, mapped["train"])
    with pytest.warns(ad.LeakageWarning, match="cannot tell") as warned:
        (
            trainer.train(),
            trainer.evaluate(mapped["test"].select([0, 1])),
            trainer.evaluate(mapped["validation"]),
        )
    assert sum(own.category is ad.LeakageWarning for own in warned) == 3
    assert purposes(history) == ["fit", "test", "selection"] and not history.audit().conclusive


def test_a_checkpoint_brings_its_history_to_an_empty_registry(
    transformers, trainer_of, served, data, tmp_path, new_process
):
    history, late = ad.connect().history("model"), data.select([10])

    class Learner(transformers.TrainerCallback):
        def on_step_begin(self, *arguments, **others):
            history.record_preprocessing(late)

    trainer_of(history, served["train"], callbacks=[Learner()], save_strategy="steps", save_steps=1).train()
    folder, db = tmp_path / "checkpoint-1", ad.connect()

    def leaking(name, **options):
        new_process()
        return trainer_of(db.history(name), served["train"], views={"test": late}, **options)

    resumed, restored = leaking("model", restore_callback_states_from_checkpoint=True), leaking("restored")
    resumed.train(resume_from_checkpoint=str(folder))
    loaded = leaking("loaded", model=transformers.GPT2LMHeadModel.from_pretrained(folder))
    [callback] = [own for own in restored.callback_handler.callbacks if hasattr(own, "restore")]
    callback.restore(folder)
    for trainer in (resumed, loaded, restored):
        with pytest.raises(ad.LeakageError, match="fitted its preprocessing on"):
            trainer.evaluate(served["test"].select([0]))

    state = json.loads((folder / "trainer_state.json").read_text())
    del state["stateful_callbacks"]["aner_db.HistoryCallback"]
    (folder / "trainer_state.json").write_text(json.dumps(state))
    with pytest.warns(ad.LeakageWarning, match="holds no history"):
        leaking("unknown").train(resume_from_checkpoint=str(folder))
    with pytest.raises(ad.InputError, match="cannot be read as the state of a Trainer"):
        callback.restore(tmp_path)


def test_a_model_that_was_trained_under_another_history_is_refused(
    transformers, trainer_of, served, data, split, tmp_path, new_process
):
    db = ad.connect()
    first = trainer_of(db.history("first"), served["train"], save_strategy="steps", save_steps=1)
    first.train()
    first.save_model(tmp_path / "saved")  # which holds no history
    (tmp_path / "checkpoint-1" / "trainer_state.json").unlink()
    models = map(
        transformers.GPT2LMHeadModel.from_pretrained, (tmp_path / "saved", tmp_path / "checkpoint-1")
    )
    views = {"train": data.select([8, 9]), "test": data.select(range(8))}
    for model in (first.model, *models):
        second = trainer_of(db.new_history("second"), served["validation"], model=model, views=views)
        second.train()
        with pytest.raises(ad.LeakageError, match="was fitted on"):
            second.evaluate(served["train"])
    with pytest.raises(ad.InputError, match="must be a view, not a Hugging Face dataset"):
        trainer_of(db.history("first"), served["train"], views={"train": served["train"]})


def recipe(fixtures):
    page = (fixtures.parent / "docs" / "hugging-face.md").read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```\n\n```text output\n(.*?)\n", page, re.DOTALL)


def catching(blocks):
    return "".join(
        f"try:\n    exec({code!r})\nexcept ad.AnerError as error:\n    print(f'{{type(error).__name__}}: "
        f"{{error}}')\n"
        for code, _ in blocks
    )


def test_the_recipe_on_real_speeches(transformers, fixtures, real_data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fixtures").mkdir()
    shutil.copy(real_data / "text" / "sotu_1790_1860.jsonl", tmp_path / "fixtures" / "speeches.jsonl")
    blocks, names = recipe(fixtures), {}
    exec(
        catching(blocks).replace('report_to="none"', 'report_to="none", per_device_eval_batch_size=128'),
        names,
    )
    printed = capsys.readouterr().out
    assert len(blocks) == 3 and all(expected in printed for _, expected in blocks)
    parts = names["parts"]
    assert set(parts.train().groups()).isdisjoint(parts.test().groups())
    assert parts.test().weights().sum() / names["data"].weights().sum() == pytest.approx(0.2, abs=0.02)


def test_the_recipe_on_two_processes(transformers, fixtures, tmp_path):
    (tmp_path / "fixtures").mkdir()
    shutil.copy(fixtures / "speeches.jsonl", tmp_path / "fixtures")
    blocks = recipe(fixtures)
    script = catching(blocks).replace('report_to="none"', 'report_to="none", use_cpu=True')
    for printed in run_on_two(script + "assert trainer.args.world_size == 2", tmp_path):
        assert all(expected in printed for _, expected in blocks), printed
