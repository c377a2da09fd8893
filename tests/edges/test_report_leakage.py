"""The report's table of the eight kinds of leakage."""

import html
import re

import pytest
from support import Tamper

import aner_db as ad

pytestmark = pytest.mark.slow

BY = ad.Similar.text("question")
KINDS = ("test", "preprocessing", "selection", "duplicates", "features", "time", "groups", "shift")


def table_of(db, folder):
    """For each kind, the text of its cells: proved, advised and not looked at."""
    page = db.report(folder / "report.html", overwrite=True).read_text(encoding="utf-8")
    first = page[page.index("<table") : page.index("</table>")]
    assert "<script" not in first and "Kind of leakage" in first
    cells = [
        " ".join(html.unescape(re.sub("<[^>]*>", "", cell)).split())
        for cell in re.findall("<td>(.*?)</td>", first, re.DOTALL)
    ]
    return dict(zip(KINDS, zip(cells[::3], cells[1::3], cells[2::3], strict=True), strict=True))


def test_an_empty_registry_proves_nothing(db, tmp_path):
    assert [proved for proved, _, _ in table_of(db, tmp_path).values()] == ["Nothing"] * 8


def test_the_table_of_leakage(db, parts, fixtures, tmp_path):
    scaled, plain = db.history("scaled"), db.history("<script>")
    scaled.record_preprocessing(parts.train())
    for history in (scaled, plain):
        history.record_fit(parts.train())
        history.record_test(parts.test())
    ad.load(fixtures / "questions.csv", registry=db).with_duplicates(BY).kfold(2, seed=1, name="cv")
    ad.load(fixtures / "admissions.csv", time="admitted", registry=db).time_partition(test=0.2, name="later")

    table = table_of(db, tmp_path)
    assert table["test"] == (
        "Has test rows that are in no other part (main, later) "
        "Tested on rows that it had no record of learning from (scaled, <script>)",
        "",
        "Holds out only validation rows (cv)",
    )
    assert table["preprocessing"][0] == "No recorded preprocessing saw a test row before the test (scaled)"
    assert table["selection"][0].endswith("(scaled, <script>)")
    assert table["duplicates"][0].endswith('by text("question", threshold=0.8) (cv)')
    assert table["duplicates"][2].startswith("Not searched for (main, later, scaled and 1 more")
    assert table["time"][0] == "Held-out rows come later (later)"
    assert table["groups"] == (
        'No value of "patient" is on two sides (main) No group is on two sides (scaled, <script>)',
        "",
        "No groups were given that can be compared (cv, later)",
    )
    assert table["features"][0] == table["shift"][0] == "Nothing"


def test_the_table_shows_advice_as_advice(db, tmp_path):
    rows = range(400)
    columns = {"patient": [f"p{n % 100}" for n in rows], "y": [n % 100 % 7 % 2 for n in rows]}
    ad.load(columns, label="y", registry=db).partition(test=0.2, seed=1, name="main").advise()
    table = table_of(db, tmp_path)
    assert table["groups"][:2] == ("Nothing", 'Looks like a key that was not declared: "patient" (main)')
    assert table["time"][:2] == ("Nothing", "No sign in a sample (main)")


def test_a_finding_of_advice_comes_before_the_lack_of_one(db, tmp_path):
    rows = range(400)
    columns = {"patient": [f"p{n % 100}" for n in rows], "y": [n % 100 % 7 % 2 for n in rows]}
    for name, groups in {"grouped": "patient", "mixed": None}.items():
        ad.load(columns, label="y", groups=groups, registry=db).partition(
            test=0.2, seed=1, name=name
        ).advise()
    assert table_of(db, tmp_path)["groups"][1].endswith('"patient" (mixed) No sign in a sample (grouped)')


def test_the_table_names_a_key_that_some_held_out_rows_lack(db, tmp_path):
    data = ad.load({"g": ["a", "a", "b", "b", None]}, groups="g", missing_groups="alone", registry=db)
    data.adopt(["train"] * 2 + ["test"] * 3, name="main")
    assert table_of(db, tmp_path)["groups"][::2] == (
        'No value of "g" is on two sides (main)',
        'Held-out rows without: "g" (main)',
    )


def test_the_table_proves_nothing_that_failed_or_is_in_doubt(db, visits, fixtures, tmp_path):
    visits.partition(test=0.2, seed=1, group_aware=False, name="mixed")
    ad.load(fixtures / "questions.csv", registry=db).adopt("split", name="copied").audit(duplicates=BY)
    with pytest.warns(ad.LeakageWarning):
        lone = ad.load({"g": range(10)}, groups="g", registry=db)
    lone.partition(test=0.2, seed=1, name="lone")
    timed = ad.load(fixtures / "admissions.csv", time="admitted", registry=db)
    timed.partition(test=0.2, seed=1, may_share="admitted", name="shuffled")
    db.history("unfitted").record_test(visits.select([0]))

    table = table_of(db, tmp_path)
    assert table["duplicates"][0] == "Leak: held-out rows are like seen ones (copied)"
    assert table["groups"][0] == "Not group-aware: groups are in several parts (mixed)"
    assert "In doubt; see below (lone)" in table["groups"][2]
    assert table["time"][0] == "Nothing" and "The time may be shared (shuffled)" in table["time"][2]
    assert table["selection"][0] == "Nothing" and "no fit recorded (unfitted)" in table["selection"][2]

    Tamper(db).run("DELETE FROM parts WHERE role = 'train' AND split_id = 4")
    proved, _, unseen = table_of(db, tmp_path)["test"]
    assert "shuffled" not in proved and "Its record fails the audit (shuffled)" in unseen


def test_a_history_that_scored_the_rows_of_a_failed_search_is_in_doubt(db, tmp_path):
    columns = {"question": ["how is it", "where is it", "how is it", "what else"]}
    data = ad.load(columns, registry=db)
    copied = data.adopt(["train", "train", "test", "test"], name="copied")
    copied.audit(duplicates=BY)
    keyed = data.with_duplicates(BY).adopt(["test", "train", "test", "train"], name="keyed")
    other = ad.load({"question": list("abcd")}, role="test", registry=db)
    sides = {
        "spoilt": (copied.train(), copied.test()),
        "trimmed": (copied.train(), copied.test().select([1])),
        "resplit": (keyed.train(), keyed.test()),
        "elsewhere": (ad.load(columns, role="train", registry=db), other),
        "swapped": (data.select([2]), data.select([1])),
    }
    for name, (train, test) in sides.items():
        db.history(name).record_fit(train)
        db.history(name).record_test(test)

    proved, _, unseen = table_of(db, tmp_path)["duplicates"]
    assert proved.endswith("(keyed, resplit)")
    assert unseen == "In doubt; see below (spoilt) Not searched for (trimmed, elsewhere, swapped)"
    page = html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert 'step 2 (test) scored 1 row that the split "copied" found to be like its seen rows' in page
