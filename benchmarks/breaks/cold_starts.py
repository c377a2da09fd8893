"""Breaks of chains and of the selection of cold starts."""

from breaks.notation import cut, in_file, never, no_call, skip, swap

_REFUSED = "test_a_part_with_no_rows_or_far_too_few_is_refused"
_NAMELESS = "test_neither_codes_nor_the_order_of_the_keys_matter"

BREAKS = [
    *in_file(
        "aner_db/selection/links.py",
        {
            "test_a_missing_key_links_nothing": [swap("np.arange(count, count + len(missing))", "count")],
            "test_chains_are_those_that_a_flood_fill_finds": [
                swap("keys[1:]", "keys[1:2]"),
                skip("codes[ends] = ends.take(joined)"),
            ],
            "test_keys_must_cover_the_same_rows": [never("len(set(lengths)) != 1")],
        },
    ),
    *in_file(
        "aner_db/selection/cold_start.py",
        {
            _REFUSED: [
                never("search.judge(best).starved"),
                cut(" | (2 * fractions + 4 < wanted)"),
            ],
            "test_a_bad_cold_start_request_is_refused": [no_call("_check_keep", after="    ")],
        },
    ),
    *in_file(
        "aner_db/splits/eligible.py",
        {
            "test_rows_without_any_weight_have_no_fractions": [
                swap(").any():", ").size:", after="named.annotation)")
            ]
        },
    ),
    *in_file(
        "aner_db/selection/cold_start_table.py",
        {
            _NAMELESS: [swap('column.astype(">i4").tobytes()', "0")],
            "test_a_value_that_would_have_no_kept_row_follows_its_rows": [
                never("(bound[1:] == ANY).any()", after="if "),
                skip("bound[0] = ANY"),
            ],
            "test_fractions_count_weights": [swap("max(total.bit_length() - 31, 0)", "0")],
        },
    ),
]
