import dataclasses
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from kdbcheck.kdb.decode import decode_cache, workers
from kdbcheck.kdb.decode.reading import read_kdb
from kdbcheck.model.results.decode_error import DecodeErrorKind
from kdbcheck.support.cache import Cache
from tests.helpers import write_kdb
from tests.helpers.corruption import TABLE_LEAF, corrupt_page, execute_sql, make_numbered_rows

ROWS = make_numbered_rows(40)


@pytest.fixture
def decoded(monkeypatch):
    """Return the rows that were decoded, i.e. the cache misses."""
    decoded_rows = []
    decode = workers.decode_blobs
    monkeypatch.setattr(
        workers, "decode_blobs", lambda rows, _: decoded_rows.extend(rows) or decode(rows)
    )
    return decoded_rows


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture
def kdb(tmp_path):
    return write_kdb(tmp_path / "a.kdb", ROWS)


def read_decoded_rows(path, cache):
    return list(read_kdb(path, jobs=1, cache=cache))


def test_cache_shared_across_files_decodes_only_changed_rows(tmp_path, kdb, cache, decoded):
    cold = read_decoded_rows(kdb, cache)
    rebuilt = [dataclasses.replace(ROWS[0], code=ROWS[0].code + b"!"), *ROWS[1:]]
    assert read_decoded_rows(write_kdb(tmp_path / "b.kdb", rebuilt), cache) == cold
    assert len(decoded) == len(ROWS) + 1


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ("kernel_blob = (SELECT kernel_blob FROM kern_db WHERE id = 2)", DecodeErrorKind.HASH),
        ("kernel_hash = upper(kernel_hash)", DecodeErrorKind.HASH),
        ("uncompressed_size = 5", DecodeErrorKind.BLOB),
    ],
)
def test_cache_changed_column_invalidates_entry(kdb, cache, change, kind):
    read_decoded_rows(kdb, cache)
    execute_sql(kdb, f"UPDATE kern_db SET {change} WHERE id = 1")
    assert read_decoded_rows(kdb, cache)[0].content.kind is kind


def test_cache_hits_duplicate_rows_after_reading_empty_file(tmp_path, kdb, cache, decoded):
    cold = read_decoded_rows(kdb, cache)
    assert read_decoded_rows(write_kdb(tmp_path / "empty.kdb", []), cache) == []
    duplicates = [dataclasses.replace(ROWS[0], options=f"-DTWIN={n}") for n in range(3)]
    decoded_rows = read_decoded_rows(write_kdb(tmp_path / "b.kdb", duplicates), cache)
    assert [row.content for row in decoded_rows] == [cold[0].content] * 3
    assert len(decoded) == len(ROWS)


def test_cache_changed_code_fingerprint_invalidates_all_entries(kdb, cache, decoded, monkeypatch):
    read_decoded_rows(kdb, cache)
    monkeypatch.setattr(decode_cache, "compute_code_fingerprint", lambda: "newer")
    read_decoded_rows(kdb, cache)
    assert len(decoded) == 2 * len(ROWS)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(b"rubbish" * 999),
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"ScaleTensor", b"ScaleTenser")),
        lambda path: corrupt_page(path, TABLE_LEAF),
        lambda path: execute_sql(path, "UPDATE records SET record = NULL"),
        lambda path: execute_sql(path, "DROP TABLE records; CREATE TABLE records (other)"),
    ],
)
def test_cache_corrupt_file_is_rebuilt_without_changing_results(kdb, cache, decoded, spoil):
    cold = read_decoded_rows(kdb, cache)
    spoil(cache.folder / decode_cache.FILE_NAME)
    assert read_decoded_rows(kdb, cache) == read_decoded_rows(kdb, cache) == cold
    decoded.clear()
    assert read_decoded_rows(kdb, cache) == cold
    assert not decoded


def test_cache_unwritable_directory_does_not_change_results(kdb):
    assert read_decoded_rows(kdb, Cache(kdb / "below a file")) == read_decoded_rows(kdb, Cache())


def test_cache_locked_file_is_skipped_and_preserved(kdb, cache, decoded):
    cold = read_decoded_rows(kdb, cache)
    with closing(sqlite3.connect(cache.folder / decode_cache.FILE_NAME)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        assert read_decoded_rows(kdb, cache) == cold
    decoded.clear()
    read_decoded_rows(kdb, cache)
    assert not decoded


def test_cache_concurrent_runs_return_equal_results(kdb, cache):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(read_decoded_rows, [kdb] * 4, [cache] * 4))
    assert results == [read_decoded_rows(kdb, Cache())] * 4


def test_cache_over_size_limit_evicts_oldest_entries(tmp_path):
    small_cache = Cache(tmp_path, max_bytes=100_000)
    keys = [b"%16d" % number for number in range(1000)]
    for start in range(0, len(keys), 20):
        with closing(decode_cache.DecodeCache(small_cache)) as results:
            for key in keys[start : start + 20]:
                results.add(key, bytes(500))
    assert (tmp_path / decode_cache.FILE_NAME).stat().st_size < 130_000
    with closing(decode_cache.DecodeCache(small_cache)) as results:
        assert list(results.load([keys[0], keys[-1]])) == [keys[-1]]
