import re

import numpy as np
import pytest
from edges.test_report import HOSTILE, Page, page_of

import aner_db as ad
from aner_db.facade import unwrap
from aner_db.records.times import read_moment
from aner_db.report import contents, writing
from aner_db.report.balance import balances
from aner_db.report.layout import evenly_spaced
from aner_db.report.timeline import axis_marks

ROWS = np.arange(101)
USER, DAY, SEX = HOSTILE[0], HOSTILE[1], HOSTILE[3]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """What was gathered, by the name of the split, and the page."""
    db = ad.connect()
    table = {
        DAY: ROWS,
        USER: ROWS % 4,
        "device": [None if row % 10 == 5 else int(row) // 2 for row in ROWS],
        "tags": ["a|b" if row % 2 else "b" if row else "b|rare" for row in ROWS],
        SEX: ROWS % 3 == 0,
        "size": ROWS % 5,
        "age": ROWS + 20,
    }
    timed = ad.load(table, time=DAY, groups=[USER, "device"], missing_groups="alone", registry=db)
    parts = timed.time_partition(validation_from=60, test_from=80, gap=5, may_share=USER, name="main")
    timed.rolling(2, size=10, start=50, window=20, gap=5, may_share=USER, name="rolling")
    timed.leave_last(per=USER, name="last")
    tagged = ad.load(table, multilabel="tags", separator="|", weight="size", registry=db)
    stratify = ["tags", SEX, ad.Bins("age", 2)]
    tagged.kfold(2, seed=1, repeats=2, held_out="test", stratify=stratify, name="tagged")
    ad.load({"g": [0] * 7 + [1, 1, 2]}, groups="g", registry=db).partition(test=0.3, seed=1, name="forced")

    history = db.history("main")  # as a split is named
    history.record_fit(parts.train())
    history.record_test(parts.test())
    history.release(parts.test())
    untimed = db.history("untimed")
    untimed.record_fit(ad.load({"x": [1]}, id=["a"]))
    untimed.record_test(ad.load({"x": [2], "at": [1]}, id=["b"], time="at"))

    gathered = contents.gather(unwrap(db))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "gather", lambda _: gathered)
        page = Page(db.report(tmp_path_factory.mktemp("report") / "report.html"))
    return {split.line["name"]: split for split in gathered.splits}, page


def blocks(lane):
    return [(role, round(start * 100), round(end * 100)) for role, start, end, _ in lane.blocks]


@pytest.mark.slow
def test_the_time_line_has_parts_cuts_and_gaps_in_their_places(report):
    splits, page = report
    train, validation, test, left_out = splits["main"].timeline.lanes
    assert train.gaps == [(0.55, 0.6), (0.75, 0.8)]
    for lane, first, last in ((train, 0, 0.55), (validation, 0.6, 0.75), (test, 0.8, 1)):
        assert lane.blocks[0].start == first and last - 0.01 < lane.blocks[-1].end <= last
    assert all(0.55 <= b.start < b.end <= 0.6 or 0.75 <= b.start < b.end <= 0.8 for b in left_out.blocks)
    assert len(left_out.blocks) == 10 and "Left out of every part: 10 rows." in page.text

    _, second = splits["rolling"].timeline.lanes
    assert blocks(second) == [("left_out", 0, 100), ("train", 35, 54), ("validation", 60, 69)]
    assert second.gaps == [(0.55, 0.6)]
    assert page.has_line(r"fold 1 train 20 n/a 66.7% 4 10 35 54 \w+")
    assert page.has_line(r"fold 1 10 71 n/a 33.3% 4 5 60 69 \w+")
    assert "periods may overlap, with 0 training rows later than the first test row" in page.text


@pytest.mark.slow
def test_every_key_is_shown_with_its_rule(report):
    _, page = report
    for line in (
        f"{USER} may be shared 4 values on two sides 0",
        "device kept apart 3",  # of the split
        "device kept apart 2",  # of the history with its name
        f"{DAY} kept in order",
        f"{DAY} kept in order, within each {USER} only",
        "at not compared",
        "g kept apart 0",
    ):
        assert line in page.lines
    assert page.has_line("time_order ok 0 all held-out rows come later")
    assert page.has_line(re.escape(f"main partition 101 n/a ok may share {USER}: 4 values on two sides"))
    assert page.has_line("untimed 2 1 0 1 not checked .*could not compare at")
    assert page.has_line("main 3 1 0 1 ok 1 release of test rows .*") and page.has_line(
        "3 release main/test .*"
    )
    for point in (
        "may be shared: main, rolling, last.",
        "only within a key: last.",
        "held-out rows lack: main, rolling.",
        "released: main.",
        "could not be fully checked: untimed.",
    ):
        assert point in page.text
    assert not {"script", "img"} & set(page.tags)
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))


@pytest.mark.slow
def test_all_that_was_balanced_is_shown_once_for_all_repeats(report):
    splits, page = report
    assert page.has_line("tagged 4 test folds 101 1 ok .*") and "2 repeats of 2 folds" in page.text
    assert page.has_line("b 101 100.0% .*") and page.has_line("a 50 49.5% .*")
    assert page.has_line(re.escape(SEX) + " all rows fold 0 fold 1 fold 2 fold 3")
    assert page.has_line(r"fold 3 \d+ 100 50.0% 50.0% n/a \w+") and "Balance of age" in page.text
    labels = balances(splits["tagged"].layout)[0]
    lowest, highest = labels.extremes()
    assert labels.is_multilabel and labels.absent == 1
    assert (lowest[0], highest[0], lowest[2]) == (1, 1, 0) and highest[2] > 1.5
    assert page.has_line("forced partition 10 1 ok the seed has no effect")


@pytest.mark.slow
def test_a_thousand_test_folds_and_labels_stay_small(tmp_path):
    db, rows = ad.connect(), range(1000)
    table = {"y": [f"{row}|{row % 7}" for row in rows]}
    ad.load(table, multilabel="y", separator="|", registry=db).leave_one_out(held_out="test")
    page = page_of(db, tmp_path)
    for note in ("100 of the 1,000 folds", "980 smaller labels", "988 of 1,000 test sets", "988 folds"):
        assert note in page.text
    assert len(page.html) < 150_000


@pytest.mark.parametrize(
    ("first", "last", "unit", "texts"),
    [
        ("2013-01-02", "2013-05-30", "date", ["2013-02", "2013-03", "2013-04", "2013-05"]),
        ("1996-03-29", "2018-09-24", "utc", ["2000", "2005", "2010", "2015"]),
        (
            "2024-02-29T22:10",
            "2024-03-01T02:50",
            "local",
            ["2024-02-29 23:00", "2024-03-01 00:00", "2024-03-01 01:00", "2024-03-01 02:00"],
        ),
        ("2024-01-01", "2024-01-01", "date", ["2024-01-01"]),
        ("0001-01-01", "9999-12-31", "date", ["2000", "4000", "6000", "8000"]),
        (-1500, 2999, "integer", ["-1,000", "0", "1,000", "2,000"]),
        (0.05, 0.31, "decimal", ["0.1", "0.2", "0.3"]),
    ],
)
def test_an_axis_is_marked_at_round_times(first, last, unit, texts):
    marks = axis_marks(*(read_moment(time, unit, "it").tick for time in (first, last)), unit)
    assert list(marks.values()) == texts


def test_a_sample_of_folds_has_the_first_and_the_last():
    assert evenly_spaced(range(11), 3) == [0, 5, 10] and evenly_spaced("ab", 3) == ["a", "b"]
