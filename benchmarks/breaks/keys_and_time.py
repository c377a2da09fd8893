"""Breaks of the rules of several keys, time, releases, and the folds that build on them."""

from breaks.notation import always, cut, in_file, never, no_call, no_lines, swap

_PAST = "test_a_test_of_the_past_has_no_proof"
_GAP = "test_a_gap_binds_and_one_that_is_no_duration_lets_nothing_pass"
_SECOND_KEY = "test_a_second_key_cannot_be_shared_unless_the_held_out_side_says_so"
_PARTS = "test_the_parts_of_a_timed_split_must_be_proved_in_order"
_FREES = "test_a_release_cannot_free_more_than_its_rows"
_FORMED = "test_times_and_terms_must_be_well_formed"
_MOVED = "test_the_audits_find_a_row_that_moved_in_time"
_PER = "test_leave_last_binds_within_each_value_only"
_RESERVE = "test_a_reserve_refuses_later_rows_at_once_and_a_test_does_not"
_RETRAINED = "test_a_model_is_retrained_as_time_passes"
_PARTLY = "test_a_release_frees_only_its_own_rows"
_ACCEPTS = "test_a_history_accepts_that_overlap_and_no_other"
_ONE_SIDE = "test_a_key_on_one_side_is_an_error_unless_it_may_be_shared"
_ALL_LACK = "test_a_key_that_all_held_out_rows_lack_is_not_checked"
_CUTS = "test_an_extension_follows_the_cuts"

