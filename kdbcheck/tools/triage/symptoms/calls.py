"""Symptoms of calls that fail in MIOpen's host code or in a related library."""

from kdbcheck.tools.triage.symptoms.model import (
    CacheAtFault,
    Cause,
    CheckKind,
    Symptom,
    SymptomSeverity,
    define_non_cache_symptom,
)

# Excludes the source files through which a cached binary or the GPU's state can raise an error.
_EXCLUDE_BINARY_SOURCES = (
    r"(?!\w*(?:hip|db|cache|bz2|kernel|handle|file|comgr|tmp|process|_search|find))"
)

NO_SOLVER = define_non_cache_symptom(
    "no-solver",
    "`No suitable algorithm was found`, `No solver found` or `cannot be executed due to "
    "incorrect params`",
    "No suitable algorithm was found|No solver found|cannot be executed due to incorrect params"
    "|No (?:applicable )?solutions? (?:was |were )?found|valid_kernels empty",
    Cause(
        "No solver takes this problem on this GPU: its size, type or layout is not supported, "
        "or variables have turned the solvers off.",
        "At level 6, every solver is `Not applicable` or skipped.",
        "Unset `MIOPEN_DEBUG_*` variables. Try smaller tensors, another type or layout, or a "
        "newer ROCm.",
    ),
    severity=SymptomSeverity.VAGUE,
    echo=".",
)

