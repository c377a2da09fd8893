"""Breaks of what keeps a value from changing in silence as it is read."""

from breaks.notation import always, cut, in_file, never, no_call, swap

_QUOTES = "test_quotes_that_fit_both_ways_need_the_option"
_UNRELATED = "test_unrelated_labels_put_the_right_check_in_doubt"
_REORDERED = "test_the_same_labels_in_another_order_are_refused"
_OF_VIEW = "test_a_view_takes_its_own_labels_or_fresh_ones"
_NA = "test_na_is_a_doubt_until_it_is_declared_missing"
_OLD = "test_the_old_reading_is_used_only_for_its_digest"
_VERSIONED = "test_tables_that_keep_old_files_are_refused"

BREAKS = [
    *in_file(
        "aner_db/sources/alignment.py",
        {
            "test_unrelated_labels_are_a_doubt_for_a_view_too": [always("_is_fresh(index)", after="and ")],
            _REORDERED: [always("not _are_reordered(index, model)")],
            _UNRELATED: [always("check is None"), swap("tuple(odd)", "()")],
            _OF_VIEW: [never("_is_fresh(index)", after="and ")],
            "test_a_series_that_may_predate_the_order_of_its_frame_is_a_doubt": [
                always("model.is_monotonic_increasing")
            ],
            "test_the_rows_of_a_file_are_numbered_from_zero": [cut("from_file or ")],
            "test_arrays_from_a_shuffled_frame_are_silent": [always("index.is_monotonic_increasing")],
        },
    ),
    *in_file(
        "aner_db/sources/annotating.py",
        {
            _REORDERED: [no_call("check_index", before="given")],
            "test_keys_are_compared_with_each_other": [never("is_comparable", after="if ")],
            _UNRELATED: [
                no_call("doubt_unaligned", before="source, column, what)"),
                no_call("doubt_unaligned", before='source, column, "classes"'),
            ],
            _NA: [no_call("doubt_untyped_classes", before="used")],
        },
    ),
    *in_file(
        "aner_db/data/view.py",
        {
            _REORDERED: [no_call("check_index", before="positions_or_mask")],
            _OF_VIEW: [
                no_call("check_index", before="keys_or_column"),
            ],
        },
    ),
    *in_file(
        "aner_db/sources/readers/quoting.py",
        {
            _QUOTES: [
                never("joins_lines", after="if ", before=":"),
                cut(' or delimiter == "\\t"'),
                never("arrays.matches(values, _QUOTE_IN_BARE_CELL).any()"),
                always("not len(needless)"),
            ],
            "test_what_a_quoting_writer_wrote_needs_no_option": [
                never('not (fits | arrays.matches(physical, r"\\s*")).all()')
            ],
        },
    ),
    *in_file(
        "aner_db/sources/readers/formulas.py",
        {
            "test_a_formula_without_a_result_is_named": [
                never('result.value is None and result.data_type == "n"')
            ],
            "test_a_stored_zero_is_no_result": [
                never("column not in calculated"),
                always("column not in calculated"),
            ],
            "test_a_zero_that_was_calculated_is_a_result": [cut("is_pending and ")],
        },
    ),
    *in_file(
        "aner_db/sources/file_sets.py",
        {
            _VERSIONED: [
                swap('"_delta_log"', '"none"'),
                swap('".hoodie":', '"none":'),
                swap('"metadata/', '"none/'),
                swap('"snapshot/', '"none/'),
                never("folders and not as_released"),
                never("not as_released", after="if ", before=":"),
            ]
        },
    ),
    *in_file(
        "aner_db/sources/readers/parquet_files.py",
        {
            "test_int96_timestamps_keep_their_year": [never("_need_microseconds(root, with_int96)")],
            _OLD: [cut("as_released or ")],
        },
    ),
    *in_file(
        "aner_db/sources/identity/key_doubts.py",
        {
            _NA: [never("is_loose", after="if ")],
            "test_other_spellings_of_missing_keys": [
                swap("_PRINTED_MISSING", '("",)', after="else "),
                cut(" or (keys.types == INTEGER).any()"),
                never('found == ["NA"]'),
            ],
            "test_keys_that_went_through_a_float_are_a_doubt": [never("_doubt_floats(keys, what, check)")],
        },
    ),
    *in_file(
        "aner_db/sources/reopening.py",
        {
            _OLD: [
                swap("(o, True)", "(o, False)"),
                no_call("_warn_of_old_reading", before="source, outcome"),
            ],
            "test_a_changed_file_is_not_read_in_the_old_way": [
                swap(".sha256 == sha256", ".sha256", after="as_released=as_released))")
            ],
        },
    ),
    *in_file("aner_db/sources/readers/delimited.py", {_OLD: [cut("options.as_released or ")]}),
    *in_file("aner_db/sources/readers/workbook.py", {_OLD: [cut("not options.as_released and ")]}),
]
