import gzip
import struct

import numpy as np
import pytest

from aner_db.errors import InputError, LimitError
from aner_db.sources import mnist_source, reopen_source, tensor_source

IMAGES = bytes.fromhex("00000803 00000002 00000002 00000002 0001020304050607")
LABELS = bytes.fromhex("00000801 00000002 0703")


@pytest.fixture
def folder(save, tmp_path):
    save(LABELS, "t10k-labels-idx1-ubyte")
    return tmp_path


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "name", ["t10k-images-idx3-ubyte", "t10k-images-idx3-ubyte.gz", "t10k-images.idx3-ubyte"]
)
def test_gzip_is_told_by_content(folder, save, pack, name):
    save(pack(IMAGES), name)
    source = mnist_source(folder, "test")
    pixels = source.matrix(source.default_features(["label"]))
    assert (pixels.dtype, pixels.tolist()) == (np.uint8, [[0, 1, 2, 3], [4, 5, 6, 7]])
    assert source.sha256 == tensor_source(np.arange(8).reshape(2, 2, 2), [7, 3]).sha256
    assert reopen_source(source.path, source.read_options).sha256 == source.sha256


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "cut short.\n.*0 of the 16 bytes"),
        (IMAGES[:10], "cut short.\n.*10 of the 16 bytes"),
        (IMAGES[:21], "cut short.\n.*3 of its 8 bytes of pixels"),
        (gzip.compress(IMAGES)[:21], "cut short"),
        (gzip.compress(IMAGES)[:-8] + bytes(8), "damaged"),
        (IMAGES + b"\0", "longer"),
        (LABELS, "not an IDX file of images"),
        (IMAGES[:4] + struct.pack(">3I", 3, 1, 1) + b"abc", "and 2 labels"),
        (IMAGES[:4] + struct.pack(">3I", 2, 0, 9), "no rows"),
    ],
)
def test_damage_names_the_file(folder, save, content, message):
    save(content, "t10k-images-idx3-ubyte")
    with pytest.raises(InputError, match=f"t10k-images-idx3-ubyte.*{message}"):
        mnist_source(folder, "test")


def test_a_header_that_claims_too_much(folder, save):
    save(IMAGES[:4] + b"\xff" * 12, "t10k-images-idx3-ubyte")
    with pytest.raises(LimitError, match="tensor_elements"):
        mnist_source(folder, "test")


def test_bad_arguments(folder):
    for where, part, message in [
        (folder, "train", "train-images"),
        (folder, "dev", "part"),
        (folder / "x", "test", "folder"),
    ]:
        with pytest.raises(InputError, match=message):
            mnist_source(where, part)


def test_the_real_test_set(real_data):
    source = mnist_source(real_data / "mnist", "test")
    assert (source.row_count, len(source.column_names)) == (10_000, 785)
    assert source.classes("label").values()[:5].tolist() == [7, 2, 1, 0, 4]
