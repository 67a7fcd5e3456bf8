import os
import subprocess
import sys

import pytest

from kdbcheck.kdb.codeobject.read import read_binary
from kdbcheck.model.signature import ValueClass
from tests.helpers import copy_source
from tests.helpers.tools import require_tool

CONFIG = """
namespace lib {
enum class mode : int { small, large };
template <int Wide> struct choice {
    static constexpr mode value = static_cast<bool>(Wide) ? mode::large : mode::small;
};
namespace detail {
template <typename Choice> struct config {
    static constexpr auto picked = Choice::value;
    using real = typename std::conditional<picked == mode::large, double, _Float16>::type;
};
}
using config = detail::config<choice<WIDE>>;
}
using settings = lib::config;
"""
# The code before the kernel, the type, and its size and alignment under -DN=3 -DT=short -DWIDE=1.
HIP_TYPES = [
    ("", "unsigned long long int const", 8, 8),
    ("", "bool", 1, 1),
    ("", "const T", 2, 2),
    ("", "const T* __restrict__", 8, 8),
    ("typedef T one, *two;", "two", 8, 8),
    ("typedef unsigned char byte; using alias = byte;", "alias", 1, 1),
    ("struct s { char a; double b; short c[3]; };", "struct s", 24, 8),
    ("typedef struct { int a, *b; } pair;", "pair", 16, 8),
    ("struct s { char a; union { int b; char c[6]; }; struct in { long d; }; };", "s", 12, 4),
    ("struct alignas(16) s { int a; };", "s", 16, 16),
    ("struct __attribute__((aligned(8))) s { int a; };", "s", 8, 8),
    ("struct s { int a;\n#if WIDE\nlong b;\n#endif\n};", "s", 16, 8),
    ("#define FIELDS int a; int b;\nstruct s { FIELDS char c; };", "s", 12, 4),
    ("constexpr int COUNT = 2 * N; struct s { T a[COUNT + 1][2]; };", "s", 28, 2),
    ("enum plain { A, B };", "plain", 4, 4),
    ("enum class tiny : char { A };", "tiny", 1, 1),
    ("namespace a { struct s { long x; }; } struct s { char x; };", "a::s", 8, 8),
    ("namespace a { struct s { long x; }; } using namespace a;", "s", 8, 8),
    ("template <int D> struct view; template <int D> struct view { long a[D], b[D]; };",
     "view<N>", 48, 8),
    ("template <class E, unsigned D = 2> class box { E d[D] = {}; public: static const int S = D;"
     " box() = default; E& operator[](int i) { return d[i]; } int n() const { return D; } };",
     "box<box<T, 5u>>", 20, 2),
    ("struct s { int* p; };", "s", 8, 8),
    ("struct in { int* p[1]; }; struct s { in only; };", "s", 8, 8),
    ("typedef char row[3];", "row", 8, 8),
    ("", "const void __attribute__((address_space(4)))*", 8, 8),
    ("using t = long; namespace n { using u = t; using t = char; }", "n::u", 8, 8),
    ("#define ALIAS(x) using x = char;\nusing t = long; namespace n { ALIAS(t) using u = t; }",
     "n::u", 1, 1),
    ("constexpr int n = 1; struct s { enum { n = 5 }; char a[n]; };", "s", 5, 1),
    ("struct o { template <class A> struct i { A a; }; };"
     " struct s { char c; o::template i<int> m; };", "s", 8, 4),
    ('#define M short\n#pragma push_macro("M")\n#undef M\n#define M long\n#pragma pop_macro("M")',
     "M", 2, 2),
    (CONFIG, "typename settings::real", 8, 8),
]  # fmt: skip
OPENCL_TYPES = [
    ("", "uchar", 1, 1),
    ("", "float3", 16, 16),
    ("", "const global T* restrict", 8, 8),
    ("", "__constant int*", 8, 8),
    ("", "__local float*", 4, 4),
    ("#define P(a, b) a##b\n#define J(a, b) P(a, b)\n", "J(T, 4)", 8, 8),
    ("typedef struct { int a; long b; } pair;", "pair", 16, 8),
]
CASES = [("a.cpp", *case) for case in HIP_TYPES] + [("a.cl", *case) for case in OPENCL_TYPES]
DEFINES = {"N": "3", "T": "short", "WIDE": "1"}
parametrize_types = pytest.mark.parametrize(
    ("name", "before", "kind", "size", "alignment"), CASES, ids=[case[2] for case in CASES]
)


