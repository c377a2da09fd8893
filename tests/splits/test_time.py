"""Splits that follow time."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from support import contents, lines, python, rows, sides

import aner_db as ad

pytestmark = pytest.mark.filterwarnings("ignore:every group has one row")


def timed(times, registry=None, **columns):
    options = {name: name for name in ("groups", "id", "time_end", "weight") if name in columns}
    return ad.load({"at": times, **columns}, time="at", registry=registry, **options)


def times(*views):
    return [view.times().tolist() for view in views]


def test_rows_of_one_instant_stay_together():
    data = timed([3, 1, 2, 4, 1, 3, 2])
    assert sorted(*times(data.time_partition(test=3 / 7).test())) == [3, 3, 4]
    assert [len(data.time_partition(test=share).test()) for share in (0.01, 0.27, 2 / 7, 0.99)] == [
        1,
        1,
        3,
        5,
    ]


def test_a_fraction_of_validation_counts_back_from_the_test_cut():
    data = timed(list(range(10)))
    for parts in (
        data.time_partition(validation=0.2, test=0.3),
        data.time_partition(validation=0.2, test_from=7),
        data.time_partition(validation_from=4.5, test=0.3),
    ):
        assert times(parts.validation(), parts.test()) == [[5, 6], [7, 8, 9]]
    assert times(data.time_partition(validation=0.2).validation()) == [[8, 9]]


def test_fractions_in_time_count_weights():
    assert times(timed([1, 2, 3, 4], weight=[10, 1, 1, 8]).time_partition(test=0.5).test()) == [[2, 3, 4]]


def test_a_gap_leaves_out_what_reaches_the_next_part():
    parts = timed([1, 1, 2, 5, 6, 6, 7, 8, 9]).time_partition(test_from=8, gap=2)
    assert times(parts.train(), parts.left_out(), parts.test()) == [[1, 1, 2, 5], [6, 6, 7], [8, 9]]


def test_an_outcome_that_is_known_too_late_is_left_out():
    data = timed([1, 2, 3, 5, 6, 8], time_end=[2, 5, 4, 7, 8, 9])
    parts = data.time_partition(validation_from=5, test_from=8)
    assert rows(parts.train(), parts.validation(), parts.test(), parts.left_out()) == [
        [0, 2],
        [3],
        [5],
        [1, 4],
    ]
    assert rows(parts.train_and_validation()) == [0, 2, 3]


def test_later_rows_of_an_earlier_group_are_left_out_unless_it_may_be_shared():
    data = timed([1, 2, 4, 5, 6, 7, 8, 9], groups=list("abcadcde"))
    parts = data.time_partition(validation_from=5, test_from=7, gap=0)
    assert rows(parts.validation(), parts.test(), parts.left_out()) == [[4], [7], [3, 5, 6]]
    assert rows(data.time_partition(test_from=5, gap=1).test()) == [4, 5, 6, 7]  # train has no c then
    assert sides(data.time_partition(test_from=7, may_share="groups"))[1:] == [[5, 6, 7], []]


def test_a_gap_of_a_month_is_clamped_to_its_end():
    days = ["2023-01-27", "2023-01-28T01:00", "2023-01-30T23:00", "2023-01-31T01:00", "2023-02-28T12:00"]
    parts = timed(days).time_partition(test_from="2023-02-28T12:00", gap="1mo")
    assert sides(parts) == [[0, 1, 3], [4], [2]] and parts.audit().checks["time_order"].status == "ok"


def test_the_hour_that_a_clock_repeats_is_split_by_instants():
    text = [
        "2023-10-29T02:30+02:00",
        "2023-10-29T02:15+01:00",
        "2023-10-29T02:45+02:00",
        "2023-10-29T03:00+01:00",
    ]
    for given in (text, pd.to_datetime(text, utc=True).tz_convert("Europe/Berlin")):
        assert sides(timed(given).time_partition(test_from="2023-10-29T01:00", gap="20min")) == [
            [0],
            [1, 3],
            [2],
        ]


def test_a_time_split_depends_on_neither_row_order_nor_format(tmp_path):
    days = pd.date_range("2024-01-25", "2024-04-30")
    frame = pd.DataFrame({"k": range(len(days)), "at": days})
    frame.sample(frac=1, random_state=0).to_csv(tmp_path / "t.csv", index=False)
    frame[::-1].assign(at=days.date[::-1]).to_parquet(tmp_path / "t.parquet", index=False)
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True, date_format="iso")
    results = set()
    for source in (frame, *tmp_path.iterdir()):
        data = ad.load(source, id="k", time="at")
        views = [data.time_partition(test=0.3, gap="36h").train()]
        views += [
            side
            for f in data.rolling(2, size="1mo", window="1mo", gap="1d")
            for side in (f.train(), f.validation())
        ]
        results.add(tuple(tuple(sorted(map(int, view.ids()))) for view in views))
    [found] = results
    assert [len(ids) for ids in found] == [67, 31, 31, 31, 30]


@pytest.mark.slow
def test_a_time_split_does_not_depend_on_the_machines_zone(monkeypatch):
    code = """import aner_db as ad, datetime as dt
