"""Signals, I/O errors and resource limits cause no traceback, no hang and no exit status 0."""

import bz2
import dataclasses
import os
import signal
import subprocess
import sys
import zlib

import psutil
import pytest

from kdbcheck.kdb.store.row import MAX_BLOB_BYTES
from tests.helpers import AFTER_KDB, KdbRow, read_code_object, write_kdb
from tests.helpers.corruption import make_numbered_rows
from tests.helpers.processes import (
    has_exited,
    linux_only,
    make_rlimit_prelude,
    posix_only,
    start_cli,
    wait_for_exit,
    wait_until,
)

pytestmark = posix_only
EAGER_WORKERS = (
    "from kdbcheck.kdb.decode import prefetch, reading, workers\n"
    "workers.INLINE_BYTES, prefetch.BATCH_BYTES, "
    "reading.count_usable_cores = 0, 2**14, lambda: 2"
)
EAGER_BAR = "from kdbcheck.support import progress; progress.DELAY_SECONDS = -1"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Return a KDB whose listing exceeds the pipe buffer, so `show` blocks with live workers."""
    rows = [dataclasses.replace(row, options=row.options * 50) for row in make_numbered_rows(400)]
    return write_kdb(tmp_path_factory.mktemp("long") / "gfx942.kdb.bz2", rows)


@pytest.fixture
def running(archive, tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    prelude = f"import signal; signal.signal(2, signal.default_int_handler)\n{EAGER_WORKERS}"
    with start_cli(
        "show", archive, "--no-cache", prelude=prelude, env=environment, start_new_session=True
    ) as process:
        process.stdout.readline()
        workers = psutil.Process(process.pid).children()
        assert len(workers) == 2
        yield process, workers
        process.kill()


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_show_on_signal_leaves_no_worker_or_temporary_file(running, tmp_path, name, status):
    process, workers = running
    os.killpg(process.pid, signal.Signals[name])
    assert wait_for_exit(process)[::2] == (status, "")
    assert all(map(has_exited, workers))
    assert not list(tmp_path.iterdir())


def test_workers_exit_when_parent_is_killed(running):
    process, workers = running
    process.kill()
    assert wait_until(lambda: all(map(has_exited, workers)))


def test_show_killed_worker_exits_2(running):
    process, workers = running
    workers[0].kill()
    status, _, errors = wait_for_exit(process)
    assert status == 2
    assert "killed by signal 9" in errors


@pytest.mark.parametrize("arguments", [("show", AFTER_KDB), ("--version",)])
def test_output_to_closed_pipe_exits_141_silently(arguments):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    process = start_cli(*arguments, stdout=write_fd)
    os.close(write_fd)
    assert wait_for_exit(process) == (141, "", "")


@linux_only
@pytest.mark.parametrize("arguments", [("show", AFTER_KDB), ("--version",)])
def test_output_to_full_disk_exits_2(arguments):
    with open("/dev/full", "wb") as full_device:
        status, _, errors = wait_for_exit(start_cli(*arguments, stdout=full_device))
    assert status == 2
    assert "No space left" in errors


@pytest.mark.parametrize("arguments", [("explain",), ("scan", AFTER_KDB, "--rocm", "6.2.2")])
def test_unbuffered_output_truncated_by_full_disk_exits_2(arguments, tmp_path):
    environment = {**os.environ, "PYTHONUNBUFFERED": "1"}
    with (tmp_path / "out").open("wb") as output:
        process = start_cli(
            *arguments, prelude=make_rlimit_prelude("FSIZE", 100), stdout=output, env=environment
        )
        status, _, errors = wait_for_exit(process)
    assert (status, (tmp_path / "out").stat().st_size) == (2, 100)
    assert "free space" in errors


def test_decompression_without_free_space_exits_2(archive, tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    status, _, errors = wait_for_exit(
        start_cli("show", archive, prelude=make_rlimit_prelude("FSIZE", 9999), env=environment)
    )
    assert status == 2
    assert "TMPDIR" in errors
    assert not list(tmp_path.iterdir())


def test_cache_without_free_space_does_not_change_output(tmp_path):
    environment = {**os.environ, "KDBCHECK_CACHE_DIR": str(tmp_path)}
    limited_result = wait_for_exit(
        start_cli("show", AFTER_KDB, prelude=make_rlimit_prelude("FSIZE", 5000), env=environment)
    )
    assert limited_result == wait_for_exit(start_cli("show", AFTER_KDB, "--no-cache"))


def test_output_unencodable_character_is_escaped(tmp_path):
    path = write_kdb(tmp_path / "a.kdb", [KdbRow("核.o", "", read_code_object("scale-v5"))])
    status, output, _ = wait_for_exit(
        start_cli("show", path, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    )
    assert status == 0
    assert "\\u6838.o" in output


def test_error_message_control_characters_are_escaped(kdbcheck):
    assert "\\x1b[2J\\n.kdb does not exist" in kdbcheck("show", "\x1b[2J\n.kdb").stderr


@linux_only
def test_show_decompression_bombs_are_rejected_within_resource_limits(tmp_path):
    zeros = bytes(MAX_BLOB_BYTES + 1)
    bomb = bz2.compress(zeros)
    bundle = b"CCOB\1\0\0\0" + (1000).to_bytes(4, "little") + bytes(8) + zlib.compress(zeros, 1)
    rows = [
        KdbRow("modest", "", b"x", overrides={"kernel_blob": bomb, "uncompressed_size": 100}),
        KdbRow("honest", "", b"x", overrides={"kernel_blob": bomb, "uncompressed_size": 2**31}),
        KdbRow("boastful", "", b"x", overrides={"uncompressed_size": 2**62}),
        KdbRow("bundle", "", bundle),
    ]
    resource_limits = make_rlimit_prelude("AS", 768 * 2**20) + make_rlimit_prelude("CPU", 60)
    status, output, _ = wait_for_exit(
        start_cli("show", write_kdb(tmp_path / "a.kdb", rows), prelude=resource_limits)
    )
    assert status == 1
    assert "4 unreadable" in output
    assert "more than the limit" in output

    (tmp_path / "b.kdb.bz2").write_bytes(bz2.compress(AFTER_KDB.read_bytes()[:100]) + bomb * 100)
    status, _, errors = wait_for_exit(
        start_cli("show", tmp_path / "b.kdb.bz2", prelude=resource_limits)
    )
    assert status == 2
    assert "the limit" in errors


def test_progress_bar_is_drawn_only_on_terminal(archive):
    program = (
        f"{EAGER_BAR}\nimport pathlib, sys\nfrom kdbcheck.kdb.decode.reading import read_kdb\n"
        "list(read_kdb(pathlib.Path(sys.argv[1]), jobs=1))"
    )
    command = [sys.executable, "-c", program, archive]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    master_fd, slave_fd = os.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    with (
        subprocess.Popen(command, stderr=slave_fd, env=environment),
        open(master_fd, "rb", 0) as master_file,
    ):
        os.close(slave_fd)
        terminal_output = b"".join(iter(lambda: read_terminal(master_file), b""))
    assert all(
        fragment in terminal_output for fragment in (b"Unpacking", b"400/400", b"rows/s", b"left")
    )


def read_terminal(master_file):
    try:
        return master_file.read(4096)
    except OSError:  # Linux raises this once the terminal is closed.
        return b""


def test_scan_closed_stdout_keeps_exit_status():
    process = start_cli("scan", AFTER_KDB, "--rocm", "99.0.0", preexec_fn=lambda: os.close(1))
    assert wait_for_exit(process)[0] == 3


def test_triage_closed_stdin_reports_empty_log():
    status, _, errors = wait_for_exit(start_cli("triage", "-", preexec_fn=lambda: os.close(0)))
    assert (status, "is empty" in errors) == (2, True)
