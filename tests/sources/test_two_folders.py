import pytest

import aner_db as ad


def folder(root, contents, **options):
    (root / "cat").mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(contents):
        (root / f"cat/{number}.png").write_text(content)
    return ad.from_folder(root, **options)


def shared_rows(train, test):
    check = ad.check(train=train, test=test).checks["shared_rows"]
    return check.status, check.count


def test_one_path_with_other_bytes_is_neither_a_leak_nor_ok(tmp_path):
    a, b = folder(tmp_path / "a", "uvw"), folder(tmp_path / "b", "xyz")
    with pytest.warns(ad.LeakageWarning, match="(?s)3 files.*other bytes.*prefix="):
        assert shared_rows(a, b)[0] == "not checked"
    with pytest.warns(ad.LeakageWarning, match="other bytes"):
        ad.require_disjoint(a, b)
    with pytest.warns(ad.LeakageWarning, match="2 files"):
        assert shared_rows(a, folder(tmp_path / "c", "xvz")) == ("failed", 1)
    assert shared_rows(*(ad.from_folder(tmp_path / name, prefix=name) for name in "ab")) == ("ok", 0)


def test_one_path_with_the_same_bytes_is_one_file_whatever_the_prefix(tmp_path):
    train, test = folder(tmp_path / "train", "uvw"), folder(tmp_path / "test", "xvz")
    assert shared_rows(train, test) == ("failed", 1)
    assert shared_rows(train, test.select([2, 0])) == ("ok", 0)


def test_a_file_that_was_edited_in_place_is_the_same_row(tmp_path):
    before, after = (folder(tmp_path / "a", contents, prefix="a") for contents in ("uvw", "xyz"))
    other = folder(tmp_path / "b", "q", prefix="b")
    assert ad.check(train=before, validation=other, test=after).checks["shared_rows"].count == 3
