"""Breaks of early stopping, calibration and cross-validation in Guarded, and of windows of tokens."""

from breaks.notation import always, cut, in_file, never, no_call, skip, swap

_OTHER_ROWS = "test_other_rows_cannot_be_stopped_by"
_REFUSED = "test_cross_validation_that_is_refused"
_AGREES = "test_cross_validate_agrees_with_scikit_learn"
_WHOLE = "test_a_group_splitter_keeps_groups_whole_in_any_search"
_TARGETS = "test_each_target_of_the_examples_follows_its_own_document_once"

BREAKS = [
    *in_file(
        "aner_db/sklearn/guarded.py",
        {
            _OTHER_ROWS: [cut(", *then")],
            "test_calibration_that_is_refused": [
                skip("self.history.record_selection(view, key=key)", before="\n        self._fitted"),
                no_call("require_calibratable"),
            ],
            "test_a_scorer_that_cannot_work_spends_no_test": [
                skip("scorers.rehearse(model, y)"),
                skip("scorers.rehearse(clone(self.estimator), inputs.y(folds.view()))"),
            ],
            _REFUSED: [swap("if started :=", "if False and")],
            "test_a_pickled_warm_start_goes_on[estimator0]": [cut(" if is_recorded")],
        },
    ),
    *in_file(
        "aner_db/sklearn/fitting.py",
        {
            _OTHER_ROWS: [
                skip("stopping.refuse_raw_rows(estimator, params)"),
                skip("stopping.require_stopper(estimator)"),
                skip("_require_known_classes(estimator, y, inputs.y(validation))"),
            ],
            "test_arguments_that_a_fit_cannot_take_record_nothing": [
                never("isinstance(value, Dataset)"),
                never("len(value) != rows"),
            ],
            "test_a_booster_that_no_validation_rows_can_reach_is_refused[lightgbm]": [
                no_call("stopping.refuse_unreachable")
            ],
            "test_no_other_rows_get_in[lightgbm]": [never("stopping.needs_validation(estimator, params)")],
            "test_a_random_validation_fraction_cuts_through_groups": [no_call("weigh_early_stopping")],
        },
    ),
    *in_file(
        "aner_db/sklearn/stopping.py",
        {
            "test_the_last_step_gets_validation_rows_that_the_others_transformed": [
                skip("X_val = step.transform(X_val)")
            ],
            "test_raw_rows_cannot_pass_under_an_alias": [cut(" | _aliases(estimator)")],
            "test_histogram_boosting_stops_by_the_validation_rows": [skip("stopper.early_stopping = True")],
        },
    ),
    *in_file(
        "aner_db/sklearn/cross_validation.py",
        {
            _REFUSED: [
                swap("if kept :=", "if False and"),
                never("stops_early", before=" and unwrap"),
                no_call("weigh_cv"),
            ],
            _AGREES: [cut("[order]", after="np.concatenate(pieces)")],
        },
    ),
    *in_file("aner_db/sklearn/scoring.py", {_AGREES: [always("self._only", before=" or not any")]}),
    *in_file(
        "aner_db/sklearn/searches.py",
        {
            _WHOLE + "[RFECV]": [
                swap("_groups_for(cv, rows) if is_grouped", "np.arange(len(X)) if is_grouped"),
                skip("part.cv = cv.cv"),
            ]
        },
    ),
    *in_file(
        "aner_db/sklearn/inspection.py",
        {"test_a_pickled_warm_start_goes_on[estimator2]": [swap('vars(part).get("_predictors")', "None")]},
    ),
    *in_file(
        "aner_db/data/windows.py",
        {
            _TARGETS: [
                skip("labels.ravel()[places[:-1]] = NO_TARGET"),
                skip("labels[row, size:] = NO_TARGET"),
                skip("narrow[row, size:] = 0"),
                never("self.stride < length - 1"),
                never("pack and stride == 1"),
            ],
            "test_windows_that_are_mostly_padding": [swap("labels.fill(NO_TARGET)", "labels.fill(0)")],
            "test_bad_requests_for_windows": [swap("stride >= length", "stride > length")],
        },
    ),
]
