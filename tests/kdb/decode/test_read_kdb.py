import contextlib
import dataclasses
import sys

import psutil
import pytest

from kdbcheck.kdb.codeobject.read import read_binary
from kdbcheck.kdb.decode import prefetch, reader_process, workers
from kdbcheck.kdb.decode.reading import decode_rows, read_kdb
from kdbcheck.kdb.store.database import open_kdb
from kdbcheck.kdb.store.row import CorruptPagesError
from kdbcheck.model.results.decode_error import DecodeErrorKind
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from tests.helpers import OBJECTS, KdbRow, read_code_object, write_kdb
from tests.helpers.corruption import (
    INDEX_LEAF,
    TABLE_LEAF,
    corrupt_page,
    execute_sql,
    make_numbered_rows,
)
from tests.helpers.processes import has_exited, wait_until


@pytest.fixture(autouse=True)
def _workers_from_the_first_row(monkeypatch):
    monkeypatch.setattr(workers, "INLINE_BYTES", 0)
    monkeypatch.setattr(prefetch, "BATCH_BYTES", 4096)


def list_worker_processes():
    return [child for child in psutil.Process().children() if "serve()" in str(child.cmdline())]


@pytest.mark.parametrize("jobs", [1, 3])
def test_read_kdb_any_job_count_returns_all_rows_in_order(tmp_path, jobs):
    input_rows = [KdbRow(path.name, "", path.read_bytes()) for path in sorted(OBJECTS.glob("*.co"))]
    rows = list(read_kdb(write_kdb(tmp_path / "a.kdb", input_rows), jobs=jobs))
    assert [(row.kernel_name, row.content) for row in rows] == [
        (row.name, read_binary(row.code)) for row in input_rows
    ]
    assert not list_worker_processes()


@pytest.mark.parametrize("jobs", [1, 2])
def test_read_kdb_corrupt_row_does_not_affect_other_rows(tmp_path, jobs):
    rows = make_numbered_rows(5)
    rows[0] = dataclasses.replace(rows[0], overrides={"kernel_blob": b"BZh9 rubbish"})
    rows[1] = dataclasses.replace(rows[1], overrides={"kernel_hash": "0" * 32})
    rows[2] = dataclasses.replace(rows[2], code=b"no ELF")
    rows[3] = dataclasses.replace(rows[3], overrides={"uncompressed_size": "big"})
    *corrupt_rows, valid_row = read_kdb(write_kdb(tmp_path / "a.kdb", rows), jobs=jobs)
    kinds = [
        DecodeErrorKind.BLOB,
        DecodeErrorKind.HASH,
        DecodeErrorKind.CODE_OBJECT,
        DecodeErrorKind.COLUMNS,
    ]
    assert [row.content.kind for row in corrupt_rows] == kinds
    assert valid_row.content.objects[0].kernels[0].name == "ScaleTensor"


def test_read_kdb_equal_signatures_are_interned(tmp_path):
    input_rows = [KdbRow(name, "", read_code_object(name)) for name in ("scale-v2", "scale-v5")]
    rows = read_kdb(write_kdb(tmp_path / "a.kdb", input_rows), jobs=2)
    first, second = (row.content.objects[0].kernels[0].signature for row in rows)
    assert first is second


def test_read_kdb_corrupt_page_yields_pending_rows_before_error(tmp_path):
    path = write_kdb(tmp_path / "a.kdb", make_numbered_rows(60))
    corrupt_page(path, TABLE_LEAF)
    ids = []
    with pytest.raises(CorruptPagesError) as raised:
        ids.extend(row.id for row in read_kdb(path, jobs=2))
    assert (ids[0], ids[-1]) == (1, 60)
    assert f"{len(ids)} of its 60 rows" in str(raised.value)


@pytest.fixture
def relayed(monkeypatch):
    monkeypatch.setattr(reader_process, "MIN_FILE_BYTES", 0)


@pytest.mark.parametrize("name", ["a.kdb", "a.kdb.bz2"])
def test_reader_process_large_file_matches_in_process_result(tmp_path, relayed, name):
    path = write_kdb(tmp_path / name, make_numbered_rows(30))
    rows = read_kdb(path, jobs=2)
    assert list(rows) == list(read_kdb(path, jobs=1))
    assert not list_worker_processes()


@pytest.mark.parametrize(
    ("page", "place"), [(TABLE_LEAF, 0), (TABLE_LEAF, 0.5), (TABLE_LEAF, 1), (INDEX_LEAF, 0.5)]
)
def test_reader_process_corrupt_page_matches_in_process_result(tmp_path, relayed, page, place):
    path = write_kdb(tmp_path / "a.kdb", make_numbered_rows(60))
    corrupt_page(path, page, place)

    def read_until_error(jobs):
        rows = []
        with pytest.raises(CorruptPagesError, match="kdb has damaged pages") as raised:
            rows.extend(read_kdb(path, jobs=jobs))
        return rows, str(raised.value)

    rows, error = read_until_error(jobs=2)
    assert len(rows) > 50
    assert (rows, error) == read_until_error(jobs=1)


