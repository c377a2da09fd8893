"""Reads and writes the container from its description in docs/formats.md, without aner_db's code."""

import hashlib
import json
import struct

import numpy as np
import pyarrow as pa


def take_apart(data):
    """The magic, the header and the arrays."""
    position = 24 + struct.unpack_from("<Q", data, 16)[0]
    header, arrays = json.loads(data[24:position]), []
    for entry in header.pop("arrays"):
        layout = np.dtype(entry["type"]).newbyteorder("<")
        size = entry["length"] * layout.itemsize
        if "zstd" in entry:
            planes = pa.Codec("zstd").decompress(data[position : position + entry["zstd"]], size)
            array = np.frombuffer(planes, np.uint8).reshape(layout.itemsize, -1).T.flatten().view(layout)
            arrays.append(array.cumsum(dtype=layout) if entry["delta"] else array)
            size = max(entry["zstd"], -(-size // 256))
        else:
            arrays.append(np.frombuffer(data, layout, entry["length"], position).copy())
        position += -(-size // 8) * 8
    return data[:12], header, arrays


def sealed(magic, text, body=b""):
    text += b" " * (-len(text) % 8)
    data = magic + struct.pack("<IQ", 2, len(text)) + text + body
    return data + hashlib.sha256(data).digest()


def edited(data, edit):
    """The data after `edit(header, arrays)`, with a checksum that matches."""
    magic, header, arrays = take_apart(data)
    edit(header, arrays)
    listing = [{"type": array.dtype.name, "length": len(array)} for array in arrays]
    body = b"".join(array.tobytes() + bytes(-array.nbytes % 8) for array in arrays)
    return sealed(magic, json.dumps({"arrays": listing, **header}).encode(), body)


def setting(path, value):
    """An edit of the header at a dotted path. After a colon comes an index into the array that it names."""

    def edit(header, arrays):
        place, _, index = path.partition(":")
        *parents, last = (int(key) if key.isdigit() else key for key in place.split("."))
        for key in parents:
            header = header[key]
        if index:
            arrays[header[last]][int(index)] = value
        else:
            header[last] = value

    return edit


def same_parameters(a, b):
    return [array.tobytes() for array in a.parameters()] == [array.tobytes() for array in b.parameters()]


def purposes(model):
    return [use["purpose"] for use in take_apart(model.history.to_bytes())[1]["history"]["uses"]]