_OF_SQL = [
    *in_file("sql/audits/1_basics.sql", {_MOVED: [swap("n % 2147483647", "n % 1")]}),
    *in_file(
        "sql/audits/2_time.sql",
        {
            _PAST: [
                no_lines("late_spans('binding_times')"),
                swap("min(number)", "max(number)"),
                swap("max(number)", "min(number)"),
            ],
            "test_the_end_of_an_outcome_counts": [
                swap("ticks(y.earliest, y.unit) > reached", "ticks(y.earliest, y.unit) >= reached"),
                swap("first_of_kind(keys, 'time_end')", "NULL"),
            ],
            _GAP: [
                swap("term.setting AS gap", "NULL::VARCHAR AS gap"),
                swap(") IS NOT TRUE", ") IS FALSE"),
                always("with_gap >= ticks(x.latest, x.unit)"),
            ],
            "test_a_view_carries_its_gap": [cut(" + gap::INTERVAL")],
            "test_within_one_source_the_held_out_sides_columns_count_too": [
                never("same_source AND a_ends <> b_ends")
            ],
            "test_whole_numbers_and_decimals_are_one_clock": [swap("'integer', 1000000", "'integer', 1")],
            "test_times_that_do_not_compare": [always("clock(x.unit) = clock(y.unit)")],
            "test_may_share_lifts_the_order_and_is_counted": [cut(" WHERE NOT is_shared")],
            "test_the_audit_finds_a_row_without_its_time": [
                always("count(number) = count(*)", before=", max")
            ],
            _PER: [
                cut(" AND (same_source OR same_namespace)"),
                swap("(b_rows, starts, b_per, x.text)", "(b_rows, starts, b_per, y.text)"),
                never("a_per IS NULL"),
            ],
        },
    ),
    *in_file(
        "sql/audits/2_overlap.sql",
        {
            _SECOND_KEY: [
                swap("WHERE NOT b_shares", "WHERE NOT a_shares"),
                always("list_has_any(b_shared, [a_key.name, key_name])"),
            ],
            _ACCEPTS: [cut(" WHERE NOT a_shares")],
            "test_a_release_spoils_its_rows_but_not_the_rest_of_their_groups": [always("rule = 'apart'")],
            _RETRAINED: [cut(" OR check_name = 'shared_rows'")],
            _ONE_SIDE: [cut(" AND NOT list_contains(b_shared, key.name)")],
            "test_a_benchmark_without_groups_in_another_namespace_is_recorded": [
                always("(same_source OR same_namespace)"),
                cut("same_namespace AND ", before="NOT same_source"),
            ],
        },
    ),
    *in_file(
        "sql/audits/3_storage.sql",
        {
            _FORMED: [
                cut(" AND first_of_kind(keys, 'time') IS NOT NULL"),
                always("n.is_partial OR n.annotation_id IS NOT NULL"),
                swap("t.rule", "concat(t.rule, t.setting)", after="WHEN 'time_order' THEN "),
            ]
        },
    ),
    *in_file(
        "sql/audits/4_parts.sql",
        {
            "test_rolling_folds_may_leave_rows_out_but_not_hold_one_twice": [cut(" AND times = 0")],
            "test_the_audit_shows_all_that_was_stratified_and_lists_what_is_too_rare": [
                never("is_set", after="AS if(")
            ],
        },
    ),
    *in_file(
        "sql/audits/5_splits.sql",
        {
            _PARTS + "[source, keys and terms]": [
                swap(
                    "p.terms)", "if(role = 'test', list_filter(rules, lambda r: r.rule <> 'apart'), p.terms))"
                )
            ],
            _PARTS + "[must either]": [never("key.kind = 'time'")],
            _PARTS + "[no proof]": [swap("role_rank(x.role) <= role_rank(y.role)", "false")],
            "test_a_lost_row": [
                always("claims(rules, 'leaves_out', NULL) AND NOT claims(rules, 'coverage', NULL)")
            ],
            _MOVED: [no_lines("late_spans('part_times')")],
            "test_the_audit_finds_an_extension_that_reaches_the_outer_test": [
                no_lines("ordered_fences('timed_nests')")
            ],
        },
    ),
    *in_file(
        "sql/audits/6_histories.sql",
        {
            _RESERVE: [
                swap("true),\n    ('release'", "false),\n    ('release'"),
                swap("'apart',      false", "'apart', true"),
            ],
            _RETRAINED: [cut(", 'release'", before="], 'apart',      false")],
            "test_the_audit_finds_a_fit_on_rows_that_were_never_released": [never("r.step IS NULL")],
            "test_a_release_frees_nothing_until_that_is_stored": [never("rest_id IS NOT NULL")],
            _FREES: [
                swap("bit_or(held::UBIGINT)", "0::UBIGINT"),
                never("count(*) > 1"),
                cut(" AND own.purpose = 'release'"),
                cut("u.purpose IN ('test', 'reserve') AND "),
                swap("rest.keys", "held.keys"),
                swap("rest.terms", "held.terms"),
            ],
        },
    ),
    *in_file(
        "sql/audits/7_doubts.sql",
        {
            "test_an_order_per_user_is_in_doubt_if_two_users_look_alike": [
                never("per IS NOT NULL"),
                never("kind = 'per'"),
            ],
            "test_composite_keys_that_look_alike_across_sources_are_not_passed": [
                cut(", composite_spelling(bare)")
            ],
        },
    ),
    *in_file(
        "sql/audits/8_listings.sql",
        {
            _ALL_LACK: [never("bool_and(bits = lacking)")],
            "test_a_key_that_only_another_namespace_lacks_is_not_checked": [
                swap("'not compared' ELSE", "'apart' ELSE")
            ],
        },
    ),
    *in_file(
        "sql/triggers.sql",
        {
            "test_a_use_needs_the_proof_of_each_rule": [
                never("t.seen_id IS NULL"),
                cut("t.held_out_id = b AND "),
            ],
            "test_an_extension_inside_a_time_split_needs_its_proof_of_order": [
                no_lines("ordered_fences('added')")
            ],
            "test_the_proof_of_a_release_does_not_stand_for_that_of_a_fit": [cut(" AND p.rule = r.rule")],
            "test_a_proof_of_order_cannot_wait_for_its_keyed_sets": [
                swap("held_out_id NOT IN", "false AND held_out_id NOT IN"),
                swap("seen_id NOT IN", "false AND seen_id NOT IN"),
            ],
            _PARTS + "[no proof]": [no_lines("ordered_parts('changed_parts')")],
        },
    ),
    *in_file(
        "sql/queries/histories.sql",
        {
            "test_a_nested_cross_validation_is_no_doubt_but_a_selection_on_all_rows_is": [
                always("keyed_set_id NOT IN (FROM nested)"),
                never("keyed_set_id NOT IN (FROM nested)"),
            ]
        },
    ),
    *in_file(
        "sql/views.sql",
        {
            _MOVED: [no_lines("order_faults('splits')"), no_lines("use_disorders('all_steps')")],
            "test_the_audits_find_a_release_that_frees_too_much": [no_lines("release_faults('releases')")],
        },
    ),
    *in_file(
        "sql/queries/audits.sql",
        {
            _MOVED: [no_lines("order_faults('audited_splits')"), no_lines("use_disorders('timed_steps')")],
            "test_the_audits_find_a_release_that_frees_too_much": [
                no_lines("release_faults('audited_lifts')")
            ],
            "test_a_stored_split_counts_the_held_out_rows_without_a_key": [never("bool_and(bits = lacking)")],
        },
    ),
]