SYMPTOMS = (
    define_non_cache_symptom(
        "out-of-memory",
        "`out of memory`, `failed to allocate`, `Memory not available to allocate buffer` or "
        "`std::bad_alloc`",
        r"(?i:out of memory)|OutOfMemory|[Ff]ailed to allocate (?:[0-9]|memory)|std::bad_alloc"
        r"|Memory not available to allocate|miopenStatusAllocFailed|OUT_OF_(?:RESOURCES|MEMORY)"
        r"|BLAS_STATUS_ALLOC_FAILED|OOM when allocating|oom[-_]kill"
        r"|MIOpen Error: .*hip(?:Host)?Malloc",
        Cause(
            "The host ran out of memory.",
            "`std::bad_alloc`, or the kernel's OOM killer.",
            "Give the job more memory, or use fewer workers.",
            only_if="bad_alloc|oom[-_]kill|Killed process",
        ),
        Cause(
            "The GPU is out of memory. A GEMM solver's workspace for a large or 3D convolution "
            "can take gigabytes beyond the tensors.",
            "It goes away with a smaller batch.",
            "Use a smaller batch or tiles. `MIOPEN_FIND_MODE=FAST` or `MIOPEN_DEBUG_CONV_GEMM=0` "
            "avoids the largest workspaces.",
            only_if="^(?!.*(?:bad_alloc|oom[-_]kill|Killed process))",
        ),
    ),
    define_non_cache_symptom(
        "grid-too-large",
        "`Failed to launch kernel: invalid configuration argument`",
        r"invalid configuration argument|hipErrorInvalidConfiguration|gridDim x blockDim"
        "|grid size can't be casted",
        Cause(
            "The launch grid is too large: it must have fewer than 2^32 work-items.",
            "It comes only with a very large batch or tensor.",
            "Use a smaller batch, or split the tensor.",
        ),
        check=CheckKind.GRID,
    ),
    Symptom(
        "launch-rejected",
        "Any other `Failed to launch kernel`",
        "Failed to launch kernel",
        SymptomSeverity.ERROR,
        CacheAtFault.UNKNOWN,
        CheckKind.RERUN,
        (
            Cause(
                "The runtime refuses the launch's sizes or stream: a dimension is too large or "
                "zero, or the handle is another GPU's.",
                "It survives an empty cache, and depends on the shape or the device.",
                "Try a smaller batch, and one GPU alone with `HIP_VISIBLE_DEVICES`.",
            ),
            Cause(
                "The cached kernel was built for a smaller work-group than the host now asks for.",
                "An empty cache cures it.",
                "If the kernel is stale, `kdbcheck doctor` finds its row.",
                in_cache=True,
            ),
        ),
    ),
    define_non_cache_symptom(
        "zero-elapsed-time",
        "`Invalid elapsed time detected in EvaluateInvokers`",
        "Invalid elapsed time detected",
        Cause(
            "The timing of a kernel came back as zero, so the search dropped its solver.",
            "The fault is in the timers of the runtime or the driver.",
            "Update ROCm and the driver. `MIOPEN_FIND_MODE=FAST` chooses without timing.",
        ),
    ),
    define_non_cache_symptom(
        "blas-error",
        "`rocBLAS error` about its `TensileLibrary` or solutions, `HIPBLAS_STATUS_NOT_SUPPORTED` "
        "or `_INVALID_VALUE`",
        r"(?i:(?:roc|hip)blas(?:lt)? error).*(?:Tensile(?:Lib| host)|No .{0,20}solution"
        r"|Could not load)|(?:HIP|CU)BLAS_STATUS_(?:NOT_SUPPORTED|INVALID_|ARCH_MISMATCH)"
        "|for hipBLASLt",
        Cause(
            "rocBLAS or hipBLASLt has no kernels for {device}, or cannot find them.",
            "The message names a `TensileLibrary` file.",
            "Install a build for this GPU's target. With an integrated GPU beside another, choose "
            "the right one with `HIP_VISIBLE_DEVICES`.",
            only_if="Tensile",
        ),
        Cause(
            "rocBLAS or hipBLASLt refused a matrix product. MIOpen does not cache their kernels.",
            "`ROCBLAS_LAYER=2` prints a `rocblas-bench` command that fails alike.",
            "Update ROCm. For a convolution, `MIOPEN_DEBUG_CONV_GEMM=0` avoids those libraries.",
        ),
    ),
    Symptom(
        "gpu-call-failed",
        "Any other `rocBLAS error`, `HIPBLAS_STATUS_...` or `HIP error:`, or `GEMM execution "
        "failure`",
        r"(?i:(?:roc|hip)blas(?:lt)? error)|BLAS_STATUS_(?!SUCCESS)|failed creating hipBLASLt"
        r"|G(?:EMM|emm\w+) execution failure|(?i:\bhip (?:failure:|error code:? [1-9]))"
        r"|(?:HIP|CUDA|ROCm) error: (?:invalid (?:argument|value)|unknown error|operation not"
        "|the operation cannot|device-side assert)",
        SymptomSeverity.VAGUE,
        CacheAtFault.UNKNOWN,
        CheckKind.RERUN,
        (
            Cause(
                "A call to the HIP runtime or to a BLAS library failed: its arguments, this GPU or "
                "the memory left do not suit it.",
                "With launches serialised, the same call fails.",
                "Run again with `AMD_SERIALIZE_KERNEL=3 AMD_LOG_LEVEL=3`, which names the call. "
                "For a convolution, `MIOPEN_DEBUG_CONV_GEMM=0` avoids the BLAS libraries.",
            ),
            Cause(
                "An earlier kernel failed, perhaps a cached one, and this call only reports it.",
                "An empty cache cures it.",
                "If the kernel is stale, `kdbcheck doctor` finds its row.",
                in_cache=True,
            ),
        ),
        echo=".",
    ),
    Symptom(
        "cudnn-wrapper",
        "`unable to find an engine`, `CUDNN_STATUS_...` or `[ZLUDA] MIOpen failed`",
        r"unable to find an engine|CUDNN_STATUS_(?!SUCCESS|NOT_SUPP)|\[ZLUDA\] MIOpen failed",
        SymptomSeverity.VAGUE,
        CacheAtFault.UNKNOWN,
        CheckKind.RERUN,
        (
            Cause(
                "A call to cuDNN failed. On an AMD GPU that is ZLUDA, which passes only some of "
                "them on to MIOpen.",
                "PyTorch is a CUDA build, and the device's name ends in `[ZLUDA]`.",
                "Set `torch.backends.cudnn.enabled = False`, or use a ROCm build of PyTorch.",
            ),
        ),
        echo=".",
    ),
    define_non_cache_symptom(
        "bad-setting",
        "`Invalid value of MIOPEN_...`, or `escaping` under `MIOPEN_DEVICE_ARCH` or "
        "`MIOPEN_DEBUG_COMPILE_ONLY`",
        r"(?:Invalid(?: value (?:of|for))?|Bad|Wrong|Incorrect) MIOPEN_|MIOPEN_\w+: +Bad format"
        r"|MIOPEN_\w+ (?:used|is enabled), escaping",
        Cause(
            "The value of {variable} is one that MIOpen cannot run with.",
            "The message names it.",
            "Correct or unset {variable}.",
        ),
        severity=SymptomSeverity.WARNING,
    ),
    define_non_cache_symptom(
        "no-invoker",
        "`No invoker was registered for convolution`",
        "No invoker was registered",
        Cause(
            "The program ran a convolution that no Find call on this handle had prepared.",
            "It keeps algorithms across processes or threads, or names one that Find did not give.",
            "Call Find with each handle before the convolution, or update the framework.",
        ),
    ),
    define_non_cache_symptom(
        "no-device",
        "`No HIP GPUs are available`, `hipErrorNoDevice` or `Error getting device count`",
        "No HIP GPUs are available|hipErrorNoDevice|no ROCm-capable device|Error getting device "
        r"count|Error setting device|\.cpp:[0-9]+: No device|Cannot Initialize Handle from Queue",
        Cause(
            "The process cannot use the GPU, or has the OpenCL build of MIOpen in HIP's place.",
            "`rocminfo` fails in the same shell or container.",
            "Give access to `/dev/kfd` and `/dev/dri`, check `HIP_VISIBLE_DEVICES`, and install "
            "`miopen-hip`.",
        ),
    ),
    define_non_cache_symptom(
        "library-not-loaded",
        "`libMIOpen.so: cannot open shared object file`, or an undefined symbol of MIOpen",
        r"(?:libMIOpen\.so|MIOpen\.dll).{0,80}(?:cannot open shared|undefined symbol|dependencies)"
        r"|(?:undefined symbol:|relocation error:).*miopen|Error loading .*MIOpen\.dll",
        Cause(
            "MIOpen was built against another Composable Kernel, or one with fewer instances.",
            "The undefined symbol starts with `_ZN2ck`.",
            "Build Composable Kernel and MIOpen from one release, for the same GPU targets.",
            only_if="undefined symbol: _ZN2ck",
        ),
        Cause(
            "MIOpen is not installed where the program looks, or is of another release.",
            "`ldd` on the program shows it missing, or in another ROCm.",
            "Install the MIOpen that the program was built for, and check `LD_LIBRARY_PATH`.",
        ),
    ),
    define_non_cache_symptom(
        "unparsed-number",
        "`MIOpen Error: stoul`",
        r"(?:MIOpen Error|miopenStatus\w+): +(?:invalid )?sto(?:u?ll?|[ifd])\b",
        Cause(
            "MIOpen could not read a number, in a variable or a file's name. Reports are from "
            "GPUs that the release ships no databases for.",
            "The message is the name of a C++ function, with no source file.",
            "Update ROCm. Check the values of `MIOPEN_*` variables, and look for renamed files in "
            "`share/miopen/db`.",
        ),
    ),
    NO_SOLVER,
    Symptom(
        "wrong-result",
        "`FAILED` in the verification of MIOpenDriver, or a NaN under `MIOPEN_CHECK_NUMERICS`",
        r"(?:Forward|Backward)[\w ]* (?:FAILED|Failed)(?:[:!.]|$| on )|^Mismatch at [0-9]"
        r"|[Vv]erification (?:FAILED|[Ff]ailed)|FAILED: -?(?:[0-9]+[.e]|nan|inf)|Mask mismatch, "
        r"|Warning \[checkNumerics|abnormal checkNumerics result",
        SymptomSeverity.ERROR,
        CacheAtFault.UNKNOWN,
        CheckKind.RERUN,
        (
            Cause(
                "A solver computes this problem wrongly, or less exactly than the tolerance.",
                "It survives an empty cache, and follows one solver.",
                "Update MIOpen. `MIOPEN_DEBUG_FIND_ONLY_SOLVER=NAME` shows whether it follows one.",
            ),
            Cause(
                "A cached kernel is stale, and reads the wrong arguments without faulting.",
                "An empty cache cures it.",
                "If the kernel is stale, `kdbcheck doctor` finds its row.",
                in_cache=True,
            ),
        ),
    ),
    define_non_cache_symptom(
        "call-refused",
        "`MIOpen Error` from a source file that handles no binary, or `miopenStatusBadParm`",
        rf"(?:MIOpen Error:|what\(\):(?=.*(?i:miopen|mlopen))) .*[/\\]{_EXCLUDE_BINARY_SOURCES}"
        r"\w+\.[ch]pp:[0-9]+: (?!.*(?:hip[A-Z]|HIP|Hip |[Kk]ernel|[Ss]earch|[Bb]inary|Program"
        r"|(?:execut\w+|Solution|\(\)) fail|Error running))"
        "|miopenStatus(?:BadParm|InvalidValue|NotImplemented|UnsupportedOp|VersionMismatch)",
        Cause(
            "MIOpen refused the call in {origin}: it does not take these shapes, types, layouts "
            "or buffers.",
            "The message names the argument. A length over 2^31 may show as a negative one.",
            "Check the call against the message. Try smaller or contiguous tensors, another type, "
            "or a newer ROCm.",
        ),
        severity=SymptomSeverity.VAGUE,
        echo="miopenStatus",
    ),
)
