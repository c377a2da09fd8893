"""load, assign and rows."""

import csv
from collections import Counter

import pytest

import aner_db as ad

pytestmark = pytest.mark.slow


def mapping(frame, key, value):
    """Fails if a key has two values."""
    pairs = frame.select(key, value).distinct().collect()
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def roles(parts):
    return {key: view.role() for view in (parts.train(), parts.test()) for key in view.groups()}


def numbered(spark, rows, groups):
    return spark.range(0, rows, numPartitions=4).selectExpr(
        "id", f"pmod(xxhash64(id), {groups}) AS patient", "int(sqrt(pmod(xxhash64(id, 1), 9))) AS y"
    )


@pytest.fixture(scope="module")
def visit_parts(ads, visits_frame):
    return ads.load(visits_frame, groups="patient", label="diagnosis").partition(test=0.25, seed=3)


def test_the_split_is_that_of_a_local_load_of_the_counts(ads, visits_frame, visit_parts, fixtures):
    with (fixtures / "visits.csv").open() as file:
        cells = Counter((line["patient"], line["diagnosis"]) for line in csv.DictReader(file))
    table = [{"patient": p, "diagnosis": d, "rows": cells[p, d]} for p, d in sorted(cells)]
    local = ad.load(table, groups="patient", label="diagnosis", weight="rows").partition(test=0.25, seed=3)

    assigned = ads.assign(visit_parts, visits_frame)

    assert (visit_parts.name, visit_parts.fingerprint()) == (local.name, local.fingerprint())
    assert visit_parts.audit().verdict().startswith("OK")
    assert assigned.columns == [*visits_frame.columns, "role"]
    assert mapping(assigned, "patient", "role") == roles(local)
    assert ads.rows(visit_parts.test(), visits_frame).count() == local.test().weights().sum()


@pytest.mark.parametrize("keys", [{"groups": "patient"}, {"groups": "patient", "buckets": 16}])
def test_no_layout_changes_the_split(ads, spark, visits_frame, keys, tmp_path):
    visits_frame.write.partitionBy("site").parquet(str(tmp_path / "visits"))
    files = sorted(map(str, tmp_path.glob("visits/*/*.parquet")), reverse=True)
    on_one_executor = visits_frame.orderBy("pulse").coalesce(1)

    found = {
        ads.load(frame, label="diagnosis", **keys).partition(test=0.25, seed=3).fingerprint()
        for frame in (visits_frame, on_one_executor, spark.read.parquet(*files).repartition(5))
    }

    assert len(found) == 1


def test_a_million_groups_are_whole_and_each_class_is_within_a_tenth_of_a_point(ads, spark):
    frame = spark.range(0, 2_500_000, numPartitions=4).selectExpr(
        "if(id < 1000000, id, bigint(pow(pmod(xxhash64(id), 1000000) / 1e6, 3) * 1e6)) AS patient"
    )
    frame = frame.selectExpr("patient", "int(log2(1 + pmod(xxhash64(patient), 255))) AS y")
    data = ads.load(frame, groups="patient", label="y")

    assigned = ads.assign(data.partition(validation=0.1, test=0.2, seed=1), frame)
    cells = assigned.groupBy("y", "role").agg({"patient": "count"}).collect()

    assert assigned.select("patient", "role").distinct().count() == len(data) == 1_000_000
    assert len(cells) == 8 * 3
    for y, role, rows in cells:
        share = rows / sum(line[2] for line in cells if line.y == y)
        assert share == pytest.approx({"train": 0.7, "validation": 0.1, "test": 0.2}[role], abs=0.001)


