"""The perceptual hashes of pictures."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from aner_db.data.compared import Rows
from aner_db.data.compared_files import digest_of, each_file
from aner_db.errors import InputError, quoted
from aner_db.similarity.pictures import BITS, OUTLINE_SIDE, Look

_SIDE = 32  # of the thumbnail that is hashed
_NOISE = 2  # in levels of grey
_DECODED_SIDE = 256  # a larger JPEG is decoded at a fraction of its size


def looks_of(parts: Sequence[Rows], name: str, root: Path | None) -> list[Look]:
    try:
        import imagehash  # noqa: F401
        from PIL import Image
    except ImportError:
        raise InputError(
            "Similar.images needs ImageHash, which is not installed.", fix='pip install "aner-db[images]".'
        ) from None
    Image.init()
    formats = [format for format in Image.ID if format != "EPS"]  # which would be run, by Ghostscript
    return each_file(parts, name, root, lambda file, what: _look(file, what, formats))


def _look(file: BinaryIO, what: str, formats: list[str]) -> Look:
    import imagehash
    from PIL import Image

    try:
        with Image.open(file, formats=formats) as picture:
            thumbnail = _thumbnail(picture)
    except Exception as error:  # decoders raise many kinds
        is_unknown = isinstance(error, Image.UnidentifiedImageError)
        raise InputError(
            f"{what} is not a readable picture.",
            found="no format that Pillow knows." if is_unknown else f"{quoted(error)}.",
            fix="restore it, or leave it out with select() or from_folder's pattern= (--pattern).",
        ) from None
    bits, outline = imagehash.phash(thumbnail).hash, thumbnail.reduce(_SIDE // OUTLINE_SIDE).tobytes()
    # A bit says that a frequency is above the median. Half are set, unless most frequencies are absent, as
    # in a gradient, stripes or a symmetric drawing; such hashes are alike whatever the picture.
    if bits.sum() < BITS // 2 - 1 or np.ptp(np.asarray(thumbnail)) <= _NOISE:
        file.seek(0)
        return Look(digest_of(file), outline)
    return Look(np.packbits(bits).tobytes(), outline)


def _thumbnail(picture: Any) -> Any:
    """In grey and upright, as a viewer shows it."""
    from PIL import Image, ImageOps

    picture.draft("L", (_DECODED_SIDE, _DECODED_SIDE))
    picture = ImageOps.exif_transpose(picture)
    if picture.mode[0] in "IF":  # more than 8 bits, which converting would clip
        levels = np.nan_to_num(np.asarray(picture, np.float32), posinf=0, neginf=0)
        picture = Image.fromarray(((levels - levels.min()) * (255 / (np.ptp(levels) or 1))).astype(np.uint8))
    elif picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture = picture.getchannel("L") if picture.mode == "LAB" else picture.convert("L")
    return picture.resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)
