"""The facts about MIOpen's host code that extraction relies on. `api` models its calls."""

import re
from importlib import resources

from kdbcheck.source.cpp.frontend.macros import DISCARD, UNDEFINED, Macro
from kdbcheck.source.cpp.profile import Profile
from kdbcheck.source.miopen.build_macros import read_build_macros

SOLVER_ENTRY = "GetSolution"
SOLUTION_CLASS = "ConvSolution"
DATA_TYPE = "miopenDataType_t"
NAMESPACE = ("miopen",)
LAUNCHER = (*NAMESPACE, "KernelInvoke")
ARGUMENT_CLASS = ("OpKernelArg",)
# The classes that an evaluation uses even if its code does not reference them.
IMPLICIT_CLASSES = frozenset({LAUNCHER[-1], ARGUMENT_CLASS[-1], "AnyInvokeParams", "Handle"})
# Environment variables, whose declarations are discarded, and build options.
SETTING = re.compile(r"^`?MIOPEN_[A-Z\d_]+\b")
# The handle's methods that return a kernel by name or key. `Run` takes one from a solver.
KERNEL_GETTERS = frozenset(("AddKernel", "GetKernel", "GetKernels"))
# The runtime's calls that may launch a loaded kernel. Only the launcher is expected to use them.
# The `GGL` macros take a `__global__` function, which is compiled in and never cached.
RAW_LAUNCH = re.compile(
    r"hip\w*(?:(?:Module|Drv)\w*Launch|Launch\w*Kernel(?!GGL)|AddKernelNode)\w*"
)
LAUNCH_IDENTIFIERS = KERNEL_GETTERS | {"Run", "KernelInvoke"}

# The macros of the build that contracts describe: a release build for HIP on 64-bit Linux.
_ENABLED_MACROS = """
    NDEBUG __linux__ __clang__ MIOPEN_BACKEND_HIP MIOPEN_USE_ROCBLAS MIOPEN_USE_GEMM
    MIOPEN_USE_HIPBLASLT MIOPEN_USE_MLIR MIOPEN_USE_COMPOSABLEKERNEL MIOPEN_USE_HIP_KERNELS
    MIOPEN_USE_COMGR MIOPEN_USE_HIPRTC MIOPEN_ENABLE_SQLITE MIOPEN_ENABLE_SQLITE_KERN_CACHE
    MIOPEN_BETA_API MIOPEN_ENABLE_AI_KERNEL_TUNING MIOPEN_ENABLE_AI_IMMED_MODE_FALLBACK
"""
_DISABLED_MACROS = """
    MIOPEN_BACKEND_OPENCL MIOPEN_BACKEND_HCC MIOPEN_BACKEND_HIPOC MIOPEN_MODE_NOGPU
    MIOPEN_BUILD_DEV MIOPEN_EMBED_DB MIOPEN_GPU_SYNC MIOPEN_USE_MIOPENGEMM MIOPEN_USE_SCGEMM
    MIOPEN_USE_MIOPENTENSILE MIOPEN_WORKAROUND_USE_BOOST_FILESYSTEM
"""
_UNDEFINED_MACROS = "_WIN32 _MSC_VER __APPLE__ __HIPCC_RTC__ __HIP_DEVICE_COMPILE__ CPPCHECK"
_LIBRARY_PREFIXES = "BOOST CK CL HALF HIP HIPBLASLT HIPRTC HSA M MIIR ROCBLAS ROCM SQLITE"
# Macros that CMake's generated headers define, and that only decorate a declaration.
_DECORATIONS = "MIOPEN_EXPORT MIOPEN_INTERNALS_EXPORT MIOPEN_DEPRECATED __host__ __device__"
_THROW_MACROS = "MIOPEN_THROW MIOPEN_THROW_HIP_STATUS MIOPEN_THROW_CL_STATUS"
_REGISTRATION = r"Register\w*\s*(?:<[^;()]*>)?\s*\(\s*registry\s*,(?:[^;()]|\([^;()]*\))*\)"

MIOPEN = Profile(
    include_folders=("src/include", "include", "src/kernels"),
    included_only=("src/sqlite/",),
    predefined={
        **dict.fromkeys(_ENABLED_MACROS.split(), Macro("1")),
        **dict.fromkeys(_DISABLED_MACROS.split(), Macro("0")),
        **dict.fromkeys(_UNDEFINED_MACROS.split(), UNDEFINED),
        **{name: Macro(name) for name in ("__cplusplus", "__GNUC__")},  # with unknown values
        # From rocMLIR's Miir.h. MIOpen began to test it together with rocMLIR's change to 6.
        "MIIR_VERSION_FLAT": Macro("6"),
    },
    build_macros=read_build_macros,
    foreign_macro=re.compile(
        rf"_|(?:{'|'.join(_LIBRARY_PREFIXES.split())})_|(?:\w+_MIN|\w+_MAX|linux|unix)$"
    ),
    overrides={  # The source's own definitions are large, and irrelevant to launches.
        **dict.fromkeys(_DECORATIONS.split(), Macro("")),
        **dict.fromkeys(_THROW_MACROS.split(), DISCARD._replace(body="throw 0")),
        **dict.fromkeys(("assert", "static_assert"), DISCARD),
        "__pragma": DISCARD._replace(body="_Pragma(#__VA_ARGS__)"),
    },
    silenced=re.compile(r"MIOPEN_(LOG(?!_ENUM)|DECLARE_ENV_VAR)(_\w+)?"),
    # The lists through which the library picks a solver. Each is read on its own, and following
    # these would make all code depend on every solver.
    unread=(
        (re.compile(r"SolverContainer\s*<[^;{}()=]*>"), "SomeSolvers"),
        (re.compile(_REGISTRATION), "Some(registry)"),
    ),
    dispatched_methods=frozenset({SOLVER_ENTRY, "IsApplicable"}),
    prelude=resources.files(__package__).joinpath("prelude.hpp").read_text(encoding="utf-8"),
    near_a_launch=re.compile(rb"Handle|handle|Solution|Kernel|InvokeParams"),
    launch=re.compile(rb"[.>](?:AddKernel\s*\(|GetKernels\s*\(|invoker_factory\s*=[^=])"),
    launch_hint=b"Kernel",
    launcher=re.compile(rb"\bhandle"),
    stateless_classes=frozenset({"Handle"}),  # Its state is the GPU's, and no part of arguments.
    kernel_records=frozenset({"KernelInfo"}),
)
