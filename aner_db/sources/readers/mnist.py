"""MNIST, and data sets like it, from a folder of IDX files."""

from __future__ import annotations

import math
import os
import struct
from pathlib import Path

import numpy as np

from aner_db.arguments import file_path
from aner_db.errors import InputError, counted, listed, quoted
from aner_db.limits import Limits
from aner_db.sources import arrays
from aner_db.sources.columns import Column
from aner_db.sources.file_sets import absolute_path
from aner_db.sources.origin import Origin
from aner_db.sources.readers.tensors import TensorSource
from aner_db.sources.source import DEFAULT_LIMITS, Source, require_rows, require_size

_PREFIXES = {"train": ("train",), "test": ("t10k", "test")}
_AGAIN = "download the file again."


def mnist_source(folder: str | os.PathLike[str], part: str, *, limits: Limits = DEFAULT_LIMITS) -> Source:
    if not isinstance(part, str) or part not in _PREFIXES:
        raise InputError(f'part must be "train" or "test", not {quoted(part)}.')
    root = absolute_path(file_path(folder, "the folder"))
    if not os.path.isdir(root):  # noqa: PTH112 (never raises)
        raise InputError(
            f"there is no folder {quoted(folder)}.", fix="name the folder that holds the IDX files."
        )
    image_file, label_file = _find(root, part, "images", 3), _find(root, part, "labels", 1)
    images, labels = read_idx(image_file, 3, limits), read_idx(label_file, 1, limits)
    if len(images) != len(labels):
        raise InputError(
            "the image and label files do not belong together.",
            found=f"{counted(len(images), 'image')} in {quoted(image_file)} "
            f"and {counted(len(labels), 'label')} in {quoted(label_file)}.",
            fix="take both from one download.",
        )
    origin = Origin(root, {"format": "mnist", "part": part})
    return TensorSource(images, {"label": Column(arrays.from_numpy(labels[:, 0]))}, limits, origin)


def _find(folder: Path, part: str, content: str, dimensions: int) -> Path:
    from aner_db.sources.streams import reading

    names = [
        f"{prefix}-{content}{joint}idx{dimensions}-ubyte{ending}"
        for prefix in _PREFIXES[part]
        for joint in "-."
        for ending in ("", ".gz")
    ]
    with reading(folder):
        # Some unpackers give each file a folder of its own name, and torchvision keeps them in raw/.
        for place in (folder, *(folder / name for name in names), folder / "raw", folder / "MNIST" / "raw"):
            for name in names:
                if (place / name).is_file():
                    return place / name
        present = sorted(path.name for path in folder.iterdir())
    raise InputError(
        f"{quoted(folder)} has no file {quoted(names[0])}, raw or gzipped.",
        found=f"{listed(present)}." if present else "an empty folder.",
        fix=f"put the {part} {content} there under that name.",
    )


def read_idx(path: Path, dimensions: int, limits: Limits) -> np.ndarray:
    """The unsigned bytes of an IDX file, one row for each item."""
    from aner_db.sources.streams import first_bytes, raw_blocks

    what, header_size = quoted(path), 4 + 4 * dimensions
    header, magic = first_bytes(path, header_size), bytes([0, 0, 8, dimensions])
    if not magic.startswith(header[:4]):
        raise InputError(
            f"{what} is not an IDX file of {'images' if dimensions > 1 else 'labels'}.",
            found=f"it starts with {header[:4].hex()}, not {magic.hex()}.",
            fix=_AGAIN,
        )
    if len(header) < header_size:
        found = f"{len(header)} of the {header_size} bytes of its header; the rest is missing."
        raise InputError(f"{what} is cut short.", found=found, fix=_AGAIN)
    rows, *shape = struct.unpack(f">{dimensions}I", header[4:])
    width = math.prod(shape)
    require_rows(rows * width, what)
    limits.require("tensor_elements", rows * width, f"the size that the header of {what} states")
    require_size(rows, width, limits, what)
    content = bytearray()  # grows with what is there, not with what the header claims
    for block in raw_blocks(path, limits):
        content += block
        if len(content) > header_size + rows * width:
            found = f"more than the {rows * width:,} bytes of data that it states."
            raise InputError(f"{what} is longer than its header says.", found=found, fix=_AGAIN)
    if missing := header_size + rows * width - len(content):
        found = f"{missing:,} of its {rows * width:,} bytes of {'pixels' if shape else 'labels'} are missing."
        raise InputError(f"{what} is cut short.", found=found, fix=_AGAIN)
    return np.frombuffer(content, np.uint8, offset=header_size).reshape(rows, width)
