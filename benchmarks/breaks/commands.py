"""Breaks of how the command line chooses a split and reads its columns."""

from breaks.notation import always, cut, in_file, never, no_call, swap

_AS_PYTHON = "test_flags_make_the_same_request_as_python"
_REFUSED = "test_a_refused_split_leaves_nothing"
_WHOLE_NAME = "test_a_column_of_the_whole_name_wins"

BREAKS = [
    *in_file(
        "aner_db/cli/kinds.py",
        {
            _AS_PYTHON: [
                never("kind is _RANDOM and _time_binds(arguments)"),
                cut(" and not names.is_among(time, names.among(arguments.may_share, [time]))"),
                swap("loading.may_share(arguments, view)", "()"),
            ],
            _REFUSED: [
                never("flag not in kind.flags"),
                never('"seed" not in given'),
                never("not value.is_integer()"),
            ],
        },
    ),
    *in_file(
        "aner_db/cli/names.py",
        {
            "test_every_key_of_a_check_counts": [swap("len(values) == 1 and ", "", after="if ")],
            "test_the_forms_of_groups": [cut(" and not is_among(value, source.column_names)")],
            _WHOLE_NAME: [never("is_among(value, known)"), never("is_among(name, source.column_names)")],
            _REFUSED: [swap("!= parts", "is None", after="keys.setdefault(name, parts) ")],
        },
    ),
    *in_file(
        "aner_db/cli/loading.py",
        {
            _REFUSED: [never("arguments.missing_groups", before=" and not")],
            "test_extend_takes_other_strata_and_labels": [always('name not in (*replaced, "folder")')],
        },
    ),
    *in_file(
        "aner_db/cli/splitting.py",
        {
            "test_an_export_that_would_be_refused_stores_nothing": [
                no_call("files_in_the_way"),
                never('name.startswith((*PART_ROLES, "fold_"))'),
            ],
            "test_check_takes_one_form": [
                swap("==", ">=", after="if form ", before=' {"file", "fold_column"}')
            ],
            "test_check_compares_times_as_instants": [
                swap("loading.may_share(arguments, *views.values())", "()")
            ],
            "test_extend_remembers_how_the_table_was_loaded": [
                swap("loading.may_share(arguments, loaded)", "()")
            ],
        },
    ),
]
