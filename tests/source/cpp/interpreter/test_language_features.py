"""One small case of each kind of C++ that is easy to misread."""

import pytest

from tests.helpers.host import format_sizes, read_host, read_solver

VECTOR = "std::vector<OpKernelArg> a{1}; "
EITHER = "if({}) k(1); else k(1l);"
SAME = "constexpr bool b = std::is_same_v<{}, int>; k(std::conditional_t<b, int, long>{{}});"
ALL_OF = "std::vector<int> v(7, 1); std::all_of(v.begin(), v.end(), {});"
GUARD = "struct G { std::function<void()> f; ~G() { f(); } };"


def read_arg_lists(invoke, before="", **others):
    """Return the argument lists, or None if the launch is unresolved."""
    result = read_solver(invoke=invoke, before=before, **others)
    return (
        None if result.reasons else {format_sizes(launch.signature) for launch in result.launches}
    )


@pytest.mark.parametrize(
    ("before", "invoke", "right"),
    [
        ("int f(long); long f(long long);", "k(f(1l), f(1ll));", "4 8"),
        ("namespace n { struct S {}; long f(S); } template <class T> int f(T);",
         "k(f(n::S{}));", "8"),
        ("struct B {}; struct D : B {}; long f(const B&); int f(const boost::any&);",
         "k(f(D{}));", "8"),
        ("struct S { long f(); int f() const; };", "S s; k(s.f());", "8"),
        ("template <std::integral T> T f(T a) { return a; }", "k(f(1l));", "8"),
        ("struct S { friend long operator<(S, S) { return 1; } };", "k(S{} < S{});", "8"),
        ("template <class A, class B> struct S { long a; }; template <class A> struct S<A, A> {};",
         "k(S<int, long>{});", "8"),
        ("using T = long; namespace n { using U = T; using T = int; }", "k(n::U{});", "8"),
        ("enum { one = 1, huge = 0x100000000 };", "k(one + 1);", "8"),
        ("enum class E : char { a };", "using enum E; k(a);", "1"),
        ("struct S { int a; [[gnu::aligned(8)]] int b; };", "k(S{});", "16"),
        ("struct S { alignas(double) char a; };", "k(S{});", "8"),
        ('_Pragma("pack(push, 1)") struct S { char a; long b; }; _Pragma("pack(pop)")',
         "k(S{});", "9"),
        ("struct B { int a; }; struct D : B { int b; };", "const B& b = D{}; k(b);", "4"),
        ("", "const std::function<void(long)> f = [&](auto a) { k(a); }; f(1);", "8"),
        ("", "[&]<class T>(T a) { k(T{}, a); }(1l);", "8 8"),
        ("template <class... T> void f(KernelInvoke k) { k(T{}...); }", "f<char, long>(k);", "1 8"),
        ("", "using int32_t = long; k(int32_t{});", "8"),
        ("", "typedef char size_t; size_t a = 1; k(a, std::size_t{});", "1 8"),
        ("namespace n { using int32_t = long; struct S { int32_t a; }; }", "k(n::S{});", "8"),
        ("__pragma(pack(push, 1)) struct S { char a; long b; }; __pragma(pack(pop))",
         "k(S{});", "9"),
        ("using C = const long; template <class T> struct S { T a; };",
         "k(C{}, S<C>{}, std::array<C, 2>{});", "8 8 16"),
        ("template <class T> auto f() { return 1; }"
         "template <> auto f<const int&>() { return 1l; }",
         "k(f<const int&>());", "8"),
        ("using C = const int&;", SAME.format("std::decay_t<C>"), "4"),
        ("", "long (*f)(long) = [](long a) { return a; }; k(f(1));", "8"),
        ("enum E { a }; bool operator==(E, E) { return false; }", EITHER.format("a == a"), "8"),
        ("struct S { bool operator==(S) const { return true; } };",
         EITHER.format("S{} != S{}"), "8"),
        ("struct S { bool operator!() const { return false; } };", EITHER.format("!S{}"), "8"),
        ("enum E { a }; template <class T> bool operator==(T, T) { return false; }",
         EITHER.format("a == a"), "4"),
        ("enum E { a }; bool operator==(E, int) { return false; }", EITHER.format("a == a"), "4"),
        ("enum E { a }; bool operator==(E, E) { return false; }", EITHER.format("a != a"), "8"),
        ("", VECTOR + "std::exchange(a[0], OpKernelArg(1l)); k(a);", "8"),
    ],
)  # fmt: skip
def test_supported_construct_resolves_to_expected_sizes(before, invoke, right):
    assert read_arg_lists(invoke, before) == {right}


