"""Breaks of the command line and the scikit-learn adapters."""

from breaks.notation import always, cut, in_file, never, skip, swap

_ONLY_SEEN = "test_only_rows_that_the_estimator_can_have_seen_are_accepted"

BREAKS = [
    *in_file(
        "aner_db/cli/repeats.py",
        {
            "test_any_other_repeat_names_the_value_that_is_used": [
                never("len(values) > 1"),
                never("count > 1"),
            ],
            "test_a_check_that_ignored_part_of_its_command_is_doubtful": [
                never("dropped and flag in _COMPARING")
            ],
        },
    ),
    *in_file(
        "aner_db/cli/running.py",
        {
            "test_strict_fails_a_check_that_could_compare_nothing": [
                always("(outcome.conclusive or not arguments.strict)")
            ],
            "test_output_to_a_full_disk": [cut(" or status == UNSOUND", after="if printed")],
        },
    ),
    *in_file(
        "aner_db/cli/inspecting.py",
        {"test_strict_covers_both_the_split_and_the_history_of_a_name": [cut(" and of_history.conclusive")]},
    ),
    *in_file(
        "aner_db/cli/streams.py",
        {"test_a_closed_pipe_leaves_the_status": [skip("os.dup2(nowhere.fileno(), stream.fileno())")]},
    ),
    *in_file(
        "aner_db/cli/interrupts.py",
        {"test_ctrl_c_that_a_library_disguises_or_swallows": [never("interrupted", after="if ", before=":")]},
    ),
    *in_file(
        "aner_db/sklearn/cv.py",
        {
            "test_two_swapped_rows_are_named": [skip("verify_x(view, X)")],
            "test_y_is_verified": [skip("verify_y(view, y)")],
            "test_groups_are_verified_whatever_their_names": [skip("verify_groups(self.folds, groups)")],
        },
    ),
    *in_file(
        "aner_db/sklearn/guarded.py",
        {"test_a_fit_that_would_keep_unknown_weights_is_refused": [swap("if unknown :=", "if False and")]},
    ),
    *in_file(
        "aner_db/sklearn/evidence.py",
        {
            _ONLY_SEEN: [
                never("is_proof", after="if ", before=" and (seen"),
                never("stored is not None", after="if ", before=" and (count"),
                swap("tree.n_node_samples > arriving", "tree.n_node_samples < 0"),
            ]
        },
    ),
    *in_file(
        "aner_db/sklearn/containers.py",
        {"test_a_frozen_estimator_is_found_in_any_container": [never("array.dtype.hasobject", after="if ")]},
    ),
    *in_file(
        "aner_db/sklearn/inspection.py",
        {
            "test_a_fitted_estimator_is_found_behind_a_function": [
                cut(" | FunctionTransformer", after="FrozenEstimator")
            ]
        },
    ),
]
