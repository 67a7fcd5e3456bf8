import bz2
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

import kdbcheck as api
from kdbcheck.kdb.codeobject.read import read_binary
from tests.helpers import (
    AFTER_KDB,
    BEFORE_KDB,
    SOURCE,
    copy_source,
    edit_file,
    make_history,
    read_code_object,
    read_rows,
    write_kdb,
)
from tests.helpers.compilers import create_rocm_prefix, read_compile_log, require_clang
from tests.helpers.library import build_library
from tests.helpers.processes import posix_only

OLD, NEW = read_rows(BEFORE_KDB), read_rows(AFTER_KDB)
DIRECT = "src/solver/conv_direct.cpp"
TRANSPOSE = "src/conv/invokers/asm_gemm.cpp"


@pytest.fixture
def rebuild(kdbcheck, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_rebuild(*arguments, source=SOURCE, output="out/"):
        return kdbcheck(
            "rebuild", *arguments, "--source", source, "--compiler", require_clang(), "-o", output
        )

    return run_rebuild


def query_raw_rows(path):
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
        return {row[0]: row for row in database.execute("SELECT * FROM kern_db")}


def list_changed_row_ids(before, after):
    old, new = query_raw_rows(before), query_raw_rows(after)
    assert [row[:3] for row in old.values()] == [row[:3] for row in new.values()]
    return [row_id for row_id in old if old[row_id] != new[row_id]]


def read_target_and_version(row):
    (code,) = read_binary(row.code).objects
    return str(code.target), code.version


def test_rebuild_changes_only_stale_rows(rebuild, kdbcheck):
    result = rebuild(BEFORE_KDB)
    assert (result.exit_code, list_changed_row_ids(BEFORE_KDB, "out/gfx942.kdb")) == (0, [1, 2])
    assert "clang version 19" in result.stdout
    assert kdbcheck("scan", "out", "--source", SOURCE, "--strict").exit_code == 0


def test_rebuild_from_revision_needs_no_checkout(rebuild, tmp_path):
    history = make_history(tmp_path / "monorepo", "projects/miopen")
    assert rebuild(AFTER_KDB, "--rev", "before", source=history.folder / ".git").exit_code == 0
    assert list_changed_row_ids(AFTER_KDB, "out/gfx942.kdb") == [1, 2]


@posix_only
def test_rebuild_from_library_uses_compiler_of_its_install(tmp_path):
    compiler = create_rocm_prefix(tmp_path / "rocm")
    library = build_library(tmp_path / "rocm/lib")
    result = api.rebuild_kdbs(BEFORE_KDB, library=library, output=tmp_path / "gfx942.kdb")
    assert (api.exit_status(result), [row.id for row in result.files[0].rebuilt]) == (0, [1, 2])
    assert len(read_compile_log(compiler)) == 2


def test_rebuild_all_keeps_target_and_version_and_is_reproducible(rebuild, tmp_path):
    rows = [*NEW[:3], replace(NEW[3], code=read_code_object("scale-v4")), *NEW[4:]]
    kdb = write_kdb(tmp_path / "gfx942.kdb", rows)
    assert "copied 0" in rebuild(kdb, "--all").stdout
    assert list(map(read_target_and_version, read_rows(tmp_path / "out/gfx942.kdb"))) == list(
        map(read_target_and_version, rows)
    )
    rebuild(kdb, "--all", "--no-cache", "--jobs", "3", output="again.kdb")
    assert (tmp_path / "again.kdb").read_bytes() == (tmp_path / "out/gfx942.kdb").read_bytes()


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({"code": b"no code object"}, ("gfx942:sramecc+:xnack-", 5)),
        ({"overrides": {"kernel_hash": "0" * 32}}, ("gfx942:sramecc+:xnack-", 5)),
        ({"code": read_code_object("scale-gfx90a")}, ("gfx942:sramecc+:xnack-", 5)),
        ({"code": read_code_object("scale-xnack-on")}, ("gfx942:xnack-", 5)),
    ],
    ids=["damaged", "hash", "processor", "xnack"],
)
def test_rebuild_unloadable_binary_gets_loadable_target(rebuild, tmp_path, changes, kind):
    kdb = write_kdb(tmp_path / "gfx942.kdb", [*NEW[:3], replace(NEW[3], **changes), *NEW[4:]])
    assert (rebuild(kdb).exit_code, list_changed_row_ids(kdb, "out/gfx942.kdb")) == (0, [4])
    assert read_target_and_version(read_rows(tmp_path / "out/gfx942.kdb")[3]) == kind


