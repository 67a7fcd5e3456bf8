"""The maximum work-group size that a kernel's source allows."""

import pytest

# A configuration as templates, which is how MIOpen's newer kernels read their options.
CONFIG = """
#ifndef GROUP_Y
#define GROUP_Y 2
#endif
namespace lib {
enum class precision : int { half, full, };
namespace detail {
template <int Half> struct settings {
    static_assert(Half == 0 || Half == 1, "0 or 1");
    static constexpr precision input = Half ? precision::half : precision::full;
};
}
using config = detail::settings<HALF>;
namespace norm { namespace detail {
template <int X, int Y> struct extent {
    static constexpr unsigned int x = static_cast<unsigned int>(X);
    static constexpr unsigned int y = static_cast<unsigned int>(Y);
};
template <typename Base, typename Extent> struct settings {
    static constexpr auto input = Base::input;
    using real = typename std::conditional<input == precision::half || HALF == 2,
        _Float16, typename std::conditional<input == precision::full, float, ushort>::type>::type;
    static constexpr auto group = Extent{};
};
}
using config = lib::norm::detail::settings<lib::config, lib::norm::detail::extent<N, GROUP_Y>>;
} }
namespace { using config = lib::norm::config; }
extern "C" __global__ void __launch_bounds__(config::group.x * config::group.y)
k(const config::real alpha, const typename config::real* __restrict in) {}
"""
HIP = 'extern "C" __global__'
METADATA = """.amdgpu_metadata
---
amdhsa.version: [1, 0]
amdhsa.kernels:
  - .name: k
    .max_flat_workgroup_size: {}
    .args:
      - {{ .offset: 0, .size: 4, .value_kind: by_value }}
.end_amdgpu_metadata
"""


def get_workgroup_limits(file):
    return {name: k.workgroup_limit for name, k in file.evaluate({"N": "32"}).kernels.items()}


@pytest.mark.parametrize(
    ("name", "text", "limit"),
    [
        ("a.cpp", f"{HIP} void k() {{}}", 1024),
        ("a.cpp", f"{HIP} void __launch_bounds__(N * 2, 4) k() {{}}", 64),
        ("a.cpp", f"{HIP} void k() __attribute__((amdgpu_flat_work_group_size(1, N))) {{}}", 32),
        ("a.cpp", f"{HIP} void\n#if N > 64\n__launch_bounds__(N)\n#endif\nk() {{}}", 1024),
        ("a.cpp", f"{HIP} void __launch_bounds__(warpSize) k() {{}}", None),
        ("a.cpp", f"{HIP} void BOUNDS_FROM_ELSEWHERE k() {{}}", None),
        ("a.cpp", f"{HIP} void __launch_bounds__(64) k(); {HIP} void k() {{}}", None),
        ("a.cl", "__kernel void k() {}", 256),
        ("a.cl", "__attribute__((reqd_work_group_size(N, 4, 1))) __kernel void k() {}", 128),
        ("a.cl", "__attribute__((work_group_size_hint(N, 1, 1))) __kernel void k() {}", 256),
        ("a.s", METADATA.format(512), 512),
        ("a.s", ".macro M n\n" + METADATA.format("\\n") + ".endm\n.altmacro\nM %N*2\n", 64),
    ],
)
def test_workgroup_limit_follows_attributes_and_metadata(kernel_files, name, text, limit):
    assert get_workgroup_limits(kernel_files({name: text})[name]) == {"k": limit}


def test_kernels_of_one_macro_keep_own_limits(kernel_files):
    text = f"#define TWO {HIP} __launch_bounds__(64) void a() {{}} {HIP} void b() {{}}\nTWO"
    assert get_workgroup_limits(kernel_files({"a.cpp": text})["a.cpp"]) == {"a": 64, "b": 1024}


def test_generated_files_keep_own_limits(kernel_files):
    files = kernel_files({f"{n}.s": "\n" + METADATA.format(n) for n in (64, 128)})
    assert [get_workgroup_limits(files[f"{n}.s"]) for n in (64, 128)] == [{"k": 64}, {"k": 128}]


@pytest.mark.parametrize(("half", "size"), [("0", 4), ("1", 2)])
def test_workgroup_limit_from_template_configuration_is_resolved(kernel_files, half, size):
    file = kernel_files({"a.cpp": CONFIG})["a.cpp"]
    kernel = file.evaluate({"N": "32", "HALF": half}).kernels["k"]
    assert (kernel.workgroup_limit, kernel.signature.args[0].size) == (64, size)
