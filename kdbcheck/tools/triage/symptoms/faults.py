"""Symptoms of GPU faults."""

from kdbcheck.tools.triage.symptoms.model import (
    CacheAtFault,
    Cause,
    CheckKind,
    Symptom,
    SymptomSeverity,
)

STALE_KERNEL = Cause(
    "The cached kernel was built before its arguments changed, so it reads the wrong bytes.",
    "Its stored arguments differ from the host's, and the run works with `MIOPEN_DISABLE_CACHE=1`.",
    "If the kernel is stale, mend its row with `kdbcheck rebuild` or `kdbcheck prune`. Running "
    "MIOpen's `db_sync` test does not rebuild it.",
    in_cache=True,
)
_KERNEL_BUG = Cause(
    "A kernel reads or writes out of bounds for this problem.",
    "Its arguments fit, and the fault follows one solver under `MIOPEN_DEBUG_FIND_ONLY_SOLVER`.",
    "Update MIOpen, or have it use another solver. `MIOPEN_DEBUG_FIND_ONLY_SOLVER=NAME` shows "
    "whether the fault follows one.",
)
_OVERRIDE = Cause(
    "A solver fails on a GPU that poses as another through `HSA_OVERRIDE_GFX_VERSION`.",
    "Only some solvers fault. That the override is set proves nothing by itself.",
    "If `HSA_OVERRIDE_GFX_VERSION` is set, try a ROCm release that supports the GPU as it is.",
)
_TIMEOUT = Cause(
    "The driver reset the GPU because a kernel ran too long, as a slow candidate of a search can.",
    "It comes at the first use of a large shape; the system log shows a timeout or a reset.",
    "Try `MIOPEN_FIND_MODE=FAST`, which times no candidates, or smaller tiles or batches.",
    only_if="Hang|aunch|reset|timeout",
)
_ASSERTION = Cause(
    "A kernel's own assertion failed, as PyTorch's do for an index or a class out of range.",
    "The status is `HSA_STATUS_ERROR_EXCEPTION`, and the same step fails on the CPU.",
    "Run the step on the CPU, which names a bad index.",
    only_if="HSA_STATUS_ERROR_EXCEPTION",
)
_NO_MIOPEN = Cause(
    "Any library's kernel, or the program's own, may have faulted: no line shows that MIOpen ran.",
    "A log at level 6 still has no line of MIOpen.",
    "Run again with `AMD_SERIALIZE_KERNEL=3 AMD_LOG_LEVEL=3`, which waits for every kernel and "
    "names it.",
    only_if="^(?!.*MIOpen)",
)
_OTHER_WORK = Cause(
    "Work that the log does not show faulted: launches are asynchronous, and other libraries "
    "share the GPU.",
    "The fault moves when launches are serialised.",
    _NO_MIOPEN.remedy,
    only_if="MIOpen",
)

SYMPTOMS = (
    Symptom(
        "invalid-isa",
        "`HSA_STATUS_ERROR_INVALID_ISA` or `HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION`",
        "HSA_STATUS_ERROR_(?:INVALID_ISA|ILLEGAL_INSTRUCTION|INVALID_CODE_OBJECT)"
        "|(?:HIP|CUDA) error: an illegal instruction",
        SymptomSeverity.GPU_FAULT,
        CacheAtFault.UNKNOWN,
        CheckKind.NONE,
        (
            Cause(
                "The code was built for another GPU, typically because `HSA_OVERRIDE_GFX_VERSION` "
                "names one with other instructions or registers.",
                "`rocminfo` gives another name with the variable than without it.",
                "Unset `HSA_OVERRIDE_GFX_VERSION`, and install a build for the GPU's own target.",
            ),
            Cause(
                "A cached kernel was built for another GPU or by a faulty compiler.",
                "An empty cache cures it.",
                "If it stays, run with `MIOPEN_DISABLE_CACHE=1`, which rules the cache in or out.",
                in_cache=True,
            ),
        ),
    ),
    Symptom(
        "aperture-violation",
        "`HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION`",
        "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION",
        SymptomSeverity.GPU_FAULT,
        CacheAtFault.UNKNOWN,
        CheckKind.LAUNCH,
        (_NO_MIOPEN, STALE_KERNEL, _KERNEL_BUG, _OTHER_WORK),
    ),
    Symptom(
        "memory-access-fault",
        "`Memory access fault by GPU`, `Memory Fault Error`, `an illegal memory access` or "
        "`HSA_STATUS_ERROR_MEMORY_FAULT`",
        "Memory access fault by GPU|illegal memory access|hipErrorIllegalAddress"
        "|HSA_STATUS_ERROR_MEMORY_FAULT|Memory Fault Error|(?:HIP|ROCM)_ERROR_ILLEGAL_ADDRESS"
        r"|amdgpu.{0,60}page fault",
        SymptomSeverity.GPU_FAULT,
        CacheAtFault.UNKNOWN,
        CheckKind.LAUNCH,
        (_NO_MIOPEN, _KERNEL_BUG, STALE_KERNEL, _OVERRIDE, _OTHER_WORK),
    ),
    Symptom(
        "queue-abort",
        "`aborting with error : HSA_STATUS_ERROR_...` of another kind, `GPU Hang` or "
        "`unspecified launch failure`",
        "aborting with error ?: HSA_STATUS_ERROR(?!_OUT_OF_RES)|GPU Hang|HW Exception by GPU"
        "|aborting with error ?:$|HSA_STATUS_ERROR_EXCEPTION"
        "|unspecified launch failure|hipErrorLaunch(?:Failure|TimeOut)|launch timed out"
        "|Memory critical error by agent|hipErrorECCNotCorrectable|[Dd]evice lost"
        r"|amdgpu.{0,60}(?:GPU reset|ring \S+ timeout|MES (?:failed|might be))",
        SymptomSeverity.GPU_FAULT,
        CacheAtFault.UNKNOWN,
        CheckKind.LAUNCH,
        (_TIMEOUT, _ASSERTION, _NO_MIOPEN, _KERNEL_BUG, _OVERRIDE, STALE_KERNEL, _OTHER_WORK),
    ),
    Symptom(
        "intel-page-fault",
        "`Unexpected page fault from GPU`",
        "(?:Unexpected page|Segmentation) fault from GPU",
        SymptomSeverity.GPU_FAULT,
        CacheAtFault.NO,
        CheckKind.NONE,
        (
            Cause(
                "A kernel on an Intel GPU went out of bounds. MIOpen's cache has no part in that.",
                "Under `ONEDNN_VERBOSE=all`, a primitive has a `create` line and no `exec` line. "
                "It may fail only after some earlier operation.",
                "Update oneDNN and the GPU driver. If the fault stays, report it to oneDNN with "
                "the script from `kdbcheck repro`.",
            ),
        ),
    ),
)
