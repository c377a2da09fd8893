import re
import shutil
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from support import Tamper

import aner_db as ad
from aner_db.cli import main
from aner_db.facade import unwrap
from aner_db.report import contents
from aner_db.report.panels import size_bins

HOSTILE = [
    "<script>alert(1)</script>",
    "\"'><img src=x>",
    "'; DROP TABLE splits; --",
    r"$\bad{$ {{ 7*7 }}",
    "../x",
]


class Page(HTMLParser):
    """What a browser would make of a report."""

    def __init__(self, path):
        super().__init__()
        self.html = path.read_text(encoding="utf-8")
        self.tags, self.attributes, self.lines, self._pieces = [], [], [], []
        self.feed(self.html.partition("</style>")[2])
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        if tag == "tr":
            self._line_start = len(self._pieces)
        elif tag in ("td", "th", "dd"):
            self._pieces.append(" ")

    def handle_endtag(self, tag):
        if tag == "tr":
            self.lines.append(" ".join("".join(self._pieces[self._line_start :]).split()))

    def handle_data(self, data):
        self._pieces.append(data)

    def has_line(self, pattern):
        return any(re.fullmatch(pattern, line) for line in self.lines)


def page_of(db, folder):
    return Page(db.report(folder / "report.html", overwrite=True))


@pytest.fixture(scope="module")
def study(tmp_path_factory, fixtures):
    """A registry whose data file is gone."""
    folder = tmp_path_factory.mktemp("study")
    file = shutil.copy(fixtures / "visits.csv", tmp_path_factory.mktemp("private_folder"))
    with ad.connect(folder / "study.duckdb") as db:
        visits = ad.load(file, label="diagnosis", groups="patient", id="visit", registry=db)
        parts = visits.partition(validation=0.2, test=0.2, seed=42, name="main")
        history = db.history("mlp")
        history.record_fit(parts.train()).log({"loss": [1 / n for n in range(1, 21)], "gap": float("nan")})
        history.record_test(parts.test()).log({"accuracy": 0.8125})
        db.history("copy", parents=[history])
    Path(file).unlink()
    return db


@pytest.fixture(scope="module")
def page(study):
    return page_of(ad.connect(study.path, read_only=True), study.path.parent)


@pytest.fixture
def copy(study, tmp_path):
    return ad.connect(study.backup(tmp_path / "copy.duckdb"))


@pytest.mark.slow
def test_it_shows_sources_splits_audits_and_histories(page, study):
    test = study.split("main").test()
    assert "The audit passed No check failed" in page.text
    assert page.has_line(f"visits.csv {test.source_sha256()} 240 diagnosis patient visit")
    assert page.has_line(
        rf"test {len(test)} 20.0% [\d.]+% {len(set(test.groups()))} {test.fingerprint()[:12]}"
    )
    assert page.has_line("shared_groups ok 0 .*") and page.has_line(
        "duplicates not checked not searched for.*"
    )
    assert page.has_line(r"1 fit main/train .* gap NaN loss \[1, …, 0.05\] \(20 values\) .*")
    assert page.has_line("2 test main/test inherited from mlp .* accuracy 0.8125 .*")
    assert page.has_line(rf"main/test \w+ {len(test)} 1 1 1 0 0 0 0")  # an inherited test is not a second one
    assert page.tags.count("svg") == 3


def test_group_sizes_are_those_of_the_parts(study):
    [split], parts = contents.gather(unwrap(study)).splits, study.split("main")
    for role in ("train", "validation", "test"):
        assert split.group_sizes["patient"][role] == Counter(
            Counter(getattr(parts, role)().groups()).values()
        )


def test_it_is_self_contained_and_keeps_the_machine_private(page, study):
    assert not {"script", "link", "img", "iframe", "style"} & set(page.tags)
    assert not re.search(r"https?:|@import|private_folder", page.html)
    assert str(study.path.parent) not in page.html
    ids = [value for name, value in page.attributes if name == "id"]
    targets = {value for name, value in page.attributes if name.endswith("href")}
    assert len(ids) == len(set(ids)) and targets <= {f"#{own}" for own in ids}


@pytest.mark.slow
def test_a_failed_audit_comes_first(copy, tmp_path):
    row = int(copy.split("main").train().row_ids()[0])
    Tamper(copy).add(row, "test")
    page = page_of(copy, tmp_path)
    assert (
        page.text.index("FAILED")
        < page.text.index(f"row {row} is in 2 parts")
        < page.text.index("visits.csv")
    )
    assert "The audit passed" not in page.text
    assert page.has_line("main partition 240 42 failed .*") and page.has_line("mlp 2 1 0 1 failed .*")


@pytest.mark.parametrize("damage", ["DELETE FROM row_set_words", "DELETE FROM parts"])
@pytest.mark.slow
def test_a_wrecked_split_is_reported_as_failed(copy, tmp_path, damage):
    Tamper(copy).run(damage)
    page = page_of(copy, tmp_path)
    assert "FAILED" in page.text and page.has_line("main partition 240 42 failed .*")
    assert str(tmp_path) not in page.html


def test_a_split_that_cannot_be_audited_fails_the_report(study, tmp_path, monkeypatch):
    def unreadable(database, name):
        raise ad.RegistryError(f"{database.describe()} could not be read.")

    monkeypatch.setattr(contents, "audit_split", unreadable)
    page = page_of(study, tmp_path)
    assert "FAILED" in page.text and str(study.path.parent) not in page.html


