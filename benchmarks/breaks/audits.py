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
                cut("NOT same_source AND "),
                cut(" AND are_shared IS NOT FALSE"),
            ],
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
            _ROW_NUMBERS: [
                always("found.hits or comparison.is_chosen"),
                cut(" or unique", after="for v in views]))]"),
                never("not source.is_float(column)"),
                never("(steps > 0).all()"),
            ],
            _HARMLESS: [
                cut(" or comparison.is_chosen"),
                cut(" or len(comparison.by.columns) == 1"),
                always("not source.is_float(column)"),
                never("not search(parts, similar_of(rest)).hits"),
            ],
            "test_a_column_that_repeats_late_is_not_unique": [swap("(1000, None)", "(1000,)")],
        },
    ),
]