@pytest.mark.parametrize(
    ("before", "invoke", "right"),
    [
        ("template <std::floating_point T> int f(T); long f(long);", "k(f(1));", "8"),
        ("template <class T> requires(sizeof(T) > 4) int f(T) { return 1; }"
         "template <class T> requires(sizeof(T) < 8) long f(T) { return 1; }", "k(f(1));", "8"),
        ("int f(const std::string&); long f(bool);", 'k(f("a"));', "8"),
        ("struct S { long f(); int f() const; };", "k(S{}.f());", "8"),
        ("long f(long); auto g() { return f(1); } int f(int);", "k(g());", "8"),
        ("template <class> struct S {}; template <class A> struct S<A*> { int a; };"
         "template <class A> struct S<const A*> { long a; };", "k(S<const int*>{});", "8"),
        ("typedef int T __attribute__((aligned(8))); struct S { int a; T b; };", "k(S{});", "16"),
        ("struct E {}; struct S { [[no_unique_address]] E e; int a; };", "k(S{});", "4"),
        ("struct E {}; struct S : E { E e; char a; };", "k(S{});", "3"),
        ("struct S { unsigned long a : 20; };", "k(S{}.a + 0);", "4"),
        ("\n#ifdef __SIZEOF_LONG__\nusing T = long;\n#else\nusing T = int;\n#endif\n",
         "k(T{});", "8"),
        ('struct S { int a;\n#include "an_int.hpp"\n};', "k(S{});", "8"),
        ("", VECTOR + "std::span<OpKernelArg> s(a); s[0] = 1l; k(a);", "8"),
        ("", VECTOR + "*std::back_inserter(a) = 1l; k(a);", "4 8"),
        ("", VECTOR + "for(auto& each : a | std::views::reverse) each = 1l; k(a);", "8"),
        ("", VECTOR + "ADD_A_LONG(); k(a);", "4 8"),
        ("using C = const int;", SAME.format("C"), "8"),
        ("using P = const int*;", SAME.format("std::remove_pointer_t<std::decay_t<P>>"), "8"),
        ("typedef const int& C; using D = std::conditional_t<true, C, char>;",
         SAME.format("D"), "8"),
        ("", "const int c = 1; using C = decltype(c);" + SAME.format("C"), "8"),
        (f"template <class T> void f(KernelInvoke k) {{ {SAME.format('T')} }}",
         "f<const int>(k);", "8"),
        (f"template <class T> void f(KernelInvoke k, T&&) {{ {SAME.format('T')} }}",
         "int n = 1; f(k, n);", "8"),
        ("using C = const int; template <class> struct S { long a; };"
         "template <> struct S<int> {};", "k(S<C>{});", "8"),
        ("using C = const int; template <class> struct S { long a; };"
         "template <> struct S<C> {};", "k(S<int>{});", "8"),
        ("", "void (*f)(KernelInvoke, long) = [](auto k, auto a) { k(a); }; f(k, 1);", "8"),
        ("using F = long (*)(long);", "F f = [](auto a) { return a; }; k(f(1));", "8"),
        ("", "long (*f)(long) = [](long a) { return a; }; f = [](auto a) { return a; }; k(f(1));",
         "8"),
        ("int g(int); long g(long);", "long (*f)(long) = g; k(f(1));", "8"),
        ("template <class T> auto f() { return 1l; } template <> auto f<int>() { return 1; }",
         "k(f<const int>());", "8"),
        ("", "std::vector<bool> v{true}; k(v[0]);", "16"),
        ("", "std::vector v{true}; for(auto each : v) k(each);", "16"),
        ("\n#ifdef linux\nusing T = long;\n#else\nusing T = int;\n#endif\n", "k(T{});", "8"),
        ("struct S { int a; long b; };", "S s{}; auto a = &S::b; k(s.*a);", "8"),
    ],
)  # fmt: skip
def test_difficult_construct_is_correct_or_unresolved(before, invoke, right):
    assert read_arg_lists(invoke, before) in (None, {right})