def make_kernel_code(name, before, kind):
    head = "__kernel" if name.endswith(".cl") else 'extern "C" __global__'
    return f"{before}\n{head} void k(char first, {kind} x) {{}}\n"


def read_second_arg(kernel_files, name, before, kind, defines=DEFINES):
    file = kernel_files({name: make_kernel_code(name, before, kind)})[name]
    signature = file.evaluate(defines).kernels["k"].signature
    return signature and signature.args[1]


@parametrize_types
def test_parameter_type_has_expected_size_and_alignment(
    kernel_files, name, before, kind, size, alignment
):
    arg = read_second_arg(kernel_files, name, before, kind)
    assert (arg.name, arg.size, arg.offset) == ("x", size, alignment)


@parametrize_types
def test_type_table_matches_clang(kernel_files, name, before, kind, size, alignment):
    require_tool("clang-19")
    prelude, flags = "", "-x cl -target amdgcn-amd-amdhsa -mcpu=gfx90a"
    if name.endswith(".cpp"):
        flags = "-x hip --cuda-device-only -nogpuinc --offload-arch=gfx90a --no-gpu-bundle-output"
        prelude = """#define __global__ __attribute__((global))
        namespace std { template <bool, class A, class> struct conditional { using type = A; }; }
        """
    command = ["clang-19", *flags.split(), "-nogpulib", "-c", "-o", "-", "-"]
    command += [f"-D{define}={value}" for define, value in DEFINES.items()]
    code = subprocess.check_output(
        command, input=(prelude + make_kernel_code(name, before, kind)).encode()
    )
    built = read_binary(code).objects[0].kernels[0].signature.args[1]
    assert (built.size, built.offset) == (size, alignment)
    assert built.kind is read_second_arg(kernel_files, name, before, kind).kind


@pytest.mark.parametrize(
    ("before", "kind"),
    [
        ("", "from_a_system_header"),
        ("", "UNSET_TYPE"),
        ("", "float3"),
        ("struct s { int a : 3; };", "s"),
        ("struct s {};", "s"),
        ("struct b { int a; }; struct s : b { int c; };", "s"),
        ("struct s { virtual void f(); int a; };", "s"),
        ("struct s { int a; void (*f)(); };", "s"),
        ("struct s { int a; MORE_FIELDS(2); };", "s"),
        ("struct s { char a; alignas(8) int b; };", "s"),
        ("struct s { s again; };", "s"),
        ("struct __attribute__((packed)) s { char a; int b; };", "s"),
        ("struct s { char a; int b; } __attribute__((packed));", "s"),
        ("#pragma pack(1)\nstruct s { char a; int b; };", "s"),
        ("typedef float wide __attribute__((ext_vector_type(4)));", "wide"),
        ("template <int D> struct s { int a; }; template <> struct s<1> { long a; };", "s<1>"),
        ("template <int D> struct s { s<D + 1> a; };", "s<1>"),
        ("template <int D> struct s { int a[D]; };", "s<UNSET>"),
        ("enum big { A = 0x100000000 };", "big"),
        ("#define short long\n", "T"),
        ('_Pragma("pack(1)") struct s { char a; int b; };', "s"),
        ("#pragma ms_struct on\nstruct s { char a; int b; };", "s"),
        ("struct s { char a; [[clang::from_the_future]] int b; };", "s"),
        ("struct s { char a; __typeof__(long) b; };", "s"),
        ("struct s { char a; long (b); };", "s"),
        ("enum [[gnu::packed]] e { A };", "e"),
        ("struct s { int m; };", "int s::*"),
        ("", "int __attribute__((address_space(3)))*"),
        ("#if -1 > 0u\nusing t = char;\n#else\nusing t = long;\n#endif", "t"),
        ("constexpr unsigned char n = 257; struct s { char a[n]; };", "s"),
        ("constexpr float n = 3; struct s { char a[n / 2 > 1 ? 8 : 1]; };", "s"),
        (
            "using t = long; namespace n {\n#if NARROW\nusing t = char;\n#endif\nusing u = t; }",
            "n::u",
        ),
        (
            "namespace n { template <int> struct s { int a; }; }"
            " template <> struct n::s<1> { long a; };",
            "n::s<1>",
        ),
        (
            "template <int> struct s { int a; };\n"
            "#define WIDEN(n) template <> struct s<n> { long a; };\nWIDEN(1)",
            "s<1>",
        ),
    ],
)
def test_unsupported_type_is_unknown(kernel_files, before, kind):
    assert read_second_arg(kernel_files, "a.cpp", before, kind) is None


