"""Programs that call HIP directly, each through a real runtime library that must not be reached."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from kdbcheck.rocm.device import build
from kdbcheck.rocm.device.trace import TRUNCATED_EVENT, read_trace
from kdbcheck.support.cache import Cache
from kdbcheck.tools.dry_run.recording import Recording
from tests.helpers import AFTER_KDB
from tests.helpers.runnable import build_runtime

FORKED = """
import os
kept, gone = allocate(), allocate()
free(gone)
if os.fork() == 0:
    {}
    os._exit(0)
os.wait()
launch_scale(kept)
"""
THREADS = """
import threading
def work():
    for _ in range(50):
        pointer = allocate()
        launch_scale(pointer)
        free(pointer)
threads = [threading.Thread(target=work) for _ in range(4)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
"""
CONVOLVE = """
data = allocate()
strides = struct.pack("<4Q", {}, 1, 1, 1)
launch(load("conv-v5", "direct_conv_fwd_nchw"), struct.pack("<QQddQ", data, data, 1, 0, data)
       + strides + bytes(8))
"""
VALID_PROGRAMS = {
    "inside": ("launch_scale(allocate() + 8)", 1),
    "null": ("launch_scale(0)", 1),
    "one past the end": ("launch_scale(allocate(4096) + 4096)", 1),
    "registered host memory": (
        "data = ctypes.create_string_buffer(64); hip.hipHostRegister(data, c_size_t(64), 0)\n"
        "launch_scale(ctypes.addressof(data))",
        1,
    ),
    "cooperative": (
        "launch_cooperative(load(), c_void_p(allocate()), ctypes.c_float(2), c_size_t(1))",
        1,
    ),
    "a child frees its own copy": (FORKED.format("launch_scale(kept); free(kept)"), 2),
    "threads": (THREADS, 200),
    "a struct of numbers": (CONVOLVE.format(48), 1),
    "a bundle": ("launch(load('bundle', 'transpose_16x16_half'), bytes(24))", 1),
    "a packed bundle": ("launch(load('bundle-compressed', 'transpose_16x16_half'), bytes(24))", 1),
    "a cleared environment": ("import os; os.environ.clear(); launch_scale(allocate())", 1),
}
FAULTY_PROGRAMS = {
    "a double": ("launch_scale(0x3FF0000000000000)", "bad-pointer", "(as a double, 1.0)"),
    "floats": ("launch_scale(0x3F80000040000000)", "bad-pointer", "(as two floats, 2 and 1)"),
    "a number": ("launch_scale(64)", "bad-pointer", "0x0000000000000040, which is no allocation"),
    "host memory": ("launch_scale(id(hip))", "bad-pointer", "which is no allocation"),
    "past the end": ("launch_scale(allocate(100) + 108)", "bad-pointer", "8 bytes past the end"),
    "freed": ("p = allocate(); free(p); allocate(); launch_scale(p)", "bad-pointer", "was freed"),
    "freed before a fork": (FORKED.format("launch_scale(gone)"), "bad-pointer", "was freed"),
    "freed, in a struct": (
        "p = allocate(); free(p)" + CONVOLVE.format("p"),
        "bad-pointer",
        "at its byte 0",
    ),
    "cooperative": (
        "launch_cooperative(load(), ctypes.c_double(1), ctypes.c_float(2), c_size_t(1))",
        "bad-pointer",
        "0x3FF0000000000000",
    ),
    "too few addresses": ("launch_cooperative(load(), c_void_p())", "short-buffer", "is given 8"),
    "a short buffer": ("launch(load(), bytes(16))", "short-buffer", "reads 24 bytes"),
    "a large work-group": ("launch_scale(0, group=512)", "workgroup-too-large", "at most 256"),
    "an empty work-group": ("launch_scale(0, group=0)", "bad-workgroup", "size of 0"),
    "another name": ("launch(load(kernel='Scale'), bytes(24))", "missing-kernel", "`ScaleTensor`"),
    "another GPU": ("launch(load('scale-gfx90a'), bytes(24))", "wrong-isa", "gfx90a"),
    "xnack": ("launch(load('scale-xnack-on'), bytes(24))", "feature-conflict", "xnack"),
    "no binary": ("launch(load(image=b'some text'), bytes(24))", "unreadable-blob", "no code"),
}
INCOMPLETE_PROGRAMS = {
    "no launch": ("allocate()", "No kernel was launched", 0),
    "a failure": ("launch_scale(0); sys.exit(5)", "exited with status 5", 1),
    "a crash": ("launch_scale(0); ctypes.string_at(8)", "crashed with SIGSEGV", 1),
    "an unknown function": ("launch(c_void_p(1), bytes(8))", "named no function", 1),
    "built-in kernels alone": ("hip.hipLaunchKernel()", "No kernel was launched", 0),
}


@pytest.mark.parametrize(("code", "launches"), VALID_PROGRAMS.values(), ids=VALID_PROGRAMS)
def test_dry_run_valid_program_passes(program, code, launches):
    report = program(code)
    assert (report["rules"], report["summary"]["launches"]) == ([], launches)
    assert report["exit_status"] == 0


@pytest.mark.parametrize(("code", "rule", "words"), FAULTY_PROGRAMS.values(), ids=FAULTY_PROGRAMS)
def test_dry_run_faulty_program_yields_one_error(program, code, rule, words):
    report = program(code)
    assert (report["rules"], report["exit_status"]) == ([rule], 1)
    assert words in report["findings"][0]["message"]
    assert report["findings"][0]["origin"] == "program"


@pytest.mark.parametrize(
    ("code", "words", "launches"), INCOMPLETE_PROGRAMS.values(), ids=INCOMPLETE_PROGRAMS
)
def test_dry_run_incomplete_run_is_undecided(program, code, words, launches):
    report = program(code)
    assert (report["rules"], report["exit_status"]) == (["run-incomplete"], 3)
    assert words in report["findings"][0]["message"]
    assert report["summary"]["launches"] == launches


def test_dry_run_extra_argument_bytes_warn(program):
    report = program("launch(load(), bytes(24) + b'1' * 16)")
    assert (report["rules"], report["exit_status"]) == (["tolerated-mismatch"], 0)


def test_dry_run_hung_program_is_killed_and_launches_are_checked(program):
    report = program(
        "import os, time; print(os.getpid(), flush=True); launch_scale(8); time.sleep(99)",
        "--timeout",
        "2",
    )
    assert report["rules"] == ["bad-pointer", "run-incomplete"]
    assert "hung" in report["findings"][1]["message"]
    assert not psutil.pid_exists(int(report["output"]))


def test_dry_run_child_running_after_exit_is_reported(program):
    report = program("import os, time; launch_scale(0); os.fork() or time.sleep(99)")
    assert "still running" in report["findings"][0]["message"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_dry_run_interrupted_by_signal_still_writes_report(number, tmp_path):
    code = f"import os, time; time.sleep(0.3); os.kill(os.getppid(), {number:d}); time.sleep(99)"
    command = ["dry-run", "--arch", "gfx942", "--format", "json", sys.executable, "-c", code]
    result = subprocess.run(
        [sys.executable, "-m", "kdbcheck", *command],
        capture_output=True,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert result.returncode == 128 + number
    assert "interrupted" in json.loads(result.stdout)["findings"][0]["message"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("hip.hipGraphLaunch()", "hipGraphLaunch"),
        ("hip.hipDeviceGetAttribute(byref(c_size_t()), 32, 0)", "hipDeviceGetAttribute(32)"),
    ],
)
def test_dry_run_unsimulated_call_fails_and_is_reported(program, call, named):
    report = program(f"launch_scale(0); assert {call} == 801")
    assert (report["rules"], report["exit_status"]) == (["unsimulated-call"], 3)
    assert f"`{named}`" in report["findings"][0]["message"]


def test_dry_run_without_installed_runtime_passes(program):
    assert program("launch_scale(allocate())", hip="libamdhip64.so.6")["exit_status"] == 0


def test_dry_run_runtime_with_other_soname_is_replaced(program, tmp_path):
    report = program(
        "launch_scale(0); hip.hipGraphLaunch()", hip=build_runtime(tmp_path, "libstub.so.1")
    )
    assert (report["rules"], report["summary"]["launches"]) == (["unsimulated-call"], 1)


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(['env', '-i', *again])",
        "subprocess.run(again, env={'LD_PRELOAD': 'libm.so.6'})",
        "os.waitpid(os.posix_spawn(again[0], again, {}), 0)",
    ],
)
def test_dry_run_child_with_other_environment_uses_simulated_device(program, start):
    code = f"""
        import os, subprocess
        again = [*sys.orig_argv, "child"]
        launch_scale(8) if sys.argv[-1] == "child" else {start}
    """
    assert program(code)["rules"] == ["bad-pointer"]


@pytest.mark.parametrize(
    ("soname", "version", "refused"),
    [
        ("libamdhip64.so.5", "4.2", None),
        ("libamdhip64.so.7", "4.2", None),
        ("libamdhip64.so", "6.0", None),
        ("libamdhip64.so.4", "4.2", "HIP 4"),
        ("libamdhip64.so.8", "4.2", "HIP 8"),
        ("libamdhip64.so", "9.1", "HIP 9"),
    ],
)
def test_dry_run_unsupported_hip_version_is_rejected(program, tmp_path, soname, version, refused):
    report = program("launch_scale(0)", hip=build_runtime(tmp_path, soname, version))
    assert (report["exit_status"], report["summary"]["launches"]) == (2 if refused else 0, 1)
    assert refused is None or refused in report["error"]


@pytest.mark.parametrize(
    ("arch", "options", "said"),
    [
        ("gfx942", (), "gfx942:sramecc+:xnack- 304 64"),
        ("gfx90a:xnack+", ("--cus", "104"), "gfx90a:sramecc+:xnack+ 104 64"),
        ("gfx1100", (), "gfx1100 48 32"),
    ],
)
def test_device_properties_match_requested_architecture(program, arch, options, said):
    code = """
        for call, offsets in (("R0600", (1160, 388, 308)), ("", (396, 336, 276))):
            data = ctypes.create_string_buffer(1472)
            hip["hipGetDeviceProperties" + call](data, 0)
            numbers = [struct.unpack_from("<i", data, at)[0] for at in offsets[1:]]
            print(ctypes.string_at(byref(data, offsets[0])).decode(), *numbers)
    """
    assert program(code, *options, arch=arch)["output"].splitlines() == [said, said]


def test_device_large_allocation_is_reserved_but_not_written(program):
    code = """
        big, small = c_void_p(allocate(2**35)), c_void_p(allocate())
        hip.hipMemset(big, 1, c_size_t(2**35))
        hip.hipMemcpy(small, b"table", c_size_t(6), 1)
        print(ctypes.string_at(small), ctypes.string_at(big, 2))
    """
    assert program(code)["output"].strip() == r"b'table' b'\x00\x00'"


def test_dry_run_kdb_without_lookups_is_undecided(program):
    report = program("launch_scale(0)", "--kdb", AFTER_KDB)
    assert (report["rules"], report["exit_status"]) == (["run-incomplete"], 3)


def test_dry_run_retry_without_features_counts_as_one_lookup(program):
    code = """
        import os
        for verb, target in [("Loading", ":xnack-"), ("Unable to load", ":xnack-"),
                             ("Loading", ""), ("Successfully loaded", "")]:
            key = 'gemm_wrw_tile64.s; args: -Wa,-defsym,ROCM_METADATA_VERSION=5 -mcpu=gfx942'
            os.write(2, f"MIOpen: Info2 [LoadBinary] {verb} binary for: {key}{target}\\n".encode())
        load("gemm", "gemm_wrw_tile64"), launch_scale(0)
    """
    report = program(code, "--kdb", AFTER_KDB)
    assert (report["rules"], report["output"]) == ([], "")
    assert [(lookup["kernel_file"], lookup["row"]) for lookup in report["lookups"]] == [
        ("gemm_wrw_tile64.s.o", 7)
    ]


@pytest.mark.parametrize("rest", [b"1 1 launch 8 1 1 1 1 1 1 1\nabc", b"1 1 allocate 0 4096\n"])
def test_trace_truncated_record_is_reported(tmp_path, rest):
    (tmp_path / "trace").write_bytes(b"1 1 start 0\n" + rest)
    assert [record.event for record in read_trace(tmp_path / "trace")] == ["start", TRUNCATED_EVENT]


def test_trace_event_with_launch_prefix_is_not_launch(tmp_path):
    (tmp_path / "trace").write_bytes(b"1 1 start 0\n1 1 launched 0\n")
    recording = Recording()
    assert list(recording.replay_trace(read_trace(tmp_path / "trace"))) == []
    assert recording.launches == 0


def test_device_build_is_cached_by_source_content(tmp_path, monkeypatch):
    cache, output, source = Cache(tmp_path / "cache"), tmp_path / "device.so", tmp_path / "device.c"
    monkeypatch.setattr(build, "SOURCE", source)
    for name in ("first_name", "other_name"):
        source.write_text(f"int {name};")
        build.build_device(output, cache)
        assert name.encode() in output.read_bytes()
    output.unlink()
    monkeypatch.setenv("PATH", "")
    build.build_device(output, cache)
    assert b"other_name" in output.read_bytes()
