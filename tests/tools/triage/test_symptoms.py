from dataclasses import replace

import pytest

from kdbcheck.tools.triage.symptoms import SYMPTOMS
from tests.helpers import AFTER_KDB, logs, read_code_object, read_rows, write_kdb
from tests.helpers.logs import format_error, format_info, format_load, format_prepare

ROWS = read_rows(AFTER_KDB)
ROW = ROWS[1]
SQLITE = "Internal error while accessing SQLite database: "
MISSING = format_info(
    "SQLiteBase", "Missing system database file: gfx1030_36.kdb Performance may degrade.", "Warning"
)
UNABLE = format_error("sqlite_db.cpp:229", f"{SQLITE}unable to open database file")
MALFORMED = format_error("sqlite_db.cpp:229", f"{SQLITE}database disk image is malformed")
NOT_FOUND = format_error(
    "hipoc_kernel.hpp:227", "Failed to get function: gone from /tmp/k.o hipErrorNotFound"
)
NO_PATH = format_error("hipoc_program.cpp:364", "Empty code object path.")
REJECTED = format_error("hipoc_program.cpp:164", "Failed loading module: hipErrorNoBinaryForGpu")
CORRUPT = format_error("kern_db.hpp:140", "Possible database corruption")
WITH_FEATURES = format_load(ROW.name, f"{ROW.options}:xnack-", is_cached=False)
THROWN = "  what():  boost::filesystem::permissions: "

# Each case is a log line, its symptom, `cache_at_fault` for that line alone, and a substring of the
# remedy.
CASES = [
    (MISSING, "missing-system-kdb", "no", "newer PyTorch wheel"),
    (
        format_info("KernDb", "database not present", "Info"),
        "missing-system-kdb",
        "no",
        "Nothing needs",
    ),
    (logs.APERTURE, "aperture-violation", "unknown", "kdbcheck prune"),
    (logs.ACCESS_FAULT, "memory-access-fault", "unknown", "MIOPEN_DEBUG_FIND_ONLY_SOLVER"),
    (WITH_FEATURES, "unused-kernels", "unknown", "regenerate"),
    (
        "bzip2: /src/kernels/gfx90a.kdb.bz2 is not a bzip2 file.",
        "lfs-pointer",
        "yes",
        "git lfs pull",
    ),
    (UNABLE, "wal-mode", "unknown", "journal_mode=delete"),
    (
        f"{logs.format_db_open('/opt/db/gfx90a.kdb')}\n{UNABLE}",
        "wal-mode",
        "yes",
        "journal_mode=delete",
    ),
    (
        format_error("sqlite_db.cpp:109", "open memvfs: unable to open database file"),
        "embedded-database",
        "no",
        "newer wheel",
    ),
    (
        format_error(
            "sqlite_db.hpp:252", "Cannot open database file:C:\\Users\\Zoë\\gfx1100_48.ukdb"
        ),
        "cannot-open",
        "yes",
        "MIOPEN_CUSTOM_CACHE_DIR",
    ),
    (
        format_error("sqlite_db.hpp:252", "Cannot open database file:/h/gfx906_60_1.1.0.udb"),
        "cannot-open",
        "no",
        "MIOPEN_USER_DB_PATH",
    ),
    (
        format_info("FindFft", f"sqlite_db.cpp:212: {SQLITE}disk I/O error", "Warning"),
        "disk-io",
        "unknown",
        "writable local",
    ),
    (
        format_error("kern_db.hpp:147", f"{SQLITE}database disk image is malformed"),
        "malformed-database",
        "yes",
        "Delete the damaged",
    ),
    (MALFORMED, "malformed-database", "unknown", "Delete the damaged"),
    (
        format_error("sqlite_db.cpp:209", f"{SQLITE}locking protocol"),
        "locking",
        "unknown",
        "local disk",
    ),
    (
        format_error("sqlite_db.cpp:238", "Timeout while waiting for Database: /h/gfx90a68.ukdb"),
        "locking",
        "yes",
        "local disk",
    ),
    (
        f'{THROWN}Operation not permitted: "/tmp/miopen-lockfiles"',
        "permission-clash",
        "no",
        "`TMPDIR`",
    ),
    (f'{THROWN}Permission denied: "/tmp/gfx90a6e.ukdb"', "permission-clash", "yes", "of your own"),
    (
        format_error("kern_db.hpp:181", f"{SQLITE}attempt to write a readonly database"),
        "permission-clash",
        "yes",
        "of your own",
    ),
    (
        format_error("sqlite_db.cpp:300", f"SQLite prepare error: {SQLITE}no such column: mode"),
        "tuning-schema",
        "no",
        "MIOPEN_USE_SQLITE_PERFDB",
    ),
    (
        f'{THROWN}No such file or directory: "/h/gfx906_60.HIP.2_9_0.ufdb.txt"',
        "find-db-race",
        "no",
        "MIOPEN_USER_DB_PATH",
    ),
    (NOT_FOUND, "function-not-found", "unknown", "Update the compiler"),
    (
        format_error("k.hpp:1", "Failed to get function: k from k.o named symbol not found"),
        "function-not-found",
        "unknown",
        "roll that back",
    ),
    (
        "RuntimeError: HIP error: invalid device function",
        "invalid-device-function",
        "no",
        "build of PyTorch",
    ),
    (
        '"hipErrorNoBinaryForGpu: Unable to find code object"',
        "no-binary-for-gpu",
        "no",
        "Rebuild that library",
    ),
    (
        format_error("kern_db.hpp:181", f"{SQLITE}database or disk is full"),
        "sqlite-error",
        "yes",
        "empty local",
    ),
    (CORRUPT, "damaged-blob", "yes", "kdbcheck prune"),
    (NO_PATH, "empty-code-object-path", "unknown", "kdbcheck prune"),
    (REJECTED, "module-rejected", "unknown", "one ROCm release"),
    (
        "HW Exception by GPU node-1 (Agent handle: 0x1) reason :GPU Hang",
        "queue-abort",
        "unknown",
        "AMD_SERIALIZE_KERNEL",
    ),
    (logs.PAGE_FAULT, "intel-page-fault", "no", "ONEDNN_VERBOSE=all"),
    ("RuntimeError: miopenStatusUnknownError", "miopen-error", "unknown", "MIOPEN_LOG_LEVEL=6"),
    ("Segmentation fault (core dumped)", "crash", "unknown", "MIOPEN_DISABLE_CACHE=1"),
    ("ValueError: bad shape", "program-error", "unknown", "program's own message"),
]


