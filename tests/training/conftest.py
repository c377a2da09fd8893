import pytest

import aner_db as ad


@pytest.fixture(scope="session")
def memory():
    """One registry for the tests that only need fresh histories, since making one takes a while."""
    return ad.connect()


@pytest.fixture(scope="session")
def clinic(fixtures, memory):
    return ad.load(fixtures / "visits.csv", label="diagnosis", groups="patient", id="visit", registry=memory)


@pytest.fixture(scope="session")
def split(clinic):
    return clinic.partition(validation=0.2, test=0.2, seed=42)


@pytest.fixture(scope="session")
def saved(split, tmp_path_factory):
    """A checkpoint of a model whose history is in memory. Copy it before changing it."""
    path = tmp_path_factory.mktemp("saved") / "model.aner"
    ad.Classifier(hidden=(4,), seed=1).fit(split.train(), epochs=2, validation=split.validation()).save(path)
    return path
