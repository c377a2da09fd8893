"""The database refuses, and the audits find, what trains on the future, shares a key or frees too much."""

import shutil

import duckdb
import pytest
from support import Tamper, client, lines, row_set_of

import aner_db as ad

TIMES = "(SELECT first_of_kind(keys, 'time') FROM keyed_sets LIMIT 1)"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Row r is at time r, and rows 0 and 5 have one device. History 1 is "model", and 2 is "freed"."""
    db = ad.connect(tmp_path_factory.mktemp("time_guards") / "study.duckdb")
    table = {"at": range(8), "patient": list("abccdeff"), "device": list("pqrstpuu")}
    data = ad.load(
        {k: list(v) for k, v in table.items()}, time="at", groups=["patient", "device"], registry=db
    )
    data.time_partition(test_from=6, gap=1, name="main")
    data.rolling(2, size=1, start=4, may_share="device", name="rolling")
    db.history("model").record_fit(data.select([2, 3]))
    db.history("model").record_test(data.select([6, 7]))
    db.history("freed").reserve(data.select([4, 5]))
    db.history("freed").release(data.select([4]))
    db.history("freed").record_fit(data.select([4]))
    return db


class Hand:
    def __init__(self, connection):
        self.run, self.next = connection.execute, 100

    def keyed_set(self, rows, terms="[]", keys="keys"):
        self.next += 1
        self.run("INSERT INTO row_sets VALUES (?, 1, ?, ?)", [self.next, str(self.next), len(rows)])
        self.run("INSERT INTO row_set_words VALUES (?, 0, ?)", [self.next, sum(1 << row for row in rows)])
        self.run(
            f"INSERT INTO keyed_sets SELECT {self.next}, 'f', 1, {self.next}, '', {keys}, {terms} FROM "
            "keyed_sets LIMIT 1"
        )
        return self.next

    def prove(self, seen, held_out, *rules):
        for rule in rules:
            table, more = ("time_proofs", "") if rule == "time_order" else ("proofs", f", '{rule}'")
            self.run(f"INSERT INTO {table} VALUES ({held_out}, {seen}{more})")

    def of_step(self, history, step):
        return self.run(
            "SELECT keyed_set_id FROM uses WHERE history_id = ? AND step = ?", [history, step]
        ).fetchone()[0]

    def use(self, history, step, purpose, keyed_set):
        self.run(
            "INSERT INTO uses VALUES (?, ?, ?, ?, 'unassigned', false, ?, NULL, NULL, NULL, NULL, "
            "'2030-01-01', NULL)",
            [history, step, f"use {step}", purpose, keyed_set],
        )

    def split(self, rules="rules", **parts):
        self.run(
            f"INSERT INTO splits SELECT * REPLACE (9 AS split_id, 'new' AS uid, 'new' AS name, {rules} "
            "AS rules) FROM splits LIMIT 1"
        )
        self.run(
            "INSERT INTO parts SELECT 9, 0, NULL, unnest(?), unnest(?)", [list(parts), list(parts.values())]
        )


@pytest.fixture
def hand(stored):
    with client(stored) as connection:
        connection.begin()
        yield Hand(connection)
        connection.rollback()


def refused(reason):
    return pytest.raises(duckdb.Error, match=f"aner_db refuses: .*{reason}")


@pytest.mark.slow
def test_a_test_of_the_past_has_no_proof(hand):
    with refused("is out of time order with .* start at 1, and the others last until 3"):
        hand.prove(hand.of_step(1, 1), hand.keyed_set([1, 7]), "apart", "time_order")


def test_a_use_needs_the_proof_of_each_rule(hand):
    fitted, past, future = hand.of_step(1, 1), hand.keyed_set([1]), hand.keyed_set([4])
    hand.prove(fitted, future, "apart", "time_order")
    hand.use(1, 3, "test", future)
    hand.prove(fitted, past, "apart", "other_rows")
    with refused(r"step 4 \(test\) may leak: no proof keeps it in time order with step 1"):
        hand.use(1, 4, "test", past)


def test_the_proof_of_a_release_does_not_stand_for_that_of_a_fit(hand):
    sharing = hand.keyed_set([5])
    hand.prove(hand.of_step(1, 1), sharing, "other_rows", "time_order")
    with refused("no proof keeps it apart from step 1"):
        hand.use(1, 3, "test", sharing)


@pytest.mark.parametrize("line", ["(500, 1)", "(1, 500)"])
def test_a_proof_of_order_cannot_wait_for_its_keyed_sets(hand, line):
    with refused("needs two stored keyed sets"):
        hand.run(f"INSERT INTO time_proofs VALUES {line}")


def test_a_second_key_cannot_be_shared_unless_the_held_out_side_says_so(hand):
    sharing = "[('may_share', 'device', NULL)]"
    hand.prove(hand.keyed_set([0]), hand.keyed_set([5], sharing), "apart")
    with refused("shares groups with"):
        hand.prove(hand.keyed_set([0], sharing), hand.keyed_set([5]), "apart")


@pytest.mark.parametrize("gap", ["1", "soon", "-9"])
def test_a_gap_binds_and_one_that_is_no_duration_lets_nothing_pass(hand, gap):
    with refused("out of time order"):
        hand.prove(hand.of_step(1, 1), hand.keyed_set([4], f"[('time_order', NULL, '{gap}')]"), "time_order")


def test_a_key_cannot_pose_as_the_time(hand):
    posing = hand.keyed_set([7], keys="[('time', 'at', first_of_kind(keys, 'group'), false)]")
    with refused("cannot be compared|out of time order"):
        hand.prove(hand.of_step(1, 1), posing, "time_order")


@pytest.mark.parametrize(
    "changes",
    [
        {"terms": "[('time_order', NULL, NULL), ('time_order', NULL, '5')]"},
        {"terms": "[('may_share', NULL, NULL)]"},
        {
            "keys": "keys || list_transform(of_kind(keys, 'time'), lambda k: struct_update(k, name := "
            "'other'))"
        },
        {"keys": "list_transform(keys, lambda k: struct_update(k, is_partial := true))"},
        {"keys": f"[('time_end', 'at', {TIMES}, false)]"},
        {"keys": "[('group', 'g', NULL, false)]"},
    ],
)
def test_times_and_terms_must_be_well_formed(hand, changes):
    with refused("repeated or unknown"):
        hand.keyed_set([1], **changes)


GAP = "[('time_order', NULL, '1')]"


@pytest.mark.parametrize(
    ("rules", "terms", "is_proved", "reason"),
    [
        ("rules", GAP, False, "no proof shows that test follows train"),
        ("rules", "[]", True, "does not have the source, keys and terms"),
        ("[]", "[]", True, "must either keep its order or share it"),
        (
            "[('may_share', 'at', NULL), ('time_order', NULL, '1')]",
            f"[('may_share', 'at', NULL), {GAP[1:]}",
            True,
            "must either",
        ),
        ("[('time_order', 'user', NULL)]", "[('time_order', 'user', NULL)]", True, "has no such rule"),
    ],
)
def test_the_parts_of_a_timed_split_must_be_proved_in_order(hand, rules, terms, is_proved, reason):
    train, test = hand.keyed_set([0, 1, 2, 3]), hand.keyed_set([6, 7], terms)
    if is_proved:
        hand.prove(train, test, "time_order")
    with refused(reason):
        hand.split(rules, train=train, test=test, left_out=hand.keyed_set([4, 5]))


@pytest.mark.parametrize(
    ("line", "rest"),
    [
        ("2, 4, 1, NULL", None),  # row 5 was never released
        ("2, 4, 1, {}", {"rows": [4]}),
        ("2, 4, 1, {}", {"rows": [5], "keys": "[]"}),
        ("2, 4, 1, {}", {"rows": [5], "terms": "[('may_share', 'at', NULL)]"}),
        ("2, 3, 1, {}", {"rows": [5]}),  # step 3 is a fit
        ("2, 4, 3, NULL", None),
        ("2, 2, 1, {}", {"rows": [5]}),  # it has a line already
    ],
)
def test_a_release_cannot_free_more_than_its_rows(hand, line, rest):
    hand.use(2, 4, "release", hand.of_step(2, 2))
    rest_id = rest and hand.keyed_set(**rest)
    with refused("frees rows of step"):
        hand.run(f"INSERT INTO releases VALUES ({line.format(rest_id)})")


def test_a_release_frees_nothing_until_that_is_stored(hand):
    last = hand.keyed_set([5])
    hand.use(2, 4, "release", last)
    with refused("no proof keeps it"):
        hand.use(2, 5, "fit", last)


@pytest.fixture(scope="module")
def unguarded(stored, tmp_path_factory):
    return Tamper(ad.connect(shutil.copy(stored.path, tmp_path_factory.mktemp("unguarded")))).db.path


@pytest.fixture
def tamper(unguarded, tmp_path):
    return Tamper(ad.connect(shutil.copy(unguarded, tmp_path)))


def failed(audit):
    return {name: check.note for name, check in audit.checks.items() if check.status == "failed"}


@pytest.mark.slow
def test_the_audits_find_a_row_that_moved_in_time(stored, tamper):
    assert lines(stored, "FROM violations") == [] and stored.audit().checks["time_order"].status == "ok"
    tamper.run(
        "UPDATE annotation_rows SET numbers = numbers[:3] || [6] || numbers[5:] WHERE annotation_id = "
        f"{TIMES}"
    )
    db = tamper.db
    for audit in (db.split("main").audit(), db.split("rolling").audit(), db.history("model").audit()):
        assert (
            set(failed(audit)) == {"time_order", "fingerprints"}
            and "last until 6" in failed(audit)["time_order"]
        )
    query = "SELECT DISTINCT subject FROM violations WHERE check_name = 'time_order' ORDER BY ALL"
    assert lines(db, query) == [("main",), ("model",), ("rolling",)]
    with pytest.raises(ad.RegistryError, match="altered or damaged"):
        db.split("main").test()


def test_the_audit_finds_a_row_without_its_time(tamper):
    tamper.run(
        "UPDATE annotation_rows SET numbers = numbers[:2] || [NULL] || numbers[4:] WHERE annotation_id "
        f"= {TIMES}"
    )
    assert "time_order" in failed(tamper.db.history("model").audit())


def test_the_audit_finds_changed_terms(tamper):
    tamper.run(
        "INSERT INTO keyed_sets SELECT * REPLACE (99 AS keyed_set_id, [('time_order', NULL, NULL)] AS terms) "
        "FROM keyed_sets WHERE len(terms) = 1",
        "UPDATE parts SET keyed_set_id = 99 WHERE role = 'test'",
    )
    assert set(failed(tamper.db.split("main").audit())) == {"schema", "fingerprints"}


@pytest.mark.slow
def test_the_audits_find_a_release_that_frees_too_much(tamper):
    tamper.run("UPDATE releases SET rest_id = NULL")
    assert "step 2 frees rows of step 1" in failed(tamper.db.history("freed").audit())["shared_rows"]
    assert lines(tamper.db, "SELECT subject FROM violations") == [("freed",)]


def test_the_audit_finds_a_fit_on_rows_that_were_never_released(tamper):
    tamper.run("DELETE FROM releases")
    assert {"shared_rows", "time_order"} <= set(failed(tamper.db.history("freed").audit()))


def test_rolling_folds_may_leave_rows_out_but_not_hold_one_twice(tamper):
    held_out = row_set_of("rolling", "fold 1")
    tamper.run(f"UPDATE row_set_words SET bits = bits | 2 WHERE row_set_id = {held_out}")
    assert tamper.db.split("rolling").audit().checks["coverage"].samples == [1]


FENCE = "INSERT INTO enclosures SELECT 9, uid, 'test' FROM splits WHERE name = 'main'"
EXTENSION = (
    "INSERT INTO splits SELECT * REPLACE (9 AS split_id, 'new' AS uid, 'new' AS name, 1 AS extends_id, "
    "{} AS keyed_set_id) FROM splits LIMIT 1"
)


def test_an_extension_inside_a_time_split_needs_its_proof_of_order(hand):
    hand.run(EXTENSION.format(hand.keyed_set([5])))
    with refused('no proof shows that test of "main" follows it'):
        hand.run(FENCE)


def test_the_audit_finds_an_extension_that_reaches_the_outer_test(tamper):
    with client(tamper.db) as connection:
        connection.execute(EXTENSION.format(Hand(connection).keyed_set([5])))
        connection.execute(FENCE)
    assert 'test of "main" does not follow it' in failed(tamper.db.split("new").audit())["time_order"]