def format_warning(function, message):
    return format_info(function, message, "Warning")


# Maps (symptom, `cache_at_fault`, substring of the remedy) to the messages that programs print.
MESSAGE_VARIANTS = {
    ("invalid-isa", "unknown", "Unset `HSA_OVERRIDE"): [
        "Queue 0x1 aborting with error : HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION: no such opcode",
    ],
    ("queue-abort", "unknown", "MIOPEN_FIND_MODE=FAST"): [
        "torch.AcceleratorError: HIP error: unspecified launch failure",
        "amdgpu 0000:03:00.0: amdgpu: ring gfx_0.0.0 timeout, signaled seq=1",
    ],
    ("build-failed", "no", "supports the GPU"): [
        "<inline asm>:3:9: error: not a valid operand.\n"
        + format_info("BuildOcl", "comgr status = ERROR (1)", "Error"),
    ],
    ("build-failed", "no", "development package"): [
        "./r.hpp:4:10: fatal error: 'rocrand/x.h' file not found\n"
        + format_error(
            "hip/hip_build_utils.cpp:186", "Failed cmd: 'clang++', args: 'K.cpp -o K.cpp.o'"
        ),
        "/tmp/comgr-1a/include/miopen_x.hpp:4:10: fatal error: 'rocrand/x.h' file not found",
    ],
    ("damaged-find-db", "no", "Move C:\\Users\\A B\\gfx1100.ufdb.txt aside"): [
        format_info(
            "FindRecord",
            'Error parsing payload: k form file "C:\\\\Users\\\\A B\\\\gfx1100.ufdb.txt"#3',
            "Error",
        ),
    ],
    ("naive-solver", "no", "another layout"): [logs.format_solver("ConvDirectNaiveConvWrw")],
    ("workspace-too-small", "no", "FAST"): [
        format_warning(
            "IsEnoughWorkspace", "[F] Solver <GemmBwdRest>, workspace required: 8, provided"
        ),
    ],
    ("unwritable-find-db", "no", "MIOPEN_USER_DB_PATH"): [
        format_warning("PlainTextDb", 'Unable to create a directory: "/scratch/config"'),
        format_info(
            "~FindDbRecord", "Failed to store record to find-db at </h/a.ufdb.txt>", "Error"
        ),
    ],
    ("obsolete-tuning", "no", "aside"): [
        format_warning("FindSolutionImpl", "Invalid config loaded from Perf Db: ConvAsm: 1,2."),
    ],
    ("ck-library-missing", "no", "Other solvers"): [
        format_warning(
            "Open", "CK grouped conv library not found for device gfx90c: no such module"
        ),
    ],
    ("missing-system-find-db", "no", "Nothing needs"): [
        format_warning("FindRecordUnsafe", "File is unreadable: /opt/db/gfx803_32.cd.pdb.txt"),
    ],
    ("missing-heuristic", "no", "AI_IMMED"): [
        format_error("ai_heuristics.cpp:39", "Unable to load file: /db/gfx90a_metadata.tn.model"),
    ],
    ("tuning", "no", "Let it finish"): [
        format_warning("GetAllConfigs", "ConvAsm: Searching the best solution among 99..."),
    ],
    ("no-assembler", "no", "Nothing needs"): [
        format_info("ValidateGcnAssemblerImpl", "Path to assembler is not provided.", "Error"),
    ],
    ("harmless-notice", "no", "Nothing needs"): [
        "warning: xnack 'Off' was requested for a processor that does not support it!",
    ],
    ("find-db-lock", "no", "miopen-lockfiles"): [
        "MIOpen Error: node7:/src/ramdb.cpp:121: Db lock has failed to lock.",
    ],
    ("permission-clash", "yes", "Make /.cache writable"): [
        "MIOpen Error: filesystem error: cannot create directory: Read-only file system [/.cache]",
    ],
    ("permission-clash", "no", "MIOPEN_USER_DB_PATH"): [
        f'{THROWN}Permission denied: "/h/.cache/miopen/gfx90a.HIP.3_4_0_.ufdb.txt"',
    ],
    ("filesystem-error", "yes", "has room"): [
        "MIOpen Error: filesystem error: cannot create directories: No space left [/c/3.4.0.ab]",
    ],
    ("out-of-memory", "no", "smaller batch"): [
        "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB.",
        format_error("hip/handlehip.cpp:70", "Memory not available to allocate buffer: 4096"),
        "Queue 0x1 aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES: none left",
    ],
    ("out-of-memory", "no", "more memory"): ["  what():  std::bad_alloc"],
    ("grid-too-large", "no", "smaller batch"): [
        format_error("hipoc/hipoc_kernel.cpp:99", "gridDim x blockDim >= 2^32"),
    ],
    ("launch-rejected", "unknown", "MIOPEN_DISABLE_CACHE=1"): [
        format_error("hipoc/hipoc_kernel.cpp:104", "Failed to launch kernel: invalid argument"),
        format_error(
            "hipoc/hipoc_kernel.cpp:104", "Failed to launch kernel: invalid device function"
        ),
    ],
    ("zero-elapsed-time", "no", "without timing"): [
        format_error(
            "conv/solver_finders.cpp:9", "Invalid elapsed time detected in EvaluateInvokers"
        ),
    ],
    ("blas-error", "no", "this GPU's target"): [
        "rocBLAS error: Cannot read /l/TensileLibrary.dat: absent for GPU arch : gfx1103",
    ],
    ("blas-error", "no", "CONV_GEMM=0"): [
        "RuntimeError: CUDA error: HIPBLAS_STATUS_NOT_SUPPORTED when calling `hipblasGemmEx`",
        "rocBLAS error: No hipBLASLt solution found",
    ],
    ("program-error", "unknown", "Raise the limit"): [
        "Error: The step has timed out after 9 minutes.",
        "2/2 Test #2: conv .....***Timeout 1200.1 sec",
        "[CRITICAL] WORKER TIMEOUT (pid:7)",
    ],
    ("build-failed", "no", "libamdhip64.so"): [
        format_info("BuildHip", "HIPRTC status = HIPRTC_ERROR_COMPILATION (6)\n", "Error")
        + format_warning("BuildHip", "hip runtime failed to load."),
    ],
    ("gpu-call-failed", "unknown", "names the call"): [
        format_error("gemm_v2.cpp:8", "rocBlas error encountered"),
        "rocBLAS error from hip error code: 'hipErrorUnknown':999",
        "RuntimeError: CUDA error: HIPBLAS_STATUS_NOT_INITIALIZED when calling `hipblasCreate`",
        "RuntimeError: CUDA error: HIPBLAS_STATUS_EXECUTION_FAILED when calling `hipblasSgemm`",
        "torch.AcceleratorError: HIP error: invalid argument",
        format_error("solver/conv/gemm_bwd.cpp:9", "GemmBwdRest execution failure."),
    ],
    ("queue-abort", "unknown", "on the CPU"): ["HSA_STATUS_ERROR_EXCEPTION:"],
    ("library-not-loaded", "no", "Build Composable Kernel"): [
        "ImportError: /l/libMIOpen.so.1: undefined symbol: _ZN2ck3addEv",
    ],
    ("queue-abort", "unknown", "names it"): ["Callback: Queue 0x1 aborting with error :"],
    ("cudnn-wrapper", "unknown", "ROCm build"): [
        "RuntimeError: GET was unable to find an engine to execute this computation",
    ],
    ("bad-setting", "no", "unset MIOPEN_DEVICE_ARCH"): [
        format_error(
            "hipoc/hipoc_kernel.cpp:9", "MIOPEN_DEVICE_ARCH used, escaping launching kernel"
        ),
    ],
    ("invalid-device-function", "no", "build of PyTorch"): ["HIP error: Invalid device function"],
    ("permission-clash", "yes", "Make /tmp/miopen-mine writable"): [
        "MIOpen Error: filesystem error: cannot create: Permission denied [/tmp/miopen-mine/3.5.2.]"
    ],
    ("crash", "unknown", "one ROCm release"): ["free(): invalid pointer"],
    ("no-invoker", "no", "Call Find"): [
        format_error(
            "ocl/convolutionocl.cpp:5", "No invoker was registered for convolution forward."
        ),
    ],
    ("no-device", "no", "/dev/kfd"): ["RuntimeError: No HIP GPUs are available"],
    ("library-not-loaded", "no", "LD_LIBRARY_PATH"): [
        "ImportError: libMIOpen.so.1: cannot open shared object file: No such file or directory",
    ],
    ("unparsed-number", "no", "Update ROCm"): ["MIOpen Error: stoul"],
    ("no-solver", "no", "another type"): [
        format_error("ocl/convolutionocl.cpp:2", "No suitable algorithm was found to execute it"),
    ],
    ("wrong-result", "unknown", "MIOPEN_DISABLE_CACHE=1"): [
        "Forward Convolution FAILED: 0.4 > 1.5e-06",
        "Backward Softmax Failed",
        "final cell state FAILED: 0.25",
        "Mismatch at 3: 1 != 2",
        format_error("check_numerics.cpp:9", "abnormal checkNumerics result detected on OUTPUT"),
    ],
    ("call-refused", "no", "Check the call"): [
        format_error("tensor.cpp:67", "Invalid length. Length must be greater than 0."),
        "MIOpen Error: PC1:C:\\miopen\\src\\convolution.cpp:249: Channels do not match",
        "RuntimeError: miopenStatusBadParm",
    ],
    ("miopen-error", "unknown", "MIOPEN_DISABLE_CACHE=1"): [
        format_error("hip/handlehip.cpp:600", "Failed hip sychronization"),
        format_error("kernel_cache.cpp:60", "Network config or algorithm empty."),
        format_error("graphapi/engine.cpp:60", "Run Solution failed"),
        "!!! Exception during processing !!! miopenStatusUnknownError",
        "[E:onnxruntime:Default, rocm_call.cc:119 RocmCall] MIOPEN failure 7: ; GPU=0",
        "F rocm_dnn.cc:2659] Check failed: status == miopenStatusSuccess (7 vs. 0)",
    ],
    ("miopen-error", "unknown", "empty local folders"): ["RuntimeError: miopenStatusInternalError"],
}
CASES += [(line, *expected) for expected, lines in MESSAGE_VARIANTS.items() for line in lines]


