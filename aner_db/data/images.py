"""The perceptual hashes of images."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from aner_db.data.compared import Rows
from aner_db.data.compared_files import each_file
from aner_db.errors import InputError, quoted
from aner_db.similarity.images import BITS, OUTLINE_SIDE, Look
from aner_db.sources.streams import file_sha256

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
        with Image.open(file, formats=formats) as image:
            thumbnail = _thumbnail(image)
        bits = imagehash.phash(thumbnail).hash
        # A bit says that a frequency is above the median. Half are set, unless most frequencies are absent,
        # as in a gradient, stripes or a symmetric drawing; such hashes are alike whatever the image.
        is_plain = bits.sum() < BITS // 2 - 1 or _is_flat(thumbnail)
        key = _digest_of_pixels(file, formats) if is_plain else np.packbits(bits).tobytes()
    except Exception as error:  # decoders raise many kinds
        is_unknown = isinstance(error, Image.UnidentifiedImageError)
        raise InputError(
            f"{what} is not a readable image.",
            found="no format that Pillow knows." if is_unknown else f"{quoted(error)}.",
            fix="restore it, or leave it out with select() or from_folder's pattern= (--pattern).",
        ) from None
    return Look(key, thumbnail.reduce(_SIDE // OUTLINE_SIDE).tobytes())


def _is_flat(thumbnail: Any) -> bool:
    return bool(np.ptp(np.asarray(thumbnail)) <= _NOISE)


def _digest_of_pixels(file: BinaryIO, formats: list[str]) -> bytes:
    """The same in any lossless format, as for a mask of zeros and ones that was saved again."""
    from PIL import Image

    file.seek(0)
    with Image.open(file, formats=formats) as image:
        if getattr(image, "is_animated", False):  # many films start with the same blank frame
            file.seek(0)
            return file_sha256(file)
        pixels = image if image.mode[0] in "IF" or image.mode == "LAB" else image.convert("RGBA")
        return hashlib.sha256(f"{pixels.mode} {pixels.size}".encode() + pixels.tobytes()).digest()


def _thumbnail(image: Any) -> Any:
    """In grey and upright, as a viewer shows it."""
    from PIL import Image, ImageOps

    image.draft("L", (_DECODED_SIDE, _DECODED_SIDE))
    image = ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":  # more than 8 bits, which converting would clip
        levels = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        image = Image.fromarray(((levels - levels.min()) * (255 / (np.ptp(levels) or 1))).astype(np.uint8))
    elif image.has_transparency_data:
        on_white = _on("white", image)
        return _on("black", image) if _is_flat(on_white) else on_white  # a white drawing would vanish
    return _shrunk(image)


def _on(ground: str, image: Any) -> Any:
    from PIL import Image

    return _shrunk(Image.alpha_composite(Image.new("RGBA", image.size, ground), image.convert("RGBA")))


def _shrunk(image: Any) -> Any:
    from PIL import Image

    image = image.getchannel("L") if image.mode == "LAB" else image.convert("L")
    return image.resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)
