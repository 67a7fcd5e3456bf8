"""C++ constructs of the kernels that MIOpen ported from OpenCL to HIP."""

import pytest

CONFIGURED = """
#ifndef COUNT
#define COUNT ROWS
#endif
template <int Size> struct Block { static constexpr unsigned size = Size; };
template <int Count, typename Dim> struct Settings {
    using index = typename std::conditional<(Count > 100), long, short>::type;
    static constexpr auto dim = Dim{};
};
using settings = Settings<COUNT, Block<COUNT>>;
extern "C" __global__ void __launch_bounds__(settings::dim.size) k(settings::index n) {}
"""
TEMPLATE = 'template <class T> __global__ void fill(T x) {}\nextern "C" __global__ void k() {}\n'
CMAKE = """
find_path(RANDOM_DIR "random/engine.h")
set(COPIED ${PROJECT_BINARY_DIR}/kernels/engine_copy.h)
copy_header(SOURCE ${RANDOM_DIR}/random/engine.h OUTPUT ${COPIED})
configure_file(settings.h.in ${PROJECT_BINARY_DIR}/kernels/settings.h)
set(MIOPEN_KERNEL_INCLUDES ${COPIED} ${PROJECT_BINARY_DIR}/kernels/settings.h)
"""


@pytest.mark.parametrize(
    ("defines", "size", "limit"),
    [({"ROWS": "64"}, 2, 64), ({"ROWS": "256"}, 8, 256), ({"ROWS": "256", "COUNT": "32"}, 2, 32)],
)
def test_alias_member_with_conditional_arguments_is_resolved(kernel_files, defines, size, limit):
    kernel = kernel_files({"k.cpp": CONFIGURED})["k.cpp"].evaluate(defines).kernels["k"]
    assert (kernel.signature.bytes, kernel.workgroup_limit) == (size, limit)


@pytest.mark.parametrize(
    ("use", "complete"),
    [
        ("// fill<int>\n", True),
        ("template __global__ void fill<int>(int);", False),
        ("template <> __global__ void fill(int) {}", False),
        ("void launch() { fill<<<1, 1>>>(1); }", False),
        ("#define JOIN(a, b) a##b\nvoid launch() { JOIN(fi, ll)<<<1, 1>>>(1); }", False),
    ],
)
def test_kernel_template_counts_only_if_instantiated(kernel_files, use, complete):
    kernel_set = kernel_files({"k.cpp": TEMPLATE + use})["k.cpp"].evaluate({})
    assert (list(kernel_set.kernels), kernel_set.complete) == (["k"], complete)


@pytest.mark.parametrize(("header", "complete"), [("engine_copy.h", True), ("settings.h", False)])
def test_generated_header_is_skipped_only_if_external(kernel_files, header, complete):
    text = f'#include "{header}"\nextern "C" __global__ void k(int x) {{}}'
    kernel_set = kernel_files({"k.cpp": text, "../CMakeLists.txt": CMAKE})["k.cpp"].evaluate({})
    assert kernel_set.complete is complete
    assert (kernel_set.kernels["k"].signature is not None) is complete
