"""Breaks of how the adapters, the classifiers and the report treat keys, times and several labels."""

from breaks.notation import always, cut, in_file, never, skip, swap

_CHAINS = "test_a_group_splitter_gets_the_chains_of_the_keys_that_bind"
_FUTURE = "test_a_search_that_mixes_the_future_in_is_doubted"
_SECOND_KEY = "test_folds_that_ignore_a_second_key_are_doubted"
_STOPPING = "test_early_stopping_on_a_timed_view_is_doubted"

BREAKS = [
    *in_file(
        "aner_db/sklearn/searches.py",
        {
            _CHAINS: [
                swap("sides.linked(view, keys)", "sides.linked(view, keys[:1])"),
                never("len(keys) > 1"),
            ],
            _FUTURE: [
                never("sides.binding(view, view.context.times)", before=" and (found"),
                always("is_shared", after="None if "),
            ],
            _SECOND_KEY: [always("sides.keeps_apart(sides.sides_of(folds), view, key)")],
            _STOPPING: [cut(" or is_timed", after="if keys")],
        },
    ),
    *in_file(
        "aner_db/sklearn/sides.py",
        {
            _CHAINS: [cut(" and key.name not in shared")],
            _FUTURE: [
                swap(".max()) >=", ".max()) >"),
                cut('first_of_kind(view.context.times, "time_end") or '),
            ],
        },
    ),
    *in_file(
        "aner_db/sklearn/guarded.py",
        {
            "test_folds_held_out_for_test_are_scored_but_never_searched": [
                skip("refuse_test_folds(self.estimator)")
            ]
        },
    ),
    *in_file(
        "aner_db/sklearn/verification.py",
        {
            "test_cv_verifies_a_matrix_of_labels": [always("columns(given) <= columns(view.label_matrix())")],
            "test_cv_takes_any_key_that_is_kept_apart_or_the_chains": [
                cut(" if key.name in apart"),
                always("set(values).isdisjoint(given[codes < 0].tolist())"),
            ],
        },
    ),
    *in_file(
        "aner_db/sklearn/inputs.py",
        {
            "test_several_labels_are_learned_and_matched_by_value[OneVsRest]": [
                swap("self._places(view.classes()[present])", "present"),
                swap("named.answers()", "(named.label, named.target)"),
            ]
        },
    ),
    *in_file(
        "aner_db/classifiers/inputs.py",
        {"test_a_classifier_refuses_several_labels": [never("view.context.label_sets", after="if ")]},
    ),
    *in_file(
        "aner_db/report/contents.py",
        {
            "test_every_key_is_shown_with_its_rule": [
                cut(" or any(key.is_unchecked for key in self.keys)", after='line["gappy"]')
            ]
        },
    ),
]
