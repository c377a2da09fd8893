import contextlib
import os
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sharing.tools import editing, file_of, files_of, row_ids

import aner_db as ad
from aner_db.history.container import Field
from aner_db.records.rows import RowSet
from aner_db.sharing import folder as folders
from aner_db.sharing.cross_checks import cross_check, in_order
from aner_db.sharing.folder import FolderReader
from aner_db.sharing.row_text import RowParser, write_rows


def read(folder, noun="split", name="main"):
    return FolderReader(folder, ad.Limits()).read(file_of(folder, noun, name).name)


def put(document, path, value):
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in parents:
        document = document[key]
    document[last] = value


@given(st.lists(st.tuples(st.integers(0, 3000), st.sampled_from([1, 2, 63, 64, 65, 200])), min_size=1))
def test_any_set_of_rows_is_read_back(runs):
    rows = sorted({row for first, length in runs for row in range(first, first + length)})
    row_set = RowSet.of_rows("0" * 64, 4000, np.array(rows))

    entry = write_rows(row_set)

    assert row_ids(entry) == rows
    assert RowParser(ad.Limits()).rows(Field(entry, "", "", []), "0" * 64, 4000).row_ids().tolist() == rows


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("parts.0.rows.ranges", "0-240", "past the end of its source"),
        ("parts.0.rows.ranges", "5,3", "does not rise"),
        ("parts.0.rows.ranges", "5-3", "does not rise"),
        ("parts.0.rows.ranges", "", "is not a list of ranges"),
        ("parts.0.rows.bitmap", "AAAA", "has no rows"),
        ("parts.0.rows.bitmap", "é", "is not Base64"),
        ("parts.0.role", "test", "has no part, or one twice"),
        ("sources.0.reading", {"files": ["../../secret.csv"]}, "has an unknown member"),
        ("sources.0.reading", {"format": "catalogue", "name": "../secret"}, "is none of iris, wine"),
        ("sources.0.reading", {"format": "csv"}, "is none of"),
        ("settings.path", "/secret", "has an unknown member"),
        ("rules.0.setting", "soon", "is not a gap"),
        ("view.keys.1.is_partial", True, "a kind that every row needs"),
        ("view.keys.1.kind", "time_end", "lacks a time"),
        ("view.keys.3.kind", "label", "has a name twice"),
        ("format", 2, "has a newer format"),
    ],
)
def test_a_malformed_split_is_refused(folder, path, value, message):
    with editing(folder, "split", "main") as split:
        put(split, path, value)
    with pytest.raises(ad.InputError, match=message):
        read(folder)


def test_a_partial_key_cannot_leave_out_rows_that_have_it(folder):
    with editing(folder, "split", "main") as split:
        split["view"]["keys"][0] |= {"is_partial": True, "covers": split["parts"][0]["rows"]}
    with pytest.raises(ad.InputError, match="limits a partial key to some rows"):
        read(folder)


def test_a_use_cannot_be_there_twice(folder):
    with editing(folder, "history", "mlp") as history:
        history["uses"][2]["uid"] = history["uses"][0]["uid"]
    with pytest.raises(ad.InputError, match="has a uid or a rerun key twice"):
        read(folder, "history", "mlp")


@pytest.mark.parametrize(
    ("noun", "path", "value", "edit"),
    [
        ("split", "parts.2.rows.ranges", "1", 'the rows of its part "test" do not match'),
        ("split", "fingerprint", "0" * 64, "its parts do not match its fingerprint"),
        ("split", "seed", 43, "it does not match its checksum"),
        ("history", "uses.2.purpose", "reserve", "step 3 does not match its checksum"),
        ("history", "uses.1.step", 3, "step 2 is missing or out of place"),
    ],
)
def test_an_edit_is_placed(folder, noun, path, value, edit):
    name = {"split": "main", "history": "mlp"}[noun]
    with editing(folder, noun, name) as document:
        put(document, path, value)
    [found] = read(folder, noun, name).edits
    assert found.startswith(edit)


def test_spacing_and_line_ends_are_no_edit(folder):
    path = file_of(folder, "split", "main")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n\t"))
    assert read(folder).edits == ()


@pytest.mark.parametrize(
    ("member", "note"),
    [("itself", "lies inside itself"), ("parent", "extends is not published"), ("part", 'has no "tset"')],
)
def test_a_split_must_have_a_place_among_the_others(folder, member, note):
    outer = read(folder)
    with editing(folder, "split", "main") as split:
        split |= {
            "itself": {"uid": "inner", "extends": "inner"},
            "parent": {"uid": "inner", "extends": "absent"},
            "part": {"uid": "inner", "inside": [{"split": outer.uid, "part": "tset"}]},
        }[member]
    files, faults = [outer, read(folder)], []

    cross_check(files, faults, [])
    list(in_order(files, faults))

    assert [note in fault.detail for fault in faults] == [True]


@pytest.mark.parametrize(
    "limit", [{"line_bytes": 1000}, {"tensor_elements": 4000}, {"source_rows": 239}, {"scoring_units": 8}]
)
def test_a_folder_past_a_limit_is_refused(small_study, limit):
    with pytest.raises(ad.LimitError, match=next(iter(limit))):
        ad.verify(small_study.folder, limits=ad.Limits(**limit))


def test_a_few_bytes_cannot_claim_much_memory_or_many_files(folder, monkeypatch):
    with editing(folder, "split", "main") as split:
        split["parts"][0]["rows"]["ranges"] = "0-600000000"
    with pytest.raises(ad.LimitError, match="the published sets of rows"):
        ad.verify(folder)

    monkeypatch.setattr(folders, "MOST_FILES", 1)
    with pytest.raises(ad.LimitError, match="at most 1 published files"):
        ad.verify(folder)


@pytest.mark.skipif(os.name != "posix", reason="makes links and pipes")
def test_no_path_leads_out_of_the_folder(small_study, tmp_path):
    outside = file_of(small_study.folder, "split", "main")
    (tmp_path / outside.name).symlink_to(outside)
    (tmp_path / "split-folder.json").mkdir()
    os.mkfifo(tmp_path / "split-pipe.json")

    for name in folders.file_names(tmp_path):
        with pytest.raises(ad.InputError, match="is a link, a folder or a device"):
            FolderReader(tmp_path, ad.Limits()).read(name)
    with pytest.raises(ad.InputError, match="is a link, a folder or a device"):
        small_study.db.publish(tmp_path)
    assert len(list(tmp_path.iterdir())) == 3


def test_damage_gives_an_error_or_is_noticed(small_study, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "benchmarks")
    import fuzz_published

    chance, accepted = random.Random(0), 0
    for _, original in sorted(files_of(small_study.folder).items()) * 200:
        with contextlib.suppress(ad.AnerError):
            fuzz_published.read(
                fuzz_published.damaged(original, chance, sealed=False), original, sealed=False
            )
            accepted += 1
    assert 0 < accepted < 200
