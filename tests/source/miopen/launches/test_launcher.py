"""A launcher that aligns its arguments in another way leaves its launches unresolved."""

import json

import pytest

from tests.helpers import AFTER_KDB, copy_source, edit_file
from tests.helpers.host import read_solver

LAUNCHER = "src/include/miopen/kernel.hpp"


@pytest.mark.parametrize(
    ("old", "new", "undecided"),
    [
        ("// Each argument", "// Every argument", set()),
        ("alignof(Ts)", "8", {1, 2, 3, 4, 5}),
        ("alignof(Ts)", "2 * alignof(Ts)", {1, 2, 3, 4, 5}),
        ("alignof(Ts)), ...);", "alignof(Ts)), ...); Place(placed, 0ull, 8);", {1, 2, 3, 4, 5}),
        ("private:", "void operator()(int one) const; private:", {1, 2, 3, 4, 5, 6, 7}),
        ("arg, arg.size()", "arg, 4", {6, 7}),
        ("/ alignment * alignment", "/ alignment * alignment + 4", {1, 2, 3, 4, 5, 6, 7}),
        ("const auto end", "alignment *= 2; const auto end", {1, 2, 3, 4, 5, 6, 7}),
    ],
)
def test_launcher_with_changed_layout_makes_rows_undecided(kdbcheck, tmp_path, old, new, undecided):
    source = copy_source(tmp_path / "miopen")
    edit_file(source / LAUNCHER, old, new)
    result = kdbcheck("scan", AFTER_KDB, "--source", source, "--format", "json")
    rows = json.loads(result.stdout)["files"][0]["rows"]
    verdicts = {row["id"]: row["verdict"] for row in rows if row["verdict"] != "compatible"}
    assert verdicts == dict.fromkeys(undecided, "undecided")


PAIRS = """namespace miopen {{
template <class A, class B> struct Two {{
    static constexpr size_t at = (sizeof(A) + {unit} - 1) / {unit} * {unit};
    Two(A a, B b) {{ new(bytes) A(a); new(bytes + at) B(b); }}
    char bytes[at + sizeof(B)];
}};
template <class... Ts> struct Row;
template <class A> struct Row<A> {{ Row(A a) : all(a) {{}} {before} A all; }};
template <class A, class B, class... Ts> struct Row<A, B, Ts...> {{
    Row(A a, B b, Ts... rest) : joined(Two<A, B>(a, b), rest...) {{}}
    Row<Two<A, B>, Ts...> joined;
}};
struct Launcher {{
    template <class... Ts> void operator()(Ts... xs) const {{ Row<Ts...> r{{xs...}}; Send(&r); }}
}};
using KernelInvoke = Launcher;
}}"""


@pytest.mark.parametrize(
    ("unit", "before", "offsets"),
    [
        ("alignof(B)", "", [[0, 4]]),
        ("sizeof(B)", "", [[0, 12]]),
        ("8", "", []),
        ("alignof(B)", "long header;", []),
    ],
)
def test_launcher_with_nested_buffers_is_resolved_only_if_layout_is_known(unit, before, offsets):
    launcher = PAIRS.format(unit=unit, before=before)
    result = read_solver("", "k(1, S{});", "struct S { int a[3]; };", launcher_hpp=launcher)
    assert [[arg.offset for arg in launch.signature.args] for launch in result.launches] == offsets
    assert bool(result.reasons) == (not offsets)


@pytest.mark.parametrize(
    ("unit", "offsets"), [("alignof(B)", [[0, 16]]), ("(alignof(B) < 8 ? alignof(B) : 8)", [])]
)
def test_overaligned_argument_is_resolved_only_if_launcher_aligns_it(unit, offsets):
    launcher, wide = PAIRS.format(unit=unit, before=""), "struct alignas(16) S { int a; };"
    result = read_solver("", "k(1, S{});", wide, launcher_hpp=launcher)
    assert [[arg.offset for arg in launch.signature.args] for launch in result.launches] == offsets
    assert read_solver("", "k(1, 1l);", launcher_hpp=launcher).resolved == {("K", "4 8")}


def test_argument_class_widening_values_is_undecided(kdbcheck, tmp_path):
    source = copy_source(tmp_path / "miopen")
    edit_file(source / "src/include/miopen/op_kernel_args.hpp", "buffer(sizeof(T))", "buffer(8)")
    assert kdbcheck("scan", AFTER_KDB, "--source", source).exit_code == 3
