"""Symptoms of kernels that fail to compile. MIOpen compiles only on a cache miss."""

from kdbcheck.tools.triage.symptoms.model import Cause, CheckKind, define_non_cache_symptom

SYMPTOMS = (
    define_non_cache_symptom(
        "build-failed",
        "`Code object build failed`, `HIPRTC_ERROR_COMPILATION`, `comgr status = ERROR` or "
        "`Failed cmd`",
        r"Code object build failed|HIPRTC_ERROR_|comgr status = |Error \[\w+\] 'amd_comgr_"
        r"|Failed cmd: |Can't execute cd |Assembly error\(|X-AMDGCN-ASM|Error Building OpenCL"
        r"|MIIR_BUILD_FAILURE|failed to find \*\.hsaco"
        r"|comgr-\S*(?i:miopen)\S*: (?:fatal )?error: "
        r"|MIOpen.{0,50}: (?:Error|Warning) \[Build(?:Hip|Ocl|Asm)\].*(?:rror|ERROR)",
        Cause(
            "The C++ standard header {header} is not found: the run-time compiler sees no C++ "
            "library.",
            "`file not found`, for a name with no extension.",
            "Update ROCm, or install the C++ headers: `libstdc++-dev` of the newest GCC present, "
            "or on Windows the Visual Studio Build Tools, and start from their prompt.",
            only_if=r"'\w+' file not found",
        ),
        Cause(
            "The header {header} is not found: the install lacks it, or `ROCM_PATH` is wrong.",
            "`file not found`, for a header of HIP, rocRAND or the C library.",
            "Install the development package that holds it, and point `ROCM_PATH` at that ROCm.",
            only_if=r"'[^']*\.\w+' file not found",
        ),
        Cause(
            "This MIOpen or its compiler does not support the GPU: the kernel uses instructions "
            "or a target that do not fit it.",
            "The error is about inline assembly, an operand, an instruction or the target.",
            "Install a ROCm release that supports the GPU, and unset `HSA_OVERRIDE_GFX_VERSION`.",
            only_if="inline asm|operand|instruction|target|isa_name|ISA|CK_(?:AMD_GPU|BUFFER)",
        ),
        Cause(
            "hipRTC could not load the HIP runtime, from which it learns the GPU's target.",
            "`hip runtime failed to load`.",
            "Put the folder of this ROCm's `libamdhip64.so` on `LD_LIBRARY_PATH`, or update ROCm.",
            only_if="hip runtime failed to load",
        ),
        Cause(
            "The compiler cannot write its temporary files.",
            "The error names a full disk, a permission or too many open files.",
            "Point `TMPDIR` at a writable folder with room, and raise `ulimit -n`.",
            only_if="No space|Permission denied|Too many open|Read-only|unable to (?:open|make)",
        ),
        Cause(
            "MIOpen's kernel source and the compiler do not fit each other, or this GPU.",
            "It survives an empty cache. A wheel may have loaded the system's comgr or hipRTC.",
            "Use MIOpen and the compiler of one recent ROCm release. Until then, "
            "`torch.backends.cudnn.enabled = False` keeps PyTorch from calling MIOpen.",
        ),
        check=CheckKind.BUILD,
    ),
)
