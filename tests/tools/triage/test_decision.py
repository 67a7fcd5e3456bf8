"""Which log line determines `cache_at_fault`, and when a log suffices for `no`."""

import gzip
import json

import pytest

import kdbcheck as package
from kdbcheck.tools.triage.log import faults, process
from kdbcheck.tools.triage.log.lines import MAX_LINE
from tests.helpers import AFTER_KDB, BEFORE_KDB, logs, read_rows
from tests.helpers.library import build_library
from tests.helpers.logs import (
    ACCESS_FAULT,
    format_error,
    format_info,
    format_launch,
    format_load,
    format_prepare,
)

KERNEL = "direct_conv_fwd_nchw"
ROW = read_rows(BEFORE_KDB)[1]
WARNING = format_info("SQLiteBase", "Missing system database file: gfx942.kdb", "Warning")
LOGGED_ERROR = format_info("Do", "something failed", "Error")
COMPILE = format_info("BuildHip", "HIPRTC status = HIPRTC_ERROR_COMPILATION (6)", "Error")
BUILD = format_error("hipoc/hipoc_program.cpp:299", "Code object build failed. Source: k.cpp")
CORRUPTION_ERROR = format_error("kern_db.hpp:140", "Possible database corruption")
STATUS = "RuntimeError: miopenStatusUnknownError"
NO_SOLVER = format_error("ocl/convolutionocl.cpp:2", "No suitable algorithm was found")
NO_SYMBOL = "/s/hipoc_kernel.hpp:9: Failed to get function: k named symbol not found"
TRACEBACK = ["Traceback (most recent call last):", *['  File "a.py", line 1'] * 300]
CACHED = [format_prepare(KERNEL), format_load(ROW.name, ROW.options), format_launch(KERNEL)]
FRESH = [
    format_prepare("fresh"),
    format_load("fresh.cpp.o", "-mcpu=gfx942", is_cached=False),
    format_launch("fresh"),
]


def join_lines(*lines):
    return "".join(f"{line}\n" for line in lines)


def get_verdict_and_symptom(diagnosis):
    return diagnosis["cache_at_fault"], diagnosis["symptom"]


@pytest.mark.parametrize(
    "death",
    [
        "Killed",
        "Aborted",
        "Bus error",
        "Speicherzugriffsfehler (Speicherabzug geschrieben)",
        "段错误 (核心已转储)",
        "Fatal Python error: Illegal instruction",
        "Windows fatal exception: access violation",
        "Process finished with exit code -1073741819 (0xC0000005)",
        "srun: error: n1: task 3: Exited with exit code 1",
        "slurmstepd: *** JOB 7 ON n1 CANCELLED AT 2026-01-01 DUE TO TIME LIMIT ***",
        "mpirun noticed that process rank 2 exited on signal 6",
        "##[error]Process completed with exit code 134.",
        "KeyError: 'weight'",
        "KeyError: 0",
        "error: 0 devices answer",
        "rank 0 FAILED",
        "zsh: segmentation fault  python a.py",
        "zsh: abort      python a.py",
        "zsh: killed     python a.py",
        "[1]    4711 IOT instruction  python a.py",
        "[1]  + 4711 bus error  python a.py",
        "[1]+  Exit 134    python a.py",
        "Terminated",
        "Hangup",
        "^C",
        "KeyboardInterrupt",
        "Getötet",
        "Trace/breakpoint trap",
        "*** stack smashing detected ***: terminated",
        "The kernel for a.ipynb appears to have died. It will restart automatically.",
        "The Kernel crashed while executing code in the current cell",
        "make: *** [Makefile:3: test] Error 134",
        "CompletedProcess(args='a', returncode=-6)",
        "Reason: OOMKilled",
        "return status 3",
        "RETURN CODE 3",
        "EXIT CODE: 3",
        "The operation was canceled.",
        "== 1 failed, 2 passed in 3s ==",
        "HIP failure: 'unknown'",
        "1/2 Test #1: conv .....***Timeout 1200.1 sec",
        "1/2 Test #1: conv .....***Failed 0.7 sec",
        "[  FAILED  ] Conv.Forward",
    ],
)
def test_triage_unexplained_termination_returns_unknown(triage, death):
    diagnosis = triage([WARNING, *FRESH, death])
    assert (diagnosis["cache_at_fault"], diagnosis["faults"][0]["text"]) == ("unknown", death)


