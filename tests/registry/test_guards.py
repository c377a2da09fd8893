"""The database itself refuses hand-written damage."""

import warnings

import duckdb
import numpy as np
import pytest
from support import client, contents, lines, row_set_of

import aner_db as ad


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Eight rows in four groups of two, a split of them, and a history with a fit."""
    db = ad.connect(tmp_path_factory.mktemp("guards") / "study.duckdb")
    table = {
        "x": range(8),
        "g": list("aabbccdd"),
        "k": range(8),
        "y": [0, 1] * 4,
        "s": ["train"] * 6 + ["test"] * 2,
    }
    parts = ad.load({k: list(v) for k, v in table.items()}, label="y", groups="g", id="k", registry=db).adopt(
        "s", name="main"
    )
    ad.from_tensors(np.zeros((8, 1)), [0, 1] * 4, groups=list("wwxxyyzz"), registry=db)
    db.history("model").record_fit(parts.train()).log({"loss": 1})
    return db


@pytest.fixture
def hand(stored):
    """Statements in a transaction that is always rolled back."""
    with client(stored) as connection:
        connection.begin()
        yield Hand(connection)
        connection.rollback()


class Hand:
    def __init__(self, connection):
        self.run = connection.execute
        keys = "SELECT first_of_kind(keys, 'group'), first_of_kind(keys, 'id') FROM keyed_sets LIMIT 1"
        self.groups, self.ids = self.run(keys).fetchone()
        self.next = 100

    def row_set(self, rows, declared=None, source=1):
        self.next += 1
        self.run(
            "INSERT INTO row_sets VALUES (?, ?, ?, ?)",
            [self.next, source, str(self.next), declared or len(rows)],
        )
        if rows:
            self.run("INSERT INTO row_set_words VALUES (?, 0, ?)", [self.next, sum(1 << row for row in rows)])
        return self.next

    def keyed_set(self, rows=(), row_set=None, groups="own"):
        row_set = row_set or self.row_set(rows)
        self.next += 1
        groups = self.groups if groups == "own" else groups
        keys = [f"('group', 'g', {groups}, false)"] * (groups is not None) + [
            f"('id', 'id', {self.ids}, false)"
        ]
        self.run(
            f"INSERT INTO keyed_sets VALUES ({self.next}, 'f', 1, {row_set}, '', [{', '.join(keys)}], [])"
        )
        return self.next

    def split(self, group_aware="true", **changes):
        rules = f"list_filter(rules, lambda r: r.rule <> 'apart' OR {group_aware})"
        changes = {"split_id": 9, "uid": "'new'", "name": "'new'", "rules": rules, **changes}
        self.run(
            "INSERT INTO splits SELECT * REPLACE "
            f"({', '.join(f'{v} AS {k}' for k, v in changes.items())}) FROM splits"
        )

    def parts(self, **keyed_sets):
        values = ", ".join(f"(9, 0, NULL, '{role}', {keyed_set})" for role, keyed_set in keyed_sets.items())
        self.run(f"INSERT INTO parts VALUES {values}")

    def prove(self, keyed_set, purpose="fit"):
        self.run(
            "INSERT INTO proofs SELECT DISTINCT if($2 = 'fit', $1, keyed_set_id), "
            "if($2 = 'fit', keyed_set_id, $1), 'apart' "
            "FROM uses WHERE purpose = $2 AND history_id = 1",
            [keyed_set, purpose],
        )

    def use(self, keyed_set, step=2, purpose="test", role="test", inherited_from=None, proved=True):
        if proved:
            self.prove(keyed_set, "fit" if purpose == "test" else "test")
        self.run(
            "INSERT INTO uses VALUES (1, ?, ?, ?, ?, false, ?, NULL, NULL, ?, NULL, '2030-01-01', NULL)",
            [step, f"use {step}", purpose, role, keyed_set, inherited_from],
        )

    def annotation(self, rows, codes=None, values=(0,), value_count=1):
        row_set = self.row_set(rows)
        self.run("INSERT INTO annotations VALUES (50, ?, 'f', ?, 0, 0, true)", [row_set, value_count])
        if values:
            self.run("INSERT INTO annotation_values SELECT 50, unnest(?), 'a', 1, NULL", [list(values)])
        if codes:
            self.run(
                "INSERT INTO annotation_rows SELECT 50, unnest(?), 1, unnest(?), NULL, NULL",
                [list(column) for column in zip(*codes, strict=True)],
            )
        return 50


def refused(reason):
    return pytest.raises(duckdb.InvalidInputException, match=f"aner_db refuses: .*{reason}")


def test_sound_hand_written_lines_are_accepted(hand):
    hand.split()
    hand.parts(train=hand.keyed_set([0, 1, 2, 3]), test=hand.keyed_set([4, 5, 6, 7]))
    hand.use(hand.keyed_set([6, 7]))
    hand.keyed_set([0, 1], groups=hand.annotation([0, 1], [(0, 0), (1, 0)]))
    assert hand.run("SELECT count(*) FROM split_rows WHERE split = 'new'").fetchone() == (8,)


@pytest.mark.parametrize(
    ("train", "test", "aware", "reason"),
    [
        ([0, 1, 2, 3, 4], [4, 5, 6, 7], "false", "row 4 is in 2 parts"),
        ([0, 1, 2, 3], [5, 6, 7], "false", "row 4 is in 0 parts"),
        ([0, 1, 2, 3, 5], [5, 6, 7], "false", "row [45] is in"),
        ([0, 1, 2, 3, 4], [5, 6, 7], "true", 'group "c" is in several parts'),
    ],
)
def test_parts_must_divide_their_split(hand, train, test, aware, reason):
    hand.split(group_aware=aware)
    keyed_sets = {"train": hand.keyed_set(train), "test": hand.keyed_set(test)}
    with refused(reason):
        hand.parts(**keyed_sets)


def test_a_part_cannot_reach_outside_the_eligible_rows(hand):
    hand.split(keyed_set_id=hand.keyed_set([0, 1, 2, 3]))
    keyed_sets = {"train": hand.keyed_set([0, 1]), "test": hand.keyed_set([2, 3, 4, 5])}
    with refused("row [45] is not eligible"):
        hand.parts(**keyed_sets)


def test_parts_go_in_one_statement(hand):
    hand.split()
    everything = hand.keyed_set(range(8))
    with refused("test is stored 0 times"):
        hand.parts(train=everything)


@pytest.mark.parametrize(
    ("role", "reason"), [("train", "train is stored 2 times"), ("validation", "not requested")]
)
def test_each_requested_part_comes_once_and_no_other(hand, role, reason):
    hand.split()
    keyed_sets = [hand.keyed_set(rows) for rows in ([0, 1], [2, 3], [4, 5, 6, 7])]
    with refused(reason):
        hand.run(
            "INSERT INTO parts SELECT 9, 0, NULL, unnest(?), unnest(?)", [["train", role, "test"], keyed_sets]
        )


def test_ids_must_cover_a_dataset_too(hand):
    hand.ids = hand.annotation([0], [(0, 0)])
    with refused("does not cover"):
        hand.keyed_set([0, 1])


def test_a_part_cannot_shed_its_groups_to_split_one(hand):
    hand.split()
    keyed_sets = {"train": hand.keyed_set([0, 1, 2]), "test": hand.keyed_set([3, 4, 5, 6, 7], groups=None)}
    with refused("test does not have the source, keys and terms"):
        hand.parts(**keyed_sets)


def test_a_part_cannot_come_from_another_source(hand):
    def without_keys(rows, source):
        row_set = hand.row_set(rows, source=source)
        hand.run("INSERT INTO keyed_sets VALUES ($1, 'f', $2, $1, '', [], [])", [row_set, source])
        return row_set

    hand.split(group_aware="false", keyed_set_id=without_keys(range(8), 1))
    keyed_sets = {"train": without_keys(range(6), 1), "test": without_keys([6, 7], 2)}
    with refused("test does not have the source, keys and terms"):
        hand.parts(**keyed_sets)


@pytest.mark.parametrize(
    ("keys", "terms"),
    [
        ("('group', 'g', {groups}, false), ('group', 'g', {ids}, false)", ""),
        ("('id', 'id', {ids}, false), ('id', 'other', {ids}, false)", ""),
        ("('id', 'id', {ids}, true)", ""),
        ("('place', 't', {ids}, false)", ""),
        ("('id', 'id', NULL, false)", ""),
        ("", "('before', 't', NULL)"),
    ],
)
def test_a_keyed_set_takes_only_keys_and_terms_that_can_be_checked(hand, keys, terms):
    keys, row_set = keys.format(groups=hand.groups, ids=hand.ids), hand.row_set([0])
    with refused("a repeated or unknown key or term"):
        hand.run(f"INSERT INTO keyed_sets VALUES (99, 'f', 1, {row_set}, '', [{keys}], [{terms}])")


def test_a_group_aware_split_needs_groups(hand):
    hand.split(keyed_set_id=hand.keyed_set(range(8), groups=None))
    keyed_sets = {"train": hand.keyed_set([0], groups=None), "test": hand.keyed_set(range(1, 8), groups=None)}
    with refused('claims the rule apart "g" but has no such'):
        hand.parts(**keyed_sets)


def test_a_split_needs_labels_for_all_its_rows(hand):
    hand.split(classes=f"classes || [('label', 'z', {hand.annotation([0], [(0, 0)])}, false)]")
    keyed_sets = {"train": hand.keyed_set([0, 1]), "test": hand.keyed_set(range(2, 8))}
    with refused("does not cover"):
        hand.parts(**keyed_sets)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        (
            f"INSERT INTO row_set_words VALUES ({row_set_of('main', 'test')}, 0, 1)",
            "holds 3 rows instead of 2",
        ),
        ("INSERT INTO row_set_words VALUES (77, 0, 1)", "is not declared"),
        ("INSERT INTO parts SELECT 1, 0, NULL, 'validation', keyed_set_id FROM parts LIMIT 1", ""),
        ("INSERT INTO annotation_rows VALUES (1, 0, 1, 1, NULL, NULL)", "one code for each of its rows"),
        ("INSERT INTO annotation_rows VALUES (77, 0, 1, 0, NULL, NULL)", "annotation 77"),
        ("INSERT INTO annotation_values VALUES (1, 2, 'new', 1, NULL)", "one value for each"),
        ("INSERT INTO metrics VALUES ('nothing', 'loss', '2030-01-01', '1')", "there is no use"),
        ("INSERT INTO remarks VALUES ('nothing', 'doubt', NULL, 'why', '2030-01-01')", "about nothing"),
        ("INSERT INTO loads SELECT * REPLACE (9 AS load_id) FROM loads LIMIT 1", "already stored"),
    ],
)
def test_nothing_can_be_added_to_what_is_finished(hand, statement, reason):
    with refused(reason):
        hand.run(statement)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda hand: hand.row_set([0], declared=2), "holds 1 rows instead of 2"),
        (lambda hand: hand.row_set([8]), "past the end of its source"),
        (
            lambda hand: hand.run(
                "INSERT INTO row_set_words VALUES ($1, 0, 1), ($1, 0, 1)", [hand.row_set([], 2)]
            ),
            "repeats",
        ),
        (lambda hand: hand.keyed_set(row_set=hand.row_set([], declared=2)), "unfinished"),
        (lambda hand: hand.keyed_set(row_set=hand.row_set([0], source=2)), "of another source"),
        (lambda hand: hand.keyed_set([0], groups=hand.annotation([0])), "does not cover"),
        (lambda hand: hand.keyed_set([0, 1], groups=hand.annotation([0], [(0, 0)])), "does not cover"),
        (lambda hand: hand.keyed_set([0], groups=4), "does not cover"),  # of the other source
        (lambda hand: hand.annotation([0], [(0, 0)], values=()), "needs its values"),
        (lambda hand: hand.annotation([0], values=(0, 0), value_count=2), "one value for each"),
        (lambda hand: hand.annotation([0], values=(0, 0, 2), value_count=3), "one value for each"),
        (lambda hand: hand.annotation([0], values=(0, 0, 1), value_count=2), "one value for each"),
        (lambda hand: hand.annotation([0], values=(1,)), "one value for each"),
        (lambda hand: hand.annotation([0], values=(-1, 1), value_count=2), "one value for each"),
        (lambda hand: hand.annotation([0], values=(0, 2), value_count=2), "one value for each"),
        (lambda hand: hand.annotation([0, 1], [(0, 0)]), "one code for each"),
        (lambda hand: hand.annotation([0, 1], [(0, 0), (2, 0)]), "one code for each"),
        (lambda hand: hand.annotation([0], [(0, 1)]), "one code for each"),
        (lambda hand: hand.annotation([0], [(0, -1)]), "one code for each"),
    ],
)
def test_nothing_can_refer_to_what_is_unfinished(hand, build, reason):
    with refused(reason):
        build(hand)


@pytest.mark.parametrize(
    ("rows", "options", "reason"),
    [
        ([0, 6], {}, r"shares \w+ with keyed set \d+: such as row 0"),
        ([0, 6], {"proved": False}, r"step 2 \(test\) may leak: no proof keeps it apart from step 1 \(fit\)"),
        ([0], {"inherited_from": "other", "proved": False}, "may leak"),
        ([0], {"inherited_from": "other"}, "shares"),
        ([6, 7], {"step": 3}, "gap"),
        ([6, 7], {"purpose": "fit"}, "uses test rows for fit"),
        ([6, 7], {"purpose": "peek"}, "uses test rows for peek"),
    ],
)
def test_a_leaking_use_is_refused(hand, rows, options, reason):
    keyed_set = hand.keyed_set(rows)
    with refused(reason):
        hand.use(keyed_set, **options)


def test_a_remark_of_an_unknown_kind_is_refused(hand):
    with pytest.raises(duckdb.ConstraintException):
        hand.run("INSERT INTO remarks SELECT uid, 'dobut', NULL, '{}', '2030-01-01' FROM splits")


def test_a_proof_needs_two_stored_keyed_sets(hand):
    """Or the rows could be stored after their proof."""
    with refused("a proof needs two stored keyed sets"):
        hand.prove(999)


@pytest.mark.parametrize("proved", ["seen", "held out"])
def test_a_proof_holds_only_for_its_own_pair(hand, proved):
    leaking, clean = hand.keyed_set([0]), hand.keyed_set([6, 7])
    if proved == "seen":
        hand.prove(clean)
    else:
        hand.run("INSERT INTO proofs SELECT ?, ?, 'apart'", [leaking, clean])
    with refused("may leak"):
        hand.use(leaking, proved=False)


def test_a_use_is_checked_against_every_earlier_one(hand):
    hand.use(hand.keyed_set([2]), purpose="fit", role="train")
    leaking = hand.keyed_set([0])
    hand.run(
        "INSERT INTO proofs SELECT ?, keyed_set_id, 'apart' FROM uses WHERE step = 2",
        [leaking],
    )
    with refused(r"step 3 \(test\) may leak.* step 1"):
        hand.use(leaking, step=3, inherited_from="other", proved=False)


def test_an_inherited_use_binds_a_later_one(hand):
    keyed_set = hand.keyed_set([6, 7])
    hand.use(keyed_set, inherited_from="other")
    with refused(r"step 3 \(fit\) may leak.* step 2"):
        hand.use(keyed_set, step=3, purpose="fit", role="train", proved=False)


def test_a_use_cannot_shed_its_groups_or_split_one(hand):
    hand.use(hand.keyed_set([6]))
    other_half = hand.keyed_set([7])
    with refused("shares groups"):
        hand.use(other_half, step=3, purpose="fit", role="train")


def test_a_use_without_the_groups_of_its_history_is_refused(hand):
    bare = hand.keyed_set([6, 7], groups=None)
    with refused("only one side has groups"):
        hand.use(bare)


def test_two_uses_in_one_statement_are_checked_against_each_other(hand):
    keyed_set = hand.keyed_set([6, 7])
    hand.prove(keyed_set)
    with refused(r"step 3 \(test\) may leak.* step 2"):
        hand.run(
            "INSERT INTO uses SELECT 1, step, step, purpose, 'unassigned', false, ?, NULL, NULL, "
            "NULL, NULL, '2030-01-01', NULL"
            " FROM (VALUES (3, 'test'), (2, 'fit')) t(step, purpose)",
            [keyed_set],
        )


def test_a_leak_cannot_hide_before_a_sound_use_in_one_statement(hand):
    keyed_sets = [hand.keyed_set([0]), hand.keyed_set([6, 7])]
    hand.prove(keyed_sets[1])
    with refused(r"step 2 \(test\) may leak"):
        hand.run(
            "INSERT INTO uses SELECT 1, unnest([2, 3]), unnest(['a', 'b']), 'test', 'test', false, "
            "unnest(?), NULL, NULL, NULL, NULL, '2030-01-01', NULL",
            [keyed_sets],
        )


@pytest.mark.slow
def test_no_table_can_be_changed_emptied_or_repeated(parts, db):
    stored, history = db, db.history("model")
    parts.train().kfold(2, seed=0)
    for _ in range(2):
        history.record_fit(parts.train()).log({"loss": 1})
        with warnings.catch_warnings(action="ignore"):  # the second test leaves a remark
            history.record_test(parts.test())
    history.release(parts.test())
    ad.load({"at": [1, 2]}, time="at", registry=db).time_partition(test=0.5)
    before = contents(stored)
    assert [table for table, stored_lines in before.items() if not stored_lines] == ["refusals"]
    with client(stored) as connection:
        for table in before.keys() - {"refusals"}:
            column = connection.execute(f"DESCRIBE {table}").fetchall()[-1][0]
            for statement in (
                f"UPDATE {table} SET {column} = {column}",
                f"DELETE FROM {table}",
                f"TRUNCATE {table}",
            ):
                with refused("append-only"):
                    connection.execute(statement)
            for statement in (
                f"INSERT INTO {table} FROM {table} LIMIT 1",
                f"INSERT OR REPLACE INTO {table} FROM {table} LIMIT 1",
                f"MERGE INTO {table} USING (SELECT 1) ON true WHEN MATCHED THEN DELETE",
            ):
                with pytest.raises(duckdb.Error):
                    connection.execute(statement)
    assert contents(stored) == before
    assert lines(stored, "FROM violations") == []
