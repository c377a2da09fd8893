"""Breaks of balance-v1, of the proof that a seed has no effect, and of the longer search for presence."""

from breaks.notation import always, cut, in_file, never, no_call, skip, swap

BREAKS = [
    *in_file(
        "aner_db/selection/balance.py",
        {
            "test_balanced_refusals": [
                no_call("limits.require"),
                no_call("Refusals(parts, None).require_room"),
                no_call("Refusals(parts, None).require_enough_new"),
                skip("Refusals(parts, None).require_enough(np.array([free_count]), unit)"),
            ],
            "test_one_column_of_classes_is_in_every_part_at_any_price": [
                never("len(strata) == 1 and strata[0].starts is None")
            ],
            "test_balanced_results_are_pinned": [
                swap("shuffled(parts.count, generator)", "np.arange(parts.count)")
            ],
        },
    ),
    *in_file("aner_db/selection/parts.py", {"test_balanced_refusals": [never("not tolerance < 1")]}),
    *in_file(
        "aner_db/selection/balance_table.py",
        {
            "test_equally_rare_labels_are_not_ordered_by_name": [
                swap("(hashes[:-1], rows[:-1])", "(rows[:-1],)")
            ],
            "test_weights_are_what_fractions_and_classes_count": [never("shift", after="if ")],
        },
    ),
    *in_file(
        "aner_db/selection/balance_state.py",
        {
            "test_rare_labels_do_not_drag_the_sizes_from_their_fractions": [
                always("presence_first", after="if ")
            ],
            "test_a_rare_label_reaches_as_many_parts_as_it_has_rows": [
                swap("SUBROWS * self.totals**2 + shared // table.class_count + 1", "0 * self.totals")
            ],
            "test_a_group_too_heavy_for_test_goes_to_train": [
                skip("floors[:, np.argmax(self.parts.weights)] = largest")
            ],
        },
    ),
    *in_file(
        "aner_db/selection/balance_market.py",
        {"test_balanced_results_are_pinned": [never("placement.quotas is not None")]},
    ),
    *in_file(
        "aner_db/selection/balance_trade.py",
        {
            "test_each_row_and_group_reaches_test_as_often_as_its_share": [
                never("not placement.parts.are_folds")
            ]
        },
    ),
    *in_file(
        "aner_db/selection/balance_small.py",
        {
            "test_forced_means_that_no_seed_matters": [always("len(best) == 1")],
            "test_a_tolerance_may_be_too_small_to_give_a_choice": [always("len(found) == 1")],
            "test_no_part_is_empty_though_that_would_cost_less": [always("allowed.all()")],
        },
    ),
    *in_file(
        "aner_db/selection/balance_tolerance.py",
        {
            "test_a_tolerance_bounds_sizes_and_classes_and_keeps_presence": [
                cut("is_near & "),
                never("not band.admits(placement.rows, placement.holders > 0)"),
            ],
            "test_one_column_of_classes_is_in_every_part_at_any_price": [
                cut(" & (present.sum(axis=-2) >= self._presence).all(axis=-1)")
            ],
        },
    ),
    *in_file(
        "aner_db/selection/forced.py",
        {
            "test_one_best_allocation_proves_nothing_where_not_all_are_tried": [
                always("is_small(allocation)")
            ],
            "test_a_released_request_is_forced_exactly_if_no_seed_matters": [
                always("_count_best(allocation, parts) == 1")
            ],
            "test_a_class_in_few_groups_can_force_the_allocation": [
                skip("ways = ways.compress(is_complete[ways].all(axis=0), axis=1)")
            ],
        },
    ),
    *in_file(
        "aner_db/selection/assign.py",
        {"test_the_longer_search_counts_known_rows": [never("search_further(allocation, fixed, generator)")]},
    ),
]