INCOMPLETE_LOGS = {
    "a cut archive": gzip.compress(join_lines(BUILD, *map(str, range(50_000))).encode())[:-999],
    "a cut line": (join_lines(BUILD) + format_info("Find", "Looking for")).encode(),
    "a cut record": (join_lines(json.dumps({"log": BUILD})) + '{"log": "Memory acc').encode(),
    "a cut notebook": join_lines('{"cells": [{"outputs": [{"text": [', json.dumps(BUILD)).encode(),
    "a notice of a cut": join_lines(BUILD, "[output truncated]").encode(),
    "a long line": join_lines(BUILD, "x" * 2 * MAX_LINE).encode(),
    "utf-16 after utf-8": join_lines(*[BUILD] * 9).encode()
    + join_lines("all is well").encode("utf-16"),
    "utf-8 after utf-16": join_lines(BUILD).encode("utf-16")
    + join_lines("all is well again").encode(),
}


@pytest.mark.parametrize("gap", INCOMPLETE_LOGS)
def test_triage_incomplete_log_returns_unknown(triage, gap):
    diagnosis = triage(INCOMPLETE_LOGS[gap])
    assert (diagnosis["cache_at_fault"], diagnosis["complete"]) == ("unknown", False)


@pytest.mark.parametrize(("module", "limit"), [(process, "MAX_KERNELS"), (faults, "MAX_FAULTS")])
def test_triage_returns_unknown_when_limit_exceeded(triage, monkeypatch, module, limit):
    lines = [
        line for n in range(5) for line in (format_load(f"{n}.cl.o", "", False), BUILD, STATUS)
    ]
    assert triage(lines)["cache_at_fault"] == "no"
    monkeypatch.setattr(module, limit, 3)
    assert triage(lines)["cache_at_fault"] == "unknown"


@pytest.mark.parametrize("encodings", [("utf-8", "utf-32"), ("utf-16", "utf-8")])
def test_triage_fault_after_encoding_change_is_found(triage, encodings):
    first, second = encodings
    log = join_lines(*[WARNING] * 9).encode(first) + join_lines(CORRUPTION_ERROR).encode(second)
    assert get_verdict_and_symptom(triage(log)) == ("yes", "damaged-blob")


