import re

import numpy as np

import aner_db as ad

HOSTILE = "<script>alert(1)</script>\x1b"


def lines(value):
    rows = re.findall(r"<tr>(.*?)</tr>", value._repr_html_())
    return [re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", row) for row in rows]


def test_a_view_shows_its_keys_and_classes_but_no_row():
    table = {
        "p": ["a", "a", None, "b"],
        "y": list("uvvv"),
        "t": [3, 4, 5, 6],
        "w": [1, 2, 3, 4],
        "x": [777.5] * 4,
    }
    view = ad.load(table, label="y", groups="p", missing_groups="alone", time="t", weight="w")
    found = lines(view.select([0, 1, 2]))
    assert ["rows", "3 of 4"] in found and ["key &quot;p&quot;", "1 group, 1 row without one"] in found
    assert ["time", "3 to 5"] in found and ["weight", "6"] in found and "777.5" not in view._repr_html_()
    assert found[-2:] == [["v", "2", "66.7%"], ["u", "1", "33.3%"]]
    assert ["rows", "0 of 4"] in lines(view.select([]))
    tags = ad.load({"tags": [["a", "b"], ["b"], [], ["c"]]}, multilabel="tags").select([0, 1, 2])
    assert [line[:2] for line in lines(tags)[-3:]] == [["b", "2"], ["a", "1"], ["c", "0"]]


def test_showing_reads_no_data_and_writes_nothing(db, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{n},{n % 2}\n" for n in range(10)))
    parts = ad.load(tmp_path / "t.csv", label="y", registry=db).partition(test=0.2, seed=1, name="main")
    history = db.history("model")
    history.record_fit(parts.train(), key="once").log({"curve": [0.5, 1 / 3], "loss": 2 / 3})
    (tmp_path / "t.csv").unlink()
    test, before = db.split("main").test(), db.path.read_bytes()
    assert ["rows", "2 of 10"] in lines(test)
    assert lines(history)[1][:6] == [
        "1",
        "fit",
        "main/train",
        "8",
        "once",
        "loss 0.6667, curve [0.5, 0.3333]",
    ]
    assert lines(db)[1][:3] == ["main", "partition", "10"] and lines(db)[3][:5] == [
        "model",
        "1",
        "1",
        "0",
        "0",
    ]
    assert db.path.read_bytes() == before
    db.path.unlink()
    assert lines(db) == [] and "registry" in db._repr_html_()


def test_tables_are_bounded_and_escaped():
    db = ad.connect()
    assert "0 splits, 0 histories" in db._repr_html_()
    table = {HOSTILE: np.arange(600) // 2, "y": [f"{HOSTILE * 30}{n % 300}" for n in range(600)]}
    data = ad.load(table, label="y", groups=HOSTILE, registry=db)
    train = data.partition(test=0.5, seed=1, stratify=False, name=HOSTILE).train()
    for number in range(24):
        history = db.history(f"{HOSTILE}{number}")
    history.record_fit(train, key=HOSTILE).log({HOSTILE: HOSTILE * 10_000})
    for shown in (db, history, train):
        html = shown._repr_html_()
        assert (
            "&lt;script&gt;" in html and "<script" not in html and "\x1b" not in html and len(html) < 15_000
        )
    assert lines(db)[3][0] == "(4 earlier)" and lines(db)[-1][0].endswith("23")
    assert lines(train)[-1][0] == "(280 more)"
