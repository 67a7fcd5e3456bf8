import pytest

from kdbcheck.source.cpp.frontend.directives import split_directives
from kdbcheck.source.cpp.frontend.preprocess import Preprocessor
from kdbcheck.source.miopen.profile import MIOPEN
from tests.helpers.host import read_solver


def run_preprocessor(text):
    return Preprocessor(MIOPEN, lambda include_name: {}).preprocess_pieces(split_directives(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#define A 1\nA", "1"),
        ('#define A 1\n"A" BA', '"A" BA'),
        ("#define A 1\n#undef A\nA", "A"),
        ("#define A A + B\n#define B A\nA", "A + A"),
        ("#define F(x, y) y x\nF((1, 2), 3) F", "3 (1, 2) F"),
        ("#define P(x) n_##x #x\n#define Q 1\nP(Q)", 'n_Q "Q"'),
        ("#define V(x, ...) f(__VA_ARGS__)\nV(1, 2, 3)", "f(2, 3)"),
        ("#define lower 2\nlower", "2"),
        ("#if MIOPEN_BACKEND_OPENCL\na\n#elif MIOPEN_BACKEND_HIP\nb\n#else\nc\n#endif", "b"),
        ("#if 0\n#if 1\na\n#else\nb\n#endif\n#endif\nc", "c"),
        ("#ifndef NDEBUG\na\n#endif\nb", "b"),
        ("#define W (2 * 3)\n#if W == 6 && !defined(X)\na\n#endif", "a"),
        ("#if VENDOR && 0\na\n#endif\nb", "b"),
        ('a /* "\n#define b c */ b // \'\n"//"', 'a b "//"'),
        ("#define A 1 /* two\nlines */ + 2\nA", "1 + 2"),
    ],
)
def test_preprocessor_expands_macros_and_conditionals(text, expected):
    assert run_preprocessor(text).split() == expected.split()


def test_preprocessor_preserves_line_numbers():
    text = "/* a\nb */\n#define F(x) \\\n x\n#if 0\nc\n#endif\nF(\n1\n)\nlast"
    assert run_preprocessor(text).splitlines().index("last") == text.splitlines().index("last")


def test_header_macros_declare_locals_and_supply_arguments():
    result = read_solver(
        invoke="LOCALS k(BOTH(a), b);",
        before="\n#include <miopen/m.hpp>\n",
        include__miopen__m_hpp="#define LOCALS int a = 1; long b = 2;\n#define BOTH(x) x, x\n",
    )
    assert result.resolved == {("K", "4 4 8")}


def test_undecided_if_evaluates_both_branches():
    result = read_solver(invoke="\n#if VENDOR > 3\nk(1);\n#else\nk(1, 2);\n#endif\n")
    assert result.resolved == {("K", "4"), ("K", "4 4")}


@pytest.mark.parametrize(
    "invoke",
    [
        "\n#if VENDOR\nint n = 1;\n#else\nlong n = 1;\n#endif\nk(n);",
        "k(1,\n#if VENDOR\n2,\n#endif\n3);",
        "\n#if VENDOR\n#define T int\n#else\n#define T long\n#endif\nk(T{});",
    ],
)
def test_arguments_depending_on_undecided_if_are_unresolved(invoke):
    result = read_solver(invoke=invoke)
    assert result.launches == ()
    assert result.reasons
