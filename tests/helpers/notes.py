"""Real code objects with notes that no compiler would write."""

import struct

import msgpack

from tests.helpers.files import read_code_object

_PT_NOTE = 4


def encode_note(owner: bytes, kind: int, data: bytes) -> bytes:
    name = owner + b"\0"
    return struct.pack("<III", len(name), len(data), kind) + _add_padding(name) + _add_padding(data)


def encode_metadata_note(kernels: list[dict[str, object]]) -> bytes:
    return encode_note(
        b"AMDGPU", 32, msgpack.packb({"amdhsa.kernels": kernels, "amdhsa.version": [1, 2]})
    )


def replace_notes(notes: bytes, base: str = "scale-v5") -> bytes:
    """Append `notes` to the code object `base`, and point its note segment at them."""
    data = bytearray(read_code_object(base))
    first, count = struct.unpack_from("<Q16xH", data, 32)
    entries = range(first, first + count * 56, 56)
    (entry,) = (
        offset for offset in entries if struct.unpack_from("<I", data, offset)[0] == _PT_NOTE
    )
    struct.pack_into("<Q", data, entry + 8, len(data))
    struct.pack_into("<Q", data, entry + 32, len(notes))
    return bytes(data) + notes


def _add_padding(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)
