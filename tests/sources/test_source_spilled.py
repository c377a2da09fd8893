"""A large text file is read in pieces that wait on disk. Nothing but its memory may show that."""

import contextlib
import gc
import gzip
import json
import os
import pickle
import random
import tempfile
import warnings

import numpy as np
import pyarrow as pa
import pytest

import aner_db as ad
from aner_db.errors import AnerError, LeakageWarning
from aner_db.sources import arrays, open_source, row_digests, spill, streams
from aner_db.sources.pieces import Pieces
from aner_db.sources.readers import delimited
from aner_db.sources.spilled_source import SpilledSource

# A column is mostly of one kind, with a few cells of another, which may lie in any piece.
KINDS = [
    ["1", "22", "-3", "0"],
    ["5", "6", "300"],
    ["1.5", "2", "1e3", "-0.0"],
    ["1,5", "2,25", "3"],
    ["1,234", "12,345"],
    ["1.234", "5"],
    ["true", "FALSE"],
    ["a", "b c", "é", "2024-01-15T00:00:00"],
    ["yes", "no"],
    ["007", "012"],
    [""],
]
ODD_CELLS = [
    *("", "NA", "nan", "?", "+4", "-0", "007", "1.2.3", "inf", "2.5", "2,5", "1 234", "True", "5%", "x"),
    *(str(2**63), str(2**53 + 1), str(10**25), 'say "a"', '"word"', '"open', 'shut"', "two\nlines", " 8 "),
]
JSON_KINDS = [[1, 2], [1.5, 2], [True], ["a", "7", "é"], ["1", "2", "3"], [[1], []], [{"k": 1}], [None]]
ODD_VALUES = [None, "NA", 2.5, -999, 2**63, "x", ["a"], {"k": "a"}]


def random_rows(rng, names, kinds, odd):
    count = rng.randint(6, 40)
    columns = [rng.choices(kind, k=count) for kind in kinds]
    for _ in range(rng.randint(0, 4)):
        rng.choice(columns)[rng.choice([-1, rng.randrange(count)])] = rng.choice(odd)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def random_delimited(rng, names, kinds, mark):
    def spelled(cell):
        needs_quotes = mark in cell or "\n" in cell or ('"' in cell and rng.random() < 0.3)
        return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

    rows = [names, *(list(row.values()) for row in random_rows(rng, names, kinds, ODD_CELLS))]
    faults = [names, ["Total", *rows[1][1:]], [""], ["1"] * (len(names) + 1), [""] * len(names)]
    if rng.random() < 0.3:
        rows.insert(rng.choice([len(rows), rng.randint(2, len(rows))]), rng.choice(faults))
    newline = rng.choice(["\n", "\r\n"])
    return "".join(mark.join(map(spelled, row)) + newline for row in rows)


def random_files(seed, folder):
    """Their paths, and the options to read them with."""
    rng = random.Random(seed)
    names, is_json = ["name", "size", "rate", "note"][: rng.randint(1, 4)], seed % 4 == 0
    kinds, mark = rng.choices(JSON_KINDS if is_json else KINDS, k=len(names)), rng.choice(",;\t\t")
    paths = [folder / f"{number}.{'jsonl' if is_json else 'txt'}" for number in range(rng.choice([1, 1, 2]))]
    for path in paths:
        if is_json:
            rows = random_rows(rng, names, kinds, ODD_VALUES)
            text = "".join(json.dumps({k: v for k, v in row.items() if v is not None}) + "\n" for row in rows)
        else:
            text = random_delimited(rng, names, kinds, mark if rng.random() < 0.9 else "|")
        data = text.encode(rng.choice(["utf-8", "utf-8", "cp1252", "utf-16"]))
        path.write_bytes(gzip.compress(data) if rng.random() < 0.2 else data)
    options = {"missing": ["?", "-999"]} if rng.random() < 0.3 else {}
    if not is_json:
        options |= rng.choice([{}, {}, {}, {"decimal": ","}, {"decimal": "."}, {"header": False}])
    return paths, options


