"""The database itself refuses hand-written damage."""

import duckdb
import numpy as np
import pytest
from support import client, contents, lines, selection_of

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
        self.groups, self.ids = self.run("SELECT groups_id, ids_id FROM datasets LIMIT 1").fetchone()
        self.next = 100

    def selection(self, rows, declared=None, source=1):
        self.next += 1
        self.run(
            "INSERT INTO selections VALUES (?, ?, ?, ?)",
            [self.next, source, str(self.next), declared or len(rows)],
        )
        if rows:
            self.run(
                "INSERT INTO selection_words VALUES (?, 0, ?)", [self.next, sum(1 << row for row in rows)]
            )
        return self.next

    def dataset(self, rows=(), selection=None, groups="own"):
        selection = selection or self.selection(rows)
        self.next += 1
        groups = self.groups if groups == "own" else groups
        self.run("INSERT INTO datasets VALUES (?, 1, ?, ?, ?, '')", [self.next, selection, groups, self.ids])
        return self.next

    def split(self, **changes):
        changes = {"split_id": 9, "name": "'new'", "group_aware": "true", **changes}
        self.run(
            "INSERT INTO splits SELECT * REPLACE "
            f"({', '.join(f'{v} AS {k}' for k, v in changes.items())}) FROM splits"
        )

    def parts(self, **datasets):
        values = ", ".join(f"(9, NULL, '{role}', {dataset})" for role, dataset in datasets.items())
        self.run(f"INSERT INTO parts VALUES {values}")

    def use(self, dataset, step=2, purpose="test", role="test", inherited_from=None):
        self.run(
            "INSERT INTO uses VALUES (1, ?, ?, ?, ?, false, ?, NULL, NULL, ?, '2030-01-01')",
            [step, f"use {step}", purpose, role, dataset, inherited_from],
        )

    def annotation(self, rows, codes=None, values=(0,), value_count=1):
        selection = self.selection(rows)
        self.run("INSERT INTO annotations VALUES (50, ?, 'f', ?, 0, 0)", [selection, value_count])
        if values:
            self.run("INSERT INTO annotation_values SELECT 50, unnest(?), 'a', 1", [list(values)])
        if codes:
            self.run(
                "INSERT INTO annotation_rows SELECT 50, unnest(?), 1, unnest(?)",
                [list(column) for column in zip(*codes, strict=True)],
            )
        return 50


def refused(reason):
    return pytest.raises(duckdb.InvalidInputException, match=f"aner_db refuses: .*{reason}")


def test_sound_hand_written_lines_are_accepted(hand):
    hand.split()
    hand.parts(train=hand.dataset([0, 1, 2, 3]), test=hand.dataset([4, 5, 6, 7]))
    hand.use(hand.dataset([6, 7]))
    hand.dataset([0, 1], groups=hand.annotation([0, 1], [(0, 0), (1, 0)]))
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
    datasets = {"train": hand.dataset(train), "test": hand.dataset(test)}
    with refused(reason):
        hand.parts(**datasets)


def test_a_part_cannot_reach_outside_the_eligible_rows(hand):
    hand.split(dataset_id=hand.dataset([0, 1, 2, 3]))
    datasets = {"train": hand.dataset([0, 1]), "test": hand.dataset([2, 3, 4, 5])}
    with refused("row [45] is not eligible"):
        hand.parts(**datasets)


def test_parts_go_in_one_statement(hand):
    hand.split()
    everything = hand.dataset(range(8))
    with refused("test is stored 0 times"):
        hand.parts(train=everything)


@pytest.mark.parametrize(
    ("role", "reason"), [("train", "train is stored 2 times"), ("validation", "not requested")]
)
def test_each_requested_part_comes_once_and_no_other(hand, role, reason):
    hand.split()
    datasets = [hand.dataset(rows) for rows in ([0, 1], [2, 3], [4, 5, 6, 7])]
    with refused(reason):
        hand.run(
            "INSERT INTO parts SELECT 9, NULL, unnest(?), unnest(?)", [["train", role, "test"], datasets]
        )


def test_ids_must_cover_a_dataset_too(hand):
    hand.ids = hand.annotation([0], [(0, 0)])
    with refused("does not cover"):
        hand.dataset([0, 1])


def test_a_part_cannot_shed_its_groups_to_split_one(hand):
    hand.split()
    datasets = {"train": hand.dataset([0, 1, 2]), "test": hand.dataset([3, 4, 5, 6, 7], groups=None)}
    with refused("test does not have the source and keys"):
        hand.parts(**datasets)


