"""C++ whose semantics depend on declarations away from the point of use."""

import pytest

from tests.helpers.host import read_solver

FIELDS = "{ char c; long l; }"


@pytest.mark.parametrize(
    ("before", "invoke"),
    [
        (f"\n#pragma options align=packed\nstruct S {FIELDS};", "k(S{});"),
        (f"struct __attribute__((packed)) S; struct S {FIELDS};", "k(S{});"),
        (f"struct S {FIELDS} VENDOR_PACKED;", "k(S{});"),
        ("struct S { char c; long l VENDOR_ALIGN(16); };", "k(S{});"),
        ("struct S { char c; MORE_FIELDS(a); };", "k(S{});"),
        ("template <class T = int> struct W { W(T a) : v(a) {} T v; };", "W w(1l); k(w);"),
        ("template <class T> struct W { static auto f() { return 1; } };"
         "template <> auto W<int>::f() { return 1l; }", "k(W<int>::f());"),
        ("namespace a { long f(int); } namespace b { int f(long); }",
         "using a::f; using b::f; k(f(1));"),
        ("", "k(1); auto launch = &hipModuleLaunchKernel; launch(0);"),
        ("", "k(1); hipLaunchKernel(function, 1, 1, arguments);"),
    ],
)  # fmt: skip
def test_launch_with_unsupported_nonlocal_construct_is_unresolved(before, invoke):
    assert read_solver(invoke=invoke, before=before).reasons


@pytest.mark.parametrize(
    ("before", "invoke", "right"),
    [
        ("template <class T = short> struct W { T v; };", "k(W<>{});", "2"),
        ("struct S { static const int N = MAX_OF(1); int ROW_COUNT; };", "k(S{});", "4"),
        ("", "k(1); hipLaunchKernelGGL(CompiledIn, 1, 1, 0, 0);", "4"),
        ("", "std::move_only_function<void(long)> f = [&](auto a) { k(a); }; f(1);", "8"),
    ],
)
def test_launch_with_supported_nonlocal_construct_is_resolved(before, invoke, right):
    assert read_solver(invoke=invoke, before=before).resolved == {("K", right)}


@pytest.mark.parametrize(
    "build",
    [
        'auto name = std::ref(info.kernel_name); info.kernel_name = "A"; name.get() = "B";',
        'auto name = &KernelInfo::kernel_name; info.*name = "B";',
    ],
)
def test_kernel_name_written_through_alias_is_unresolved(build):
    result = read_solver(build)
    assert result.reasons
    assert not result.launches


@pytest.mark.parametrize(
    "namesake",
    ["template <class T> struct W { char a; };", "template <class T> struct [[gnu::packed]] W;"],
)
def test_class_in_another_source_file_is_ignored(namesake):
    before = "template <class T> struct W { T a; auto Wide() const { return W<long>{}; } };"
    result = read_solver(invoke="k(W<int>{}.Wide());", before=before, solver__a_cpp=namesake)
    assert result.resolved == {("K", "8")}


def test_span_of_field_stays_aliased_and_keeps_other_fields_known():
    build = "std::span<size_t> view{info.l_wk}; info.l_wk = {128, 1, 1}; view[0] = 64;"
    launch = read_solver(build).only
    assert (launch.kernel, launch.work_group_sizes) == ("K", ())


def test_specialized_constant_makes_launch_uncertain():
    before = """template <class T> struct W { static const int n; };
        template <class T> const int W<T>::n = 1; template <> const int W<int>::n = 2;"""
    result = read_solver('info.kernel_name = W<int>::n == 1 ? "A" : "B";', before=before)
    assert {launch.kernel for launch in result.launches if launch.doubt} == {"A", "B"}