def test_option_naming_source_type_is_resolved(kernel_files):
    before = "#if WIDE\ntypedef double real;\n#else\ntypedef half real;\n#endif"
    arg = read_second_arg(kernel_files, "a.cpp", before, "T", {"T": "real"})
    assert (arg.size, arg.form) == (2, ValueClass.FLOAT)


def test_aliases_of_option_types_are_resolved(kernel_files, takes):
    text = "typedef A first; typedef B second; __kernel void k(first a, second b) {}"
    assert takes(kernel_files({"a.cl": text})["a.cl"], A="char", B="long") == {"k": "a@0:1 b@8:8"}


def test_struct_uses_macros_at_its_definition(kernel_files):
    before = """#define SIZE 2
    template <class E> struct early { E a[SIZE]; };
    #undef SIZE
    #define SIZE 5
    struct late { char a[SIZE]; };"""
    assert read_second_arg(kernel_files, "a.cpp", before, "early<late>").size == 10


@pytest.mark.parametrize(
    ("kind", "size"),
    [("std::array<T, N>", 6), ("std::conditional_t<(N > 2), std::uint64_t, char>", 8)],
)
def test_standard_library_templates_have_expected_size(kernel_files, kind, size):
    assert read_second_arg(kernel_files, "a.cpp", "", kind).size == size


def test_template_selected_type_follows_options(kernel_files):
    assert read_second_arg(kernel_files, "a.cpp", CONFIG, "settings::real", {"WIDE": "0"}).size == 2


def test_contract_is_independent_of_python_hash_seed(tmp_path):
    source = copy_source(tmp_path / "miopen")
    aliases = "typedef int one, two, three, four, five, six;\n"
    (source / "src/kernels/extra.cl").write_text(aliases + "__kernel void K(CHOSEN value) {}\n")
    command = [sys.executable, "-m", "kdbcheck", "contract", "--source", source, "--no-cache"]
    outputs = {
        subprocess.check_output(
            [*command, "--format", "json"], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1


def test_struct_parameter_lists_its_members(kernel_files):
    before = "struct pair { int* p; float w; }; struct s { T size[N][2]; pair of[2]; };"
    fields = read_second_arg(kernel_files, "a.cpp", before, "s").fields
    assert [(field.name, field.offset, field.size, field.count) for field in fields] == [
        ("size", 0, 2, 6),
        ("of[0].p", 16, 8, 1),
        ("of[0].w", 24, 4, 1),
        ("of[1].p", 32, 8, 1),
        ("of[1].w", 40, 4, 1),
    ]
    assert fields[2].form is ValueClass.FLOAT


@pytest.mark.parametrize(
    "text",
    [
        'extern "C" __global__ void k(int) asm("other"); extern "C" __global__ void k(int a) {}',
        '#pragma redefine_extname k other\nextern "C" __global__ void k(int a) {}',
        'extern "C" { extern "C++" __global__ void k(int a) {} }',
        'extern "C" inline __global__ void k(int a) {}',
    ],
)
def test_kernel_with_possibly_different_symbol_name_is_unknown(kernel_files, text):
    kernel_set = kernel_files({"a.cpp": text})["a.cpp"].evaluate({})
    assert (kernel_set.kernels, kernel_set.complete) == ({}, False)


def test_kernel_marked_with_global_attribute_is_found(kernel_files, takes):
    text = 'extern "C" __attribute__((global)) void k(int a) {}'
    assert takes(kernel_files({"a.cpp": text})["a.cpp"]) == {"k": "a@0:4"}
