"""One seeded run of random operations. It stops at the first on which aner_db and the oracle disagree."""

import warnings

from oracle import splitting, tables
from oracle.recording import Recording
from oracle.run import Run

import aner_db as ad


def drive(seed, length, *, audit=True):
    """Returns how often each outcome was reached."""
    run = Run(seed)
    recording = Recording(run)
    weights = {
        lambda: splitting.make(run): 10,
        lambda: run.splits and splitting.reopen(run): 7,
        lambda: run.splits and splitting.extend(run): 8,
        recording.story: 30,
        recording.use: 16,
        recording.log: 8,
        recording.inherit: 7,
        recording.restore: 6,
        recording.check: 8,
    }
    with warnings.catch_warnings(action="ignore", category=ad.LeakageWarning):
        try:
            run.load(run.style, plain=True)
            for style in (run.style, run.style, *tables.variations(run.style, run.random)):
                run.load(style)
            for _ in range(length // 6):
                splitting.make(run)
            for operation in run.random.choices(list(weights), list(weights.values()), k=length):
                operation()
            if audit:
                recording.finish()
        except Exception as error:
            error.add_note("\n".join(run.log))
            raise
    return run.reached
