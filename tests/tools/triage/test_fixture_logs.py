"""Each log in fixtures/logs, with its complete expected diagnosis."""

import json
import shutil

import pytest

from tests.helpers import AFTER_KDB, BEFORE_KDB, SOURCE, logs, read_rows
from tests.helpers.files import FIXTURES

LOGS = FIXTURES / "logs"
NO_CACHE = "MIOPEN_DISABLE_CACHE"
REAL_KERNEL = "naive_conv_nonpacked_fwd_nchw_half_double_half"

# Each case has `cache_at_fault`, the symptom, the first fault's line and role, and then the
# expected text. `cause` and `step` must be in the first cause and step; `says` must be anywhere in
# the output, and `never` nowhere.
CASES = {
    "build-missing-header": (
        ("no", "build-failed", 1, "fault"),
        {
            "cause": "C++ standard header type_traits is not found",
            "says": [
                "hipRTC failed to compile MIOpenBatchNormFwdInferSpatial.cpp",
                "in line 3: ",
                "fatal error: 'type_traits' file not found",
            ],
            "never": [NO_CACHE],
        },
    ),
    "harmless-error-hides-build-failure": (
        ("no", "build-failed", 3, "fault"),
        {"says": [r"C:\Temp\miopen_error_100.log"]},
    ),
    "cache-dir-read-only": (
        ("yes", "permission-clash", 1, "fault"),
        {"cause": "/srv/ro/miopen-cache, which is not writable", "never": ["network", "/tmp"]},
    ),
    "out-of-memory": (
        ("no", "out-of-memory", 1, "fault"),
        {"cause": "GPU is out of memory. A GEMM solver's workspace for a large or 3D"},
    ),
    "segv-after-cache-miss": (
        ("no", "crash", 3, "fault"),
        {"cause": "host crashed while it compiled naive_conv.cpp", "never": ["LOG_LEVEL"]},
    ),
    "one-cache-miss": (
        ("no", "unused-kernels", None, None),
        {"cause": "The KDB never held these kernels", "never": ["xnack"]},
    ),
    "missing-system-find-db": (
        ("no", "missing-system-find-db", 1, "warning"),
        {"cause": "shipped for gfx1151. That is harmless", "step": "fill the user find-db"},
    ),
    "ck-library-missing": (
        ("no", "ck-library-missing", 1, "warning"),
        {"cause": "(CK) library for gfx1150, so those solvers are skipped"},
    ),
    "workspace-warning": (
        ("no", "workspace-too-small", 1, "warning"),
        {
            "solver": "GemmFwdRest",
            "cause": "for want of workspace. The solver that runs may be slower",
            "step": "`MIOPEN_FIND_MODE=FAST` silences",
        },
    ),
    "damaged-find-db": (
        ("no", "damaged-find-db", 1, "warning"),
        {
            "cause": "line 7 of /home/user/.config/miopen/gfx1100_48.HIP.3_4_0_.ufdb.txt",
            "step": "Move /home/user/.config/miopen/gfx1100_48.HIP.3_4_0_.ufdb.txt aside",
            "never": [NO_CACHE],
        },
    ),
    "launch-invalid-configuration": (
        ("no", "grid-too-large", 2, "fault"),
        {
            "cause": "grid is too large",
            "step": "smaller batch",
            "says": ["ConvDirectNaiveConvFwd", "n*k*256 = 8,589,934,592", "at most 32,767"],
        },
    ),
    "rocm10-error-prefix": (
        ("no", "zero-elapsed-time", 2, "fault"),
        {"solver": "GemmFwdRest", "cause": "came back as zero"},
    ),
    "slow-naive-solver": (
        ("no", "naive-solver", 5, "warning"),
        {
            "solver": "ConvDirectNaiveConvFwd",
            "cause": "every such call is slow",
            "never": ["Only start-up", "Nothing needs doing", "5.5"],
        },
    ),
    "invalid-isa": (
        ("unknown", "invalid-isa", 1, "fault"),
        {"cause": "another GPU, typically because `HSA_OVERRIDE", "never": ["out of bounds"]},
    ),
    "onednn-cpu-crash": (
        ("no", "crash", 5, "fault"),
        {
            "cause": "(brdgmm_dw:avx512_core) was created and never finished",
            "step": "Update oneDNN",
            "never": [NO_CACHE],
        },
    ),
    "dated-error": (("unknown", "miopen-error", 1, "fault"), {"step": NO_CACHE}),
    "buffered": (("unknown", "miopen-error", 1, "fault"), {"says": ["/tmp/miopen_error_4242.log"]}),
    "earlier": (
        ("unknown", "memory-access-fault", 15, "fault"),
        {"step": NO_CACHE, "says": [f"`{REAL_KERNEL}` was launched earlier", "not checked"]},
    ),
    "w-unknown": (("unknown", "crash", 2, "fault"), {"says": ["The process died"]}),
}
WITH_KDB = ["mixed-w.log", "tworanks.log", "onerecord2.log", "one-nb.ipynb"]