def test_a_history_of_a_spark_part_guards_local_views(ads, visits_frame, db, fixtures):
    parts = ads.load(visits_frame, groups="patient", registry=db).partition(test=0.25, seed=3)
    buckets = ads.load(visits_frame, groups="patient", buckets=16, registry=db).partition(test=0.25, seed=3)
    local = ad.load(fixtures / "visits.csv", groups="patient", id="visit")
    is_test = [roles(parts)[patient] == "test" for patient in local.groups()]
    db.history("plain").record_fit(parts.train())
    db.history("buckets").record_fit(buckets.train())

    with pytest.raises(ad.LeakageError, match="share 1 group"):
        db.history("plain").record_test(local.select([is_test.index(False)]))
    with pytest.raises(ad.GroupError, match="buckets"):
        db.history("buckets").record_test(local.select(is_test))
    with pytest.raises(ad.GroupError, match="buckets"):
        db.history("buckets").record_test(ads.load(visits_frame, groups="patient", buckets=32))
    db.history("plain").record_test(local.select(is_test))
    db.history("buckets").record_test(buckets.test())
    assert db.audit().verdict().startswith("OK")


def test_two_frames_with_one_table_of_counts_are_split_by_their_keys(ads, spark):
    first, second = (spark.range(40).selectExpr("id % 10 AS patient", f"id + {n} AS x") for n in (0, 100))
    parts, again = (ads.load(f, groups="patient").partition(test=0.3, seed=1) for f in (first, second))
    other = ads.load(second, groups="patient").partition(test=0.3, seed=2)

    assert mapping(ads.assign(parts, second), "patient", "role") == roles(again)
    with pytest.raises(ad.LeakageError):
        ad.require_disjoint(parts.train(), other.test())


def test_a_reopened_split_needs_no_data(ads, visits_frame, db):
    for name, keys in {"plain": {"groups": "patient"}, "buckets": {"id": ("patient", "visit")}}.items():
        parts = ads.load(visits_frame, registry=db, **keys).partition(test=0.25, seed=3, name=name)

        found = ads.rows(ad.connect(db.path).split(name).test(), visits_frame)

        assert found.columns == visits_frame.columns
        assert found.count() == parts.test().weights().sum() == 60


def test_a_new_key_is_an_error_until_the_split_is_extended(ads, visits_frame, visit_parts):
    grown = visits_frame.union(visits_frame.replace("p01", "new").replace("severe", "healthy"))

    for call in (lambda: ads.assign(visit_parts, grown), lambda: ads.rows(visit_parts.train(), grown)):
        with pytest.raises(ad.InputError, match=r'(?s)1 key that .* does not know.*"new".*extend'):
            call()
    extended = visit_parts.extend(ads.load(grown, groups="patient", label="diagnosis"))

    found = mapping(ads.assign(extended, grown), "patient", "role")
    assert found == {"new": found["new"], **roles(visit_parts)}


def test_a_key_that_appears_after_the_call_fails_the_action(ads, spark, tmp_path):
    path = tmp_path / "keys.csv"
    path.write_text("1\n1\n2\n2\n3\n3\n")
    frame = spark.read.csv(str(path), schema="patient int")
    parts = ads.load(frame, groups="patient").partition(test=0.3, seed=1)
    train, assigned = ads.rows(parts.train(), frame), ads.assign(parts, frame)

    path.write_text("1\n1\n2\n2\n3\n4\n")

    for found in (train, assigned.where("role = 'train'")):
        with pytest.raises(Exception, match="did not have when it was counted"):
            found.count()


def test_the_loaded_frame_is_not_counted_again(ads, spark, visits_frame, monkeypatch):
    frame = visits_frame.select("*")
    data = ads.load(frame, groups="patient", label="diagnosis")
    few = ads.load(frame.where("patient < 'p30'"), groups="patient").partition(test=0.2, seed=1)
    parts = data.partition(test=0.2, seed=1)
    monkeypatch.setattr("aner_db.spark.transfer.count_values", None)

    assert ads.rows(parts.test(), frame).count() == parts.test().weights().sum()
    with pytest.raises(ad.InputError, match=f"{60 - few.view().groups().size} keys that .* does not know"):
        ads.assign(few, frame)


