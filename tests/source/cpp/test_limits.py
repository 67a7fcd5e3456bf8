import pytest

from tests.helpers.host import read_solver

DOUBLING = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))
CHAIN = "".join(f"auto F{n + 1}() {{ return F{n}(); }}" for n in range(100))
TANGLE = " || ".join(f"(a[{n}] && b[{n}])" for n in range(40))


@pytest.mark.parametrize(
    ("before", "invoke", "reason"),
    [
        ("", "k(" + "(" * 5000 + "1" + ")" * 5000 + ");", "nests"),
        ("", "{" * 5000 + "k(1);" + "}" * 5000, "nests"),
        (f"\n#define M0 1 +\n{DOUBLING}", "k(M40 1);", "macro expansion"),
        ("auto F0() { return 1; }" + CHAIN, "k(F100());", "nest"),
        ("auto R(int n) { return R(n + 1); }", "k(R(0));", "recur"),
        ("struct Self { Self inner; };", "k(Self{});", "nests"),
        ("struct Huge { char all[1000000000]; };", "k(Huge{});", "no kernel argument"),
        ("", "again: k(1); goto again;", "goto"),
        (
            "",
            "std::vector<OpKernelArg> v;"
            + "".join(f"if(params.count & {1 << n}) v.push_back(1);" for n in range(30))
            + "k(v);",
            "lists of arguments",
        ),
        (
            "",
            "for(int i = 0; i < 60; ++i) " * 3 + "k(1);",
            "steps to evaluate",
        ),
        (
            "extern bool a[40], b[40];",
            "".join(f"if(a[{n}]) k(1);" for n in range(40)) + f"if({TANGLE}) k(1);",
            "branches apart",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_launch_exceeding_limit_is_unresolved(before, invoke, reason):
    result = read_solver(invoke=invoke, before=before)
    assert result.launches == ()
    assert any(reason in message for message in result.reasons), result.reasons


@pytest.mark.parametrize(
    "before",
    [
        "using A = B; using B = A;",
        "struct A : A {};",
        "struct B; struct A : B {}; struct B : A {};",
    ],
)
def test_self_referential_types_terminate(before):
    assert read_solver(invoke="A a; k(1); a.f();", before=before).resolved == {("K", "4")}


def test_predicate_with_a_large_diagram_becomes_one_unknown():
    # With every `a` ordered before every `b`, its diagram doubles in size with each pair.
    pairs = range(9)
    any_a = " || ".join(f"wide.a[{index}]" for index in pairs)
    any_pair = " || ".join(f"(wide.a[{index}] && wide.b[{index}])" for index in pairs)
    before = f"""struct Wide {{ bool a[9], b[9]; }};
        bool Matches(const Wide& wide) {{ return ({any_a}) && ({any_pair}); }}"""
    invoke = "if(Matches(any.CastTo<Wide>())) k(1); else k(1, 2);"
    result = read_solver(invoke=invoke, before=before)
    assert result.resolved == {("K", "4"), ("K", "4 4")}
    assert all(launch.doubt for launch in result.launches)