def test_a_group_aware_split_needs_groups(hand):
    hand.split(dataset_id=hand.dataset(range(8), groups=None))
    datasets = {"train": hand.dataset([0], groups=None), "test": hand.dataset(range(1, 8), groups=None)}
    with refused("keeps groups whole but has none"):
        hand.parts(**datasets)


def test_a_split_needs_labels_for_all_its_rows(hand):
    hand.split(labels_id=hand.annotation([0], [(0, 0)]))
    datasets = {"train": hand.dataset([0, 1]), "test": hand.dataset(range(2, 8))}
    with refused("does not cover"):
        hand.parts(**datasets)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        (
            f"INSERT INTO selection_words VALUES ({selection_of('main', 'test')}, 0, 1)",
            "holds 3 rows instead of 2",
        ),
        ("INSERT INTO selection_words VALUES (77, 0, 1)", "is not declared"),
        ("INSERT INTO parts SELECT 1, NULL, 'validation', dataset_id FROM parts LIMIT 1", ""),
        ("INSERT INTO annotation_rows VALUES (1, 0, 1, 1)", "one code for each of its rows"),
        ("INSERT INTO annotation_rows VALUES (77, 0, 1, 0)", "annotation 77"),
        ("INSERT INTO annotation_values VALUES (1, 2, 'new', 1)", "one value for each"),
        ("INSERT INTO metrics VALUES ('nothing', 'loss', '2030-01-01', '1')", "there is no use"),
        ("INSERT INTO loads SELECT * REPLACE (9 AS load_id) FROM loads LIMIT 1", "already stored"),
    ],
)
def test_nothing_can_be_added_to_what_is_finished(hand, statement, reason):
    with refused(reason):
        hand.run(statement)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda hand: hand.selection([0], declared=2), "holds 1 rows instead of 2"),
        (lambda hand: hand.selection([8]), "past the end of its source"),
        (
            lambda hand: hand.run(
                "INSERT INTO selection_words VALUES ($1, 0, 1), ($1, 0, 1)", [hand.selection([], 2)]
            ),
            "repeats",
        ),
        (lambda hand: hand.dataset(selection=hand.selection([], declared=2)), "unfinished"),
        (lambda hand: hand.dataset(selection=hand.selection([0], source=2)), "of another source"),
        (lambda hand: hand.dataset([0], groups=hand.annotation([0])), "does not cover"),
        (lambda hand: hand.dataset([0, 1], groups=hand.annotation([0], [(0, 0)])), "does not cover"),
        (lambda hand: hand.dataset([0], groups=4), "does not cover"),  # of the other source
        (lambda hand: hand.annotation([0], [(0, 0)], values=()), "needs its values"),
        (lambda hand: hand.annotation([0], values=(0, 0), value_count=2), "one value for each"),
        (lambda hand: hand.annotation([0], values=(0, 0, 2), value_count=3), "one value for each"),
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
        ([0, 6], {}, r"step 2 \(test\) shares \w+ with step 1 \(fit\): such as row 0"),
        ([0], {"inherited_from": "other"}, "shares"),
        ([6, 7], {"step": 3}, "gap"),
        ([6, 7], {"purpose": "fit"}, "uses test rows for fit"),
        ([6, 7], {"purpose": "peek"}, "uses test rows for peek"),
    ],
)
def test_a_leaking_use_is_refused(hand, rows, options, reason):
    dataset = hand.dataset(rows)
    with refused(reason):
        hand.use(dataset, **options)


def test_a_use_cannot_shed_its_groups_or_split_one(hand):
    hand.use(hand.dataset([6]))
    other_half = hand.dataset([7])
    with refused("shares groups"):
        hand.use(other_half, step=3, purpose="fit", role="train")


def test_a_use_without_the_groups_of_its_history_is_refused(hand):
    bare = hand.dataset([6, 7], groups=None)
    with refused("only one side has groups"):
        hand.use(bare)


def test_two_uses_in_one_statement_are_checked_against_each_other(hand):
    dataset = hand.dataset([6, 7])
    with refused("shares"):
        hand.run(
            "INSERT INTO uses SELECT 1, step, step, purpose, 'unassigned', false, ?, NULL, NULL, "
            "NULL, '2030-01-01'"
            " FROM (VALUES (3, 'test'), (2, 'fit')) t(step, purpose)",
            [dataset],
        )


def test_no_table_can_be_changed_emptied_or_repeated(stored):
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
