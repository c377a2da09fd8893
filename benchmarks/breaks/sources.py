"""Breaks of what keeps a value from changing in silence as it is read."""

from breaks.notation import always, cut, in_file, never, no_call, skip, swap

_QUOTES = "test_quotes_that_fit_both_ways_need_the_option"
_UNRELATED = "test_unrelated_labels_put_the_right_check_in_doubt"
_REORDERED = "test_the_same_labels_in_another_order_are_refused"
_OF_VIEW = "test_a_view_takes_its_own_labels_or_fresh_ones"
_NA = "test_na_is_a_doubt_until_it_is_declared_missing"
_OLD = "test_the_old_reading_is_used_only_for_its_digest"
_BAD_KEYS = "test_bad_keys_are_refused"
_BAD_TIMES = "test_bad_times_are_refused"
_BAD_LABELS = "test_bad_labels_and_weights_are_refused"
_EVERY_FORMAT = "test_a_composite_is_the_same_in_every_format"
_ONE_UNIT = "test_start_and_end_get_one_unit"
_MISREAD = "test_labels_that_may_be_misread_warn"
_VIEW_KEYS = "test_a_view_takes_arrays_in_its_order_and_needs_only_its_own_keys"
_OUTSIDE = "test_keys_outside_a_view_give_no_warning_but_may_look_alike"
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
                no_call("doubt_unaligned", before="source, given, what)"),
                no_call("doubt_unaligned", before='source, column, "classes"'),
            ],
            "test_a_column_key_with_an_unrelated_index_warns": [
                no_call("doubt_unaligned", before="source, column, what)")
            ],
            _NA: [no_call("doubt_untyped_classes", before="used")],
        },
    ),
    *in_file(
        "aner_db/data/per_row.py",
        {
            _REORDERED: [no_call("check_index", before="positions_or_mask")],
        },
    ),
    *in_file(
        "aner_db/sources/readers/quoting.py",
        {
            _QUOTES: [
                never("joins_lines", after="if ", before=":"),
                cut(' or delimiter == "\\t"'),
                never("arrays.matches(values, _QUOTE_IN_BARE_CELL).any()"),
                always("first_needless.min() == never"),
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
            "test_int96_with_a_negative_time_of_day": [never("survey.counts_backwards")],
        },
    ),
    *in_file(
        "aner_db/sources/readers/int96.py",
        {
            "test_int96_with_a_negative_time_of_day": [cut(" and not counts_backwards")],
            "test_int96_within_one_wrap_keeps_its_year": [cut(" & is_fine")],
        },
    ),
    *in_file(
        "aner_db/sources/identity/key_doubts.py",
        {
            _NA: [never("is_loose", after="if ")],
            "test_other_spellings_of_missing_keys": [
                swap("PRINTED_MISSING", '("",)', after="else "),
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

BREAKS += [
    *in_file(
        "aner_db/records/times.py",
        {
            "test_a_gap_of_months_reaches_as_in_duckdb": [
                swap("first_day + 5", "first_day + 1"),
                swap(">=", ">", before=" bound\n"),
            ],
            "test_a_gap_of_numbers_is_exact_at_any_size": [
                cut(" - gap.amount"),
                swap("ends >= bound", "ends > bound"),
            ],
            "test_months_are_counted_from_the_cut_on_its_own_clock": [
                swap("(position + self.offset)", "position")
            ],
            "test_bad_durations_are_refused": [
                never("months < 0 or amount < 0"),
                never("number is not None and not is_numeric(unit)"),
            ],
            "test_bad_cuts_are_refused": [never('offset is not None and unit != "utc"')],
        },
    ),
    *in_file(
        "aner_db/data/keys.py",
        {
            _VIEW_KEYS: [
                swap("keys.take(order)", "keys"),
                no_call("require_one_each"),
            ],
            _OUTSIDE: [cut(" or used is not keys")],
            "test_keys_that_look_alike_warn_at_load": [never("warn_of_lookalikes(used, title)")],
            "test_series_in_a_dict_must_share_an_index": [no_call("check_index", before="part")],
            "test_one_entry_for_each_row_is_the_keys_themselves": [
                never("wanted.names_columns(given)", before=":"),
                never("len(given) == len(wanted)"),
            ],
            _BAD_KEYS: [
                never("len(set(names)) < len(names)"),
                no_call("sources.require_unique", before="keys, f"),
            ],
        },
    ),
    *in_file(
        "aner_db/data/loading.py",
        {
            _BAD_KEYS: [never("fold_name(name) in map(fold_name, of_id)")],
            _BAD_LABELS: [no_call("_refuse_idle_options", before="declared)")],
            _MISREAD: [no_call("sources.warn_of_lookalikes", before="classes")],
        },
    ),
    *in_file(
        "aner_db/data/columns.py",
        {
            "test_columns_survive_json_and_load_the_same_way": [
                cut(" *_names(self.groups)"),
                cut(" self.weight,"),
            ],
            "test_times_are_named_copied_aligned_and_no_features": [cut(" self.time,")],
        },
    ),
    *in_file(
        "aner_db/sources/key_fields.py",
        {
            _BAD_KEYS: [never("not may_lack")],
            "test_missing_keys_make_a_partial_annotation": [never("len(rows) < wanted")],
        },
    ),
    *in_file(
        "aner_db/sources/identity/composites.py",
        {
            "test_composites_are_unambiguous": [swap("_escaped(part.texts)", "part.texts")],
            _EVERY_FORMAT: [always("not is_odd.any()"), never("nanoseconds.any()")],
            "test_parts_that_merge_or_look_alike_are_doubts": [
                never("is_decimal.any()"),
                swap("is_kept=True", "is_kept=False"),
            ],
        },
    ),
    *in_file(
        "aner_db/sources/identity/time_text.py",
        {
            _BAD_TIMES: [cut(" & (first + day <= following)"), cut(" & (np.abs(offset) < DAY)")],
            "test_spellings_that_need_no_format": [cut(" - offset"), swap("hour % 12", "hour")],
        },
    ),
    *in_file(
        "aner_db/sources/identity/times.py",
        {
            _BAD_TIMES: [
                no_call("_refuse_missing", before="field, missing_rows(values)"),
                never("others", after="if ", before=" and"),
                never("is_zoned.any() and not is_zoned.all()"),
                never("not reading.is_read.all()"),
                never("int(counts.min()) < first"),
                never("int(counts.max()) > last"),
                no_call("_refuse_large", before="field, sizes > _MOST"),
            ],
            _ONE_UNIT: [
                never("not comparable(start.unit, end.unit)"),
                never("start.unit != end.unit"),
                swap("end.ticks < start.ticks", "end.ticks < 0"),
            ],
            "test_a_cut_at_a_rows_float_is_that_rows_tick": [cut(" + slack")],
            "test_a_format_reads_as_strptime_does": [swap("_with_lost_zero(values, time_format)", "values")],
        },
    ),
    *in_file(
        "aner_db/sources/identity/label_sets.py",
        {
            "test_every_form_gives_one_annotation": [
                cut(".strip(cells.SPACES)"),
                skip("packed = packed[np.append(True, packed[1:] != packed[:-1])]"),
            ],
            _MISREAD: [no_call("_doubt_other_separator", before="set"), never("is_matrix", after="if ")],
            _BAD_LABELS: [cut(" | (is_set & (numbers != 1))")],
        },
    ),
    *in_file(
        "aner_db/sources/identity/weights.py",
        {
            _BAD_LABELS: [
                swap("numbers < 0", "numbers < -9"),
                never('numbers.dtype.kind == "f"'),
                never("total >= _MOST_TOTAL"),
                never("not total"),
            ]
        },
    ),
]
