import subprocess

import pytest

from tests.helpers.host import format_sizes, read_solver
from tests.helpers.tools import require_tool

DECLARATIONS = """
enum class Small : uint8_t { a, b };
enum Plain { first, second };
typedef enum { old_style } old_t;
using Index = unsigned short;
template <class T> struct Box { T held; using type = T; };
template <unsigned N> struct Pick {};
template <> struct Pick<5u> { using type = std::array<size_t, 5>; };
template <int N> struct View { uint64_t stride[N], size[N]; };
struct Mixed { char c; double d; short s; };
struct Base { int b; };
struct Derived : Base { char d; static const int constant = 3; int Get() const { return b; } };
struct Outer { struct { unsigned n; } inner; union Either { int i; double d; } either; };
struct __attribute__((packed)) Tight { char c; int i; };
struct alignas(16) Wide { int i; };
#pragma pack(push, 2)
struct Even { char c; int i; };
#pragma pack(pop)
struct After { char c; int i; };
short Overloaded(int);
long Overloaded(double);
char Overloaded(const std::string&);
template <class T> T Same(T value) { return value; }
template <class T> auto Doubled(T value) { return value + value; }
template <unsigned N> auto Picked() { typename Pick<N>::type made{}; return made; }
inline auto Pair() { return std::make_tuple(1, 2.0); }
namespace a { struct Twin { int x; }; namespace b { struct Twin { long x, y; }; } }
"""
LOCALS = """
    int i = 1; unsigned u = 2; size_t z = 3; float f = 4; bool flag = true; uint8_t byte = 5;
    std::vector<size_t> lengths{1, 2}; int fixed[3] = {}; Outer outer{}; Derived derived{};
    const auto [whole, real] = Pair(); const float* floats = nullptr;
    std::optional<short> maybe = 1; std::unique_ptr<Mixed> owned; Box<Index> box{};
"""
CASES = {
    "1": "4", "1u": "4", "1l": "8", "1ULL": "8", "4294967296": "8", "0xffffffff": "4",
    "1.0": "8", "1.f": "4", "'a'": "1", "true": "1", "nullptr": "p", "&i": "p", "fixed": "p",
    "i + z": "8", "byte + byte": "4", "byte << z": "4", "i * f": "4", "f * 2.0": "8",
    "-byte": "4", "!z": "1", "i < z": "1", "i && z": "1", "flag + flag": "4", "(z) - 1": "8",
    "flag ? i : z": "8", "true ? i : z": "8", "flag ? byte : byte": "1", "flag ? f : i": "4",
    "flag ? floats : nullptr": "p", "floats + 1": "p", "*floats": "4", "floats[z]": "4",
    "static_cast<short>(z)": "2", "(unsigned char)z": "1", "long(i)": "8", "Index{1}": "2",
    "int64_t(i)": "8", "sizeof(i)": "8", "i++": "4", "z += i": "8",
    "Small::b": "1", "second": "4", "old_style": "4", "Derived::constant + 0": "4",
    "lengths[0]": "8", "lengths.size()": "8", "lengths.empty()": "1", "lengths.data()": "p",
    "lengths.back()": "8", "fixed[1]": "4", "whole": "4", "real": "8", "std::get<1>(Pair())": "8",
    "*maybe": "2", "maybe.value_or(0)": "2", "owned.get()": "p", "owned->s": "2",
    "std::max(z, z)": "8", "std::min<int>(z, 1)": "4", "std::ceil(f)": "4", "std::pow(i, 2)": "8",
    "std::abs(byte)": "4", "std::numeric_limits<short>::max()": "2",
    "std::accumulate(lengths.begin(), lengths.end(), 1)": "4",
    "Overloaded(i)": "2", "Overloaded(1.0)": "8", 'Overloaded("s")': "1",
    "Same(byte)": "1", "Same<long>(i)": "8", "Doubled(byte)": "4", "Picked<5>()": "40",
    "[&] { return z; }()": "8", "[]() -> short { return 1; }()": "2",
    "static_cast<decltype(z)>(i)": "8",
    "box.held": "2", "Box<double>::type{}": "8", "derived.Get()": "4", "outer.inner.n": "4",
    "View<3>{}": "48", "Mixed{}": "24", "derived": "8", "outer": "16", "Tight{}": "5",
    "Wide{}": "16", "Even{}": "6", "After{}": "8", "a::Twin{}": "4", "a::b::Twin{}": "16",
}  # fmt: skip