for zone in ("", "Z"):
    times = [f"2024-03-{day}T0{hour}:30{zone}" for day in (10, 31) for hour in range(5)]
    data = ad.load({"at": times}, time="at")
    parts = data.time_partition(test_from=dt.datetime(2024, 3, 31, 2, 30), gap="2h")
    print(parts.fingerprint(), parts.name, len(parts.train()), parts.audit().parts[1].period)"""
    printed = set()
    for zone in ("UTC", "America/New_York", "Europe/Berlin", "Pacific/Kiritimati"):
        monkeypatch.setenv("TZ", zone)
        printed.add(python(code))
    assert len(printed) == 1 and " 5 ('2024-03-31T02:30:00Z'" in printed.pop()


def folds_of(folds):
    return [times(fold.train(), fold.validation()) for fold in folds]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[[0, 1, 2], [3, 4, 5]], [[0, 1, 2, 3, 4, 5], [6, 7, 8]]]),
        ({"size": 2, "window": 3}, [[[2, 3, 4], [5, 6]], [[4, 5, 6], [7, 8]]]),
        ({"start": 5, "gap": 3}, [[[0, 1], [5, 6]], [[0, 1, 2, 3], [7, 8]]]),
        ({"start": 4, "size": 1, "gap": 1, "window": 2}, [[[1, 2], [4]], [[2, 3], [5]]]),
    ],
)
def test_rolling_folds(options, expected):
    folds = timed(list(range(9))).rolling(2, **options)
    assert folds_of(folds) == expected and [fold.repeat for fold in folds] == [0, 0]
    assert all(len(f.train()) + len(f.validation()) + len(f.left_out()) == 9 for f in folds)


def test_rolling_months_are_counted_from_the_start_and_on_its_clock():
    days = ["2024-01-01", "2024-02-28", "2024-02-29", "2024-03-30", "2024-03-31"]
    assert [rows(f.validation()) for f in timed(days).rolling(3, size="1mo", start="2024-01-31")] == [
        [1],
        [2, 3],
        [4],
    ]
    zoned = timed([f"{day}T12:00Z" for day in days]).rolling(1, size="1mo", start="2024-03-01T00:00+01:00")
    assert rows(zoned.fold(0).validation()) == [3, 4]


RATINGS = {"user": list("aaaabbbcc"), "item": list("pqrspqtuv"), "at": [1, 2, 3, 3, 7, 8, 9, 4, 4]}


def test_leave_last_holds_out_the_last_distinct_times_of_each():
    data = ad.load(RATINGS, time="at")
    parts = data.leave_last(per="user")
    assert sides(parts) == [[0, 1, 4, 5, 7, 8], [2, 3, 6], []] and parts.test().group_names() == []
    assert rows(data.leave_last(per="user", validation=1).validation()) == [1, 5]
    assert rows(data.leave_last(per="user", test=2).test()) == [1, 2, 3, 5, 6]
    audit = parts.audit()
    assert audit.facts["later_training_rows"] == 4
    assert audit.checks["time_order"].note == (
        'held-out rows come later within each "user" only; 4 training rows later than the first of them'
    )


def test_leave_last_shares_its_own_key_and_keeps_the_others_apart():
    data = ad.load(RATINGS | {"item": list("pqpspqtuv")}, time="at", groups=["user", "item"])
    assert sides(data.leave_last(per="user"))[1:] == [[3, 6], [2]]
    assert sides(data.leave_last(per="user", may_share="item"))[1:] == [[2, 3, 6], []]
    late = ad.load(RATINGS | {"known": [1, 3, 3, 3, 20, 8, 9, 4, 4]}, time="at", time_end="known")
    assert rows(late.leave_last(per="user").left_out()) == [1, 4]


NINE = timed([1, 1, 2, 5, 6, 6, 7, 8, 9])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda v: v.time_partition(test_from=10), ad.InputError, "no rows after it.\n.*run from 1 to 9"),
        (lambda v: v.time_partition(test_from=1), ad.InputError, "no rows before it"),
        (lambda v: v.time_partition(test_from="soon"), ad.InputError, "must be a finite number"),
        (lambda v: v.time_partition(test=np.zeros(2), validation_from=3), ad.InputError, "must be a number"),
        (lambda v: v.time_partition(), ad.InputError, "must sum to more than 0"),
        (lambda v: v.time_partition(test=0.2, test_from=5), ad.InputError, "not both"),
        (lambda v: v.time_partition(validation_from=7, test_from=7), ad.InputError, "must start before test"),
        (
            lambda v: v.time_partition(test_from=5, gap=4),
            ad.InfeasibleError,
            "the gap of 4, all 3 reach(.|\n)*shorten",
        ),
        (
            lambda v: v.time_partition(validation_from=3, test_from=4),
            ad.InfeasibleError,
            "validation would have no",
        ),
        (lambda v: v.time_partition(test=0.2, gap="7d"), ad.InputError, "must be a finite number"),
        (lambda v: v.time_partition(test=0.2, may_share="at"), ad.InputError, "cannot be shared"),
        (lambda v: v.select([0, 1]).time_partition(test=0.5), ad.InfeasibleError, "1 distinct time"),
        (
            lambda v: v.with_groups(["g"] * 9).time_partition(test=0.2),
            ad.InfeasibleError,
            "all 2 belong(.|\n)*may_share",
        ),
        (
            lambda v: v.rolling(3, size=1, start=2),
            ad.InfeasibleError,
            "validation of fold 1 would have no rows",
        ),
        (lambda v: v.rolling(2, size=5), ad.InfeasibleError, "train of fold 0 would have no rows"),
        (lambda v: v.rolling(2, size=0), ad.InputError, "size must be more than 0"),
        (lambda v: v.rolling(0), ad.InputError, "at least 1"),
        (lambda v: v.rolling(1001), ad.InputError, "at most 1,000"),
        (lambda v: v.leave_last(per="at"), ad.InfeasibleError, "needs 2 distinct times"),
        (lambda v: v.leave_last(per="at", test=0), ad.InputError, "above 0"),
        (lambda v: v.leave_last(per="at", test=0.2), ad.InputError, "must be an integer"),
        (lambda v: v.leave_last(per="user"), ad.InputError, "user"),
        (lambda v: v.time_partition(test=0.2).test().rolling(2), ad.RoleError, "test rows cannot be split"),
        (lambda v: ad.iris().time_partition(test=0.2), ad.InputError, "needs a time(.|\n)*time="),
    ],
)
def test_bad_requests_give_the_figures_and_the_remedy(call, error, message):
    with pytest.raises(error, match=message):
        call(NINE)


@pytest.mark.parametrize(
    "call",
    [
        lambda v, **shared: v.partition(test=0.5, seed=0, **shared),
        lambda v, **shared: v.split(test=0.5, seed=0, **shared),
        lambda v, **shared: v.kfold(2, seed=0, **shared),
        lambda v, **shared: v.cold_start(test=0.5, seed=0, **shared),
        lambda v, **shared: v.leave_one_out(**shared),
        lambda v, **shared: v.adopt_folds("groups", **shared),
    ],
)
def test_every_split_that_ignores_time_refuses_a_timed_view(call):
    data = timed([1, 2, 3, 4], groups=list("abab"))
    with pytest.raises(ad.InputError, match='ignores time(.|\n)*may_share="at"'):
        call(data)
    assert call(data, may_share="at").provenance()["may_share"] == ["at"]


@pytest.mark.slow
def test_adopt_checks_the_order():
    data, roles = timed([1, 3, 3, 4]), ["train", "train", "test", "test"]
    with pytest.raises(ad.LeakageError, match='test does not follow train in "at".\n.*starts at 3'):
        data.adopt(roles)
    check = data.adopt(roles, may_share="at").audit().checks["time_order"]
    assert (check.status, check.count) == ("not checked", 1)
    assert timed([1, 2, 3, 4]).adopt(roles).audit().checks["time_order"].status == "ok"


def test_check_compares_instants():
    train, test = (
        timed(["2024-01-01T09:00Z"], id=[1]),
        timed(["2024-01-01T10:00+01:00", "2024-01-02T00:00Z"], id=[2, 3]),
    )
    audit = ad.check(train=train, test=test)
    assert (audit.checks["time_order"].status, audit.checks["time_order"].samples) == ("failed", [0])
    assert audit.shared("train", "test").affected.tolist() == [0]
    with pytest.raises(ad.LeakageError, match="time_order"):
        audit.require()
    assert ad.check(train=train, test=test.select([1])).checks["time_order"].status == "ok"
    assert ad.check(train=train, test=test, may_share="at").checks["time_order"].count == 1
    with pytest.raises(ad.InputError, match="cannot be compared(.|\n)*time zone"):
        ad.check(train=train, test=timed(["2025-01-01"], id=[2]))


def test_a_time_on_one_side_is_not_checked():
    untimed = ad.load({"id": [2]}, id="id")
    for audit in (
        ad.check(train=timed([5], id=[1]), test=untimed),
        ad.check(train=untimed, test=ad.load({"id": [3]}, id="id")),
    ):
        assert audit.checks["time_order"].status == "not checked"
    assert "time_order" not in audit.checks


def test_whole_numbers_and_decimals_are_one_clock():
    train = timed([2], id=[1])
    assert [ad.check(train=train, test=timed([t, 9.5], id=[2, 3])).ok for t in (2.0, 2.000001)] == [
        False,
        True,
    ]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    db = ad.connect(tmp_path_factory.mktemp("time") / "study.duckdb")
    days = [dt.date(2024, 1, day) for day in (1, 2, 3, 5, 6, 8, 9)]
    data = timed(days, db, id=list("klmnopq"), groups=list("abcdeaf"))
    data.time_partition(test_from="2024-01-06", gap="1d", name="main")
    data.rolling(2, size="2d", start="2024-01-05", window="3d", may_share="groups", name="weekly")
    return db, data


@pytest.mark.slow
def test_a_time_split_reopens_without_its_data_and_stores_nothing_twice(stored):
    db, data = stored
    before, parts = contents(db), ad.connect(db.path).split("main")
    assert sides(parts) == [[0, 1, 2], [4, 6], [3, 5]] and str(parts.test().times()[0]) == "2024-01-06"
    assert data.time_partition(test_from=dt.date(2024, 1, 6), gap="24h").name == "main"
    with pytest.raises(ad.InfeasibleError):
        data.time_partition(test_from="2024-01-06", gap="1w")
    assert contents(db) == before
    assert [rows(fold.left_out()) for fold in db.split("weekly")] == [[0, 5, 6], [0, 1, 2, 6]]
    audit = db.split("weekly").audit()
    assert audit.ok and audit.facts["left_out"] == {"fold 0 left_out": 3, "fold 1 left_out": 4}
    assert audit.parts[1].period == ("2024-01-05", "2024-01-06")


def test_sql_lists_times_and_the_rows_left_out(stored):
    db, _ = stored
    assert lines(
        db, "SELECT split, fold, list(row_id ORDER BY row_id) FROM left_out_rows GROUP BY ALL ORDER BY ALL"
    ) == [
        ("main", None, [3, 5]),
        ("weekly", 0, [0, 5, 6]),
        ("weekly", 1, [0, 1, 2, 6]),
    ]
    assert lines(
        db, "SELECT role, time_name, time, gap FROM split_times WHERE split = 'main' AND row_id = 4"
    ) == [("test", "at", dt.datetime(2024, 1, 6), "1 day")]


def test_an_export_of_rolling_folds_has_both_sides_and_the_times(stored, tmp_path):
    db, data = stored
    written = db.split("weekly", data=data).export(tmp_path)
    assert [path.stem for path in written[:4]] == ["fold_0_train", "fold_0", "fold_1_train", "fold_1"]
    listed = pq.read_table(tmp_path / "memberships.parquet").to_pylist()
    assert [(line["fold"], line["role"], line["time"].day) for line in listed if line["id"] == "n"] == [
        (0, "validation", 5),
        (1, "train", 5),
    ]
    assert len(listed) == 14 and json.loads(written[-1].read_text())["periods"][0] == "2024-01-05"


@pytest.mark.slow
def test_five_rolling_folds_store_at_most_twice_the_words_of_ordinary_ones():
    data = timed(np.random.default_rng(0).permutation(6400), db := ad.connect())
    sizes = []
    for call in (
        lambda: None,
        lambda: data.kfold(5, seed=0, may_share="at"),
        lambda: data.rolling(5, gap=10),
    ):
        call()
        sizes += lines(db, "SELECT count(*) FROM row_set_words")[0]
    assert sizes[2] - sizes[1] <= 2 * (sizes[1] - sizes[0])


@pytest.mark.slow
def test_an_extension_follows_the_cuts():
    old = {"id": [0, 1, 2, 3], "groups": list("abcd")}
    parts = timed([1, 2, 5, 8], **old).time_partition(test=0.25, gap=3)
    grown = timed([1, 2, 5, 8, 30, 3, 7, 20, 0, 0, 40], id=list(range(11)), groups=list("abcdefgadhh"))
    extended = parts.extend(grown)
    assert sides(extended) == [[0, 1, 5, 9], [3, 4], [2, 6, 7, 8, 10]] and extended.audit().ok
    assert sides(extended.extend(grown)) == sides(extended)
    with pytest.raises(ad.LeakageError, match="test does not follow train"):
        parts.extend(timed([1, 6, 5, 8], **old))
    with pytest.raises(ad.LeakageError, match="1 group in several parts"):
        parts.extend(timed([1, 2, 5, 8], **old | {"groups": list("abca")}))


@pytest.mark.slow
def test_an_adopted_time_split_is_extended_from_the_first_time_of_each_part():
    parts = timed([1, 5], id=[0, 1]).adopt(["train", "test"])
    assert sides(parts.extend(timed([1, 5, 4, 5, 9], id=list(range(5))))) == [[0, 2], [1, 3, 4], []]


@pytest.mark.parametrize(
    ("make", "table", "options", "message"),
    [
        (lambda v: v.rolling(1), {"time": "at"}, {}, "fixed period"),
        (lambda v: v.leave_last(per="user"), {"time": "at"}, {}, "push the one that was held out"),
        (
            lambda v: v.time_partition(test=0.3),
            {},
            {},
            'has a time, and the grown table has none(.|\n)*time="at"',
        ),
        (
            lambda v: v.time_partition(test=0.3),
            {"time": ["2024-01-01"] * 9},
            {},
            "has numbers, and the grown table dates",
        ),
        (lambda v: v.time_partition(test=0.3), {"time": "at"}, {"stratify": "user"}, "cannot be stratified"),
    ],
)
def test_what_cannot_be_extended_says_why(make, table, options, message):
    split = make(ad.load(RATINGS, id=range(9), time="at"))
    with pytest.raises(ad.InputError, match=message):
        split.extend(ad.load(RATINGS, id=range(9), **table), **options)


def test_a_random_split_is_not_extended_to_a_table_with_a_binding_time():
    parts = ad.load(RATINGS, id=range(9)).partition(test=0.3, seed=0)
    with pytest.raises(ad.InputError, match="ignores time"):
        parts.extend(ad.load(RATINGS, id=range(9), time="at"))


@pytest.mark.slow
def test_real_flights(real_data):
    file = real_data / "time/flights.csv.gz"
    flights = ad.load(file, time="sched_dep")
    parts = flights.time_partition(validation_from="2013-09-01", test_from="2013-11-01", gap="7d")
    assert [len(parts.validation()), *map(len, sides(parts))] == [10_359, 46_825, 12_120, 2_768]
    folds = flights.rolling(3, size="1mo", start="2013-10-01")
    assert [(len(f.train()), len(f.validation())) for f in folds] == [
        (54_032, 5_920),
        (59_952, 5_764),
        (65_716, 6_315),
    ]
    planes = ad.load(file, time="sched_dep", groups="tailnum", missing_groups="alone")
    new, known = (
        planes.time_partition(test_from="2013-11-01", may_share=shared) for shared in ((), "tailnum")
    )
    assert list(map(len, sides(new))) == [59_952, 138, 11_982] and len(known.test()) == 12_120
    assert all(split.audit().checks["time_order"].status == "ok" for split in (parts, folds, new, known))


@pytest.mark.slow
def test_real_ratings(real_data):
    parts = ad.load(real_data / "time/movielens.csv.gz", time="timestamp").leave_last(per="userId")
    assert len(parts.test()) == 889 and len(parts.test().to_arrow()["userId"].unique()) == 610
    assert parts.audit().facts["later_training_rows"] == 99_890


@pytest.mark.parametrize(("rows_of", "options"), [([0], {"time_end": "known"}), ([1], {"time": "shifted"})])
def test_within_one_source_the_held_out_sides_columns_count_too(rows_of, options):
    table = {"at": [1, 5], "known": [7, 7], "shifted": [101, 105]}
    train, test = ad.load(table, time="at").select(rows_of), ad.load(table, **{"time": "at", **options})
    assert ad.check(train=train, test=test.select([1 - rows_of[0]])).checks["time_order"].status == "failed"


def test_a_known_row_that_now_lies_past_the_cut_is_refused():
    parts = timed([1, 2, 9], id=[0, 1, 2]).time_partition(test_from=5)
    with pytest.raises(ad.LeakageError, match="reached by 1 known row"):
        parts.extend(timed([1, 6, 9], id=[0, 1, 2]))


@pytest.mark.slow
def test_an_extension_keeps_the_pause_of_an_adopted_split():
    parts = timed([1, 3, 5], id=[0, 1, 2]).adopt(["train", "left_out", "test"])
    first = parts.extend(timed([1, 3, 5, 2, 3], id=list(range(5))))
    assert sides(first.extend(timed([1, 3, 5, 2, 3, 4], id=list(range(6))))) == [[0, 3], [2], [1, 4, 5]]


@pytest.mark.slow
def test_a_nested_split_cannot_be_extended_into_the_time_of_the_outer_test():
    outer = timed([1, 2, 3, 9], id=[0, 1, 2, 3]).time_partition(test_from=9, gap=2)
    inner = outer.train().kfold(2, seed=0, may_share="at")
    for later in (7, 20):
        with pytest.raises(ad.LeakageError, match="must stay before test of"):
            inner.extend(timed([1, 2, 3, later], id=[0, 1, 2, 4]))
    assert inner.extend(timed([1, 2, 3, 6], id=[0, 1, 2, 4])).audit().ok


def test_leave_last_shares_the_key_that_was_read_from_its_column():
    parts = ad.load(RATINGS, time="at", groups={"person": "user"}).leave_last(per="user")
    assert rows(parts.test()) == [2, 3, 6] and parts.provenance()["may_share"] == ["person"]
