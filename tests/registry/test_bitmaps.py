import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aner_db.records import bitmaps


@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(1, 3) | st.integers(1, 150)), min_size=1, max_size=40),
    st.sampled_from([3, 41]),
    st.sampled_from([None, 1, 7, 90]),
)
def test_codes_and_rows_survive_packing(runs, code_count, gap_every):
    codes = np.concatenate([np.full(length, code % code_count, np.int32) for code, length in runs])
    rows = np.arange(len(codes)) + (np.arange(len(codes)) // gap_every * 70 if gap_every else 0)
    lines = bitmaps.pack_codes(*bitmaps.bitmap_of(rows), codes, code_count)
    listed = [
        (first + bit, code if lines.codes is None else lines.codes[64 * line + bit])
        for line, (first, bits, code) in enumerate(zip(*(c.tolist() for c in lines[:3]), strict=True))
        for bit in range(64)
        if bits >> bit & 1
    ]
    assert sorted(listed) == list(zip(rows.tolist(), codes.tolist(), strict=True))
    assert all(
        bits and first % 64 + int(bits).bit_length() <= 64
        for first, bits in zip(lines.first_row, lines.bits, strict=True)
    )
    if lines.codes is None:
        bits = lines.bits << (lines.first_row & 63).astype(np.uint64)
        assert np.array_equal(bitmaps.unpack_codes(lines.first_row >> 6, bits, lines.code, rows), codes)
    assert np.array_equal(bitmaps.bitmap_rows(*bitmaps.bitmap_of(rows[::-1])), rows)
    assert np.array_equal(bitmaps.bitmap_rows(*bitmaps.bitmap_of_mask(np.bincount(rows) > 0)), rows)