def test_reader_process_file_replaced_after_open_raises_error(tmp_path, relayed):
    path = write_kdb(tmp_path / "a.kdb", make_numbered_rows(3))
    with open_kdb(path) as kdb:
        write_kdb(tmp_path / "b.kdb", make_numbered_rows(2)).replace(path)
        with pytest.raises(KdbcheckError, match="replaced"):
            list(decode_rows(kdb, jobs=2))


def test_reader_process_closed_early_exits_with_its_workers(tmp_path, relayed):
    long_keys = [
        dataclasses.replace(row, options=row.options * 200)
        for row in make_numbered_rows(1500, compress=False)
    ]
    with contextlib.closing(read_kdb(write_kdb(tmp_path / "a.kdb", long_keys), jobs=2)) as rows:
        next(rows)
        (child,) = list_worker_processes()
        process_tree = [child, *child.children()]
    assert len(process_tree) == 3
    assert wait_until(lambda: all(map(has_exited, process_tree)))


def test_read_kdb_few_cache_misses_start_no_worker(tmp_path, monkeypatch):
    cache, rows = Cache(tmp_path / "cache"), make_numbered_rows(400)
    list(read_kdb(write_kdb(tmp_path / "a.kdb", rows), jobs=1, cache=cache))
    for index in range(0, 400, 4):
        rows[index] = dataclasses.replace(rows[index], code=rows[index].code + b"!")
    rows[5] = dataclasses.replace(rows[5], overrides={"kernel_blob": b"BZh9 rubbish"})
    changed_kdb = write_kdb(tmp_path / "b.kdb", rows)
    monkeypatch.setattr(workers, "INLINE_BYTES", 2**17)
    monkeypatch.setattr(workers, "_SMALL_BATCH_DIVISOR", 16)
    monkeypatch.setattr(workers, "_Worker", None)
    assert list(read_kdb(changed_kdb, jobs=2, cache=cache)) == list(read_kdb(changed_kdb, jobs=1))


def test_read_kdb_killed_worker_raises_error(tmp_path):
    rows = read_kdb(write_kdb(tmp_path / "a.kdb", make_numbered_rows(200)), jobs=2)
    next(rows)
    list_worker_processes()[0].kill()
    with pytest.raises(KdbcheckError, match="worker process"):
        list(rows)
    assert not list_worker_processes()


def test_read_kdb_closed_early_leaves_no_worker(tmp_path):
    path = write_kdb(tmp_path / "a.kdb", make_numbered_rows(200))
    with contextlib.closing(read_kdb(path, jobs=2)) as rows:
        next(rows)
        assert len(list_worker_processes()) == 2
    assert not list_worker_processes()


def test_read_kdb_worker_start_failure_still_reads_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.executable", str(tmp_path / "absent"))
    assert len(list(read_kdb(write_kdb(tmp_path / "a.kdb", make_numbered_rows(9)), jobs=2))) == 9


def test_workers_do_not_import_from_working_directory(tmp_path, monkeypatch):
    (tmp_path / "msgpack.py").write_text("raise SystemExit(9)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [entry for entry in sys.path if entry])
    assert len(list(read_kdb(write_kdb(tmp_path / "a.kdb", make_numbered_rows(9)), jobs=2))) == 9


def test_read_kdb_first_schema_yields_rows_then_raises_error(tmp_path):
    script = f"""
        CREATE TABLE kern_db (id INTEGER PRIMARY KEY, kernel_name, kernel_args, kernel_blob);
        INSERT INTO kern_db VALUES (1, 'a.cl.o', '', x'{read_code_object("scale-v2").hex()}');
    """
    rows = read_kdb(execute_sql(tmp_path / "a.kdb", script))
    assert next(rows).content.objects[0].version == 2
    with pytest.raises(KdbcheckError, match="no kernel_hash"):
        next(rows)


def test_read_kdb_real_kdb_returns_expected_rows_and_signature(real_kdb):
    rows = {row.id: row.content.objects[0] for row in read_kdb(real_kdb, jobs=2)}
    assert (len(rows), sum(len(device_object.kernels) for device_object in rows.values())) == (
        323,
        540,
    )
    naive_signatures = {kernel.name: kernel.signature for kernel in rows[78].kernels}
    signature = naive_signatures["naive_conv_nonpacked_fwd_nchw_half_double_half"]
    assert (len(signature.args), signature.bytes) == (22, 208)


def test_read_kdb_multiple_threads_match_single_thread(tmp_path, monkeypatch):
    rows = make_numbered_rows(40)
    rows[7] = dataclasses.replace(rows[7], overrides={"kernel_hash": "0" * 32})
    kdb = write_kdb(tmp_path / "a.kdb", rows)
    serial_rows = list(read_kdb(kdb, jobs=1))
    monkeypatch.setattr(workers, "INLINE_BYTES", 2**30)
    monkeypatch.setattr(prefetch, "BATCH_BYTES", 2**19)
    monkeypatch.setattr("kdbcheck.kdb.decode.row._MIN_THREADED_BYTES", 0)
    assert list(read_kdb(kdb, jobs=3)) == serial_rows
