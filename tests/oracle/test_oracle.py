"""Random loads, splits and histories against a brute-force oracle. `python -m oracle` runs more seeds."""

import ast
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
from oracle.driver import drive
from oracle.recording import Recording
from oracle.rules import Step, compare
from oracle.run import Run

# Each of these must be reached, or the runs could agree with the oracle by doing little. A refusal counts
# only if it has no other cause. After a change to the driver, choose seeds that reach them all again.
SEEDS = (1, 4, 16)
OUTCOMES = {
    "made": "partition, two_way, kfold, test folds, leave_one_out, adopt, cold_start, time_partition, "
    "rolling, leave_last, nested",
    "extended": "time_partition",
    "recorded": "fit, preprocessing, cv, selection, test, reserve, release",
    "refused for": "row, id, key patient, key device, key visit, time, gap, per, release, one-sided id, "
    "one-sided key, regrouped, kinds of time, nothing to release",
    "accepted by": "shared key, shared time, missing key, other namespace, order within a key, "
    "fit after test, whole release, partial release, both inherited",
    "refused": "adoption, extension, inheritance, time split, to log",
    "check failed": "shared_rows, shared_groups, time_order",
    "": "accepted, reopened, inherited, restored, logged",
}


def test_a_short_run_agrees_with_the_oracle():
    reached = drive(4, 2, audit=False)
    assert reached["accepted"] and any(outcome.startswith("refused for") for outcome in reached)


@pytest.mark.slow
def test_long_runs_agree_with_the_oracle_on_every_kind_of_outcome():
    reached = {outcome for seed in SEEDS for outcome, count in drive(seed, 30).items() if count}
    wanted = {f"{verb} {case}".strip() for verb, cases in OUTCOMES.items() for case in cases.split(", ")}
    assert wanted - reached == set()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::aner_db.errors.LeakageWarning")
@pytest.mark.parametrize(("shared", "fault"), [("patient", "key patient"), ("at", "time")])
def test_what_only_the_seen_side_may_share_is_refused(shared, fault):
    """Random runs seldom come to a use that has no other fault."""
    run = Run(0)
    recording, plain = Recording(run), run.load(run.style, plain=True)
    loads = (run.load(run.style) for _ in range(100))
    sharing = next(view for view in loads if shared in view.known.may_share and view.known.role != "test")
    rows = ([view.select([at]) for at in range(len(view.known.rows))] for view in (sharing, plain))
    seen, held = next(
        (seen, held)
        for seen, held in product(*rows)
        if compare(seen.known, held.known).faults == {fault}
        and not compare(seen.known, replace(held.known, may_share=seen.known.may_share)).faults
    )
    history = recording.new_history()
    recording.record(history, Step(0, "fit", seen.known), seen)
    recording.record(history, Step(1, "test", held.known), held)
    assert run.reached[f"refused for {fault}"] == 1


@pytest.mark.parametrize("module", ["rules", "timelines", "tables"])
def test_the_oracle_uses_nothing_of_the_product(module):
    nodes = list(ast.walk(ast.parse(Path(__file__).with_name(f"{module}.py").read_text("utf-8"))))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    standard = {"__future__", "calendar", "dataclasses", "datetime", "fractions", "itertools", "typing"}
    assert imported <= {*standard, "oracle.rules"}
