"""Tables of counts, as aner_db.spark loads them. Nothing here needs Spark."""

import pytest

import aner_db as ad

BUCKETS = "sha256(integer patient) % 12"


def counts(keys, name="patient", rows=None, **options):
    table = {name: list(keys), "rows": rows or [5 + key % 3 for key in keys]}
    return ad.load(table, groups=name, weight="rows", **options)


def visits_of(patients, **options):
    table = {"patient": [*patients, *patients], "visit": list(range(2 * len(patients)))}
    return ad.load(table, groups="patient", role="test", **options)


@pytest.mark.slow
def test_one_row_for_each_group_is_no_doubt(db):
    parts = counts(range(12), registry=db).partition(validation=0.25, test=0.25, seed=1, name="main")
    history = db.history("model")
    history.record_selection(db.split("main").validation())
    history.record_test(db.split("main").test())
    restored = ad.connect().restore_history(history.to_bytes())

    assert [subject.audit().verdict()[:3] for subject in (parts, restored)] == ["OK:", "OK:"]
    with pytest.warns(ad.LeakageWarning, match="every group has one row"):
        ad.load({"patient": [1, 2], "tokens": [5, 6]}, groups="patient", weight="tokens")


@pytest.mark.parametrize("options", [{}, {"id": "visit"}])
@pytest.mark.slow
def test_counts_and_rows_compare_by_their_groups(db, options):
    parts, history = counts(range(12), registry=db).partition(test=0.25, seed=1), db.history("model")
    history.record_fit(parts.train())

    with pytest.raises(ad.LeakageError, match="share 1 group"):
        history.record_test(visits_of([parts.train().groups()[0], 99], **options))
    history.record_test(visits_of(parts.test().groups().tolist(), **options))


def test_ids_against_counts_are_not_checked_and_need_a_group():
    audit = ad.check(train=visits_of([20, 21], id="visit"), test=counts(range(12)))
    assert (audit.checks["shared_rows"].status, audit.checks["shared_groups"].status) == ("not checked", "ok")

    with pytest.raises(ad.InputError, match="only one side has ids"):
        ad.require_disjoint(counts(range(12)), visits_of([20, 21], id="visit", may_share="patient"))


@pytest.mark.parametrize(
    "name",
    ["patient", "sha256(integer patient) % 24", "sha256(text patient) % 12", "sha256(integer visit) % 12"],
)
def test_buckets_compare_only_with_the_same_buckets(name):
    buckets, others = counts(range(6), BUCKETS), counts(range(6, 12), name)

    for pair in ((buckets, others), (others, buckets)):
        with pytest.raises(ad.GroupError, match="buckets compare only with the same buckets"):
            ad.require_disjoint(*pair)
    ad.require_disjoint(buckets, counts(range(6, 12), BUCKETS))


@pytest.mark.slow
def test_a_history_refuses_plain_keys_after_buckets(db):
    history = db.history("model")
    history.record_fit(counts(range(6), BUCKETS))

    with pytest.raises(ad.GroupError, match="buckets"):
        history.record_test(visits_of([100, 101]))
    with pytest.raises(ad.LeakageError):
        history.record_test(counts(range(5, 12), BUCKETS))


@pytest.mark.slow
def test_counts_are_extended_by_their_groups(db):
    first = counts(range(12), registry=db).partition(test=0.25, seed=1)
    [gone, *kept] = first.test().groups().tolist()

    second = first.extend(counts([key for key in range(30) if key != gone], rows=[2] * 29))
    third = second.extend(counts(range(30), rows=[900 if key == gone else 1 for key in range(30)]))

    assert set(kept) <= set(second.test().groups()) <= set(third.test().groups()) - {gone}
    assert gone in third.test().groups()
    assert set(first.train().groups()) <= set(third.train().groups())
    assert (second.provenance()["rows_added"], second.provenance()["rows_removed"]) == (18, 1)


@pytest.mark.parametrize(
    ("split", "reason"),
    [
        (lambda data: data.partition(test=0.25, seed=1, group_aware=False), "keeps no key apart"),
        (lambda data: data.adopt(["train", "test", "left_out"] * 4), "leaves some out"),
    ],
)
def test_counts_that_their_groups_do_not_place_are_not_extended(split, reason):
    with pytest.raises(ad.InputError, match=reason):
        split(counts(range(12))).extend(counts(range(20)))


def test_a_count_of_zero_fills_no_part():
    with pytest.raises(ad.InfeasibleError, match="has rows in"):
        counts(range(12), rows=[4, 4] + [0] * 10).kfold(3, seed=1)

    table = {"patient": range(12), "y": list("aabbbbbbaaaa"), "rows": [4] * 8 + [0] * 4}
    with pytest.raises(ad.InfeasibleError, match='class "a" in every part'):
        ad.load(table, groups="patient", label="y", weight="rows").kfold(3, seed=1)