TERMINATION_CASES = {
    "an error that the run outlives": ([LOGGED_ERROR, *FRESH], "no", "unused-kernels"),
    "and then a fault": ([COMPILE, *CACHED, ACCESS_FAULT], "unknown", "memory-access-fault"),
    "a wrapper's echo": ([COMPILE, BUILD, *TRACEBACK, STATUS], "no", "build-failed"),
    "an echo in front": ([*TRACEBACK[:9], STATUS, BUILD], "no", "build-failed"),
    "an echo after other work": ([BUILD, format_launch("k"), STATUS], "no", "build-failed"),
    "a launcher's echo": (
        [BUILD, f"[rank0]: {STATUS}", "ChildFailedError:", "  exitcode  : 1 (pid: 7)"],
        "no",
        "build-failed",
    ),
    "an uncaught exception": (
        [
            "terminate called after throwing an instance of 'miopen::Exception'",
            BUILD.replace("MIOpen Error:", "  what(): "),
            "Aborted (core dumped)",
        ],
        "no",
        "build-failed",
    ),
    "noise at start-up": (["ImportError: x", *["."] * 300, BUILD, STATUS], "no", "build-failed"),
    "a warning of the program": (["Warning: out of memory", BUILD], "no", "build-failed"),
    "no solver is left": ([COMPILE, NO_SOLVER, STATUS], "no", "build-failed"),
    "the status before its reason": ([STATUS, NO_SOLVER], "no", "no-solver"),
    "a search that lost a cached solver": (
        [format_info("EvaluateInvokers", NO_SYMBOL, "Error"), *FRESH, NO_SOLVER, STATUS],
        "unknown",
        "function-not-found",
    ),
    "a search that had another solver": (
        [format_info("EvaluateInvokers", NO_SYMBOL, "Error"), *FRESH, BUILD],
        "no",
        "build-failed",
    ),
    "a failed call that may be the cache's": (
        [f"MIOpen Error: {NO_SYMBOL}", *FRESH, BUILD],
        "unknown",
        "function-not-found",
    ),
    "another library's kernel, with no launches logged": (
        ["Memory Fault Error [GPU index: 0, faulting addr: 0x7f, kernel: triton_add]"],
        "unknown",
        "memory-access-fault",
    ),
    "a crash after oneDNN has finished": (
        [logs.format_matmul("exec"), "Segmentation fault"],
        "unknown",
        "crash",
    ),
    "a stop before blank lines": ([*CACHED, "", "```", ""], "unknown", None),
    "a caught error explains no crash": ([COMPILE, "Segmentation fault"], "unknown", "crash"),
    "nor does its compiler's line": (
        [COMPILE, "/tmp/comgr-1/input/MIOpenK.cpp:1:2: error: odd", "Segmentation fault"],
        "unknown",
        "crash",
    ),
    "nor an unknown error": ([COMPILE, "MIOpen Error: odd"], "unknown", "miopen-error"),
    "a crash much later": ([BUILD, *["."] * 9, "Segmentation fault"], "unknown", "crash"),
    "another rank's crash": ([f"0: {BUILD}", "1: Segmentation fault"], "unknown", "crash"),
    "another run's crash": (
        [logs.format_version(), BUILD, logs.format_version(), "Aborted (core dumped)"],
        "unknown",
        "crash",
    ),
    "the worst of two errors": ([BUILD, STATUS, CORRUPTION_ERROR], "yes", "damaged-blob"),
    "a failed call on the cache": ([CORRUPTION_ERROR, *FRESH, BUILD], "yes", "damaged-blob"),
    "two files of one symptom": (
        [
            format_error("s.hpp:1", f"Cannot open database file:/h/a.{end}")
            for end in ("udb", "ukdb")
        ],
        "yes",
        "cannot-open",
    ),
    "a BLAS call that may only report a cached kernel's fault": (
        [*CACHED, format_error("gemm_v2.cpp:8", "rocBlas error encountered"), STATUS],
        "unknown",
        "gpu-call-failed",
    ),
    "a crash after the compile": (
        [
            *FRESH[:2],
            format_info("SaveBinary", 'Saving binary for: "f.o"; args: '),
            "Segmentation fault",
        ],
        "unknown",
        "crash",
    ),
    "a stop at a cached kernel": ([*CACHED], "unknown", None),
    "a stop at its load": (CACHED[:2], "unknown", None),
    "a command alone": (["$ MIOpenDriver conv -F 1"], "unknown", None),
}


@pytest.mark.parametrize("ending", TERMINATION_CASES)
def test_triage_error_sequence_yields_expected_verdict_and_symptom(triage, ending):
    lines, *expected = TERMINATION_CASES[ending]
    assert get_verdict_and_symptom(triage(lines)) == tuple(expected)


@pytest.mark.parametrize("after", [["Epoch 2: loss 0.1"], ["100%|###| 5/5"], ["."] * 300])
def test_triage_later_progress_makes_only_logged_error_non_fatal(triage, after):
    assert not triage([LOGGED_ERROR, *after])["failed"]
    assert triage([BUILD, *after])["failed"]
    assert triage([WARNING, "ValueError: x", *after])["failed"]


@pytest.mark.parametrize(
    "last",
    [
        "test error: 0.031",
        "Max Error: 1.2e-05, done",
        "12 PASSED, 0 FAILED",
        "a non-fatal remark",
        "CompletedProcess(args='a', returncode=0)",
        "0 failed, 2 passed",
        "make: *** [a] Error 0",
    ],
)
def test_triage_program_statistics_are_not_faults(triage, last):
    diagnosis = triage([*CACHED, last])
    assert (diagnosis["cache_at_fault"], diagnosis["faults"]) == ("no", [])


