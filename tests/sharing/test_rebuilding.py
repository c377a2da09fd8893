"""A registry that is rebuilt from a published folder and its data is as good as the original."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from sharing.tools import VISITS, editing, files_of, load_visits, quietly, row_ids, swap_rows, table, views
from support import lines

import aner_db as ad

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rebuilt(whole_study):
    db = ad.connect()
    db.merge(whole_study.folder, data=whole_study.data)
    return SimpleNamespace(
        db=db, views=views(db, but=["violations"]), files=db.publish(whole_study.folder.with_name("again"))
    )


def test_every_kind_of_split_is_selected_again(whole_study):
    audit = ad.verify(whole_study.folder, data=whole_study.data)

    assert audit.verdict().startswith("OK")
    assert "the same rows again, for 19 splits; 1 split adopted" in audit.checks["selection"].note
    assert audit.checks["duplicates"].note.startswith("not searched again")


def test_a_forged_row_is_found_in_every_kind_of_split(whole_study, tmp_path):
    folder = shutil.copytree(whole_study.folder, tmp_path / "published")
    parents = {"main", "wards", "cut", "from an array"}  # left, so that their extensions are made again
    forged = whole_study.splits.keys() - parents
    for name in forged:
        with editing(folder, "split", name, forged=True) as split:
            one, other = (part["rows"] for part in split["parts"][:2])
            swap_rows(one, other, row_ids(one)[:1], row_ids(other)[:1])

    assert ad.verify(folder, data=whole_study.data).checks["selection"].count >= len(forged) == 16


def test_it_has_the_same_views_and_publishes_the_same_bytes(whole_study, rebuilt):
    original = views(whole_study.db, but=["violations", "source_files", "doubts"])
    for name, expected in original.items():
        width = -1 if name == "split_parts" else None  # when a split was made is not published
        assert [line[:width] for line in rebuilt.views[name]] == [line[:width] for line in expected], name

    doubted = lines(whole_study.db, "SELECT DISTINCT subject, check_name FROM doubts")
    assert [line[:2] for line in rebuilt.views["doubts"]] == doubted
    assert files_of(rebuilt.files[0].parent) == files_of(whole_study.folder)


def test_its_splits_reopen_and_extend_as_the_originals(whole_study, rebuilt):
    for name, split in whole_study.splits.items():
        assert rebuilt.db.split(name).provenance() == split.provenance(), name
    assert [fold.value for fold in rebuilt.db.split("wards")] == [f"ward_{n}" for n in range(4)]
    assert rebuilt.db.split("main").test().to_arrow() == whole_study.splits["main"].test().to_arrow()

    grown = ad.load(table(200), label="outcome", id="case", time="came", time_end="went", registry=rebuilt.db)
    assert rebuilt.db.split("cut").extend(grown).uid == whole_study.splits["grown cut"].uid


def test_its_histories_refuse_what_the_originals_refuse(whole_study, rebuilt):
    def test_set(rows, new_ids=False, **options):
        """From another table, so that only keys and times can tell."""
        columns = {name: [column[row] for row in rows] for name, column in table(200).items()}
        columns["case"] = [f"new_{case}" if new_ids else case for case in columns["case"]]
        return ad.load(columns, id="case", role="test", **options)

    splits, timed = whole_study.splits, {"time": "came", "time_end": "went"}
    fitted, early = splits["main"].train().row_ids()[:2], splits["cut"].train().row_ids()[:2]
    for name, view, message in [
        ("heir", test_set(fitted, new_ids=True, groups="person"), "share 1 group"),
        ("retrained", test_set(splits["cut"].test().row_ids(), **timed), "released"),
        ("retrained", test_set(early, new_ids=True, **timed), "do not follow"),
    ]:
        messages = []
        for db in (whole_study.db, rebuilt.db):
            with pytest.raises(ad.LeakageError, match=message) as refusal:
                db.history(name, create=False).record_test(view)
            messages.append(str(refusal.value))
        assert messages[0] == messages[1]

    released = ad.load(table(), id="case", **timed).select(splits["cut"].test().row_ids())
    with quietly():
        assert rebuilt.db.history("retrained").record_fit(released).step == 4


def test_sources_that_are_no_plain_tables_keep_their_reading(fixtures, tmp_path):
    db, other, text = ad.connect(), ad.connect(), tmp_path / "bare.txt"
    text.write_text("a title\n" + "".join(f"{n};{n},5\n" for n in range(20)))
    ad.iris(registry=db).split(name="iris")
    ad.from_folder(fixtures / "scans", groups=r"p\d+", registry=db).partition(test=0.3, seed=0, name="scans")
    reading = {"header": False, "skip_rows": 1, "delimiter": ";", "decimal": ","}
    db.history("text").record_fit(ad.load(text, **reading, id="c0", registry=db))
    pieces = [tmp_path / f"part-{number}.csv" for number in (1, 2)]
    for number, piece in enumerate(pieces):
        piece.write_text(f"n,x\n{number},0.5\n")
    db.history("pieces").record_fit(ad.load(pieces, id="n", registry=db))
    db.publish(tmp_path / "first")

    other.merge(tmp_path / "first", data=[fixtures / "scans", text, *pieces])

    other.publish(tmp_path / "second")
    assert files_of(tmp_path / "first") == files_of(tmp_path / "second")
    assert "scans" in other.report(tmp_path / "report.html").read_text()
    assert np.array_equal(other.split("iris").test().features(), db.split("iris").test().features())


def test_two_files_of_one_split_or_history_merge_as_one(small_study, folder, tmp_path):
    """As when one branch has merged the other's registry with a prefix. The retirement is in one only."""
    theirs = ad.connect()
    theirs.merge(small_study.db, prefix="z/")
    theirs.history("z/mlp").record_test(small_study.parts.test())
    theirs.split("z/main").extend(load_visits(theirs), name="grown").retire("nothing had changed")
    theirs.publish(tmp_path / "theirs")
    shutil.copytree(tmp_path / "theirs", folder, dirs_exist_ok=True)
    before = files_of(folder)

    merged = ad.connect().merge(folder, data=VISITS)

    assert (merged.splits, merged.histories) == (["main", "grown"], ["mlp"])
    assert (merged.uses, merged.retirements) == (4, 1)
    assert {path.name for path in small_study.db.publish(folder)} == files_of(small_study.folder).keys()
    assert files_of(folder) == before
