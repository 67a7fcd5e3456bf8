"""Compress blobs as MIOpen does, and decompress exactly those that MIOpen accepts."""

import bz2
import hashlib

from kdbcheck.kdb.store.bzip2 import decode_single_block
from kdbcheck.kdb.store.row import MAX_BLOB_BYTES, StoredBlob

_MAX_DECLARED_SIZE = 2**32 - 1  # MIOpen passes the size to bzip2 as an unsigned int.


class BlobError(Exception):
    """A blob that MIOpen could not load, or that exceeds the size limit."""


class HashMismatchError(BlobError):
    """The decompressed bytes do not match the stored MD5."""


def compress_blob(binary: bytes) -> StoredBlob:
    """Compress a binary, unless that would make it larger."""
    md5 = hashlib.md5(binary, usedforsecurity=False).hexdigest()
    compressed = bz2.compress(binary, 9)
    if len(compressed) > len(binary):
        return StoredBlob(binary, md5, 0)
    return StoredBlob(compressed, md5, len(binary))


def decompress_blob(stored: StoredBlob) -> bytes:
    if stored.fault:
        raise BlobError(stored.fault)
    # Only the size indicates whether a blob is compressed: MIOpen never checks the magic.
    data = (
        _decompress_bzip2(stored.blob, stored.unpacked_size)
        if stored.unpacked_size
        else stored.blob
    )
    if stored.md5 is not None:
        actual = hashlib.md5(data, usedforsecurity=False).hexdigest()
        if actual != stored.md5:
            raise HashMismatchError(_describe_mismatch(stored, actual))
    return data


def _decompress_bzip2(blob: bytes, declared_size: int) -> bytes:
    """Decode the first bzip2 stream. `declared_size` may exceed the actual size."""
    if not 0 < declared_size <= _MAX_DECLARED_SIZE:
        raise BlobError(f"its uncompressed_size, {declared_size:,}, cannot be the size of a blob")
    if (data := decode_single_block(blob)) is not None and len(data) <= declared_size:
        return data
    max_size = min(declared_size, MAX_BLOB_BYTES)
    decompressor = bz2.BZ2Decompressor()
    try:
        data = decompressor.decompress(blob, max_size + 1)
    except OSError as error:
        state = "is damaged" if blob.startswith(b"BZh") else "is missing, though it states a size"
        raise BlobError(f"its bzip2 stream {state}") from error
    if len(data) > MAX_BLOB_BYTES:
        raise BlobError(f"it unpacks to more than the limit of {MAX_BLOB_BYTES:,} bytes")
    if len(data) > declared_size:
        raise BlobError(f"it unpacks to more than its uncompressed_size of {declared_size:,} bytes")
    if not decompressor.eof:
        raise BlobError("its bzip2 stream is cut short")
    return data


def _describe_mismatch(stored: StoredBlob, actual: str) -> str:
    declared = stored.md5 or ""
    text = f"its MD5 is {actual}, but the row states {declared[:64] or 'none'}"
    if declared.lower() == actual:
        return f"{text}, and MIOpen compares the two as text"
    if not stored.unpacked_size and stored.blob.startswith(b"BZh"):
        return f"{text}: its uncompressed_size is 0, so MIOpen does not unpack the bzip2 stream"
    return text