@pytest.mark.parametrize(("line", "symptom", "expected", "remedy"), CASES)
def test_triage_known_message_yields_symptom_verdict_and_remedy(
    triage, line, symptom, expected, remedy
):
    diagnosis = triage(["epoch 1", line])
    assert (diagnosis["symptom"], diagnosis["cache_at_fault"]) == (symptom, expected)
    assert diagnosis["causes"]
    assert remedy in " ".join(diagnosis["next_steps"])


def test_symptoms_all_have_test_case():
    assert {case[1] for case in CASES} == {symptom.id for symptom in SYMPTOMS}


@pytest.mark.parametrize(
    "line",
    [
        "cp: cannot open '/data/x': Permission denied",
        "bzip2: data.tar.bz2 is not a bzip2 file.",
        "hipModuleGetFunction: Returned hipErrorNotFound",
        "error code: miopenStatusSuccess",
        "validation error 0.31, page faults 12, database ready",
    ],
)
def test_triage_unrelated_message_matches_no_symptom(triage, line):
    diagnosis = triage([line])
    assert (diagnosis["symptom"], diagnosis["cache_at_fault"]) == (None, "unknown")
    assert "MIOPEN_LOG_LEVEL=6 MIOPEN_ENABLE_LOGGING_CMD=1" in diagnosis["next_steps"][0]


