"""Changes to the fixture source, as (path, old text, new text)."""

CONV, CONV_KERNEL = "src/solver/conv_direct.cpp", "src/kernels/direct_conv.cpp"
SCALE, SCALE_KERNEL = "src/ocl/tensorocl.cpp", "src/kernels/ScaleTensor.cl"
GEMM, TRANSPOSE_KERNEL = "src/conv/invokers/asm_gemm.cpp", "src/kernels/transpose.cpp"


def build_swap_edits(path, first, second):
    return (path, first, "\0"), (path, second, first), (path, "\0", second)


SWAP_IN_HOST = build_swap_edits(CONV, "params.alpha,", "params.beta,")
SWAP_IN_KERNEL = build_swap_edits(CONV_KERNEL, "double alpha,", "double beta,")
SWAP = (*SWAP_IN_HOST, *SWAP_IN_KERNEL)
RENAME_LOCALS = ((CONV, "batch", "images"), (CONV_KERNEL, "alpha", "gain"))
RENAME_KERNELS = tuple((path, "direct_conv_fwd_", "direct_v2_") for path in (CONV, CONV_KERNEL))
WIDEN_IN_HOST = ((GEMM, "int batch", "long batch"),)
APPEND_IN_HOST = ((GEMM, "emplace_back(splits);", "emplace_back(splits); args.emplace_back(1);"),)
EDIT_INCLUDE = (("src/kernels/strides.hpp", "#pragma once", "#pragma once\n#define TUNED 1"),)
RETYPE = (
    (SCALE, "const auto count ", "const double count "),
    (SCALE_KERNEL, "const ulong count", "const double count"),
)
DROP_CAST = ((SCALE, "as_float(factor)", "factor"),)
DROP_ONE_CAST = ((SCALE, "kernel(data, as_float(factor)", "kernel(data, factor"),)
MAKE_UNRESOLVED = ((CONV, "params.alpha,", "Elsewhere(params.alpha),"),)
MAKE_RESOLVED = ((CONV, "Elsewhere(params.alpha),", "params.alpha,"),)
EDIT_BODY = ((CONV_KERNEL, "sum += static_cast", "sum -= static_cast"),)
EDIT_COMMENT = ((CONV_KERNEL, "    double sum = 0;", "\n    double sum=0; // The total."),)
NEW_OPTION = ((CONV, "GenerateFor(kbp::HIP{});", 'GenerateFor(kbp::HIP{}) + " -DVERSION=2";'),)
ADD_MISMATCHED_CALLER = (
    (
        GEMM,
        "height, width);",
        "height, width); handle.Run(kernels[1])(params.workSpace, 1.0, 2.0);",
    ),
)
SPLIT_MEMBER = (("src/kernels/strides.hpp", "unsigned long long of[N];", "unsigned of[N], to[N];"),)
GROW_WORKGROUP = (
    (SCALE, "vld{256", "vld{512"),
    (SCALE_KERNEL, "__kernel", "__attribute__((reqd_work_group_size(512, 1, 1))) __kernel"),
)
