import numpy as np
import pytest
from training.tools import purposes

import aner_db as ad


@pytest.fixture
def model(split):
    return ad.FullBatchClassifier(seed=0).fit(split.train(), epochs=2)


def test_any_view_is_scored_but_only_held_out_rows_are_recorded(model, clinic, split):
    fitted = len(split.train())
    for view in (split.train(), clinic):
        result = model.evaluate(view)
        assert (result.rows, result.overlap, result.use) == (len(view), fitted, None)
        assert f"overlap: {fitted} of {len(view)} rows fitted on" in str(result)
        assert f"overlap {fitted}, not held out" in repr(result)
    assert purposes(model) == ["preprocessing", "fit"]

    assert [model.evaluate(view).overlap for view in (split.validation(), split.test())] == [0, 0]
    assert purposes(model)[2:] == ["selection", "test"]
    with pytest.raises(ad.LeakageError):
        model.fit(clinic, epochs=1)


def test_overlap_is_found_by_id_and_a_shared_group_spoils_a_test(clinic):
    patient = np.flatnonzero(clinic.groups() == clinic.groups()[0])
    model = ad.FullBatchClassifier(seed=0).fit(clinic.select(patient[:1]), epochs=1)
    table = clinic.select(patient).to_arrow()
    elsewhere = ad.load(table, label="diagnosis", groups="patient", id="visit", role="test")

    by_id, by_group = model.evaluate(elsewhere), model.evaluate(elsewhere.select([1]))

    assert (by_id.overlap, by_id.affected) == (1, len(patient))
    assert (by_group.overlap, by_group.affected, by_group.use) == (0, 1, None)
    assert "not held out either: 1 row" in str(by_group)
    assert "test" not in purposes(model)
    with pytest.raises(ad.GroupError):
        model.evaluate(ad.load(table, label="diagnosis", id="visit"))


def test_the_unseen_rows_of_a_spoilt_validation_cannot_become_a_test():
    data = ad.wine()  # in a registry of its own, or other tests would be warned of this selection
    split = data.split()
    model = ad.FullBatchClassifier(seed=0).fit(split.train(), epochs=1)
    validation = data.partition(validation=0.5, seed=3).validation()
    assert model.evaluate(validation).overlap > 0

    looked_at = split.test().select(np.isin(split.test().row_ids(), validation.row_ids()))
    assert model.evaluate(looked_at).use is None
    with pytest.raises(ad.LeakageError):
        model.history.record_test(looked_at)


def test_reserved_rows_that_were_scored_as_validation_are_no_clean_test(tmp_path):
    data = ad.iris()
    parts = data.split()
    model = ad.FullBatchClassifier(seed=0).fit(parts.train(), epochs=1)
    model.history.reserve(parts.test())
    validation = data.partition(validation=0.5, seed=3).validation()
    model.evaluate(validation)
    model.save(tmp_path / "model")

    result = ad.FullBatchClassifier.load(tmp_path / "model").evaluate(parts.test())

    assert (result.overlap, result.use) == (0, None)
    assert result.affected == np.isin(parts.test().row_ids(), validation.row_ids()).sum()


def test_sources_that_cannot_be_compared_say_so(memory):
    one, other = (ad.from_tensors(np.eye(2) * n, [0, 1], registry=memory) for n in (3, 4))
    model = ad.FullBatchClassifier(seed=0).fit(one, epochs=1)

    with pytest.warns(ad.LeakageWarning, match="cannot be compared"):
        result = model.evaluate(other)

    assert not result.compared
    assert "not checked" in str(result)
