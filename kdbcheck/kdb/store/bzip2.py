"""Fast paths for bzip2, whose blocks can be located and decoded independently.

On any unusual input, each falls back to libbz2, the decoder that MIOpen uses.

The blocks of a `.kdb.bz2` are decoded in parallel, with one thread per job. A single-block blob is
decoded with the faster `fbz` where that is installed: on Linux for x86-64 and ARM64.
"""

import bz2
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

try:
    import fbz
except ImportError:  # It has no wheel for this platform.
    fbz = None

_BLOCK_MARK, _END_MARK, _MARK_BITS = 0x314159265359, 0x177245385090, 48
_HEADER = b"BZh9"
_HEADER_BITS = _CRC_BITS = 32
# Blocks are not byte-aligned. At each bit shift, the mark covers five complete bytes.
_NEEDLES = [(_BLOCK_MARK << (8 - shift)).to_bytes(7, "big")[1:6] for shift in range(8)]
_IS_IN_NEEDLE = bytes(any(byte in needle for needle in _NEEDLES) for byte in range(256))
_MAX_FALSE_MATCHES = 1024
# After an end mark come a checksum, padding to a byte, and perhaps the next stream's header.
_BITS_AFTER_END = [_CRC_BITS + pad + header for header in (0, _HEADER_BITS) for pad in range(8)]
_READ_BYTES = 2**20
_MAX_COMPRESSED_BLOCK_BYTES = 2 * 2**20
_MAX_DECOMPRESSED_BLOCK_BYTES = 8 * 2**20


class UnsupportedStreamError(Exception):
    """Corruption, data bits that coincide with a block mark, or an oversized decompressed block."""


def decode_single_block(stream: bytes) -> bytes | None:
    """Decode a single-block stream, which nearly every blob is; None for any other.

    fbz has no output limit, but one block cannot decompress to more than 46 MB.
    """
    if fbz is None or stream[5:10] != _NEEDLES[0] or _may_have_second_block(stream):
        return None
    try:
        decompressed: bytes = fbz.decompress(stream, "bzip2", threads=1)
    except OSError, ValueError:
        return None
    return decompressed


def _may_have_second_block(stream: bytes) -> bool:
    """Check each run of five bytes that occur in `_NEEDLES`: one search instead of eight."""
    mask, offset = stream.translate(_IS_IN_NEEDLE), 5
    for _ in range(_MAX_FALSE_MATCHES):
        if (offset := mask.find(b"\1\1\1\1\1", offset + 1)) == -1:
            return False
        if stream[offset : offset + 5] in _NEEDLES:
            break
    return True


def decode_in_parallel(file: BinaryIO, threads: int) -> Iterator[bytes]:
    """Yield the decoded blocks. Raise UnsupportedStreamError at the first invalid one."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[bytes]] = deque()
    try:
        for stream in _split_into_block_streams(file):
            pending.append(pool.submit(_decode_block, stream))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _split_into_block_streams(file: BinaryIO) -> Iterator[bytes]:
    data = file.read(_READ_BYTES)
    if _find_block_starts(data[:11]) != [_HEADER_BITS]:
        raise UnsupportedStreamError
    start = _HEADER_BITS
    searched = 0
    while True:
        for end in _find_block_starts(data, searched):
            if end > start:
                yield _wrap_block(data, start, end, is_last=False)
                start = end
        data, start = data[start // 8 :], start % 8
        chunk = file.read(_READ_BYTES)
        if not chunk:
            yield _wrap_block(data, start, 8 * len(data), is_last=True)
            return
        if len(data) > _MAX_COMPRESSED_BLOCK_BYTES:
            raise UnsupportedStreamError
        searched = max(0, len(data) - 7)
        data += chunk


def _find_block_starts(data: bytes, first_byte: int = 0) -> list[int]:
    """Return the bit offset at which each block starts."""
    starts = []
    for shift, needle in enumerate(_NEEDLES):
        offset = first_byte
        while (offset := data.find(needle, offset + 1, len(data) - 1)) != -1:
            start = 8 * (offset - 1) + shift
            if _read_bits(data, start, start + _MARK_BITS) == _BLOCK_MARK:
                starts.append(start)
    return sorted(starts)


def _wrap_block(data: bytes, start: int, end: int, is_last: bool) -> bytes:
    """Wrap the block in bits `start` to `end` as a stream with its own header and trailer."""
    ends = (end - after - _MARK_BITS for after in _BITS_AFTER_END)
    mark = next(
        (
            offset
            for offset in ends
            if offset > start and _read_bits(data, offset, offset + _MARK_BITS) == _END_MARK
        ),
        None,
    )
    end = end if mark is None else mark
    if (is_last and mark is None) or end - start <= _MARK_BITS + _CRC_BITS:
        raise UnsupportedStreamError
    # The checksum of a stream of one block is that of the block.
    checksum = _read_bits(data, start + _MARK_BITS, start + _MARK_BITS + _CRC_BITS)
    trailer_bits = _MARK_BITS + _CRC_BITS
    padding = -(end - start) % 8
    stream = _read_bits(data, start, end) << (trailer_bits + padding)
    stream |= (_END_MARK << _CRC_BITS | checksum) << padding
    return _HEADER + stream.to_bytes((end - start + trailer_bits + padding) // 8, "big")


def _read_bits(data: bytes, start: int, end: int) -> int:
    covering = int.from_bytes(data[start // 8 : -(-end // 8)], "big")
    return covering >> (-end % 8) & ((1 << (end - start)) - 1)


def _decode_block(stream: bytes) -> bytes:
    decompressor = bz2.BZ2Decompressor()
    try:
        decompressed = decompressor.decompress(stream, _MAX_DECOMPRESSED_BLOCK_BYTES)
    except OSError as error:
        raise UnsupportedStreamError from error
    if not decompressor.eof or decompressor.unused_data:
        raise UnsupportedStreamError
    return decompressed