def test_new_keys_fall_into_known_buckets(ads, spark):
    data = ads.load(numbered(spark, 600, 50), id="id", label="y")
    parts = data.partition(test=0.2, seed=1)

    assigned = ads.assign(parts, numbered(spark, 20_000, 50))
    sizes = assigned.groupBy(assigned.id < 600, "role").count().collect()

    assert data.group_names() == ["sha256(integer id) % 4096"]
    assert data.weights().sum() == 600
    assert {(old, role): rows for old, role, rows in sizes} == {
        (True, "train"): 480,
        (True, "test"): 120,
        (False, "train"): pytest.approx(0.8 * 19_400, abs=400),
        (False, "test"): pytest.approx(0.2 * 19_400, abs=400),
    }


def test_folds_and_their_repeats(ads, visits_frame, visit_parts):
    folds = visit_parts.view().kfold(3, seed=1, repeats=2)

    found = mapping(ads.assign(folds, visits_frame, repeat=1), "patient", "fold")

    assert found == {key: fold.index for fold in folds if fold.repeat for key in fold.validation().groups()}
    with pytest.raises(ad.InputError, match="repeat="):
        ads.assign(folds, visits_frame)
    with pytest.raises(ad.InputError, match="no repeat 1"):
        ads.assign(visit_parts, visits_frame, repeat=1)


@pytest.mark.parametrize("buckets", [None, 16])
def test_inner_folds_refuse_the_rows_of_the_outer_test(ads, visits_frame, buckets):
    parts = ads.load(visits_frame, groups="patient", buckets=buckets).partition(test=0.25, seed=3)
    folds = parts.train().kfold(3, seed=1)

    with pytest.raises(ad.InputError, match=r"rows\(split.view\(\), frame\)"):
        ads.assign(folds, visits_frame)
    inner = ads.assign(folds, ads.rows(folds.view(), visits_frame))

    assert inner.where("fold != 0").count() == folds.fold(0).train().weights().sum()


def test_several_keys_and_rows_that_are_left_out(ads, spark):
    frame = spark.range(144).selectExpr("id % 6 AS drug", "concat('c', id div 6 % 6) AS cell")
    data = ads.load(frame, groups=["drug", "cell"])
    parts = data.cold_start(test=0.5, seed=1)

    assigned = ads.assign(parts, frame)

    assert dict(assigned.groupBy("role").count().collect()) == {"train": 36, "test": 36, "left_out": 72}
    assert all(mapping(assigned.where("role != 'left_out'"), key, "role") for key in ("drug", "cell"))
    with pytest.raises(ad.InputError, match="buckets are for one key"):
        ads.load(frame, groups=["drug", "cell"], buckets=8)


def test_a_view_of_some_classes_of_a_group_is_joined_on_the_label_too(ads, spark):
    frame = numbered(spark, 300, 10)
    data = ads.load(frame, groups="patient", label="y")

    found = ads.rows(data.select(data.labels() == 1), frame)

    assert sorted(found.collect()) == sorted(frame.where("y = 1").collect())


def test_a_local_split_is_applied_by_groups_or_ids(ads, visits_frame, fixtures):
    path = fixtures / "visits.csv"
    grouped = ad.load(path, groups="patient").partition(test=0.25, seed=3)
    timed = ad.load(path, groups="patient", id="visit", time="age").time_partition(test=0.25)
    later = visits_frame.replace("v001", "v999")

    assert mapping(ads.assign(grouped, later), "patient", "role") == roles(grouped)
    assert {row.visit for row in ads.rows(timed.test(), visits_frame).collect()} == set(timed.test().ids())
    with pytest.raises(ad.InputError, match="v999"):
        ads.assign(timed, later)
    with pytest.raises(ad.InputError, match="cannot be recognised"):
        ads.assign(ad.load(path, groups="patient").partition(test=0.2, seed=1, group_aware=False), later)