@posix_only
def test_rebuild_uses_code_object_version_supported_by_release(tmp_path):
    create_rocm_prefix(tmp_path / "rocm-5.7.1")
    (tmp_path / "rocm-5.7.1/.info").mkdir()
    (tmp_path / "rocm-5.7.1/.info/version").write_text("5.7.1-98")
    library = build_library(tmp_path / "rocm-5.7.1/lib")
    kdb = write_kdb(tmp_path / "gfx942.kdb", [replace(NEW[3], code=read_code_object("scale-v6"))])
    api.rebuild_kdbs(kdb, library=library, output=tmp_path / "new.kdb", everything=True)
    assert read_target_and_version(read_rows(tmp_path / "new.kdb")[0]) == ("gfx942", 5)


def test_rebuild_different_compiler_version_warns(rebuild, tmp_path):
    rows = [replace(row, code=row.code.replace(b"version 19", b"version 17")) for row in OLD]
    assert "clang version 17" in rebuild(write_kdb(tmp_path / "gfx942.kdb", rows)).stderr
    rebuild(AFTER_KDB, "--all", output="fresh.kdb")
    kdb = write_kdb(tmp_path / "mixed.kdb", [*OLD[:2], *read_rows(tmp_path / "fresh.kdb")[2:]])
    assert rebuild(kdb).stderr == ""


def test_rebuild_source_bug_keeps_row_and_reports_location(rebuild, tmp_path):
    source = copy_source(tmp_path / "miopen")
    edit_file(
        source / TRANSPOSE,
        "params.tensors.in, height, width",
        "params.tensors.in, 1.0, height, width",
    )
    result = rebuild(BEFORE_KDB, source=source)
    assert (result.exit_code, list_changed_row_ids(BEFORE_KDB, "out/gfx942.kdb")) == (1, [1, 2])
    assert f"row 3 (transpose.cpp.o): the fault is in the source at {TRANSPOSE}" in result.stderr


def test_rebuild_new_binary_still_stale_is_not_stored(rebuild, tmp_path):
    source = copy_source(tmp_path / "miopen")
    edit_file(source / "src/kernels/gemm_fwd_tile64.s", "fixed_size: 0", "fixed_size: 999999999")
    result = rebuild(AFTER_KDB, "--all", source=source)
    assert (result.exit_code, (tmp_path / "out").exists()) == (1, False)
    assert "row 6 (gemm_fwd_tile64.s.o): a fresh build is stale too" in result.stderr


def test_rebuild_undecided_rows_are_reported_and_exit_3(rebuild, tmp_path):
    source = copy_source(tmp_path / "miopen")
    edit_file(source / DIRECT, "depth);", "Mystery(handle));")
    result = rebuild(AFTER_KDB, source=source)
    assert (result.exit_code, list_changed_row_ids(AFTER_KDB, "out/gfx942.kdb")) == (3, [])
    assert "rows 1 and 2 (direct_conv.cpp.o) undecided" in result.stderr
    assert rebuild(AFTER_KDB, "--allow-undecided", "--force", source=source).exit_code == 0


@pytest.mark.parametrize("command", ["rebuild", "prune"])
def test_directory_input_is_mirrored_despite_invalid_file(kdbcheck, tmp_path, command):
    require_clang()
    write_kdb(tmp_path / "db/a/gfx942.kdb.bz2", OLD)
    write_kdb(tmp_path / "db/c/gfx942130.ukdb", OLD, wal=True)
    (tmp_path / "db/b.kdb").write_text("no database")
    result = kdbcheck(command, tmp_path / "db", "--source", SOURCE, "-o", tmp_path / "out")
    assert (result.exit_code, "b.kdb" in result.stderr) == (2, True)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a", "c"]
    assert bz2.decompress((tmp_path / "out/a/gfx942.kdb.bz2").read_bytes()).startswith(b"SQLite")
    assert kdbcheck("scan", tmp_path / "out", "--source", SOURCE).exit_code == 0


@pytest.mark.parametrize(
    ("inputs", "output", "words"),
    [
        (["a/gfx942.kdb"], "a/", "is an input"),
        (["a/gfx942.kdb"], "b/", "already exists"),
        (["a/gfx942.kdb"], "gfx90a.kdb", "is named for gfx942"),
        (["a/gfx942.kdb", "b/gfx942.kdb"], "out", "would both be written"),
        (["a", "b"], "out.kdb", "where a folder is needed"),
    ],
)
def test_rebuild_invalid_output_is_rejected(rebuild, tmp_path, inputs, output, words):
    for directory in "ab":
        write_kdb(tmp_path / directory / "gfx942.kdb", OLD)
    result = rebuild(*inputs, output=output)
    assert (result.exit_code, words in result.stderr) == (2, True)
    assert [read_rows(path) for path in tmp_path.rglob("*.kdb")] == [OLD, OLD]