@pytest.mark.parametrize(
    ("before", "change"),
    [
        ("", "vendor::Set(n);"),
        ("", "std::ref(n).get() = 8;"),
        ("", "auto [r] = std::tie(n); r = 8;"),
        ("", "int a[] = {n}; int* p = a; *p = 8; n = a[0];"),
        ("", "n = 8; (void)sizeof(n++);"),
        ("", "auto f = [m = 7]() mutable { return ++m; }; auto g = f; f(); n = g();"),
        ("", "n = 8; std::function<void(int)> f = [](auto&& a) { a = 1; }; f(n);"),
        ("", "std::vector<int> v{1}; std::any_of(v.begin(), v.end(), [&](int) { return n = 8; });"),
        ("using R = int&; void f(R a) { a = 8; }", "f(n);"),
        ("void f(int& a, const int& b) { a = 4; a += b; }", "f(n, n);"),
        ("template <class... T> void f(T&... a) { ((a = 8), ...); }", "f(n);"),
        ("struct S { int& r; };", "S s{n}; n = 2; s.r = 8;"),
        ("struct S { mutable int a; void f() const { a = 8; } };", "S s{n}; s.f(); n = s.a;"),
        ("struct S { int a = 1; S() {} S(const S&) : a(8) {} };", "S s; S t = s; n = t.a;"),
        ("struct S { unsigned a : 4; };", "S s{}; s.a = 24; n = s.a;"),
        ("", "n = vendor::max(1, 2);"),
        ("bool f(int& a) { return ++a; }", ALL_OF.format("[&](int) { return f(n); }")),
        ("", "auto f = [&] { return ++n; };" + ALL_OF.format("[&](int) { return f(); }")),
        ("", ALL_OF.format("[](int& a) { return a = 8; }") + "n = v[0];"),
        (GUARD, "{ G g{[&] { n = 8; }}; n = 2; }"),
        (GUARD, "{ G g; g.f = [&] { n = 8; }; n = 2; }"),
        (GUARD, "{ auto g = std::make_unique<G>([&] { n = 8; }); n = 2; }"),
        ("", "{ vendor::ScopeExit g([&] { n = 8; }); n = 2; }"),
        ("", "vendor::Later([&] { n = 8; }); n = 2; vendor::Now();"),
        ("", "vendor::Keep(&n); n = 2; vendor::Set();"),
        ("", "std::vector<int*> v{&n}; vendor::Keep(v); n = 2; vendor::Set();"),
        ("struct S { bool operator==(int) const { return false; } };"
         "bool operator==(S, S) { return true; }", "if(S{} == S{}) n = 8;"),
        ("struct B { bool operator<(B) const { return false; } }; struct D : B {};"
         "bool operator<(D, D) { return true; }", "if(D{} < D{}) n = 8;"),
        ("struct S { int* p; void Keep(int* a) { p = a; } };", "S s; s.Keep(&n); n = 2; *s.p = 8;"),
        ("struct S { int a; };", "S s{1}; auto m = &S::a; (s.*m) = 8; n = s.a;"),
        (
            "struct S { int a; };",
            "S s{1}; auto& r = s.*member; s.a = 2; r = 8; n = s.a;",
        ),
        ("struct S { int a; };", "S s{1}, *p = &s; auto m = &S::a; (p->*m) = 8; n = s.a;"),
        (
            "struct S { int a; void f(int S::*m) { this->*m = 8; } };",
            "S s{1}; s.f(&S::a); n = s.a;",
        ),
        ("struct S { int a; };", "S s{1}, *p = &s; auto m = &S::a; p->*m += 7; n = s.a;"),
        ("std::function<void()> g;", "g = [&] { n = 8; }; n = 2; g();"),
        ("", "std::map<int, std::function<void()>> m; m[0] = [&] { n = 8; }; n = 2; m[0]();"),
        ("", "auto f = std::bind([](int* p) { *p = 8; }, &n); n = 2; f();"),
        ("", "std::tuple<int&> t{n}; std::get<0>(t) = 8;"),
        ("struct S { int a = 1; }; struct H { S* p; void f() { p->a = 8; } };",
         "S s; H h; h.p = &s; h.f(); n = s.a;"),
        ("struct S { int a = 1; void operator-() { a = 8; } };", "S s; -s; n = s.a;"),
        ("", "auto& r = vendor::Pick(n); n = 2; r = 8;"),
        ("template <class T> void f(T a) { a = 8; }", "f<int&>(n);"),
        ("", "std::vector<bool> v{false}; auto b = v[0]; b = true; if(v[0]) n = 8;"),
        ("struct S { int operator<=>(S) const { return -1; } };", "if(S{} < S{}) n = 8;"),
        ("union U { int a, b; };", "U u{}; u.b = 1; u.a = 8; n = u.b;"),
        ("int f(int a) { switch(a) { { case 1: return 8; } } return 1; }", "n = f(n);"),
    ],
)  # fmt: skip
def test_indirect_write_is_applied_or_makes_value_unknown(before, change):
    result = read_solver(
        f"int n = 1; {change} info.kernel_name += std::to_string(n);", before=before
    )
    certain_names = {launch.kernel for launch in result.launches if not launch.doubt}
    assert certain_names <= {"K8", "K*"}
    assert {launch.kernel for launch in result.launches} & {"K8", "K*"}


