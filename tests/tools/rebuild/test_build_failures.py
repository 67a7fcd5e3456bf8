"""Each failure reports its row, cause and next step, and leaves no output or temporary file."""

import shutil
import signal
import tempfile
from dataclasses import replace

import psutil
import pytest

from tests.helpers import BEFORE_KDB, SOURCE, copy_source, edit_file, read_rows, write_kdb
from tests.helpers.compilers import read_compile_log, require_clang, write_clang_wrapper
from tests.helpers.processes import (
    has_exited,
    make_rlimit_prelude,
    posix_only,
    start_cli,
    wait_for_exit,
    wait_until,
)

pytestmark = posix_only

OLD = read_rows(BEFORE_KDB)
ROWS = "rows 1 and 2 (direct_conv.cpp.o)"
OUTPUT = "for output; do :; done; "


@pytest.fixture(autouse=True)
def _leaves_nothing(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield
    assert list((tmp_path / "tmp").iterdir()) == []
    assert not (tmp_path / "out").exists()


@pytest.fixture
def rebuild(kdbcheck):
    def run_rebuild(*flags, kdb=BEFORE_KDB, source=SOURCE, compiler=None, output="out/"):
        flags = ("--source", source, "--compiler", compiler or require_clang(), *flags)
        return kdbcheck("rebuild", kdb, *flags, "-o", output)

    return run_rebuild


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("kill -9 $$", 1, f"{ROWS}: the compiler was killed by signal 9. Run it again"),
        ("exit 0", 1, f"{ROWS}: the compiler wrote no whole code object"),
        (OUTPUT + 'head -c 100 /bin/sh > "$output"; exit 0', 1, "no whole code object"),
        ("echo 'error: No space left on device'; exit 1", 2, "row 1 (direct_conv.cpp): the disk"),
    ],
    ids=["killed", "no output", "cut output", "full disk"],
)
def test_rebuild_compiler_failure_is_not_cached(rebuild, tmp_path, fault, status, words):
    compiler = write_clang_wrapper(tmp_path / "clang", f'[ -e "$0.mended" ] || {{ {fault}; }}')
    result = rebuild(compiler=compiler)
    assert (result.exit_code, words in result.stderr) == (status, True), result.stderr
    (tmp_path / "clang.mended").touch()
    assert rebuild(compiler=compiler, output="new.kdb").exit_code == 0


def test_rebuild_compiler_timeout_skips_remaining_rows(rebuild, tmp_path):
    compiler = write_clang_wrapper(tmp_path / "clang", "sleep 600")
    result = rebuild("--timeout", "3", "--jobs", "1", compiler=compiler)
    assert (result.exit_code, len(read_compile_log(compiler))) == (1, 1)
    assert "row 1 (direct_conv.cpp.o): the compiler did not finish in 3 s. Give" in result.stderr
    assert "row 2 (direct_conv.cpp.o): it was not tried" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_rebuild_on_signal_stops_compiler_and_its_children(tmp_path, number):
    compiler = write_clang_wrapper(tmp_path / "clang", 'touch "$TMPDIR/its.o"; sleep 600')
    process = start_cli(
        "rebuild", BEFORE_KDB, "--source", SOURCE, "--compiler", compiler, "-o", "out/"
    )

    def find_sleep_processes():
        try:
            descendants = psutil.Process(process.pid).children(recursive=True)
            return [child for child in descendants if child.name() == "sleep"]
        except psutil.NoSuchProcess:
            return []

    children = wait_until(find_sleep_processes)
    process.send_signal(number)
    assert wait_for_exit(process)[0] == 128 + number
    wait_until(lambda: all(map(has_exited, children)))


@pytest.mark.parametrize("room", [100, 20_000], ids=["for the sources", "for the copy"])
def test_rebuild_full_disk_exits_2(room):
    arguments = (
        BEFORE_KDB,
        "--source",
        SOURCE,
        "--compiler",
        require_clang(),
        "--no-cache",
        "-o",
        "out/",
    )
    status, _, errors = wait_for_exit(
        start_cli("rebuild", *arguments, prelude=make_rlimit_prelude("FSIZE", room))
    )
    assert (status, "has room" in errors) == (2, True), errors


def test_rebuild_without_compiler_exits_2(kdbcheck, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("ROCM_PATH", raising=False)
    result = kdbcheck("rebuild", BEFORE_KDB, "--source", SOURCE, "-o", "out/")
    assert result.exit_code == 2
    assert f"cannot rebuild {ROWS}: no compiler was found" in result.stderr


def test_rebuild_non_clang_compiler_exits_2(rebuild):
    result = rebuild(compiler=shutil.which("true"))
    assert (result.exit_code, "is no clang" in result.stderr) == (2, True)


def test_rebuild_missing_hip_headers_are_reported(rebuild, tmp_path):
    shutil.rmtree(copy_source(tmp_path / "miopen") / "extern")
    result = rebuild(source=tmp_path / "miopen")
    assert result.exit_code == 1
    assert f"{ROWS}: the HIP headers were not found. Install" in result.stderr


def test_rebuild_failed_row_is_kept_only_with_keep_going(rebuild, tmp_path):
    source = copy_source(tmp_path / "miopen")
    edit_file(
        source / "src/kernels/direct_conv.cpp", "typedef _Float16", "int a = b;\ntypedef _Float16"
    )
    result = rebuild(source=source)
    assert result.exit_code == 1
    assert "row 2 (direct_conv.cpp.o): it does not build: direct_conv.cpp:7" in result.stderr
    assert rebuild("--keep-going", source=source, output="new.kdb").exit_code == 1
    assert [new == old for new, old in zip(read_rows(tmp_path / "new.kdb"), OLD, strict=True)] == [
        False,
        *[True] * 6,
    ]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"options": f"-MFwritten {OLD[0].options}"}, "option `-MFwritten`, which is refused"),
        ({"name": "../kernels/direct_conv.cpp.o", "code": b"damaged"}, "has no source"),
        ({"name": f"{SOURCE}/src/kernels/direct_conv.cpp.o", "code": b"damaged"}, "has no source"),
    ],
)
def test_rebuild_unsafe_key_is_rejected(rebuild, tmp_path, changes, words):
    compiler = write_clang_wrapper(tmp_path / "clang")
    kdb = write_kdb(tmp_path / "gfx942.kdb", [replace(OLD[0], **changes)])
    result = rebuild(kdb=kdb, compiler=compiler)
    assert (result.exit_code, words in result.stderr, read_compile_log(compiler)) == (1, True, [])
