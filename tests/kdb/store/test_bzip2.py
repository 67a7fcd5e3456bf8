"""The fast decoders return the same bytes as libbz2, or fall back to it."""

import bz2
import io
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdbcheck.kdb.store import bzip2
from kdbcheck.kdb.store.archive import DecompressionOptions, decompress_archive
from kdbcheck.kdb.store.probe import SQLITE_MAGIC
from kdbcheck.support.errors import KdbcheckError
from tests.helpers import read_code_object

CODE = read_code_object("scale-v5")
BLOB = bz2.compress(CODE)
UNCOMPRESSED = SQLITE_MAGIC + random.Random(0).randbytes(350_000)
FOUR_BLOCKS = bz2.compress(UNCOMPRESSED, 1)


def decompress_bytes(tmp_path, data):
    (tmp_path / "a.bz2").write_bytes(data)
    decompress_archive(tmp_path / "a.bz2", tmp_path / "a", DecompressionOptions(threads=2))
    return (tmp_path / "a").read_bytes()


@pytest.mark.skipif(bzip2.fbz is None, reason="fbz has no wheel for this platform")
def test_fast_path_single_block_is_decoded():
    assert bzip2.decode_single_block(BLOB) == CODE


@pytest.mark.parametrize(
    "stream", [FOUR_BLOCKS, BLOB + BLOB, bz2.compress(b"") + BLOB, b""], ids=len
)
def test_fast_path_other_stream_returns_none(stream):
    assert bzip2.decode_single_block(stream) is None


@given(st.lists(st.sampled_from(bzip2._NEEDLES).flatmap(st.permutations).map(bytes) | st.binary()))
def test_second_block_search_matches_eight_separate_searches(parts):
    stream = BLOB[:10] + b"".join(parts)
    expected = any(needle in stream[6:] for needle in bzip2._NEEDLES)
    assert bzip2._may_have_second_block(stream) == expected


def test_fast_path_flipped_bit_accepted_only_if_libbz2_agrees():
    for bit in [*range(1200), *range(8 * len(BLOB) - 200, 8 * len(BLOB))]:
        stream = bytearray(BLOB)
        stream[bit // 8] ^= 0x80 >> bit % 8
        if (decoded := bzip2.decode_single_block(bytes(stream))) is not None:
            assert decoded == bz2.decompress(stream)


@given(st.lists(st.binary(min_size=1), min_size=1, max_size=12), st.integers(11, 90))
def test_parallel_decode_finds_blocks_at_any_shift_and_across_reads(parts, read_bytes):
    file = io.BytesIO(b"".join(map(bz2.compress, parts)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bzip2, "_READ_BYTES", read_bytes)
        assert list(bzip2.decode_in_parallel(file, 2)) == parts


@pytest.mark.parametrize("shift", range(8))
def test_block_magic_at_any_bit_offset_is_found(shift):
    data = (int.from_bytes(BLOB, "big") << (8 - shift)).to_bytes(len(BLOB) + 1, "big")
    assert bzip2._find_block_starts(data) == [32 + shift]


def test_parallel_decode_multi_block_stream_yields_all_blocks():
    blocks = list(bzip2.decode_in_parallel(io.BytesIO(FOUR_BLOCKS), 2))
    assert (len(blocks), b"".join(blocks)) == (4, UNCOMPRESSED)


def test_archive_unsupported_by_fast_path_falls_back_to_libbz2(tmp_path):
    data = FOUR_BLOCKS * 2 + bz2.compress(b"") + BLOB + bytes(512)
    assert decompress_bytes(tmp_path, data) == UNCOMPRESSED * 2 + CODE


@pytest.mark.parametrize("length", [20, 200_000, -11, -5, -1])
def test_archive_truncated_raises_error(tmp_path, length):
    with pytest.raises(KdbcheckError, match="truncated"):
        decompress_bytes(tmp_path, FOUR_BLOCKS[:length])


def test_archive_corrupt_block_magic_raises_error(tmp_path):
    for start in bzip2._find_block_starts(FOUR_BLOCKS):
        data = bytearray(FOUR_BLOCKS)
        data[start // 8 + 2] ^= 1
        with pytest.raises(KdbcheckError, match="damaged"):
            decompress_bytes(tmp_path, data)