@pytest.mark.parametrize(
    ("lines", "library"),
    [
        (
            [
                "Exception Code: 0xC0000005",
                r"0x00007FF900001111, C:\Windows\ucrtbase.dll(0x00007FF900000000) + 0x11 byte(s)",
                r" #1 0x00007ff800002222 (C:\sdk\bin\amdhip64_7.dll+0x2222)",
                r" #2 0x00007ff700003333 (C:\torch\torch_hip.dll+0x3333)",
            ],
            "amdhip64_7.dll",
        ),
        (["python[7]: segfault at 0 ip 7f sp 7e error 4 in libMIOpen.so.1[7f+1]"], "libMIOpen.so"),
    ],
)
def test_triage_stack_trace_identifies_crashing_library(triage, lines, library):
    diagnosis = triage(lines)
    assert diagnosis["cache_at_fault"] == "unknown"
    assert diagnosis["causes"][0] == f"The host crashed in {library}."


def test_triage_traceback_quotes_its_exception_line(triage):
    (fault,) = triage([*TRACEBACK[:3], "OSError: gone", "ValueError: later"])["faults"]
    assert (fault["line"], fault["text"]) == (4, "OSError: gone")


def test_triage_compiler_output_without_error_line_is_quoted(triage):
    diagnosis = triage(
        [COMPILE, format_info("BuildHip", "the target is not set", "Warning"), BUILD]
    )
    assert diagnosis["evidence"][-1] == "The compiler says, in line 2: the target is not set"


def test_triage_log_without_start_returns_no_with_note(triage):
    for start in ([], [logs.format_version()]):
        diagnosis = triage([*start, *FRESH, ACCESS_FAULT])
        assert diagnosis["cache_at_fault"] == "no"
        assert any("cut from the front" in note for note in diagnosis["notes"]) == (not start)


def test_triage_truncated_buffered_log_returns_unknown(triage, tmp_path):
    log = ["MIOpen Error: odd", "Buffered 2 messages to file: /absent/miopen_error_7.log"]
    for rest, expected in (([], "no"), (["[output truncated]"], "unknown")):
        logs.write_log(tmp_path / "miopen_error_7.log", [COMPILE, *rest])
        assert triage(log)["cache_at_fault"] == expected


def test_triage_cache_is_first_cause_only_if_miopen_ran(triage):
    assert "no line shows that MIOpen ran" in triage([logs.APERTURE])["causes"][0]
    assert "cached kernel" in triage([*CACHED, logs.APERTURE])["causes"][0]


@pytest.mark.parametrize(("solver", "sized"), [("ConvDirectNaiveConvFwd", True), ("Other", False)])
def test_triage_grid_size_is_computed_only_for_naive_solver(triage, solver, sized):
    failed = format_error(
        "hipoc_kernel.cpp:9", "Failed to launch kernel: invalid configuration argument"
    )
    diagnosis = triage(
        [logs.format_command("conv -n 65536 -k 256 -F 1"), logs.format_solver(solver), failed]
    )
    assert ("at most 65,535" in diagnosis["evidence"][0]) == sized


def test_triage_unchecked_earlier_cached_kernel_returns_unknown(triage, host):
    lines = [*CACHED, *FRESH, ACCESS_FAULT]
    assert triage(lines)["cache_at_fault"] == "unknown"
    assert triage(lines, "--kdb", AFTER_KDB, *host)["cache_at_fault"] == "no"
    assert (
        triage([format_launch("x"), *lines], "--kdb", AFTER_KDB, *host)["cache_at_fault"]
        == "unknown"
    )


@pytest.mark.parametrize("order", [1, -1])
def test_triage_multiple_runs_are_all_checked(triage, host, order):
    runs = [[logs.format_version(), *work, ACCESS_FAULT] for work in (FRESH, CACHED)][::order]
    diagnosis = triage([*runs[0], *runs[1]], "--kdb", BEFORE_KDB, *host)
    assert (diagnosis["cache_at_fault"], diagnosis["kernel"]) == ("yes", KERNEL)


@pytest.mark.parametrize(
    "naming",
    [
        [f"Memory Fault Error [GPU index: 0, faulting addr: 0x7f, kernel: {KERNEL}]"],
        [f"Kernel Name: {KERNEL}", "VGPU=0x1 SWq=0x2", logs.APERTURE],
    ],
)
def test_triage_kernel_named_by_runtime_overrides_last_launch(triage, host, naming):
    diagnosis = triage([*CACHED, *FRESH, *naming], "--kdb", BEFORE_KDB, *host)
    assert (diagnosis["cache_at_fault"], diagnosis["kernel"]) == ("yes", KERNEL)


