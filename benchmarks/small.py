"""Work on which the fixed costs tell: a small split, one recorded call, and a first split into a file."""

from collections.abc import Iterator

import duckdb
from harness import Result, interleaved_seconds, scratch_folder, size_text
from splits import PEER, arrays, peer_three_way, three_way

import aner_db as ad

FOLDS = 5
CALLS_OF_A_TRIAL = 4 * FOLDS  # history, fit, selection and log


def private_split(repeats: int) -> Result:
    features, labels = arrays(1_000)
    ours, peer = interleaved_seconds(
        lambda seed: three_way(ad.from_tensors(features, labels), seed),
        lambda seed: peer_three_way(labels, seed),
        repeats,
    )
    work = "`from_tensors` and a three-way split of 1,000 rows, no registry named"
    return Result(work, PEER, ours, peer, at_most=2)


def recorded_call(trials: int) -> Result:
    """Outside `with db:`, so each call attaches the file, commits and lets go of it, as the peer does.

    The peer mostly waits for the disk, so a busy machine slows it more than us, and flatters the ratio.
    """
    with scratch_folder() as folder, duckdb.connect() as instance:
        db = ad.connect(folder / "trials.duckdb")
        folds = ad.from_tensors(*arrays(1_000), registry=db).kfold(FOLDS, seed=0)

        def trial(number: int) -> None:
            for fold in folds:
                history = db.history(f"trial {number}, fold {fold.index}")
                history.record_fit(fold.train())
                history.record_selection(fold.validation()).log({"accuracy": 0.5})

        path = str(folder / "bare.duckdb").replace("'", "''")
        instance.execute(f"ATTACH '{path}' AS bare; CREATE TABLE bare.lines (n INTEGER); DETACH bare")

        def bare_calls(number: int) -> None:
            for _ in range(CALLS_OF_A_TRIAL):
                instance.execute(
                    f"ATTACH '{path}' AS bare; INSERT INTO bare.lines VALUES ({number}); DETACH bare"
                )

        ours, peer = (total / CALLS_OF_A_TRIAL for total in interleaved_seconds(trial, bare_calls, trials))
    work = "One call of a five-fold trial (history, fit, selection, log) on a file"
    return Result(work, "a bare attach, insert and detach", ours, peer, at_most=7)


def first_split(rows: int, repeats: int) -> Result:
    features, labels = arrays(rows)
    with scratch_folder() as folder:
        ours, peer = interleaved_seconds(
            lambda seed: three_way(
                ad.from_tensors(features, labels, registry=folder / f"{seed}.duckdb"), seed
            ),
            lambda seed: peer_three_way(labels, seed),
            repeats,
        )
    work = f"A first split into a new file, {size_text(rows)} rows from arrays"
    return Result(work, PEER, ours, peer, at_least=2)


def run(quick: bool) -> Iterator[Result]:
    yield private_split(3 if quick else 51)
    yield recorded_call(1 if quick else 7)
    yield first_split(10_000 if quick else 1_000_000, 1 if quick else 7)
