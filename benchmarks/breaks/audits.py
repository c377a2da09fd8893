"""Breaks of the way from findings to a verdict."""

from breaks.notation import always, cut, in_file, never, no_lines, swap

_GAPS = "test_a_history_or_registry_is_not_called_ok_where_it_could_not_be_checked"
_ENSEMBLE = "test_a_clean_ensemble_is_ok"
_PARTLY = "test_only_a_subject_of_which_nothing_could_be_checked_is_inconclusive"
_BLIND = "test_sources_that_nothing_can_compare_stay_in_doubt"
_NESTING = "test_the_nesting_of_splits_is_guarded_and_audited"
_ROW_NUMBERS = "test_row_numbers_never_give_ok"
_HARMLESS = "test_a_unique_column_that_can_hide_nothing"

BREAKS = [
    *in_file(
        "sql/views.sql",
        {
            "test_a_split_that_is_not_group_aware_reports_its_shared_groups_without_failing": [
                cut(" WHERE binding")
            ],
            _NESTING: [no_lines("enclosure_faults('enclosures')")],
            "test_a_planted_fault_outside_the_splits[DELETE]": [no_lines("history_findings('histories')")],
            "test_a_planted_fault_outside_the_splits[edited]": [
                no_lines("unused_annotation_faults('annotations')")
            ],
        },
    ),
    *in_file(
        "sql/queries/audits.sql",
        {
            _GAPS: [
                swap("has_groups IS NOT TRUE", "has_groups IS FALSE"),
                never("NOT same_source AND are_shared IS NOT FALSE"),
            ],
            "test_what_a_history_could_compare_decides_each_check": [
                swap("has_groups IS NOT TRUE", "has_groups IS NULL"),
                cut("NOT same_source AND ", before="are_shared"),
                cut(" AND are_shared IS NOT FALSE"),
            ],
            "test_rows_that_lack_a_key_in_two_sources_are_not_said_to_differ": [
                never("may_both_lack AND NOT same_source"),
                cut(" AND NOT k.is_partial"),
            ],
            "test_a_shared_key_is_not_said_to_lack_rows": [cut(" AND NOT are_shared")],
            _ENSEMBLE: [swap("rival_uses(", "opposed_uses(", after="(FROM ")],
            _NESTING: [
                no_lines("enclosure_faults('nested')"),
                never("split_id IN (SELECT split_id FROM enclosures)"),
            ],
        },
    ),
    *in_file(
        "aner_db/audits/result.py",
        {
            "test_a_hidden_duplicate_outweighs_the_checks_that_passed": [
                cut(" and not self._doubted_leaks()")
            ],
            "test_duplicates": [always("not self._names(FAILED)")],
            "test_a_lost_row": [always("self.ok", after="return ")],
            "test_a_doubt_does_not_hide_what_was_found_and_allowed": [
                cut(' and detail == self.checks[name].note + "."')
            ],
            _BLIND: [never("leaks := self._doubted_leaks()")],
            _PARTLY: [cut("self._checked_for_leaks() and ")],
            "test_keys_compare_only_within_a_namespace": [never("not self._checked_for_leaks()")],
            "test_a_failure_is_conclusive_and_so_is_a_history_that_is_partly_compared": [
                cut("not self.ok or "),
                cut("self._partly_checked or "),
            ],
            "test_keys_that_look_alike_stay_in_every_later_verdict[groups]": [
                cut(" and name not in doubted"),
            ],
        },
    ),
    *in_file(
        "aner_db/audits/stored.py",
        {
            "test_groups_of_one_row_prove_nothing": [swap("with_doubts(checks, found.doubts)", "checks")],
            _PARTLY: [swap("history.pairs > history.blind", "history.pairs > 0")],
            "test_keys_that_look_alike_hide_no_failure": [cut("not check.count and ")],
            "test_a_row_in_two_parts": [
                always('all(finding.check == "duplicates" for finding in found.findings)')
            ],
            "test_folds_with_their_own_train_parts": [
                always("by_name[a].slot.division == by_name[b].slot.division")
            ],
        },
    ),
    *in_file(
        "aner_db/audits/duplicates.py",
        {
            _ROW_NUMBERS: [always("comparison.is_chosen"), cut(" or unique", after="(views, unique)")],
            _HARMLESS: [never("comparison.is_chosen"), cut(" or len(comparison.by.columns) == 1")],
        },
    ),
    *in_file(
        "aner_db/audits/hiding.py",
        {
            _ROW_NUMBERS: [never("not source.is_float(column)"), never("(steps > 0).all()")],
            _HARMLESS: [always("not source.is_float(column)"), always("finds(rest)")],
            "test_columns_that_are_all_unique_leave_nothing_to_compare": [swap("not rest or", "rest and")],
            "test_a_column_that_repeats_late_is_not_unique": [swap("(1000, None)", "(1000,)")],
        },
    ),
]
