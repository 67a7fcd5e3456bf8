"""Which edits change the digest of a kernel file's code."""

import pytest

from kdbcheck.source.kernels.digests.assembly import compute_assembly_digest
from kdbcheck.source.kernels.digests.c import compute_c_digest

FILES = {
    "a.cpp": """#include "a.hpp"
extern "C" __global__ void k(int* out, int height, int width) { *out = height - STEP(width); }
""",
    "a.hpp": '#define STEP(x) x + +1\nconst char* note = "a b // c";\n',
    "a.s": '.include "a.inc"\nk:\n  s_mov_b32 s0, 1\n  s_endpgm\n',
    "a.inc": "size = 4\n",
}


@pytest.mark.parametrize(
    ("name", "old", "new", "changes"),
    [
        ("a.cpp", "{ *out", "\n{\n    // why\n    * /* so */ out", False),
        ("a.cpp", "height", "rows", False),
        ("a.hpp", "#define STEP(x) ", "// why\n#  define STEP(x) \\\n  ", False),
        ("a.cpp", "int height, int width", "int width, int height", True),
        ("a.cpp", " - ", " + ", True),
        ("a.hpp", "STEP(x)", "STEP (x)", True),
        ("a.hpp", "+ +1", "++1", True),
        ("a.hpp", "1\n", "1 ", True),
        ("a.hpp", "// c", "// d", True),
        ("a.hpp", "a b", "a  b", True),
        ("a.s", "s0, 1\n", "s0,1 ; why\n\n# so\n\t/* and\nso */\n", False),
        ("a.inc", "size = 4\n", "// why\n\nsize=4 ; so", False),
        ("a.s", "s0, 1", "s0, 2", True),
        ("a.inc", "4", "8", True),
    ],
)
def test_code_digest_changes_only_for_semantic_edit(kernel_files, name, old, new, changes):
    kernel_file = "a.s" if name in ("a.s", "a.inc") else "a.cpp"
    before = kernel_files(FILES)[kernel_file]
    after = kernel_files({name: FILES[name].replace(old, new)})[kernel_file]
    assert before.digest != after.digest
    assert (before.code_digest != after.code_digest) == changes


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("int f(int @, int %) { return @ - %; } __kernel void k(int @, int %) { f(@, %); }", False),
        ("#define DEFINE(n) __kernel void k_##n(int @, int %) { f(@, %); }", False),
        ("#define SUB(a, b) a - b\n__kernel void k(int @, int %) { SUB(@, %); }", False),
        ("#define SUB a - b\n__kernel void k(int @, int %) { f(@, %, SUB); }", True),
        ("__kernel void k(int @, int %) { FROM_A_HEADER; }", True),
        ("void f() { if constexpr(n * @) { g(@); } }", True),
        ("void f() { n = 1; while(n & @) { g(@); } }", True),
        ("S::S() : first(0), second(n * @) { g(@); }", True),
        ("void f(int n = m * @) { g(@); }", True),
    ],
)
def test_code_digest_with_swapped_names_changes_unless_parameters(text, changes):
    versions = (text.replace("@", a).replace("%", b) for a, b in ("ab", "ba"))
    assert (len({compute_c_digest(version) for version in versions}) > 1) == changes


@pytest.mark.parametrize(
    ("text", "words", "changes"),
    [
        ("void f(unsigned @) { @ n = 1; }", "int long", True),
        ("void f(const @) { g((@)1); }", "uint ulong", True),
        ("void f(int, struct @) { G(@); }", "Small Large", True),
        ("void f(__private @) { G(@); }", "float2 float4", True),
        ("void f(int* @) { int* @ p; }", "const volatile", True),
        ("void f(Pair<const @, int> p) { G(@); }", "Small Large", True),
        ("void f(Array<n * @, int> p) { g(@); }", "rows columns", True),
        ("void f(CONSTANT @) { @ x; }", "Small Large", True),
        ("void f(CONSTANT @) { @* x; }", "Small Large", True),
        ("void f(CONSTANT @) { return (@)1; }", "Small Large", True),
        ("void f(CONSTANT @) { g(sizeof(@)); }", "Small Large", True),
        ("void f(CONSTANT @) { g<@>(); }", "Small Large", True),
        ("void f(CONSTANT @) { G(@); }", "uint ulong", True),
        ("void f(unsigned @) { g(@); }", "rows columns", False),
        ("void f(const FLOAT @) { if(@) g(@, @ * 2, @ > 1); }", "alpha beta", False),
        ("void f(Pair<int, int> const& @) { @(1); }", "first second", False),
        ("void f(__global T* __restrict @) { @[0] = 1; }", "in out", False),
    ],
)
def test_code_digest_ignores_only_parameter_renames(text, words, changes):
    assert (
        len({compute_c_digest(text.replace("@", token)) for token in words.split()}) > 1
    ) == changes


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("load 1 23", "load 12 3", True),
        ("load\ns_endpgm", "load s_endpgm", True),
        ('.ascii "a b"', '.ascii "ab"', True),
        ('.ascii "a;b"', '.ascii "a;c"', True),
        (".byte ';', 1", ".byte ';', 2", True),
        ("; /*\na = 1\n; */", "; /*\na = 2\n; */", True),
        ("# /*\na = 1", "# /*\na = 2", True),
        ("/* ; */ a = 4 / 1", "/* ; */ a = 4 / 2", True),
        ("a = 4 / 2 ; it's \"so", "a=4/2", False),
        ("/** a\n * b **/ load 1 /* ; */ 2 // c", "\n\n\tload   1 2", False),
        ("label: ; a/b\n\n  # why\n    s_nop 0\n.set a, 1", "label:\ns_nop\t0\n.set\ta,1\n", False),
        ("s_nop 0 /* never closed\n a", "s_nop 0", False),
    ],
)
def test_assembly_digest_ignores_only_comments_and_whitespace(old, new, changes):
    assert (compute_assembly_digest(old) != compute_assembly_digest(new)) == changes


def test_inc_file_digest_uses_language_of_includer(kernel_files):
    files = {"a.cl": '#include "a.inc"', "a.inc": '#include "a.h"\nint a; int b;', "a.h": ""}
    edits = (files, {"a.inc": files["a.inc"].replace("b", "c")}, {"a.h": "#define N 1"})
    assert len({kernel_files(edited_files)["a.cl"].code_digest for edited_files in edits}) == len(
        edits
    )
