"""Clang offload bundles, uncompressed and compressed."""

import hashlib
import re
import struct
import zlib
from compression import zstd
from typing import Any

from kdbcheck.kdb.codeobject.limits import (
    MAX_BUNDLE_BYTES,
    MAX_BUNDLE_ENTRIES,
    require_within_limit,
)
from kdbcheck.kdb.codeobject.model import CodeObjectError

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"

_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")
_VERSION_AND_METHOD = struct.Struct("<4xHH")
# After the version and method: the total size (from version 2), the decompressed size, and a prefix
# of the decompressed data's MD5.
_SIZES = {1: struct.Struct("<8xI8s"), 2: struct.Struct("<8xII8s"), 3: struct.Struct("<8xQQ8s")}
_ZLIB, _ZSTD = 0, 1
_MAX_ID_BYTES = 4096
# An id is <offload kind>-<triple>[-<target id>]. Newer triples begin like amdgpu9.08.
_NATIVE_ID = re.compile(r"[^-]*-(amdgcn|amdgpu[0-9a-z.]*)-")
SPIRV_ID = re.compile(r"[^-]*-spirv[0-9v.]*-")


def read_device_entries(bundle: bytes) -> list[tuple[str, bytes]]:
    """Return the id and bytes of each AMDGPU or SPIR-V entry of an uncompressed `bundle`."""
    (count,) = _unpack_struct(_COUNT, bundle, len(MAGIC))
    require_within_limit(MAX_BUNDLE_ENTRIES, count, "bundle entries")
    position = len(MAGIC) + _COUNT.size
    remaining_bytes = len(bundle)
    entries = []
    for _ in range(count):
        offset, size, id_size = _unpack_struct(_ENTRY, bundle, position)
        require_within_limit(_MAX_ID_BYTES, id_size, "bytes in a bundle entry's id")
        position += _ENTRY.size + id_size
        remaining_bytes -= size
        if position > len(bundle) or (size and offset + size > len(bundle)):
            raise _make_truncation_error()
        if remaining_bytes < 0:
            raise CodeObjectError("the entries of its offload bundle overlap")
        entry_id = bundle[position - id_size : position].decode(errors="backslashreplace")
        if size and (_NATIVE_ID.match(entry_id) or SPIRV_ID.match(entry_id)):
            entries.append((entry_id, bundle[offset : offset + size]))
    return entries


def decompress_bundle(data: bytes) -> bytes:
    version, method = _unpack_struct(_VERSION_AND_METHOD, data, 0)
    if version not in _SIZES:
        raise CodeObjectError(f"its compressed bundle has the unknown version {version}")
    *total, size, checksum = _unpack_struct(_SIZES[version], data, 0)
    end = total[0] if total else len(data)
    if end > len(data):
        raise _make_truncation_error()
    require_within_limit(MAX_BUNDLE_BYTES, size, "bytes in its unpacked bundle")
    # Reading one extra byte detects a bundle that exceeds its declared size.
    decompressed = _decompress_stream(method, data[_SIZES[version].size : end], size + 1)
    md5 = hashlib.md5(decompressed, usedforsecurity=False).digest()
    if len(decompressed) != size or not md5.startswith(checksum):
        raise CodeObjectError("its compressed bundle does not match the size and hash it states")
    return decompressed


def _decompress_stream(method: int, stream: bytes, limit: int) -> bytes:
    try:
        if method == _ZLIB:
            return zlib.decompressobj().decompress(stream, limit)
        if method == _ZSTD:
            return zstd.ZstdDecompressor().decompress(stream, limit)
    except (zlib.error, zstd.ZstdError) as error:
        raise CodeObjectError("the stream of its compressed bundle is damaged") from error
    raise CodeObjectError(f"its bundle is compressed by the unknown method {method}")


def _unpack_struct(layout: struct.Struct, data: bytes, offset: int) -> tuple[Any, ...]:
    if offset + layout.size > len(data):
        raise _make_truncation_error()
    return layout.unpack_from(data, offset)


def _make_truncation_error() -> CodeObjectError:
    return CodeObjectError("its offload bundle is cut short")