@pytest.mark.parametrize(("expression", "expected"), CASES.items())
def test_argument_size_equals_static_type_size(expression, expected):
    launch = read_solver(invoke=f"{LOCALS} k({expression});", before=DECLARATIONS).only
    assert format_sizes(launch.signature) == expected


def test_size_table_matches_compiler():
    compiler = require_tool("g++", "clang++-19")
    headers = "algorithm array cmath cstdint limits memory numeric optional string tuple vector"
    code = "".join(f"#include <{name}>\n" for name in headers.split()) + DECLARATIONS
    code += """template <size_t N, bool P, class T> void Check(T) {
        static_assert(sizeof(T) == N && (std::is_pointer_v<T> || std::is_null_pointer_v<T>) == P);
    }"""
    code += f"void Test() {{ {LOCALS}"
    for expression, size in CASES.items():
        code += f"Check<{'8, true' if size == 'p' else size + ', false'}>({expression});\n"
    command = [compiler, "-std=c++20", "-fsyntax-only", "-w", "-x", "c++", "-"]
    process = subprocess.run(command, input=code + "}", text=True, capture_output=True, check=False)
    assert process.stderr == ""


@pytest.mark.parametrize(
    ("before", "expression", "reason"),
    [
        ("", "mystery", "`mystery` is not declared"),
        ("", "vendor::Make(1)", "`Make` is not declared"),
        ("", "Vendor{}", "size of `Vendor`"),
        ("Vendor Get();", "Get() + 1", "arithmetic on Vendor"),
        ("", "params.absent", "no known `absent`"),
        ("struct Bits { int a : 3; };", "Bits{}", "layout of `Bits`"),
        ("struct Virtual { virtual void f(); int a; };", "Virtual{}", "layout of `Virtual`"),
        ("short F(int); long F(double);", "F(mystery)", "which overload of `F`"),
        ("\n#if VENDOR\nusing T = int;\n#else\nusing T = long;\n#endif\n", "T{}", "no single"),
        (
            "\n#if V\nstruct S { int a; };\n#else\nstruct S { long a; };\n#endif\n",
            "S{}",
            "no single",
        ),
        ("struct S { int a;\n#if VENDOR\nlong b;\n#endif\n};", "S{}", "layout of `S`"),
    ],
)
def test_argument_of_unknown_type_is_unresolved(before, expression, reason):
    result = read_solver(invoke=f"k(params.x, {expression});", before=before)
    (site,) = result.coverage.unresolved
    assert result.launches == ()
    assert (site.kernel_file, site.kernel) == ("k.cpp", "K")
    assert site.reason.startswith("argument 2")
    assert reason in site.reason


def test_helper_parameter_narrows_argument():
    helper = "void Launch(const KernelInvoke& k, int n) { k(n); }"
    assert read_solver(invoke="Launch(k, params.count);", before=helper).resolved == {("K", "4")}


def test_type_lookup_prefers_nearest_namespace():
    before = "namespace a { struct P { int v; }; } namespace b { struct P { long v; }; }"
    invoke = "using namespace b; k(any.CastTo<a::P>().v, any.CastTo<P>().v);"
    assert read_solver(invoke=invoke, before=before).resolved == {("K", "4 8")}


def test_alias_in_another_source_file_is_ignored():
    result = read_solver(
        invoke="k(Index{});",
        before="\n#include <miopen/index.hpp>\n",
        include__miopen__index_hpp="using Index = short;",
        other_cpp="using Index = long;",
    )
    assert result.resolved == {("K", "2")}
