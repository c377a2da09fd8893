import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aner_db.records import bitmaps


@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(1, 150)), min_size=1, max_size=12),
    st.sampled_from([3, 41]),
    st.sampled_from([None, 1, 7, 90]),
)
def test_codes_and_rows_survive_packing(runs, code_count, gap_every):
    codes = np.concatenate([np.full(length, code % code_count, np.int32) for code, length in runs])
    rows = np.arange(len(codes)) + (np.arange(len(codes)) // gap_every * 70 if gap_every else 0)
    lines = bitmaps.pack_codes(rows if gap_every else None, codes, code_count)
    listed = [
        (first + bit, code)
        for first, bits, code in zip(*(column.tolist() for column in lines), strict=True)
        for bit in range(64)
        if bits >> bit & 1
    ]
    assert sorted(listed) == list(zip(rows.tolist(), codes.tolist(), strict=True))
    assert all(
        first % 64 + int(bits).bit_length() <= 64
        for first, bits in zip(lines.first_row, lines.bits, strict=True)
    )
    as_stored = bitmaps.CodeLines(lines.first_row.astype(np.int64), lines.bits.astype(np.uint64), lines.code)
    assert np.array_equal(bitmaps.unpack_codes(as_stored, rows), codes)
    assert np.array_equal(bitmaps.bitmap_rows(*bitmaps.bitmap_of(rows[::-1])), rows)
    assert np.array_equal(bitmaps.bitmap_rows(*bitmaps.bitmap_of_mask(np.bincount(rows) > 0)), rows)
