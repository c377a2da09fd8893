import datetime
import pickle
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aner_db as ad
from aner_db.audits.advice import KINDS, advise_parts, advise_split, advise_view
from aner_db.facade import unwrap
from aner_db.sources.readers.parquet_files import ParquetFiles

ROWS = 600


def advise(data, flags=False, **options):
    view = data if isinstance(data, ad.Dataset) else ad.load(data, **options)
    return advise_view(unwrap(view), flags=flags)


def of_split(split):
    return advise_split(unwrap(split))


def of_parts(**parts):
    return advise_parts({role: unwrap(view) for role, view in parts.items()})


def found(advice):
    return [(finding.kind, *finding.columns) for finding in advice]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def table(random):
    """Nothing leaks in it."""
    y = random.integers(0, 3, ROWS)
    return {
        "y": y,
        "x": random.normal(y),
        "z": random.normal(size=ROWS),
        "site": random.choice([*"abc"], ROWS),
    }


@pytest.fixture
def patients(table, random):
    """A key of four rows or so for each row, which all have one label."""
    return random.permutation(150)[random.integers(0, 50, ROWS) * 3 + table["y"]]


def sentences(random, count):
    return [" ".join(f"{word:x}" for word in random.integers(4096, 65536, 12)) for _ in range(count)]


def test_advice_says_what_it_looked_at(table):
    advice = advise(table, label="y")
    assert (advice, advice.looked_at, advice.rows) == ([], KINDS[:-1], ROWS)
    assert advise(table).looked_at == ("time", "duplicates", "identifier")
    assert of_split(ad.load(table, label="y").partition(test=0.2, seed=1)).looked_at == KINDS
    advice = advise(table | {"n": np.arange(ROWS)})
    assert str(advice).splitlines() == [
        "Advice from 600 rows:",
        '  identifier: the feature "n" numbers the rows: it follows their order from 0 to 599. '
        'Pass exclude=["n"].',
        "  No sign of: time, duplicates.",
        "  Not looked at: groups, giveaway, shift.",
    ]
    assert advice[0].to_dict() == {"kind": "identifier", "columns": ["n"], "message": advice[0].message}
    assert pickle.loads(pickle.dumps(advice)).looked_at == advice.looked_at
    assert advise({"y": table["y"]}, label="y").looked_at == ("groups", "time")
    assert advise(ad.load(table).select([])).looked_at == ()


# Groups


@pytest.mark.parametrize(
    "spell", [int, float, "p{}".format, lambda key: 2**60 + int(key), lambda k: {"id": k}]
)
def test_a_forgotten_key_is_found(table, patients, spell):
    table["who"] = list(map(spell, patients.tolist()))
    [finding] = advise(table, label="y")
    name = "who.id" if isinstance(spell(1), dict) else "who"
    assert (finding.kind, finding.columns) == ("groups", (name,))
    assert re.search(f'100% of [0-9,]+ pairs, against 3.% by chance.*groups="{name}"', finding.message)
    assert f"--groups {name}" in advise(table, True, label="y")[0].message
    assert advise(table, label="y", groups=name, missing_groups="alone") == []


def test_a_key_goes_with_a_target_or_several_labels(table, patients, random):
    table |= {"who": patients, "t": random.normal(size=150)[patients] + random.normal(size=ROWS)}
    assert found(advise(table, target="t")) == [("groups", "who")]
    tags = [[f"t{key % 7}", f"u{random.integers(9)}"] for key in patients]
    assert found(advise({"who": list(map("p{}".format, patients)), "tags": tags}, multilabel="tags")) == [
        ("groups", "who")
    ]


@pytest.mark.parametrize(
    "name",
    ["scan_{key}_{row}", "{row}-P{key}.png", "a/{key}/b/{row}.x.wav", "{row}@{key}", "S{key}{row}.edf"],
)
def test_the_stem_of_a_name_is_found_with_its_expression(table, patients, name):
    table["file"] = [name.format(key=key, row=f"r{row}") for row, key in enumerate(patients)]
    [finding] = advise(table, label="y", id="file")
    stems = [
        re.search(re.search(r'search\("(.*?)", ', finding.message)[1], text)[1] for text in table["file"]
    ]
    assert len(set(stems)) == len(set(patients)) == len(set(zip(stems, patients, strict=True)))
    assert advise(table, label="y", groups=stems) == []


def test_one_cause_gives_one_finding(table, patients, random):
    table |= {
        "who": patients,
        "alias": [f"n{key}" for key in patients],
        "born": random.permutation(150)[patients],
    }
    assert len(advise(table | {"height": random.normal(size=150)[patients]}, label="y")) == 1