@pytest.mark.parametrize("crash", [logs.ACCESS_FAULT, "Segmentation fault"])
def test_triage_warning_does_not_explain_later_crash(triage, crash):
    diagnosis = triage([MISSING, "bzip2: gfx90a.kdb.bz2 is not a bzip2 file.", crash])
    assert (diagnosis["cache_at_fault"], diagnosis["faults"][0]["line"]) == ("unknown", 3)


def test_triage_gfx_override_returns_unknown(triage):
    diagnosis = triage(["$ HSA_OVERRIDE_GFX_VERSION=10.3.0 python t.py", logs.ACCESS_FAULT])
    assert diagnosis["cache_at_fault"] == "unknown"
    assert "proves nothing" in diagnosis["evidence"][-1]


def test_triage_keys_differing_only_in_features_return_yes(triage):
    diagnosis = triage([WITH_FEATURES], "--kdb", AFTER_KDB)
    assert (diagnosis["cache_at_fault"], [row["id"] for row in diagnosis["rows"]]) == ("yes", [2])
    retried = [WITH_FEATURES, format_load(ROW.name, ROW.options)]
    other_device = [format_load(ROW.name, ROW.options.replace("gfx942", "gfx90a"), is_cached=False)]
    for lines in (retried, other_device):
        assert triage([*lines, "done"], "--kdb", AFTER_KDB)["cache_at_fault"] == "no"


