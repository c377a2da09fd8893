"""Each way in which keys are laid out gives the same keys back, and is guarded."""

import shutil

import duckdb
import numpy as np
import pytest
from support import Tamper, client, lines

import aner_db as ad
from aner_db.records.keys import Annotation
from aner_db.records.rows import RowSet
from aner_db.sources import arrays
from aner_db.store.database import scratch
from aner_db.store.row_sets import Reader, Writer

ROWS = np.arange(300)
LABELS, GROUPS = 1, 2


def annotation_of(rows, codes, texts):
    row_set = RowSet.of_rows("0" * 64, int(rows[-1]) + 1, rows)
    types = np.full(len(texts), 2, np.uint8)
    return Annotation(row_set, codes.astype(np.int32), arrays.from_strings(texts), types)


def stored_and_read(annotation, kind="group"):
    """The row, text and number of each row as SQL sees them, and the kinds of lines that were stored."""
    with scratch() as session:
        stored = Writer(session).annotation(annotation)
        assert Reader(session).annotation(stored, kind).fingerprint == annotation.fingerprint
        return (
            session.connection.execute(
                "SELECT row_id, text, number FROM listed_rows('annotations') "
                "JOIN values_of('annotations') USING (code) ORDER BY row_id"
            ).fetchall(),
            session.connection.execute(
                "SELECT DISTINCT codes IS NOT NULL, text IS NULL FROM annotation_rows, annotation_values"
            ).fetchall(),
        )


@pytest.mark.parametrize("rows", [ROWS, ROWS[:256], ROWS + ROWS // 100 * 150 + 5])
@pytest.mark.parametrize(("run", "count", "is_listed"), [(1, 3, False), (20, 40, False), (1, 40, True)])
def test_every_layout_gives_each_row_its_key(rows, run, count, is_listed):
    codes, texts = np.arange(len(rows)) // run % count, [f"k{code}" for code in range(count)]
    found, kinds = stored_and_read(annotation_of(rows, codes, texts))
    assert found == [(row, texts[code], None) for row, code in zip(rows, codes, strict=True)]
    assert kinds == [(is_listed, False)]


def test_each_row_keeps_its_number():
    rows, numbers = np.array([1, 63, 64, 700]), np.array([-(2**63), 2**63 - 1, 0, -5])
    annotation = Annotation.of_numbers(RowSet.of_rows("0" * 64, 701, rows), numbers, "integer")
    found, _ = stored_and_read(annotation, "time")
    assert found == [(row, "integer", number) for row, number in zip(rows, numbers, strict=True)]


@pytest.mark.parametrize("count", [2, 1_100])
@pytest.mark.parametrize("last", [str(-(2**63)), "007", "-0", "0x1F", "\u0667", str(2**63)])
def test_keys_that_only_look_like_integers_keep_their_spelling(count, last):
    texts, rows = [*map(str, range(count)), last], np.arange(count + 1)
    found, [(_, are_numbers)] = stored_and_read(annotation_of(rows, rows, texts))
    assert [text for _, text, _ in found] == texts and are_numbers == (last == str(-(2**63)))


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    db = ad.connect(tmp_path_factory.mktemp("lines") / "study.duckdb")
    ad.load({"y": ROWS % 2, "patient": ROWS % 50}, label="y", groups="patient", registry=db)
    return db


@pytest.fixture
def declared(sound, tmp_path):
    """A connection in which annotation 50 is declared, with two values, for the rows of the source."""
    with client(ad.connect(shutil.copy(sound.path, tmp_path))) as connection:
        connection.execute("INSERT INTO annotations VALUES (50, 1, 'f', 2, 0, 0, true)")
        yield connection


def test_a_listed_code_must_have_a_value(declared):
    declared.execute("INSERT INTO annotation_values VALUES (50, 0, 'a', 1, NULL), (50, 1, NULL, 0, 7)")
    insert = "INSERT INTO annotation_rows SELECT 50, word * 64, bits, 0, [0, ?], NULL FROM row_set_words"
    for code in (-1, 2):
        with pytest.raises(duckdb.InvalidInputException, match="one code for each"):
            declared.execute(insert, [code])
    declared.execute(insert, [1])


@pytest.mark.parametrize("value", ["NULL, 0, NULL", "'7', 0, 8"])
def test_a_value_is_a_text_or_a_number(declared, value):
    with pytest.raises(duckdb.InvalidInputException, match="one value for each"):
        declared.execute(f"INSERT INTO annotation_values VALUES (50, 0, 'a', 1, NULL), (50, 1, {value})")


@pytest.mark.parametrize(
    "edit",
    [
        f"annotation_rows SET code = 1 - code WHERE annotation_id = {LABELS} AND first_row = 0",
        f"annotation_rows SET codes = [1] WHERE annotation_id = {LABELS}",
        f"annotation_rows SET codes = [0 * r FOR r IN range(64)] WHERE annotation_id = {LABELS}",
        f"annotation_rows SET codes = list_reverse(codes) WHERE annotation_id = {GROUPS}",
        f"annotation_rows SET codes = codes[:63] WHERE annotation_id = {GROUPS}",
        f"annotation_rows SET codes = NULL WHERE annotation_id = {GROUPS}",
        f"annotation_values SET number = number + 1 WHERE annotation_id = {GROUPS} AND code = 0",
    ],
)
@pytest.mark.slow
def test_an_edit_is_noticed(sound, tmp_path, edit):
    tamper = Tamper(ad.connect(shutil.copy(sound.path, tmp_path)))
    query = "SELECT annotation_id FROM changed_annotations('annotations')"
    assert lines(tamper.db, query) == []
    tamper.run(f"UPDATE {edit}")
    assert len(lines(tamper.db, query)) == 1