def test_read_only_predicate_keeps_values_known():
    build = "int n = 1;" + ALL_OF.format("[&](int a) { return std::abs(a) > n; }")
    assert read_solver(build + "info.kernel_name += std::to_string(n + v[0]);").only.kernel == "K2"


@pytest.mark.parametrize(
    "build",
    [
        'info.kernel_name += "ab" + 1;',
        'std::ostringstream out("abc"); out << "K"; info.kernel_name = out.str();',
        "for(char& c : info.kernel_name) c = 'L';",
    ],
)
def test_kernel_name_from_unsupported_string_operation_is_unresolved(build):
    result = read_solver(build)
    assert result.reasons
    assert all(launch.doubt for launch in result.launches)


HEADER = "#ifdef WIDE\nusing T = long;\n#else\nusing T = int;\n#endif\n"
INCLUDE = '\n#include "t.hpp"\n'


def test_macro_without_any_definition_is_undefined():
    assert read_arg_lists("k(T{});", INCLUDE, solver__t_hpp=HEADER) == {"4"}


@pytest.mark.parametrize(
    ("before", "others"),
    [
        ("\n#define WIDE", {}),
        ('\n#include "first.hpp"', {"solver__first_hpp": "#define WIDE\n"}),
        ("", {"CMakeLists_txt": "target_compile_definitions(MIOpen PRIVATE WIDE)"}),
        ("", {"config.h_in": "#cmakedefine WIDE\n"}),
    ],
)
def test_macro_defined_by_includer_or_build_is_unresolved(before, others):
    assert read_arg_lists("k(T{});", before + INCLUDE, solver__t_hpp=HEADER, **others) is None


def test_cplusplus_macro_follows_cmake_standard():
    before = "\n" + HEADER.replace("ifdef WIDE", "if __cplusplus > 201703L")
    assert read_arg_lists("k(T{});", before) is None
    assert read_arg_lists("k(T{});", before, CMakeLists_txt="set(CMAKE_CXX_STANDARD 20)") == {"8"}


def test_pragma_pack_around_include_is_unresolved():
    before = f"\n#pragma pack(push, 1){INCLUDE}#pragma pack(pop)\n"
    assert read_arg_lists("k(S{});", before, solver__t_hpp="struct S { char a; long b; };") is None


def test_kernel_also_launched_by_unevaluated_code_is_unresolved():
    code = "void Op(const Handle& handle) { auto k = handle.AddKernel(%s); k(1); %s }"
    added = '"", "", "k.cl", "K", {1}, {1}, ""'
    assert read_host(code % (added, "switch(1) { { case 1: Other(k); } }")).reasons
