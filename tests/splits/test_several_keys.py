"""Several keys, chains of linked rows, keys that may be shared, and cold starts."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import contents, lines, rows, sides

import aner_db as ad

CHAIN = {"k": list("uvwxyz"), "patient": list("abbcde"), "device": [1, 1, 2, 2, 3, 4]}
GRID = {"drug": [d for d in "abcd" for _ in range(4)], "cell": list("wxyz") * 4}

pytestmark = pytest.mark.filterwarnings("ignore:every group has one row")


def chain(**options):
    return ad.load(CHAIN, **{"groups": ["patient", "device"], "id": "k", **options})


@pytest.mark.parametrize("seed", range(4))
def test_linked_rows_move_together(seed):
    assert sides(chain().partition(test=1 / 3, seed=seed)) == [[0, 1, 2, 3], [4, 5], []]


def test_the_order_of_the_keys_changes_no_row(fixtures):
    splits = [
        ad.load(fixtures / "admissions.csv", groups=keys).partition(test=0.3, seed=5)
        for keys in (["patient", "device"], ["device", "patient"], "device")
    ]
    assert len({split.fingerprint() for split in splits}) == 1  # each patient has one device
    assert splits[0].name != splits[2].name


def test_rows_without_a_key_are_linked_to_nothing():
    data = ad.load({"g": ["a"] * 4 + [None] * 4}, groups="g", missing_groups="alone")
    tests = {tuple(rows(data.partition(test=0.25, seed=seed).test())) for seed in range(12)}
    assert len(tests) > 2 and all(len(test) == 2 and min(test) >= 4 for test in tests)
    assert data.groups().tolist() == ["a"] * 4 + [None] * 4


def test_a_view_names_its_keys():
    data = chain()
    assert data.group_names() == ["patient", "device"] and data.groups("device").tolist() == CHAIN["device"]
    with pytest.raises(ad.InputError, match=r'2 keys of groups.*\n.*groups\("patient"\)'):
        data.groups()
    with pytest.raises(ad.InputError, match=r'"site", which is no key.*\n.*"patient", "device"'):
        data.groups("site")
    assert data.with_groups({"pair": ("patient", "device")}).group_names() == ["pair"]


@pytest.mark.parametrize("call", [lambda v: v.partition(test=0.25, seed=0), lambda v: v.kfold(2, seed=0)])
def test_one_long_chain_is_refused_with_its_share_and_the_remedies(db, call):
    data = ad.load(GRID, groups=["drug", "cell"], registry=db)
    before = contents(db)
    with pytest.raises(ad.InfeasibleError, match=r"100.0% of the rows(.|\n)*may_share=.*cold_start\(\)"):
        call(data)
    assert contents(db) == before


def test_a_chain_may_not_quietly_shrink_the_test_part():
    links = {
        "a": [n // 2 for n in range(90)] + [*range(100, 110)],
        "b": [(n + 1) // 2 for n in range(90)] + [*range(100, 110)],
    }
    data = ad.load(links, groups=["a", "b"])
    with pytest.raises(ad.InfeasibleError, match=r"90\.0% of the rows"):
        data.partition(test=0.2, seed=0)
    assert len(data.partition(test=0.1, seed=0).test()) == 10


@pytest.mark.parametrize("keep", ["random", "most"])
def test_a_cold_start_leaves_out_the_rows_that_join_two_parts(keep):
    parts = ad.load(GRID, groups=["drug", "cell"]).cold_start(test=0.5, seed=1, keep=keep)
    assert list(map(len, sides(parts))) == [4, 4, 8] and parts.left_out().role() == "unassigned"
    assert all(not set(parts.train().groups(key)) & set(parts.test().groups(key)) for key in GRID)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ad.load(GRID).cold_start(test=0.5, seed=0), "needs keys to keep apart"),
        (lambda: chain().cold_start(test=0.5, seed=0, keep="all"), "keep must be"),
        (
            lambda: chain().partition(test=0.5, seed=0, may_share="patinet"),
            'names "patinet", which is no key',
        ),
        (lambda: chain().partition(test=0.5, seed=0, may_share="k"), 'names "k", which is no key'),
        (lambda: ad.check(train=chain(), test=chain(), may_share=["site"]), 'names "site"'),
    ],
)
def test_bad_requests_about_keys(call, message):
    with pytest.raises(ad.InputError, match=message):
        call()


def test_adopt_checks_every_key_but_those_that_may_be_shared():
    roles = ["train", "train", "train", "test", "test", "left_out"]
    with pytest.raises(ad.LeakageError, match=r'1 group in several parts.\n.*groups 2 of "device"'):
        chain().adopt(roles)
    parts = chain().select([5, 4, 3, 2, 1, 0]).adopt(roles[::-1], may_share="device")
    assert sides(parts) == [[0, 1, 2], [3, 4], [5]]


@pytest.fixture(scope="module")
def shared():
    """Device 2 is on both sides."""
    db = ad.connect()
    return db, chain(registry=db).adopt(["train"] * 3 + ["test"] * 3, may_share="device", name="main")


def test_an_audit_counts_what_may_be_shared(shared):
    db, _ = shared
    audit = db.split("main").audit()
    assert audit.ok and audit.checks["shared_groups"].status == "ok"
    assert audit.checks["shared_groups"].note == (
        'no value of "patient" is on two sides; "device" may be shared, with 1 value on two sides'
    )
    found = audit.shared("train", "test")
    assert (found.groups, len(found.affected)) == (1, 0) and 'May be shared: "device".' in audit.verdict()
    assert [key["shared"] for key in json.loads(json.dumps(audit.to_dict()))["keys"]] == [1, 0]
    assert lines(db, "SELECT key_name, key, may_share FROM split_keys WHERE row_id = 3 ORDER BY ALL") == [
        ("device", "2", True),
        ("patient", "c", False),
    ]


def test_a_history_accepts_that_overlap_and_no_other(shared):
    db, parts = shared[0], shared[0].split("main")
    history = db.history("accepts")
    history.record_fit(parts.train())
    history.record_test(parts.test().select([0, 1]))
    assert lines(db, "SELECT times_tested, times_fitted FROM test_uses") == [(1, 0)]
    assert "1 value on two sides" in history.audit().checks["shared_groups"].note
    whole = parts.view()
    with pytest.raises(ad.LeakageError, match=r'groups 2 (.|\n)*If "device" may be on both sides'):
        history.record_test(whole.select([3]))  # the same row, without the split's leave
    restored = ad.connect().restore_history(history.to_bytes())
    restored.record_fit(whole.select([2]))
    with pytest.raises(ad.LeakageError, match='groups "c"'):
        restored.record_fit(
            ad.load({"k": ["n"], "patient": ["c"], "device": [9]}, groups=["patient", "device"], id="k")
        )


def test_the_side_that_is_further_held_out_decides():
    plain, sharing = chain(), chain(may_share="device")
    allowed = ad.check(train=plain.select([2]), test=sharing.select([3]))
    assert allowed.ok and not len(allowed.shared("test", "train").affected)
    assert ad.check(train=plain.select([2]), test=plain.select([3]), may_share="device").ok
    audit = ad.check(train=sharing.select([2]), test=plain.select([3]))
    assert audit.checks["shared_groups"].samples == [2] and not audit.ok


def test_leave_to_share_does_not_pass_to_another_key(shared):
    test = shared[1].test().with_groups({"patient": "patient", "device": [7, 7, 7]})
    train = shared[1].train().with_groups({"patient": "patient", "device": [7, 8, 8]})
    with pytest.raises(ad.LeakageError, match="groups 7"):
        ad.require_disjoint(train, test)
    ad.require_disjoint(shared[1].test(), shared[1].train().with_groups(["patient", "device"]))


def later(**options):
    table = {"k": ["m", "n"], "patient": ["x", "x"], "device": [None, None]}
    return ad.load(table, **{"id": "k", "groups": "patient", **options})


def test_a_key_on_one_side_is_an_error_unless_it_may_be_shared():
    with pytest.raises(ad.GroupError, match='only one side has the key "device"'):
        ad.check(train=chain(), test=later())
    check = ad.check(train=chain(), test=later(may_share="device")).checks["shared_groups"]
    assert check.status == "ok" and '"device" may be shared' in check.note


@pytest.mark.slow
def test_a_key_that_all_held_out_rows_lack_is_not_checked():
    test = later(groups={"patient": "patient", "device": "device"}, missing_groups="alone")
    history = ad.connect().history("model")
    history.record_fit(chain())
    history.record_test(test)
    for audit in (
        ad.check(train=chain(), test=test),
        ad.connect().restore_history(history.to_bytes()).audit(),
    ):
        check = audit.checks["shared_groups"]
        assert check.status == "not checked" and 'all rows of one side lack "device"' in check.note
        assert [(key["name"], key["without_key"]) for key in audit.facts["keys"]] == [
            ("device", 2),
            ("patient", 0),
        ]


@pytest.mark.slow
def test_a_stored_split_counts_the_held_out_rows_without_a_key():
    data = ad.load({"g": ["a", "a", "b", None, None]}, groups="g", missing_groups="alone")
    some, none = (
        data.adopt(["train"] * n + ["test"] * (5 - n)).audit().checks["shared_groups"] for n in (2, 3)
    )
    assert (some.status, none.status) == ("ok", "not checked") and "missing on 2 held-out rows" in some.note


def test_a_benchmark_without_groups_in_another_namespace_is_recorded():
    history = ad.connect().history("model")
    history.record_fit(chain(namespace="corpus"))
    history.record_test(ad.load({"question": ["why?"]}, namespace="benchmark"))
    audit = history.audit()
    assert audit.ok and audit.checks["shared_groups"].status == "not checked" and not audit.conclusive


def grown(patient, device, **options):
    table = {
        "k": [*CHAIN["k"], "n"],
        "patient": [*CHAIN["patient"], patient],
        "device": [*CHAIN["device"], device],
    }
    return ad.load(table, **{"groups": ["patient", "device"], "id": "k", **options})


def test_an_extension_follows_every_key_that_is_kept_apart():
    parts = chain().partition(test=1 / 3, seed=0)
    assert rows(parts.extend(grown("new", 3)).test()) == [4, 5, 6]
    with pytest.raises(ad.LeakageError, match="would span two parts"):
        parts.extend(grown("a", 3))
    with pytest.raises(ad.InputError, match='may share "device", and the split'):
        parts.extend(grown("a", 3, may_share="device"))


def test_an_extension_shares_what_its_split_does(shared):
    extended = shared[1].extend(grown("a", 4))
    assert rows(extended.train()) == [0, 1, 2, 6] and extended.provenance()["may_share"] == ["device"]
    with pytest.raises(ad.InputError, match="no key or time of that name"):
        shared[1].extend(grown("a", 4, groups="patient"))


def test_an_export_lists_every_key_and_the_rows_left_out(tmp_path):
    parts = ad.load(GRID, groups=["drug", "cell"]).cold_start(test=0.5, seed=1)
    parts.export(tmp_path)
    listed = pq.read_table(tmp_path / "memberships.parquet").to_pydict()
    assert (listed["key.drug"], listed["key.cell"]) == (GRID["drug"], GRID["cell"])
    assert [row for row, role in enumerate(listed["role"]) if role == "left_out"] == rows(parts.left_out())
    with pytest.raises(ad.InputError, match="cannot be extended(.|\n)*fractions could not be kept"):
        parts.extend(parts.view())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "keys", "least"),
    [("groups/InstEval.csv", ["s", "d"], 0.88), ("time/movielens.csv.gz", ["userId", "movieId"], 0.75)],
)
@pytest.mark.filterwarnings("ignore::aner_db.LeakageWarning")
def test_cold_starts_of_real_ratings(real_data, file, keys, least):
    data = ad.load(real_data / file, groups=keys)
    for keep, low, high in (("random", 0.5, 0.62), ("most", least, 1)):
        parts = data.cold_start(test=0.2, seed=0, keep=keep)
        train, test = len(parts.train()), len(parts.test())
        assert abs(test / (train + test) - 0.2) <= 0.01 and low <= (train + test) / len(data) <= high
        assert not any(np.intersect1d(parts.train().groups(k), parts.test().groups(k)).size for k in keys)
        assert parts.audit().checks["shared_groups"].status == "ok"


def test_composite_keys_that_look_alike_across_sources_are_not_passed():
    train, test = (
        ad.load({"site": [site] * 2, "number": [number] * 2}, groups={"visit": ("site", "number")})
        for site, number in (("north", 7), ("North ", "007"))
    )
    with pytest.warns(ad.LeakageWarning, match="count as different keys"):
        assert ad.check(train=train, test=test).checks["shared_groups"].status == "not checked"


def test_a_key_that_only_another_namespace_lacks_is_not_checked():
    audit = ad.check(train=chain(), test=later(namespace="elsewhere"))
    assert {key["name"]: key["rule"] for key in audit.facts["keys"]} == dict.fromkeys(
        ["device", "patient"], "not compared"
    )
    assert audit.checks["shared_groups"].status == "not checked"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("last_key", "ids", "status"), [(None, {}, "not checked"), ("d", {}, "ok"), (None, {"id": "n"}, "ok")]
)
def test_rows_that_lack_a_key_in_two_sources_are_not_said_to_differ(last_key, ids, status):
    columns, history = {"groups": "g", "missing_groups": "alone", **ids}, ad.connect().history("model")
    history.record_fit(ad.load({"g": ["a", "a", None], "n": [1, 2, 3]}, **columns))
    history.record_test(ad.load({"g": ["c", "c", last_key], "n": [4, 5, 6]}, **columns))
    checks = history.audit().checks
    assert (checks["shared_rows"].status, checks["shared_groups"].status) == (status, "ok")


@pytest.mark.slow
def test_a_shared_key_is_not_said_to_lack_rows(tmp_path):
    db = ad.connect()
    history = db.history("model")
    history.record_fit(ad.load({"g": ["a", "a", "b"], "n": [1, 2, 3]}, groups="g"))
    history.record_test(ad.load({"g": ["a", "a", "c"], "n": [4, 5, 6]}, groups="g", may_share="g"))
    db.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "no ids or groups to compare them by" in page
    assert "rows that lack a key" not in page