LOG = join_lines(*CACHED, ACCESS_FAULT)
NOTEBOOK = {
    "cells": [
        {"source": ["# Possible database corruption"], "outputs": [{"data": {"image/png": "A"}}]},
        {"outputs": [{"text": LOG}, {"data": {"image/png": "A" * 3 * MAX_LINE}}]},
    ]
}
WRAPPED_LOGS = {
    "a notebook in one line": json.dumps(NOTEBOOK),
    "indented records": json.dumps([{"level": "INFO", "textPayload": LOG}], indent=2),
    "an array of records": json.dumps([{"log": line} for line in LOG.splitlines()]),
    "a nested record": "2026-01-01T00:00:00Z " + json.dumps({"event": {"stderr": LOG}}),
    "a quoted string": repr(LOG.encode()),
    "today's prefix": LOG.replace("MIOpen(HIP):", "n1 42 MIOpen (2026-08-01T10:00:00.123Z):"),
}


@pytest.mark.parametrize("form", WRAPPED_LOGS)
def test_triage_log_wrapped_in_other_format_is_read(triage, host, form):
    diagnosis = triage(WRAPPED_LOGS[form].encode(), "--kdb", BEFORE_KDB, *host)
    assert (diagnosis["cache_at_fault"], diagnosis["complete"]) == ("yes", True)


def test_triage_healthy_log_reports_no_fault_and_summary(triage, kdbcheck):
    search = [
        logs.format_command(logs.FP16_FORWARD),
        format_info("TryLoad", "Find-db regenerating.", "Info"),
        format_info("EvaluateInvokers", "Selected: ConvDirectNaiveConvFwd: k: 9, workspace_sz = 0"),
        format_info("FindConvFwdAlgorithm", "FW Chosen Algorithm: Fast , 0, 1"),
    ]
    lines = [*search, *CACHED, *CACHED, "done"]
    assert kdbcheck("triage", "-", input=join_lines(*lines)).stdout.split("\n")[:4] == [
        "Is the kernel cache at fault? no",
        "",
        "Run         No fault in this log ended a run.",
        "Summary     1 binary loaded from the cache, 0 compiled; 1 search; "
        "0 problems on a naive solver",
    ]
    slow = [
        logs.format_command("conv -F 1"),
        logs.format_solver("ConvDirectNaiveConvFwd"),
        *FRESH,
        "done",
    ]
    summary = triage([*lines, *slow])["summary"]
    assert (summary["loaded"], summary["compiled"], summary["searches"]) == (1, 1, 1)
    assert [entry["solver"] for entry in summary["naive"]] == ["ConvDirectNaiveConvFwd"]


def test_triage_local_library_is_host_only_for_matching_version(triage, tmp_path, monkeypatch):
    build_library(tmp_path / "rocm" / "lib", version="1.0.0.abc")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "rocm" / "lib"))

    def get_cache_at_fault(version, source_kdb):
        kdb = tmp_path / "gfx942.kdb"
        kdb.write_bytes(source_kdb.read_bytes())
        lines = [logs.format_version(version), *CACHED, ACCESS_FAULT]
        return triage(lines, "--kdb", kdb)["cache_at_fault"]

    assert get_cache_at_fault("1.0.0.abc", BEFORE_KDB) == "yes"
    assert get_cache_at_fault("1.0.0.abc", AFTER_KDB) == "no"
    assert get_cache_at_fault("1.0.0.other", BEFORE_KDB) == "unknown"


def test_triage_log_result_supports_exit_status_and_report(tmp_path, host):
    log = logs.write_log(tmp_path / "crash.log", [LOG])
    diagnosis = package.triage_log(log, kdb=BEFORE_KDB, contract=host[1])
    assert (diagnosis.answer, package.exit_status(diagnosis)) == ("yes", 1)
    package.write_report(diagnosis, tmp_path / "answer.json")
    assert json.loads((tmp_path / "answer.json").read_text())["kernel"] == KERNEL
    with pytest.raises(package.KdbcheckError):
        package.write_report(diagnosis, log, format="text")
    assert package.exit_status(package.triage_log(log)) == 3
