"""Keys that look alike, and keys that another program has changed or lost."""

import itertools
import random
import re
import warnings
from fractions import Fraction

import pytest

import aner_db as ad
from aner_db.errors import collecting_doubts
from aner_db.sources import keys_from_values, warn_of_lookalikes


def look_alike(values):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = warn_of_lookalikes(keys_from_values(values, "groups"), "groups")
    assert found is bool(caught)
    return found


@pytest.mark.parametrize(
    "spellings",
    [
        [
            1500,
            "1500",
            "01500",
            "+1500",
            "1500.00",
            "1500,0",
            "1,500",
            "1.500",
            "1'500",
            "1\xa0500",
            "1\u2019500",
        ],
        ["1,234.50", "1.234,5", "1234.5", " 1 234,500", "\uff11234.5"],
        ["0", "-0", "000", ".0", "0,"],
        ["-.5", "-0,50"],
        [
            "imgs/7.png",
            "/data/imgs/7.png",
            "./imgs/7.png",
            "imgs\\7.png",
            "7.png",
            "IMGS//./7.PNG",
            "/imgs/7.png",
        ],
        ["1", "C:\\2024\\1"],
        ["a/1", "2024/a/1"],
    ],
)
def test_spellings_of_one_thing_look_alike(spellings):
    for pair in itertools.combinations(spellings, 2):
        assert look_alike(["other", *pair]), pair


def test_different_things_do_not():
    assert not look_alike(
        ["cats/7.png", "dogs/7.png", "17.png", "bobcats/7.png", "2024/1", "1", "-1", "10", "1.05", "1.5"]
    )
    assert not look_alike(["id-007", "id-7", "1,500", "15,00", "1e3", "1000", "0.500", "500", " "])
    assert not look_alike([f"{number:06}" for number in range(100)])


def values_of(key):
    found = set()
    if re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)", key):
        found.add(Fraction(key.replace(",", ".")))
    for group, point in (",.", ".,"):
        if re.fullmatch(rf"[+-]?0*[1-9]\d?\d?([{group}]\d\d\d)+([{point}]\d*)?", key):
            found.add(Fraction(key.replace(group, "").replace(",", ".")))
    return found


def is_tail(short, long):
    if not long.endswith(short if short.startswith("/") else "/" + short):
        return False
    return "/" in short or long.startswith("/") or bool(re.search(r"\.\d*[a-z][a-z\d]*$", short))


def reference(one, other):
    one, other = one.lower(), other.lower()
    a, b = (re.sub(r"^\./", "", re.sub(r"/(\.?/)+", "/", key.replace("\\", "/"))) for key in (one, other))
    return a == b or bool(values_of(one) & values_of(other)) or is_tail(a, b) or is_tail(b, a)


@pytest.mark.parametrize("pieces", [[*"0015.,+-", "000", "500"], [*"aA1//\\", "./", ".a"]])
@pytest.mark.slow
def test_the_rule_agrees_with_one_on_pairs(pieces):
    draw, outcomes = random.Random(1), set()
    for _ in range(400):
        keys = sorted({"".join(draw.choices(pieces, k=draw.randint(1, 4))) for _ in range(6)})
        expected = any(reference(*pair) for pair in itertools.combinations(keys, 2))
        assert look_alike(keys) == expected, keys
        outcomes.add(expected)
    assert outcomes == {True, False}


FROM_R = '"p","n","y","x"\n1,1,"a",0\n1,2,"a",0\n2,3,"b",1\n2,4,"b",1\nNA,5,NA,0\nNA,NA,"b",1\n'


@pytest.mark.parametrize(
    ("option", "column", "check"),
    [("groups", "p", "shared_groups"), ("id", "n", "shared_rows"), ("label", "y", "classes")],
)
def test_na_is_a_doubt_until_it_is_declared_missing(save, option, column, check):
    with collecting_doubts() as doubts, pytest.warns(ad.LeakageWarning, match=r'missing=\["NA"\]'):
        ad.load(save(FROM_R), **{option: column})
    assert [doubt.check for doubt in doubts] == [check] and "data.csv" not in doubts[0].detail
    with pytest.raises(ad.InputError, match=r"has \d missing (key|label)"):
        ad.load(save(FROM_R), **{option: column}, missing=["NA"])


def test_a_doubt_is_raised_each_time_and_only_for_the_rows_of_the_view(save):
    view = ad.load(save(FROM_R))
    for _ in range(2):
        with collecting_doubts() as doubts, pytest.warns(ad.LeakageWarning):
            view.with_groups("p")
        assert len(doubts) == 1
    view.select(range(4)).with_groups("p")
    assert ad.load(save(FROM_R), missing=["NA"]).select(range(4)).with_groups("p").groups().tolist() == list(
        "1122"
    )


def test_other_spellings_of_missing_keys(save):
    with pytest.raises(ad.InputError, match="1 missing key"):
        ad.load(save("p,x\n1,0\n1,0\n-999,1\n"), groups="p", missing=[-999])
    for keys in (["a", "a", "nan"], [1, 1, "NA"]):
        with pytest.warns(ad.LeakageWarning, match="may mean missing"):
            ad.load({"x": range(3)}, groups=keys)
    ad.load({"x": range(3)}, groups=["north", "north", "NA"])
    ad.load(save("p,y\nUS,None\nUS,Mild\nNA,None\n"), groups="p", label="y")


def test_keys_that_went_through_a_float_are_a_doubt(save):
    with collecting_doubts() as doubts, pytest.warns(ad.LeakageWarning):
        ad.load(save("p,x\n1.23457E+17,0\n2,1\n"), id="p")
    assert [doubt.check for doubt in doubts] == ["shared_rows"]