def test_triage_wal_mode_is_confirmed_from_kdb(triage, tmp_path):
    diagnosis = triage([UNABLE], "--kdb", write_kdb(tmp_path / "gfx942.kdb", ROWS, wal=True))
    assert diagnosis["cache_at_fault"] == "yes"
    assert diagnosis["next_steps"][0].endswith("gfx942.kdb 'PRAGMA journal_mode=delete'")
    assert triage([UNABLE], "--kdb", AFTER_KDB)["cache_at_fault"] == "unknown"


def test_triage_corruption_is_confirmed_from_kdb(triage, tmp_path):
    path = write_kdb(tmp_path / "gfx942.ukdb", ROWS)
    assert triage([MALFORMED], "--kdb", path)["cache_at_fault"] == "unknown"
    path.write_bytes(path.read_bytes()[:5000])
    assert triage([MALFORMED], "--kdb", path)["cache_at_fault"] == "yes"


def test_triage_lfs_pointer_is_confirmed_from_kdb(triage, tmp_path):
    path = tmp_path / "gfx1030_36.kdb"
    path.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n")
    diagnosis = triage([MISSING], "--kdb", path)
    assert (diagnosis["cache_at_fault"], len(diagnosis["causes"])) == ("yes", 1)
    assert triage([MISSING], "--kdb", AFTER_KDB)["cache_at_fault"] == "no"


@pytest.mark.parametrize("fault", [NOT_FOUND, NO_PATH])
def test_triage_missing_symbol_is_checked_in_loaded_row(triage, fault):
    def get_cache_at_fault(kernel, *options, cache_hit=True):
        lines = [
            logs.format_launch("earlier"),
            format_prepare(kernel),
            format_load(ROW.name, ROW.options, cache_hit),
        ]
        return triage([*lines, fault.replace("gone", kernel)], *options)["cache_at_fault"]

    assert get_cache_at_fault("gone", "--kdb", AFTER_KDB) == "yes"
    assert get_cache_at_fault("direct_conv_fwd_nchw", "--kdb", AFTER_KDB) == "no"
    assert get_cache_at_fault("gone", "--kdb", AFTER_KDB, cache_hit=False) == "no"
    assert get_cache_at_fault("gone") == "unknown"


def test_triage_corrupt_row_is_identified(triage, tmp_path):
    path = write_kdb(
        tmp_path / "gfx942.kdb", [ROWS[0], replace(ROW, overrides={"kernel_hash": "0" * 32})]
    )
    diagnosis = triage([format_load(ROW.name, ROW.options).splitlines()[0], CORRUPT], "--kdb", path)
    assert [(row["id"], row["verdict"]) for row in diagnosis["rows"]] == [(2, "unreadable")]


def test_triage_rejected_module_is_checked_against_target(triage, host, tmp_path):
    row = ROWS[3]
    lines = [format_load(row.name, row.options), REJECTED]
    path = write_kdb(tmp_path / "gfx942.kdb", [replace(row, code=read_code_object("scale-gfx90a"))])
    assert triage(lines, "--kdb", path, *host)["cache_at_fault"] == "yes"
    assert triage(lines, "--kdb", AFTER_KDB, *host)["cache_at_fault"] == "unknown"
