"""Synthetic logs in the formats of MIOpen, the HIP runtime and oneDNN."""

APERTURE = (
    ":0:rocdevice.cpp            :2958: 5512345678 us: [pid:4242 tid:0x7f00aa5ff640] Callback: "
    "Queue 0x7e0011200000 aborting with error : HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: The "
    "agent attempted to access memory beyond the largest legal address. code: 0x29"
)
ACCESS_FAULT = (
    "Memory access fault by GPU node-2 (Agent handle: 0x55d0c0de) on address 0x7f1122330000. "
    "Reason: Page not present or supervisor privilege."
)
PAGE_FAULT = (
    "FATAL: Unexpected page fault from GPU at 0xff00aa0000400000, ctx_id: 1 (CCS) type: 0 "
    "(NotPresent), level: 1 (PDE), access: 0 (Read), banned: 1, aborting."
)
FP16_FORWARD = (
    "convfp16 -n 128 -c 3 -H 224 -W 224 -k 96 -y 7 -x 7 -p 0 -q 0 -u 2 -v 2 -l 1 -j 1 -m conv "
    "-g 1 -F 1 -t 1"
)
FP16_FORWARD_KEY = "3-224-224-7x7-96-109-109-128-0x0-2x2-1x1-0-NCHW-FP16-F"
ASYMMETRIC_KEY = "1-8-8-2x2-1-8-8-1-0x0-1x1-1x1-0-NCHW-FP32-W"
DESCRIPTOR = "mb1_ic64oc64_ih256oh256kh3sh1dh0ph1_iw256ow256kw3sw1dw0pw1"


def format_info(function, message, level="Info2"):
    return f"MIOpen(HIP): {level} [{function}] {message}"


def format_version(miopen="3.2.0.abc1234", hip="6.2.41133"):
    message = f"ROCm MD version AMDHSA_COv3, HIP version {hip}, MIOpen version {miopen}"
    return format_info("AmdRocmMetadataVersionDetect", message, "Info")


def format_device(name):
    return format_info("get_device_name", f"Raw device name: {name}", "Info")


def format_command(arguments):
    return format_info("LogCmdConvolution", f"./bin/MIOpenDriver {arguments}", "Command")


def format_key(text):
    return format_info(
        "FindRecord", f'Looking for key {text} in file "/opt/db/gfx942130.HIP.fdb.txt"'
    )


def format_solver(name):
    return format_info("ConvolutionForwardImmediate", f"solver_id = {name}, workspace = 0", "Info")


def format_applicable(name):
    return format_info("FindSolutionImpl", f"{name} (not searchable)", "Info")


def format_timing(name, kernels, time="0.0412"):
    return format_info("EvaluateInvokers", f"{name}: {kernels}: {time} < 3.40282e+38", "Info")


def format_db_open(path, kind="system"):
    return format_info("SQLiteBase", f'Initializing {kind} database file "{path}"')


def format_prepare(kernel):
    return format_info("PrepareInvoker", f"Preparing kernel: {kernel}")


def format_load(name, options, is_cached=True):
    tail = f'binary for: "{name}"; args: {options}'
    lines = [
        f"Loading {tail}",
        f"Successfully loaded {tail}" if is_cached else f"Unable to load {tail}",
    ]
    return "\n".join(format_info("LoadBinary", line) for line in lines)


def format_launch(kernel):
    sizes = "global_work_dim = { 4096, 1, 1 }, local_work_dim = { 256, 1, 1 }"
    return format_info("run", f"kernel_name = {kernel}, {sizes}")


def format_error(source, message):
    return f"MIOpen Error: /build/MIOpen/src/{source}: {message}"


def format_convolution(action, propagation, implementation="jit:ir", time="0.52"):
    tensors = " ".join(f"{role}:f64:a:blocked:abcd::f0" for role in ("src", "wei"))
    return (
        f"onednn_verbose,v1,primitive,{action},gpu:0,convolution,{implementation},{propagation},"
        f"{tensors} bia:undef::undef::: dst:f64:a:blocked:abcd::f0,attr-scratchpad:user "
        f"attr-deterministic:true,alg:convolution_direct,{DESCRIPTOR},{time}"
    )


def format_matmul(action):
    tensors = " ".join(f"{role}:f16::blocked:ab::f0" for role in ("src", "wei", "dst"))
    return (
        f"onednn_verbose,v1,primitive,{action},gpu:0,matmul,jit:gemm:any,undef,{tensors},"
        "attr-scratchpad:user,,1x1024:1024x1024,0.31"
    )


def format_reorder(action):
    return (
        f"onednn_verbose,v1,primitive,{action},gpu:0,reorder,jit:ir,undef,"
        "src:f64::blocked:abcd::f0 dst:f64::blocked:acdb::f0,,,1x64x256x256,0.09"
    )


def make_onednn_start(release="3.7.0"):
    """Return the log lines of a matmul and a forward convolution, both of which finish."""
    return [
        f"onednn_verbose,v1,info,oneDNN v{release} (commit 0123abc)",
        "onednn_verbose,v1,info,gpu,engine,0,backend:Level Zero,name:Intel(R) Graphics,"
        "driver_version:1.6.1,binary_kernels:enabled",
        "onednn_verbose,v1,primitive,info,template:operation,engine,primitive,implementation,"
        "prop_kind,memory_descriptors,attributes,auxiliary,problem_desc,exec_time",
        "onednn_verbose,v1,primitive,create:dispatch,gemm,gpu,gemm,jit:xe_hp:gemm:any,undef,"
        "src_a:f16::blocked:ab::f0 src_b:f16::blocked:ab::f0 dst:f16::blocked:ab::f0,,,"
        "1x1024:1024x1024,unsupported isa,src/gpu/gemm.cpp:49",
        format_matmul("create:cache_miss"),
        format_matmul("exec"),
        format_convolution("create:cache_miss", "forward_training"),
        format_convolution("exec", "forward_training"),
    ]


def make_onednn_crash():
    return [
        *make_onednn_start(),
        format_convolution("create:cache_miss", "backward_data"),
        format_reorder("create:cache_miss"),
        format_reorder("exec"),
        PAGE_FAULT,
    ]


def write_log(path, lines):
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