def test_folds_that_leave_rows_out(ads, spark):
    table = {"id": range(8), "site": [1, 1, 2, 2, 3, 3, None, None], "day": range(8)}
    by_site = ad.load(table, id="id", groups="site", missing_groups="alone").leave_one_out()

    assert mapping(ads.assign(by_site, spark.range(8)), "id", "fold") == dict(
        enumerate([0, 0, 1, 1, 2, 2, None, None])
    )
    with pytest.raises(ad.InputError, match="one column cannot describe"):
        ads.assign(ad.load(table, id="id", time="day").rolling(1), spark.range(8))


def test_a_column_is_never_overwritten(ads, visits_frame, visit_parts):
    frame = visits_frame.withColumnRenamed("site", "Role")

    with pytest.raises(ad.InputError, match='has a column "Role" already'):
        ads.assign(visit_parts, frame)
    assert ads.assign(visit_parts, frame, column="a.`b`").columns == [*frame.columns, "a.`b`"]


@pytest.mark.parametrize("buckets", [None, 4])
@pytest.mark.parametrize(
    ("key", "label"), [("a.b `c`, d) % 1", "rows"), ("meta.user id", "count"), ("tags.user", "*")]
)
def test_odd_names_and_paths(ads, spark, key, label, buckets):
    names = ["a.b `c`, d) % 1", "meta", "tags", label]
    made = ["id % 12", "named_struct('user id', id % 12)", "map('user', id % 12)", "id div 12 % 2"]
    frame = spark.range(48).selectExpr(*made).toDF(*names)
    parts = ads.load(frame, groups=key, label=label, buckets=buckets).partition(test=0.25, seed=1)

    found = ads.rows(parts.test(), frame)

    assert (found.columns, found.count()) == (names, parts.test().weights().sum())
    assert parts.audit().conclusive


def test_arguments_that_cannot_be_used(ads, spark, visits_frame, visit_parts):
    frame = visits_frame
    calls = {
        "need a key": lambda: ads.load(frame, label="diagnosis"),
        "must be a Spark DataFrame": lambda: ads.load({"a": [1]}, groups="a"),
        'did you mean "patient"': lambda: ads.load(frame, groups="patiant"),
        "must name columns": lambda: ads.load(frame, groups=frame.patient),
        "named twice": lambda: ads.load(frame, groups=["patient", "Patient"]),
        "at least 2": lambda: ads.load(frame, groups="patient", buckets=1),
        "cannot tell apart": lambda: ads.load(frame.select("site", "site"), groups="site"),
        "has no rows": lambda: ads.load(frame.limit(0), groups="patient"),
        "not a whole number": lambda: ads.load(frame, groups="patient", label="marker"),
        "must be unique": lambda: ads.load(frame, groups="site", id="patient"),
        "is a stream": lambda: ads.load(spark.readStream.format("rate").load(), groups="value"),
        r"call rows\(view, frame\)": lambda: ads.assign(visit_parts.train(), frame),
        'no column "patient"': lambda: ads.assign(visit_parts, frame.drop("patient")),
    }
    for message, call in calls.items():
        with pytest.raises(ad.InputError, match=message):
            call()
    assert ads.assign(visit_parts, frame.limit(0)).select("role").collect() == []


def test_keys_that_keep_nothing_together_are_doubted(ads, visits_frame):
    numbers = visits_frame.selectExpr("monotonically_increasing_id() AS n")
    for message, load in {
        "every group has one row": lambda: ads.load(visits_frame, groups="visit"),
        "monotonically_increasing_id": lambda: ads.load(numbers, id="n"),
    }.items():
        with pytest.warns(ad.LeakageWarning, match=message):
            data = load()
        assert data.partition(test=0.2, seed=1).audit().verdict().startswith("DOUBTFUL")


def test_the_examples_of_the_manual(spark, tmp_path, monkeypatch):
    from test_docs import test_examples

    test_examples("spark", tmp_path, monkeypatch)