@pytest.mark.parametrize("shuffled", [False, True])
def test_codes_that_were_given_out_class_by_class(random, shuffled):
    who = np.repeat(np.arange(60), 5 if shuffled else random.integers(1, 9, 60))
    who = random.permutation(who) if shuffled else who
    assert found(advise({"who": who, "y": who // 30}, label="y", exclude=["who"])) == [("groups", "who")]


def test_what_bears_on_the_label_is_no_key(table, random):
    y = table["y"]
    table |= {
        "millimetres": np.round(random.normal(y * 60, 18)).astype(int),
        "region": [f"r{code}" for code in y * 3 + random.integers(0, 9, ROWS)],
        "mostly_none": np.where(y == 0, "none", random.integers(0, 60, ROWS).astype("U4") + "x"),
    }
    assert "groups" not in [finding.kind for finding in advise(table, label="y")]
    refunds = [f"code{random.integers(60)}" if own else None for own in y]
    assert found(advise({"y": y > 0, "refund": refunds}, label="y")) == [("giveaway", "refund")]
    classes = random.integers(0, 40, ROWS)
    assert found(advise({"y": classes, "name": [f"c{c}" for c in classes]}, label="y")) == [
        ("giveaway", "name")
    ]


def test_a_key_matters_only_if_it_crosses_parts(table, patients):
    data = ad.load(table | {"who": patients}, label="y")
    [finding] = of_split(data.kfold(3, seed=1))
    assert re.search(r"and 1\d\d of its 1\d\d values are in several parts", finding.message)
    assert of_split(data.adopt(np.where(patients % 4, "train", "test"))) == []


def test_parts_from_two_files(table, patients):
    table["who"] = np.array([f"p{key}" for key in patients])
    train, test = (
        {name: cells[part] for name, cells in table.items()} for part in (np.s_[:400], np.s_[400:])
    )
    assert found(of_parts(test=ad.load(test, label="y"), train=ad.load(train, label="y"))) == [
        ("groups", "who")
    ]
    del test["y"]
    assert found(of_parts(train=ad.load(train, label="y"), test=ad.load(test))) == [("groups", "who")]
    assert of_parts(train=ad.load(train, label="y", groups="who"), test=ad.load(test, groups="who")) == []


def test_a_folder_gets_advice_on_its_paths_and_bytes(tmp_path):
    for row in range(120):
        file = tmp_path / f"class {row % 2}" / f"patient {row % 30} left eye_{row}.png"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(bytes([row % 118]))
    groups, copies = advise(ad.from_folder(tmp_path))
    assert (copies.columns, copies.message[:26]) == (("sha256",), "4 rows have the same bytes")
    grouped = ad.from_folder(tmp_path, groups=re.search('groups="(.*)"', groups.message)[1])
    assert (len(set(grouped.groups())), found(advise(grouped))) == (30, [("duplicates", "sha256")])


def test_a_stem_is_taken_without_the_class_that_it_spells(random):
    who, y = np.arange(ROWS) // 12, random.integers(0, 2, ROWS)
    files = [f"{['benign', 'malignant'][y[row]]}/P{who[row]}_{row}.png" for row in range(ROWS)]
    [finding] = advise({"file": files, "y": y}, label="y")
    assert re.search('such as "P[0-9]+", looks like a key: 50 values repeat', finding.message)


def test_two_folders_that_number_their_files_alike(tmp_path):
    for role, row in np.ndindex(2, 80):
        file = tmp_path / ["train", "test"][role] / ["cat", "dog"][row % 2] / f"img_{row // 2}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(str(file))
    assert of_parts(**{role: ad.from_folder(tmp_path / role) for role in ("train", "test")}) == []


# Time


@pytest.mark.parametrize(
    ("spell", "time_format"),
    [
        (lambda at: at, None),
        (lambda at: at.date(), None),
        (lambda at: at.isoformat() + "Z", None),
        (lambda at: f"{at:%d/%m/%Y}", None),
        (lambda at: f"{at:%b %d, %Y}", None),
        (lambda at: int(f"{at:%Y%m%d}"), "%Y%m%d"),
        (lambda at: int(at.replace(tzinfo=datetime.UTC).timestamp()), "%s"),
        (lambda at: at.replace(tzinfo=datetime.UTC).timestamp() * 1000, None),
    ],
)
def test_an_undeclared_time_is_found(table, random, spell, time_format):
    start = datetime.datetime(2021, 1, 1)
    table["at"] = [
        spell(start + datetime.timedelta(hours=int(hour))) for hour in random.permutation(ROWS) * 3
    ]
    [finding] = advise(table, label="y")
    assert (finding.kind, finding.columns) == ("time", ("at",))
    assert "from 2021-01-01 to 2021-03-16" in finding.message
    assert (f'time_format="{time_format}"' in finding.message) == bool(time_format)
    assert advise(table, label="y", time="at", time_format=time_format) == []
    assert found(advise(table | {"at": [None, *table["at"][1:]]}, label="y")) == [("time", "at")]


def test_parts_that_follow_a_time_get_no_advice_on_it(table):
    data = ad.load(table | {"day": np.arange(ROWS).astype("M8[D]")}, label="y")
    assert of_split(data.adopt(["train"] * 400 + ["test"] * 200)) == []
    assert found(of_split(data.adopt(["test"] * 200 + ["train"] * 400))) == [("time", "day")]


def test_numbers_and_codes_that_resemble_times(table, random):
    table |= {
        "grams": random.integers(1800, 2050, ROWS),
        "part": [f"{random.integers(3000, 9999)}-{random.integers(1, 12)}" for _ in range(ROWS)],
        "price": random.integers(19_000_000, 21_000_000, ROWS),
        "same": ["2020-01-01"] * ROWS,
    }
    assert advise(table, label="y") == []
    assert found(advise(table | {"grams": np.sort(table["grams"])})) == [("time", "grams")]


# Features


def test_row_numbers_in_a_table_sorted_by_class(table, random):
    table = {name: cells[np.argsort(table["y"])] for name, cells in table.items()} | {"n": np.arange(ROWS)}
    order = random.permutation(ROWS)[:400]
    for data in (table, {name: cells[order] for name, cells in table.items()}):
        [finding] = advise(data, True, label="y")
        assert (finding.kind, finding.columns) == ("identifier", ("n",))
        assert re.search(r'alone predicts "y" in (99|100).*--exclude n', finding.message)
    for options in ({"id": "n"}, {"exclude": ["n"]}, {"features": ["x"]}):
        assert advise(table, label="y", **options) == []
    assert advise(table | {"n": np.sort(random.integers(0, 10**8, ROWS))}) == []


@pytest.mark.parametrize(
    "leak",
    [
        lambda y, random: y,
        lambda y, random: np.array([5, -3, 1])[y] + random.normal(0, 0.1, len(y)),
        lambda y, random: np.where(random.random(len(y)) < 0.02, 1, y),
        lambda y, random: np.array(["well", "ill", "gone"])[y],
        lambda y, random: np.where(y == 0, np.nan, y * 10 + random.random(len(y))),
    ],
)
def test_a_feature_that_gives_the_label_away(table, random, leak):
    table["leak"] = leak(table["y"], random)
    assert found(advise(table, label="y")) == [("giveaway", "leak")]
    assert advise(table, label="y", exclude=["leak"]) == []


def test_giveaways_of_a_target_and_many_at_once(table):
    assert found(advise(table | {"cents": -np.exp(table["z"])}, target="z")) == [("giveaway", "cents")]
    advice = advise(table | {f"c{n}": table["y"] + n for n in range(9)}, label="y")
    assert [len(finding.columns) for finding in advice] == [1, 1, 1, 1, 5]


def test_a_trait_of_a_patient_gives_nothing_away(random):
    who = np.arange(ROWS) // 20
    table = {"who": who, "height": random.normal(size=30)[who], "y": random.integers(0, 2, 30)[who]}
    assert advise(table, label="y", groups="who") == []
    assert found(advise(table, label="y")) == [("groups", "who")]


def test_a_rare_class_is_not_given_away_by_guessing_the_other(table):
    assert advise(table | {"y": np.arange(ROWS) % 200 == 0}, label="y") == []


# Duplicates


def test_copied_rows_are_found_beside_their_row_numbers(table):
    rows = np.append(np.arange(ROWS), [7, 8, 9])
    table = {name: cells[rows] for name, cells in table.items()} | {"n": np.arange(len(rows))}
    copies, _ = advise(table, label="y")
    assert (copies.columns, copies.message[:11]) == (("x", "z", "site"), "6 rows have")
    assert advise(table, label="y", id="n", groups=rows) == []
    data = ad.load(table, label="y", id="n")
    assert of_split(data.adopt(np.where(rows < 100, "test", "train"))) == []
    assert "6 rows have" in of_split(data.adopt(np.where(table["n"] < 100, "test", "train")))[0].message


def test_rows_that_are_equal_by_chance(random):
    city = random.integers(0, 60, ROWS)
    assert advise({"a": random.integers(0, 30, ROWS), "b": random.integers(0, 90, ROWS)}) == []
    assert (
        advise({"city": city, "code": city * 7, "km": city * 0.3, "age": random.integers(0, 50, ROWS)}) == []
    )


def test_texts_that_are_nearly_the_same(random):
    texts = sentences(random, 100)
    assert advise({"text": texts}) == advise({"text": texts[:5] * 20}) == []
    [finding] = advise({"text": [*texts, texts[3].upper() + "!"]})
    assert finding.message.startswith('2 rows have nearly the same "text" as another row.')
    assert 'with_duplicates(ad.Similar.text("text"))' in finding.message
    assert advise(ad.load({"text": [*texts, texts[3] + "s"]}).with_duplicates(ad.Similar.text("text"))) == []


def test_large_cells_are_compared_too(random):
    pictures = [{"bytes": random.bytes(2000), "path": f"{row}.png"} for row in range(40)]
    assert found(advise({"image": [*pictures, pictures[0] | {"path": "x.png"}]})) == [
        ("duplicates", "image.bytes")
    ]
    assert found(advise({"vector": random.random((40, 16))[[0, *range(40)]]})) == [("duplicates", "vector")]


# Shift


@pytest.mark.parametrize("column", ["z", "site", "y"])
def test_a_part_that_is_unlike_train(table, column):
    marks = np.empty(ROWS, object)
    marks[np.argsort(table[column], kind="stable")] = ["train", "validation"] * 220 + ["test"] * 160
    advice = of_split(ad.load(table, label="y").adopt(marks))
    assert [(finding.kind, finding.columns[0]) for finding in advice] == [("shift", column)]
    assert advice[0].message.startswith(f'test is unlike train in "{column}"')


def test_shift_between_folds_and_the_luck_of_few_groups(table, random):
    table |= {"day": np.arange(ROWS), "z": np.arange(ROWS) * 0.1 + random.random(ROWS)}
    assert found(of_split(ad.load(table, time="day").rolling(2))) == [("shift", "z")] * 2
    ward = np.arange(ROWS) % 12
    table = {"ward": ward, "level": random.normal(size=12)[ward] + random.normal(0, 0.1, ROWS)}
    assert of_split(ad.load(table, groups="ward").kfold(4, seed=1)) == []


# The sample


@pytest.mark.slow
def test_a_reopened_split_needs_its_data(table, patients, db):
    table["who"] = patients
    before = of_split(ad.load(table, label="y", registry=db).partition(test=0.2, seed=1, name="main"))
    assert of_split(db.split("main", data=table)) == before != []
    with pytest.raises(ad.InputError, match="cannot be read again"):
        of_split(db.split("main"))


def test_a_view_is_judged_by_its_own_rows_in_any_order(table, patients, random):
    data = ad.load(table | {"who": patients}, label="y")
    assert advise(data.select(random.permutation(ROWS))) == advise(data)
    assert advise(data.select(np.unique(patients, return_index=True)[1])) != advise(data)


@pytest.mark.parametrize("rows", [300_000, 10_000_000])
@pytest.mark.slow
def test_pairs_are_found_in_a_large_file_without_reading_it_again(tmp_path, monkeypatch, random, rows):
    who = random.permutation(rows // 2).repeat(2)
    table = pa.table({"who": who, "y": random.integers(0, 2, rows // 2)[who], "x": random.random(rows)})
    pq.write_table(table, tmp_path / "large.parquet", row_group_size=70_000)
    data = ad.load(tmp_path / "large.parquet", label="y")
    copy = pickle.loads(pickle.dumps(data))
    with monkeypatch.context() as patch:
        patch.setattr(ParquetFiles, "batches", None)
        advice = advise(data)
        assert found(of_split(data.partition(test=0.2, seed=1))) == [("groups", "who")]
    assert (found(advice), advice.rows <= 102_000) == ([("groups", "who")], True)
    assert advise(table, label="y") == advise(copy) == advice


@pytest.mark.slow
def test_a_key_among_many_columns_and_a_small_part(random):
    rows = 200_000
    who = random.permutation(rows).astype(np.int32) // 2
    table = {f"x{n}": random.random(rows, np.float32) for n in range(3)}
    table |= {f"flag{n}": np.zeros(rows, bool) for n in range(900)}
    data = ad.load(table | {"who": who, "y": random.integers(0, 2, rows)[who]}, label="y")
    assert found(advise(data)) == [("groups", "who")]
    advice = of_split(data.adopt(np.where(table["x1"] < 0.001, "test", "train")))
    assert ("shift", "x1") in found(advice)
