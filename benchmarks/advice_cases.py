"""What advice finds and misses in the real data sets, as the table of docs/advice.md.

python benchmarks/advice_cases.py ../shared/data [--messages]
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import aner_db as ad
from aner_db.audits.advice import Advice, advise_parts, advise_view
from aner_db.facade import unwrap


class Case(NamedTuple):
    """`known` lists the leaks that a set's documentation states, or that a plain count in it shows."""

    title: str
    data: Any
    options: dict[str, Any]
    known: str = ""
    split_column: str | None = None

    def advice(self) -> Advice:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ad.LeakageWarning)
            exclude = [self.split_column] if self.split_column else []
            view = (
                ad.load(self.data, **self.options, exclude=exclude) if self.options is not None else self.data
            )
        if self.split_column is None:
            return advise_view(unwrap(view))
        marks = view.to_arrow()[self.split_column].to_numpy(zero_copy_only=False)
        return advise_parts({mark: unwrap(view.select(marks == mark)) for mark in np.unique(marks)})


def cases(data: Path) -> Iterator[Case]:
    groups, plain = data / "groups", {"header": False}
    ham, flights = groups / "HAM10000_metadata.csv", data / "time/flights.csv.gz"
    har = {
        name: np.concatenate(
            [np.loadtxt(groups / f"har/{name}_{part}.txt", int) for part in ("train", "test")]
        )
        for name in ("subject", "y")
    }
    yield Case("Iris", data / "catalogue/iris.data", plain | {"label": "c4"}, "duplicates")
    yield Case("Wine", data / "catalogue/wine.data", plain | {"label": "c0"})
    yield Case("MNIST, test", ad.mnist(data / "mnist", "test"), None)
    yield Case("HAM10000", ham, {"label": "dx"}, "groups:lesion_id")
    yield Case("HAM10000 with its groups", ham, {"label": "dx", "groups": "lesion_id"})
    derma = data / "leakage/dermamnist_split.csv"
    yield Case("DermaMNIST's split", derma, {"label": "dx"}, "groups:lesion_id", "split")
    yield Case("Musk", groups / "musk_clean1.data", plain | {"label": "c168"}, "groups:c0")
    yield Case("Parkinsons", groups / "parkinsons.data", {"label": "status"}, "groups:name")
    numbered = "identifier:rownames"
    yield Case("VerbAgg", groups / "VerbAgg.csv", {"label": "r2"}, f"groups:id {numbered} giveaway:resp")
    for kind in ("label", "target"):
        title = f"InstEval, rating as {kind}"
        yield Case(title, groups / "InstEval.csv", {kind: "y"}, f"groups:d groups:s {numbered}")
    yield Case("HAR, subject and activity", har, {"label": "y"}, "groups:subject")
    yield Case("Flights, arrival delay", flights, {"target": "arr_delay"}, "groups:tailnum time:sched_dep")
    known = "groups:userId groups:movieId time:timestamp"
    yield Case("MovieLens, rating", data / "time/movielens.csv.gz", {"target": "rating"}, known)
    for title, name, known in (
        ("GoEmotions", "goemotions", "identifier:id"),
        ("Enron", "enron", "identifier:id"),
        ("Delicious", "delicious", "identifier:id"),
        ("Jamendo", "jamendo_mood", "groups:album groups:artist"),
    ):
        yield Case(title, data / f"multilabel/{name}.csv.gz", {"multilabel": "labels"}, known)
    yield Case("Banking77's split", data / "text/banking77.csv.gz", {"label": "label"}, "duplicates", "split")
    yield Case("GSM8K's split", data / "text/gsm8k.csv.gz", {}, "duplicates", "split")
    yield Case("State of the Union", data / "text/sotu_1790_1860.jsonl", {}, "groups:president time:year")


def line(case: Case, advice: Advice) -> str:
    def spelled(marks: list[str]) -> str:
        return ", ".join(f"{k} `{c}`" if c else k for k, _, c in (mark.partition(":") for mark in marks))

    given = [own.kind if own.kind == "duplicates" else f"{own.kind}:{own.columns[0]}" for own in advice]
    known = case.known.split()
    found, missed = ([mark for mark in known if (mark in given) == side] for side in (True, False))
    others = [mark for mark in given if mark not in known]
    return f"| {case.title} | {spelled(found)} | {spelled(missed)} | {spelled(others)} |"


def main() -> None:
    print("| Data | Found | Missed | False alarms |\n| --- | --- | --- | --- |")
    for case in cases(Path(sys.argv[1])):
        advice = case.advice()
        print(line(case, advice), *[advice] * ("--messages" in sys.argv), sep="\n", flush=True)


if __name__ == "__main__":
    main()