_OF_PYTHON = [
    *in_file(
        "aner_db/store/releases.py",
        {
            "test_a_release_needs_rows_that_were_held_out": [always("rests or is_copy")],
            _RETRAINED: [never("releases", after="    if ")],
            _RESERVE: [always("not steps")],
        },
    ),
    *in_file(
        "aner_db/store/histories.py",
        {
            "test_a_selection_takes_no_new_result_after_a_fit_on_later_rows": [
                swap('("test", "selection")', '("test",)')
            ]
        },
    ),
    *in_file(
        "aner_db/splits/known_rows.py",
        {"test_a_nested_split_cannot_be_extended_into_the_time_of_the_outer_test": [never("grown.times")]},
    ),
    *in_file("aner_db/store/purposes.py", {_PARTLY: [never('line["purpose"] == "release"')]}),
    *in_file(
        "aner_db/splits/stored.py",
        {_ACCEPTS: [swap("terms_of_part(role, self.header.rules, context.terms)", "context.terms")]},
    ),
    *in_file(
        "aner_db/data/view.py",
        {"test_leave_to_share_does_not_pass_to_another_key": [always("term.about not in gone")]},
    ),
    *in_file(
        "aner_db/audits/terms.py",
        {
            _ALL_LACK: [never("blind or uncompared")],
            "test_times_that_do_not_compare": [cut("one_sided or ", before="not ordered")],
        },
    ),
    *in_file(
        "aner_db/audits/given.py",
        {
            "test_check_compares_instants": [always("not broken")],
            "test_each_given_fold_is_held_out_from_all_the_others": [
                never("are_folds", after="backwards} if ")
            ],
        },
    ),
    *in_file(
        "aner_db/splits/eligible.py",
        {
            "test_every_split_that_ignores_time_refuses_a_timed_view": [
                swap("time := self.binding_time", "time := None")
            ],
            "test_linked_rows_move_together": [swap("chains(self.apart_codes)", "self.apart_codes[0]")],
            "test_a_stored_split_counts_weights": [always("named is None")],
        },
    ),
    *in_file(
        "aner_db/splits/request.py",
        {
            "test_a_chain_may_not_quietly_shrink_the_test_part": [
                swap("_LEAST_ROOM = 0.75", "_LEAST_ROOM = 0")
            ],
            "test_one_column_of_classes_is_still_needed_in_every_part": [
                no_call("self._refuse_absent_classes")
            ],
            "test_with_the_order_of_keys_the_order_of_rows_does_not_matter": [always('self.order == "rows"')],
        },
    ),
    *in_file(
        "aner_db/splits/seeded.py",
        {
            "test_the_first_repeat_is_the_plain_folds_and_the_others_differ": [
                swap("number_integers(folds.astype(np.int64))[0]", "folds")
            ]
        },
    ),
    *in_file(
        "aner_db/splits/timeline.py",
        {
            "test_an_outcome_that_is_known_too_late_is_left_out": [cut(" or self.ends is not self.starts")],
            "test_later_rows_of_an_earlier_group_are_left_out_unless_it_may_be_shared": [
                no_call("leave_out_known_groups", before="numbers")
            ],
            "test_bad_requests_give_the_figures_and_the_remedy": [
                never("not stages[-1][number]"),
                never("name in checked_names(may_share, [view])"),
            ],
        },
    ),
    *in_file(
        "aner_db/splits/timed.py",
        {
            "test_leave_last_shares_its_own_key_and_keeps_the_others_apart": [
                no_call("leave_out_known_groups", before="numbers")
            ]
        },
    ),
    *in_file(
        "aner_db/splits/adoption.py",
        {
            "test_an_adopted_part_without_weight_keeps_its_rows_in_an_extension": [
                always("sizes[rows > 0].all()")
            ],
            "test_adopt_checks_the_order": [no_call("refuse_disorder", before="line")],
            "test_a_mapped_value_that_is_spelled_another_way_is_not_ignored_in_silence": [
                no_call("_warn_of_misspelled_roles", before="given, marks")
            ],
            "test_published_folds_that_divide_a_recording": [
                no_call("refuse_divided_groups", before="eligible, folds")
            ],
        },
    ),
    *in_file(
        "aner_db/splits/grown_table.py",
        {
            "test_an_extension_follows_every_key_that_is_kept_apart": [
                swap("if more := ", "if more := [] and ")
            ],
        },
    ),
    *in_file(
        "aner_db/splits/extension.py",
        {
            _CUTS: [
                no_call("refuse_disorder", before="line"),
                no_call("line.leave_out_near_cuts"),
                swap("by_group=True", "by_group=False"),
            ],
            "test_a_random_split_is_not_extended_to_a_table_with_a_binding_time": [
                no_call("whole.refuse_time")
            ],
            "test_a_known_row_that_now_lies_past_the_cut_is_refused": [
                swap("by_time > numbers", "by_time > LEFT")
            ],
            "test_an_extension_keeps_the_pause_of_an_adopted_split": [
                no_call("_keep_pauses", before="line, numbers"),
                never('header.claim("time_order")', before=" else"),
            ],
            "test_an_extension_gives_each_new_value_a_fold": [no_call("known.refuse_moves")],
        },
    ),
]

BREAKS = [*_OF_SQL, *_OF_PYTHON]