@pytest.mark.parametrize("name", CASES)
def test_triage_fixture_log_without_kdb_matches_expected_diagnosis(triage, kdbcheck, name):
    expected, expected_text = CASES[name]
    diagnosis = triage(LOGS / f"{name}.log")
    first = diagnosis["faults"][0] if diagnosis["faults"] else {}
    actual = (
        diagnosis["cache_at_fault"],
        diagnosis["symptom"],
        first.get("line"),
        first.get("role"),
    )
    assert actual == expected
    assert diagnosis["solver"] == expected_text.get("solver", diagnosis["solver"])
    assert expected_text.get("cause", "") in diagnosis["causes"][0]
    assert expected_text.get("step", "") in diagnosis["next_steps"][0]
    text = " ".join(kdbcheck("triage", LOGS / f"{name}.log").stdout.split())
    assert [fragment for fragment in expected_text.get("says", ()) if fragment not in text] == []
    assert [fragment for fragment in expected_text.get("never", ()) if fragment in text] == []


def test_triage_kernel_named_by_runtime_is_checked(triage):
    diagnosis = triage(LOGS / "fault-names-kernel.log", "--kdb", BEFORE_KDB, "--source", SOURCE)
    assert (diagnosis["cache_at_fault"], diagnosis["kernel"]) == ("yes", "direct_conv_fwd_nchw")


def test_triage_rocblas_kernel_is_not_attributed_to_cache(triage):
    log = LOGS / "fault-names-rocblas.log"
    diagnosis = triage(log, "--kdb", BEFORE_KDB, "--source", SOURCE)
    assert (diagnosis["cache_at_fault"], diagnosis["kernel"][:5]) == ("unknown", "Cijk_")
    assert "rocBLAS" in diagnosis["causes"][0]
    assert triage(log, "--kdb", AFTER_KDB, "--source", SOURCE)["cache_at_fault"] == "no"


def test_triage_existing_buffered_log_is_read(triage, tmp_path):
    log = shutil.copy(LOGS / "buffered.log", tmp_path)
    buffer = tmp_path / "miopen_error_4242.log"
    logs.write_log(
        buffer,
        [
            logs.format_command(logs.FP16_FORWARD),
            logs.format_solver("Fast"),
            logs.format_launch("k"),
        ],
    )
    diagnosis = triage(tmp_path / log)
    assert (diagnosis["solver"], diagnosis["kernel"]) == ("Fast", "k")
    assert diagnosis["problem"] == logs.FP16_FORWARD_KEY
    logs.write_log(buffer, [logs.format_info("BuildHip", "HIPRTC_ERROR_COMPILATION (6)", "Error")])
    diagnosis = triage(tmp_path / log)
    assert (diagnosis["cache_at_fault"], diagnosis["faults"][0]["log"]) == ("no", str(buffer))


def assert_stale_kernel(diagnosis, name, kernel, row):
    assert (diagnosis["cache_at_fault"], diagnosis["kernel"]) == ("yes", kernel)
    assert [(result_row["id"], result_row["verdict"]) for result_row in diagnosis["rows"]] == [
        (row, "stale")
    ]
    assert diagnosis["process"] == ("1" if name == "tworanks.log" else None)


@pytest.mark.parametrize("name", WITH_KDB)
def test_triage_fixture_log_with_real_kdb_finds_stale_row(triage, real_kdb, name):
    diagnosis = triage(LOGS / name, "--kdb", real_kdb, "--rocm", "6.2.2")
    assert_stale_kernel(diagnosis, name, REAL_KERNEL, 78)


@pytest.mark.parametrize("name", WITH_KDB)
def test_triage_adapted_log_with_fixture_kdb_finds_stale_row(triage, host, tmp_path, name):
    row = read_rows(BEFORE_KDB)[1]
    (load_line,) = [
        line for line in (LOGS / "earlier.log").read_text().split("\n") if "Succ" in line
    ]
    content = (LOGS / name).read_bytes()
    for original, replacement in [
        (REAL_KERNEL, "direct_conv_fwd_nchw"),
        ("naive_conv.cpp.o", row.name),
        (load_line.partition("args: ")[2], row.options),
    ]:
        for encoding in ("utf-8", "utf-16-le"):
            content = content.replace(original.encode(encoding), replacement.encode(encoding))
    (tmp_path / name).write_bytes(content)
    diagnosis = triage(tmp_path / name, "--kdb", BEFORE_KDB, *host)
    assert_stale_kernel(diagnosis, name, "direct_conv_fwd_nchw", 2)


def test_fixture_logs_all_have_test_case():
    case_files = {f"{name}.log" for name in (*CASES, "fault-names-kernel", "fault-names-rocblas")}
    assert {path.name for path in LOGS.iterdir()} == case_files | set(WITH_KDB)
    assert json.loads((LOGS / "one-nb.ipynb").read_text())["cells"]