def outcome(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = work()
        except AnerError as error:
            result = str(error)
    return result, [str(warning.message) for warning in caught]


def all_about(source, out):
    """Whatever a caller can learn from a source, errors and warnings included."""
    rows = np.random.default_rng(0).integers(0, source.row_count, 12)

    def numbers(array):
        return array.dtype.name, array.shape, array.tobytes()

    def coded(keys):
        return keys.codes.tolist(), keys.texts.to_pylist(), keys.types.tolist()

    def exported(rows):
        source.write(rows, out)
        return source.suffix, out.read_bytes()

    def features():
        names = source.default_features(())
        blocks = [numbers(block) for block in source.blocks(names, rows, 5)] if names else []
        return names, blocks, numbers(source.matrix(names))

    questions = [
        lambda: (source.sha256, str(source.table().schema), repr(source.table().to_pydict())),
        lambda: [repr(source.table(some).to_pydict()) for some in (rows, rows[:0])],
        lambda: source.warn_of_columns((), None, default_features=True),
        lambda: row_digests(source, source.column_names, np.sort(rows)).tolist(),
        lambda: [source.place(row) for row in rows],
        lambda: (exported(rows), exported(np.arange(source.row_count))),
        features,
    ]
    for name in source.column_names:
        questions += [
            lambda name=name: coded(source.keys(name)),
            lambda name=name: coded(source.classes(name)),
            lambda name=name: numbers(source.matrix([name])),
            lambda name=name: (source.is_untyped(name), source.is_mixed(name), source.objects(name, rows)),
            lambda name=name: [(c.untyped, c.text is None) for _, c in source.each_column([name])],
        ]
    return [outcome(question) for question in questions]


@contextlib.contextmanager
def tiny_pieces(held_bytes=0, piece_bytes=1):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spill, "HELD_BYTES", held_bytes)
        patch.setattr(spill, "SPARE_BYTES", 0)
        patch.setattr(delimited, "PIECE_BYTES", piece_bytes)
        yield


def compare_readings(seeds, folder, monkeypatch):
    spilled = 0
    for seed in seeds:
        paths, options = random_files(seed, folder)
        monkeypatch.setattr(streams, "BLOCK_BYTES", [8, 32, 128][seed % 3])
        whole, said = outcome(lambda: open_source(paths, **options))  # noqa: B023
        with tiny_pieces(held_bytes=[0, 0, 0, 300, 10**6][seed % 5], piece_bytes=[1, 200][seed % 7 < 3]):
            pieced, also_said = outcome(lambda: open_source(paths, **options))  # noqa: B023
            if seed % 11 == 0:
                pieced = pickle.loads(pickle.dumps(pieced))
        assert also_said == said, seed
        if isinstance(whole, str):
            assert pieced == whole, seed
        else:
            assert all_about(pieced, folder / "out") == all_about(whole, folder / "out"), seed
            assert not isinstance(whole, SpilledSource)
            spilled += isinstance(pieced, SpilledSource)
    assert spilled > len(seeds) / 3


def test_pieces_read_as_the_whole(tmp_path, monkeypatch):
    compare_readings(range(20), tmp_path, monkeypatch)


@pytest.mark.slow
def test_pieces_read_as_the_whole_in_many_files(tmp_path, monkeypatch):
    compare_readings(range(20, 400), tmp_path, monkeypatch)


def test_a_sample_of_pieces_is_that_of_the_whole():
    whole = pa.array(range(100))
    pieces = Pieces.chained(Pieces.of(whole[start : start + 30]) for start in range(0, 100, 30))
    assert pieces.spread(10).to_pylist() == arrays.spread(whole, 10).to_pylist()


@pytest.fixture
def in_pieces(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 16)
    with tiny_pieces():
        yield


@pytest.mark.parametrize(
    ("usual", "last", "kind", "values"),
    [
        ("1", "2.5", "double", [1, 2.5]),
        ("1", "NA", "int64", [1, None]),
        ("1", str(2**63), "uint64", [1, 2**63]),
        ("1", "007", "large_string", ["1", "007"]),
        ("1,5", "2.5", "large_string", ["1,5", "2.5"]),
        ("true", "yes", "large_string", ["true", "yes"]),
        ("", "7", "int64", [None, 7]),
    ],
)
def test_the_last_piece_has_a_say_in_the_type(read, in_pieces, usual, last, kind, values):
    column = read("name;x\n" + f"a;{usual}\n" * 200 + f"b;{last}\n").table(np.array([0, 200]))["x"]
    assert (str(column.type), column.to_pylist()) == (kind, values)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("name\tx\n", "1 repeat, the first in line 52"),
        ('"word"\t2\n', "line 52 has a cell in quotes"),
        ('"open\t2\nshut"\t3\n', "line 52 opens a quote"),
        ("b\t?\n", '"\\?" in line 52'),
    ],
)
def test_a_fault_in_the_last_piece_has_its_line(read, in_pieces, last, message):
    with pytest.raises(ad.InputError, match=message):
        read("name\tx\n" + "ab\t1\n" * 50 + last).default_features(())


