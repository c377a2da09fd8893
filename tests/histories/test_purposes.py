"""Each cell of the table of purposes, for a shared row, id and group."""

import numpy as np
import pytest

import aner_db as ad

REFUSED_AFTER = {
    "fit": {"test", "reserve"},
    "preprocessing": {"test", "reserve"},
    "cv": {"test", "reserve"},
    "selection": {"fit", "preprocessing", "test", "reserve"},
    "test": {"fit", "preprocessing", "selection", "cv"},
    "reserve": {"fit", "preprocessing", "selection", "cv"},
}
OWN_ROLE = {
    "fit": "train",
    "preprocessing": "train",
    "cv": "train",
    "selection": "validation",
    "test": "test",
    "reserve": "test",
}


def first_source(**options):
    return ad.from_tensors(np.arange(6), **options)


# Each gives two views from independent loads, which share only what is named.
SHARING = {
    "row": lambda: (first_source().select([0, 1]), first_source().select([1, 2])),
    "id": lambda: (first_source(id=range(6)), ad.from_tensors([7, 8], id=[5, 6])),
    "group": lambda: (first_source(groups=list("aabbcc")), ad.from_tensors([7, 8, 9], groups=list("cdd"))),
}


def recorder(purpose, view):
    if purpose == "cv":
        folds = view.kfold(2, seed=0)
        return lambda history: history.record_cv(folds)
    return lambda history: getattr(history, "reserve" if purpose == "reserve" else f"record_{purpose}")(view)


@pytest.mark.filterwarnings("ignore:these test rows overlap")
@pytest.mark.parametrize("shared", SHARING)
@pytest.mark.slow
def test_every_cell_after_reopening_the_registry(db, shared):
    first, second = SHARING[shared]()
    with db:
        for earlier in REFUSED_AFTER:
            record = recorder(earlier, first)
            for later in REFUSED_AFTER:
                if earlier not in REFUSED_AFTER[later]:  # the refused ones can share a history
                    record(db.history(f"{earlier}, {later}"))
            record(db.history(earlier))

    with ad.connect(db.path) as reopened:
        for later, refused in REFUSED_AFTER.items():
            record = recorder(later, second)
            for earlier in REFUSED_AFTER:
                if earlier in refused:
                    with pytest.raises(
                        ad.LeakageError, match=f"the {later} rows share 1 {shared} (.|\n)*step 1 \\({earlier}"
                    ):
                        record(reopened.history(earlier))
                else:
                    assert record(reopened.history(f"{earlier}, {later}")).step == 2
        assert all(reopened.history(purpose).uses().num_rows == 1 for purpose in REFUSED_AFTER)
        assert reopened.audit().ok


@pytest.mark.parametrize("purpose", [purpose for purpose in OWN_ROLE if purpose != "cv"])
@pytest.mark.slow
def test_each_purpose_takes_only_its_role(purpose):
    history = ad.connect().history("model")
    for role in ("train", "validation", "test"):
        record = recorder(purpose, first_source(role=role))
        if role == OWN_ROLE[purpose]:
            record(history)
        else:
            with pytest.raises(
                ad.RoleError,
                match=f"{role} rows cannot be used for {purpose}(.|\n)*{OWN_ROLE[purpose]} or unassigned",
            ):
                record(history)
    assert history.uses()["role"].to_pylist() == [OWN_ROLE[purpose]]