def test_an_empty_registry_is_not_called_sound(tmp_path):
    page = page_of(ad.connect(), tmp_path)
    assert "Nothing to check" in page.text and "passed" not in page.text


@pytest.mark.slow
def test_what_the_checks_cannot_see_is_said(tmp_path):
    db = ad.connect()
    data = ad.load({"x": np.arange(20), "g": np.arange(20) // 4}, groups="g", registry=db)
    test = data.partition(test=0.5, seed=1, group_aware=False, name="loose").test()
    db.history("unfitted").record_test(test)
    db.history("fitted on all").record_fit(data)
    db.history("joined", parents=["unfitted", "fitted on all"])
    blind = db.history("blind")
    blind.record_fit(ad.load({"x": [1, 2]}, role="train"))
    for _ in range(2):
        blind.record_test(ad.load({"x": [1, 2, 3]}, role="test"))

    page = page_of(db, tmp_path)
    assert page.has_line(r"loose partition 20 1 groups shared not group-aware: \d groups in several parts")
    assert page.has_line("unfitted .* not checked it was tested, but no fit is recorded")
    assert page.has_line("joined .* not checked uses inherited from different parents .*")
    assert page.has_line("blind .* not checked some uses come from sources with no ids or groups .*")
    assert page.has_line(r"Rows outside any split \w+ 3 2 2 1 0 0 0 0")
    for point in (
        "points to weigh",
        "trained on: loose/test",
        "more than once: rows",
        "Groups not checked: blind",
    ):
        assert point in page.text


@pytest.mark.slow
def test_hostile_and_non_latin_text_stays_text(tmp_path):
    db, texts = ad.connect(), [*HOSTILE, "黑色素瘤", "меланома"]
    table = {HOSTILE[0]: texts * 4, HOSTILE[1]: [text for text in texts for _ in range(4)]}
    data = ad.load(table, label=HOSTILE[0], groups=HOSTILE[1], registry=db)
    parts = data.partition(test=0.5, seed=1, group_aware=False, name=" ".join(HOSTILE))
    use = db.history(HOSTILE[1] + "\u202e").record_test(parts.test(), key=HOSTILE[0])
    use.log({text: text for text in texts})

    settings = {"text.usetex": True, "svg.fonttype": "none", "figure.autolayout": True}
    with matplotlib.rc_context(settings):
        before = dict(matplotlib.rcParams.copy())
        page = page_of(db, tmp_path)
        assert dict(matplotlib.rcParams.copy()) == before
    assert not {"script", "img"} & set(page.tags) and "\u202e" not in page.html
    for text in texts:
        assert page.has_line(re.escape(text) + " 4 14.3% .*") and f"{text} {text}" in page.text
    assert [file.name for file in tmp_path.iterdir()] == ["report.html"]


@pytest.mark.slow
def test_many_folds_and_classes_stay_small(tmp_path):
    db, rows = ad.connect(), np.arange(3000)
    data = ad.load({"y": rows % 1000, "g": np.sqrt(rows * 9).astype(int)}, label="y", groups="g", registry=db)
    data.kfold(100, seed=1, stratify=False)
    page = page_of(db, tmp_path)
    for note in ("leaves out 88 folds", "leaves out 980 smaller classes", "(991 other classes)"):
        assert note in page.text
    assert len(page.html) < 600_000


@pytest.mark.slow
def test_limits_leave_out_details_but_never_a_failure(copy, tmp_path, monkeypatch):
    for limit in ("MOST_LINES", "MOST_SPLITS", "MOST_HISTORIES", "MOST_STEPS"):
        monkeypatch.setattr(contents, limit, 1)
    train = copy.split("main").train()
    train.kfold(2, seed=1, name="old"), train.kfold(2, seed=2, name="new")
    Tamper(copy).remove(int(train.row_ids()[0]), "fold 0", split="old")

    page = page_of(copy, tmp_path)
    assert "Split old failed" in page.text and "Split main" not in page.text
    for note in ("leaves out 2 of 3 splits", "leaves out 1 of 2 histories", "leaves out 1 of 2 uses"):
        assert note in page.text
    assert page.has_line("2 test main/test .*")


@pytest.mark.parametrize(
    "sizes", [[3], [1, 2, 9], list(range(1, 8)), [*range(1, 40), 10**6], list(range(90, 99))]
)
def test_each_group_size_is_in_one_bin(sizes):
    bins = size_bins(sizes)
    assert len(bins) <= 6 and all(sum(low <= size <= high for low, high in bins) == 1 for size in sizes)


@pytest.mark.slow
def test_nothing_is_overwritten_unasked_and_never_the_registry(copy, tmp_path):
    target = tmp_path / "report.html"
    target.write_text("mine")
    with pytest.raises(ad.InputError, match=r"overwrite=True \(--overwrite\)"):
        copy.report(target)
    (tmp_path / "link").symlink_to(copy.path)
    (tmp_path / "hard").hardlink_to(copy.path)
    for name in ("copy.duckdb", "copy.duckdb.wal", "copy.duckdb.lock", "link", "hard"):
        with pytest.raises(ad.InputError, match="the registry itself"):
            copy.report(tmp_path / name, overwrite=True)
    for bad in (tmp_path, tmp_path / "no folder" / "report.html"):
        with pytest.raises(ad.InputError, match="name a file"):
            ad.connect().report(bad, overwrite=True)
    assert target.read_text() == "mine"

    assert main(["report", str(copy.path), "--out", str(target), "--overwrite"]) == 0
    assert target.read_text(encoding="utf-8").lstrip().startswith("<!DOCTYPE html>")
