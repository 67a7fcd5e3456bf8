"""Symptoms of binaries that cannot be loaded, or that are missing a requested kernel."""

from kdbcheck.tools.triage.symptoms.model import (
    CacheAtFault,
    Cause,
    CheckKind,
    Symptom,
    SymptomSeverity,
)

_MISSING_KERNEL = Cause(
    "The cached binary was built before the kernel was renamed or added.",
    "`kdbcheck show KDB --kernel NAME` does not find it, and an empty cache cures it.",
    "If a cached row lacks the kernel, mend it with `kdbcheck rebuild` or `kdbcheck prune`.",
    in_cache=True,
)
_OLD_COMPILER = Cause(
    "An outdated compiler built a binary without the kernel.",
    "It survives an empty cache, and the new binary lacks the symbol too.",
    "Update the compiler. Then clear the user cache, which keeps the bad binaries.",
)
_RUNTIME_REGRESSION = Cause(
    "A regression in the HIP runtime hides kernels that are there.",
    "It survives an empty cache, began with an update, and hits many unrelated kernels.",
    "If it began with an update of the runtime, roll that back.",
)

SYMPTOMS = (
    Symptom(
        "function-not-found",
        "`Failed to get function`, with `hipErrorNotFound` or `named symbol not found`",
        "Failed to get function",
        SymptomSeverity.ERROR,
        CacheAtFault.UNKNOWN,
        CheckKind.SYMBOL,
        (_OLD_COMPILER, _RUNTIME_REGRESSION, _MISSING_KERNEL),
    ),
    Symptom(
        "empty-code-object-path",
        "`Empty code object path`, MIOpen's words for a kernel that a binary in memory lacks",
        "Empty code object path",
        SymptomSeverity.ERROR,
        CacheAtFault.UNKNOWN,
        CheckKind.SYMBOL,
        (_MISSING_KERNEL, _OLD_COMPILER, _RUNTIME_REGRESSION),
    ),
    Symptom(
        "module-rejected",
        "`Failed loading module`",
        "Failed (?:loading|creating) module",
        SymptomSeverity.ERROR,
        CacheAtFault.UNKNOWN,
        CheckKind.MODULE,
        (
            Cause(
                "The cached binary is for another target, or for a newer runtime.",
                "`kdbcheck scan` reports its row, and an empty cache cures it.",
                "If a cached row cannot load, mend it with `kdbcheck rebuild` or `kdbcheck prune`.",
                in_cache=True,
            ),
            Cause(
                "The compiler and the runtime are of different releases, or disagree on the GPU.",
                "It survives an empty cache.",
                "Use the compiler and the runtime of one ROCm release.",
            ),
        ),
    ),
    Symptom(
        "damaged-blob",
        "`Possible database corruption` or `BZ2_bzBuffToBuffDecompress failed`",
        "Possible database corruption|BZ2_bzBuffToBuffDecompress failed",
        SymptomSeverity.ERROR,
        CacheAtFault.YES,
        CheckKind.BLOB,
        (
            Cause(
                "A row's binary fails its hash or does not unpack. MIOpen does not fall back to "
                "compiling it.",
                "`kdbcheck scan` calls the row unreadable.",
                "Mend the damaged row with `kdbcheck rebuild` or `kdbcheck prune`; "
                "`kdbcheck doctor` finds the file.",
                in_cache=True,
            ),
        ),
    ),
    Symptom(
        "invalid-device-function",
        "`HIP error: invalid device function`",
        "^(?!.*Failed to launch kernel).*(?:[Ii]nvalid device function|InvalidDeviceFunction)",
        SymptomSeverity.ERROR,
        CacheAtFault.NO,
        CheckKind.NONE,
        (
            Cause(
                "PyTorch, or the Composable Kernel code inside MIOpen, was built without this "
                "GPU's target.",
                "`torch.cuda.get_arch_list()` lacks the target, as does `libtorch_hip.so`.",
                "Install a build of PyTorch and ROCm for this GPU's target. With an integrated "
                "GPU beside another, choose the right one with `HIP_VISIBLE_DEVICES`.",
            ),
        ),
    ),
    Symptom(
        "no-binary-for-gpu",
        "`hipErrorNoBinaryForGpu`, `no kernel image is available` or `device kernel image is "
        "invalid`",
        "hipErrorNoBinaryForGpu|(?:HIP|CUDA|ROCm) error: (?:no kernel image is available"
        "|device kernel image is invalid|invalid kernel file)",
        SymptomSeverity.ERROR,
        CacheAtFault.NO,
        CheckKind.NONE,
        (
            Cause(
                "PyTorch or another library, such as rocSPARSE, holds no code for this GPU's "
                "target, or the package of that code is not installed.",
                "The program aborts as the framework starts, before any convolution.",
                "Rebuild that library for this GPU's target, or install a build that has it, such "
                "as `torch[device-TARGET]`. Choose one of two GPUs with `HIP_VISIBLE_DEVICES`.",
            ),
        ),
    ),
)
