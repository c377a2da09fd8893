import pickle

import pytest
from support import python

import aner_db as ad

pytestmark = pytest.mark.slow


@pytest.fixture
def datasets():
    return pytest.importorskip("datasets")


@pytest.fixture
def dataset(datasets):
    columns = {"x": list(range(40)), "label": [0, 1] * 20, "user": [f"u{row // 4}" for row in range(40)]}
    return datasets.Dataset.from_dict(columns).cast_column("label", datasets.ClassLabel(names=["no", "aye"]))


def test_a_dataset_loads_as_it_stands(datasets, dataset, monkeypatch):
    monkeypatch.setattr("aner_db.sources.readers.hugging_face._BATCH_ROWS", 7)
    for changed in (
        dataset,
        dataset.filter(lambda row: row["x"] % 3),
        dataset.select([5, 3, 3, 30]),
        dataset.select(range(10, 20)),
        dataset.shuffle(seed=1).select(range(25)).rename_column("x", "z"),
        datasets.concatenate_datasets([dataset.shuffle(seed=2), dataset]).sort("user"),
    ):
        rows = list(changed)
        for formatted in (
            changed,
            changed.with_format("numpy", columns=["label"]),
            changed.with_transform(lambda batch: {"other": batch["label"]}),
        ):
            before = formatted.format
            data = ad.load(formatted, label="label")
            assert data.to_arrow().to_pylist() == rows
            assert data.source_sha256() == ad.load(rows).source_sha256()
            assert formatted.format == before


def test_a_split_of_a_dataset_reopens_and_keeps_its_features(datasets, dataset, db, tmp_path):
    shuffled = dataset.shuffle(seed=3)
    data = ad.load(shuffled, label="label", groups=shuffled["user"], registry=db)
    parts = data.partition(test=0.2, seed=1, name="main")
    test = db.split("main", data=shuffled).test()
    assert test.to_arrow().to_pylist() == list(shuffled.select(test.row_ids()))
    assert test.labels().tolist() == test.to_arrow()["label"].to_pylist()
    assert datasets.Dataset(test.to_arrow()).features == dataset.features
    with pytest.raises(ad.InputError, match="is not the split's source"):
        db.split("main", data=dataset)
    parts.export(tmp_path / "out")
    exported = datasets.Dataset.from_parquet(str(tmp_path / "out/test.parquet"), cache_dir=tmp_path / "cache")
    assert exported.features == dataset.features


def test_a_hidden_label_is_no_class(dataset):
    hidden = dataset.map(lambda row: {"label": -1 if row["x"] == 6 else row["label"]})
    assert ad.load(hidden).to_arrow()["label"].to_pylist()[5:8] == [1, None, 1]
    with pytest.raises(ad.InputError, match="(?s)label.*6"):
        ad.load(hidden, label="label")


@pytest.mark.parametrize("narrow_bytes", [2**31, 1])
def test_media_stay_undecoded(datasets, monkeypatch, narrow_bytes):
    monkeypatch.setattr("aner_db.sources.readers.hugging_face._NARROW_BYTES", narrow_bytes)
    cells = [{"bytes": bytes([row]), "path": f"{row}.bin"} for row in range(4)]
    plain = datasets.Dataset.from_dict({"image": cells, "audio": cells, "grid": [[[1.0, 2.0]]] * 4})
    media = plain.cast_column("image", datasets.Image()).cast_column("audio", datasets.Audio())
    media = media.cast_column("grid", datasets.Array2D((1, 2), "float32"))
    data = pickle.loads(pickle.dumps(ad.load(media.select([2, 0]), id="image.path")))
    assert data.to_arrow()["audio"].to_pylist() == [cells[2], cells[0]]
    assert (data.ids().tolist(), data.feature_names()) == (["2.bin", "0.bin"], [])


def test_what_has_no_fixed_rows_is_refused(datasets, dataset):
    stream = dataset.to_iterable_dataset()
    for data, message in (
        (stream, "IterableDataset has no fixed rows"),
        (dataset.filter(lambda row: False), "no rows"),
        (datasets.DatasetDict(a=dataset, b=dataset), 'the parts "a", "b"'),
        (datasets.IterableDatasetDict(train=stream), 'the parts "train"'),
    ):
        with pytest.raises(ad.InputError, match=message):
            ad.load(data)


def test_other_data_does_not_import_datasets():
    assert (
        python("import sys, aner_db; aner_db.load({'x': [1]}); print('datasets' in sys.modules)") == "False"
    )