TABLE = "x,y\n" + "".join(f"{row}.5,{row % 2}\n" for row in range(40))
FEATURES = [[row + 0.5] for row in range(40)]


@pytest.mark.parametrize("change", [os.remove, lambda path: path.write_text("x,y\n9,9\n")])
def test_the_file_may_change_once_it_is_loaded(save, in_pieces, tmp_path, change):
    path = save(TABLE)
    data = ad.load(path, label="y")
    change(path)
    assert data.features().tolist() == FEATURES
    data.partition(test=0.5, seed=1).export(tmp_path / "out")
    lines = [(tmp_path / "out" / f"{part}.csv").read_text().splitlines()[1:] for part in ("train", "test")]
    assert sorted(lines[0] + lines[1]) == sorted(TABLE.splitlines()[1:])


def test_a_split_reopens_in_pieces_and_notices_a_change(save, tmp_path):
    path, registry = save(TABLE), tmp_path / "splits.duckdb"
    ad.load(path, label="y", registry=registry).partition(test=0.5, seed=1, name="main")
    gc.collect()
    with tiny_pieces():
        train = ad.connect(registry).split("main").train()
        assert train.features()[:, 0].tolist() == (train.row_ids() + 0.5).tolist()
        del train
        gc.collect()
        path.write_text(TABLE.replace("39.5", "39.6"))
        with pytest.raises(ad.InputError, match="has changed"):
            ad.connect(registry).split("main").train().features()


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs Linux")  # noqa: PTH112
def test_only_a_large_source_has_a_file_which_has_no_name_and_goes_with_it(read, tmp_path, monkeypatch):
    def open_files():
        links = [os.path.realpath(entry.path) for entry in os.scandir("/proc/self/fd")]
        return [link for link in links if link.startswith(str(folder))]

    (folder := tmp_path.resolve() / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    source = read(TABLE)
    assert not open_files()
    with tiny_pieces():
        source = read(TABLE)
    assert source.matrix(["x"]).tolist() == FEATURES
    assert open_files() and not list(folder.iterdir())
    del source
    assert not open_files()


@pytest.mark.parametrize("name", ["data.csv", "data.jsonl"])
@pytest.mark.parametrize("cause", ["nearly full", "No such file"])
def test_without_room_on_disk_it_is_held_with_a_warning(read, in_pieces, tmp_path, monkeypatch, name, cause):
    if cause == "nearly full":
        monkeypatch.setattr(spill, "SPARE_BYTES", 2**70)
    else:
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    text = TABLE if name == "data.csv" else "".join(f'{{"x": {x}}}\n' for [x] in FEATURES)
    with pytest.warns(LeakageWarning, match=f"(?s)held in memory.*{cause}.*TMPDIR"):
        assert read(text, name).matrix(["x"]).tolist() == FEATURES


@pytest.mark.parametrize("depth", range(60, 68))
def test_any_nesting_comes_back(read, in_pieces, depth):
    value = "[" * depth + "1" + "]" * depth
    source = read(f'{{"x": {value}}}\n' * 2, "data.jsonl", limits=ad.Limits(json_depth=100))
    assert source.objects("x", np.arange(2)) == [json.loads(value)] * 2


@pytest.mark.slow
def test_texts_are_compared_as_they_were_typed(tmp_path, in_pieces):
    (tmp_path / "t.csv").write_text("code,word\n1.50,unknown\n1.5,unknown\n1.50,some\n2,Some\n")
    for column, missing, rows in (("code", [], [0]), ("word", [], [0, 2]), ("word", ["unknown"], [2])):
        data = ad.load(tmp_path / "t.csv", missing=missing)
        assert ad.find_duplicates(data, by=ad.Similar.text(column))["row_id"].to_pylist() == rows
