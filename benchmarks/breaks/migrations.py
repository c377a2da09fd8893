"""Breaks of what a migration derives from an older format."""

from breaks.notation import always, cut, in_file, never, no_call, swap

_DERIVED = "test_what_format_1_only_implied_is_spelled_out"

BREAKS = [
    *in_file(
        "sql/migrations/002_plans.sql",
        {
            _DERIVED: [
                never("type IN (1, 2)"),
                swap("type IN (1, 2)", "type = 1"),
                swap("type IN (1, 2)", "type = 2"),
                swap("coalesce(named.name, 'groups')", "'groups'"),
                swap("coalesce(facts ->> '$.columns.label', 'label')", "'label'"),
                never("json_type(facts, '$.stratify') = 'VARCHAR'"),
                cut("('coverage', NULL, NULL),"),
                never("group_aware", after="if("),
                always("group_aware", after="if("),
                never("strata_id IS NOT NULL"),
                never("role <> 'train'"),
                swap("first.history_uid", "NULL"),
                swap("WHERE inherited_from IS NULL", "WHERE inherited_from IS NOT NULL"),
            ],
            "test_a_released_registry": [cut(", ('id', 'id', ids_id, false)")],
            "test_stored_splits_keep_their_guards": [swap("coalesce('fold ' || fold, role)", "role")],
        },
    ),
    *in_file(
        "aner_db/store/user_objects.py",
        {
            "test_tables_views_and_triggers_are_kept": [never("not is_ours"), no_call("warn", after="    ")],
        },
    ),
]
