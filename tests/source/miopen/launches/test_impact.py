"""A diff evaluates only what a changed file may affect, and must agree with a full derivation."""

from dataclasses import replace

import pytest

from kdbcheck.source.cpp.frontend.program import Program
from kdbcheck.source.extract import read_launches
from kdbcheck.source.memo import Memo
from kdbcheck.source.miopen.launches import driver
from kdbcheck.source.miopen.launches.impact import have_same_launches
from kdbcheck.source.miopen.profile import MIOPEN
from kdbcheck.support.cache import Cache
from tests.helpers.host import PROBLEM, MemoryTree

HEADER, A, B, THIRD = (
    "src/include/solvers.hpp",
    "src/solver/a.cpp",
    "src/solver/b.cpp",
    "src/third.cpp",
)
INCLUDE = "#include <solvers.hpp>\n"
ENTRY = "ConvSolution GetSolution(const Context&, const Problem&) const;"
NAME_IN_A = 'std::string Name() { return "OLD"; }'


def make_solver_code(name, kernel='"K"', invoke="k(params.x);"):
    return f"""
    ConvSolution {name}::GetSolution(const Context& context, const Problem& problem) const {{
        ConvSolution result;
        KernelInfo info;
        info.kernel_file = "{name}.cpp";
        info.kernel_name = {kernel};
        result.construction_params.push_back(info);
        result.invoker_factory = [=](const std::vector<Kernel>& kernels) {{
            return [=](const Handle& handle, const AnyInvokeParams& any) {{
                const auto& params = any.CastTo<Params>();
                const auto k = handle.Run(kernels.back());
                {invoke}
            }};
        }};
        return result;
    }}
    """


def make_files(header="", a="", third="", own=None, **b):
    """Build two solvers' files. Each test changes `OLD` to `NEW`, which only A's file contains."""
    classes = f"struct A {{ {ENTRY} std::string Part() const; }}; struct B {{ {ENTRY} }};"
    return {
        HEADER: PROBLEM + classes + header,
        A: INCLUDE + a + make_solver_code("A", **(own or {})),
        B: INCLUDE + make_solver_code("B", **b),
        THIRD: INCLUDE + third,
    }


def apply_edit(old):
    new = {path: code.replace("OLD", "NEW") for path, code in old.items()}
    assert [path for path in old if old[path] != new[path]] == [A]
    return new


def derive_all_launches(tree):
    launches, coverage = read_launches(MemoryTree(tree), Cache())
    sites = {(site.kernel_file, site.kernel, site.digest) for site in coverage.unresolved}
    return {replace(launch, source=None) for launch in launches}, sites


def is_proven_unchanged(old, new):
    memo = Memo(Cache())
    return have_same_launches(*(Program(MemoryTree(x), memo, MIOPEN) for x in (old, new)), memo)


def make_override_files(method, base="Base", header=""):
    """Build files where B's unresolved launch may call a method that A's file overrides."""
    return make_files(
        f"struct Base {{ virtual {method}; }}; Base* Get(); {header}",
        f'struct Derived : {base} {{ {method} {{ return f("OLD"); }} }};',
        invoke="Base* base = Get(); k(Unknown(*base, base->Size()));",
    )


def make_shared_helper_files(invoke):
    """Build files where A's file calls a launching helper, which B's invoker may reach too."""
    return make_files(
        "void Launch(const Handle& handle, Kernel kernel);",
        'void Caller(const Handle& handle) { Launch(handle, Find("OLD")); }',
        "void Launch(const Handle& handle, Kernel kernel) { handle.Run(kernel)(1); }",
        invoke=invoke,
    )


RELEVANT_CHANGES = {
    "its own launch": make_files(own={"kernel": '"OLD"'}),
    "its own unresolved launch": make_files(own={"invoke": 'k(Unknown("OLD"));'}),
    "a free function": make_files("std::string Name();", NAME_IN_A, kernel="Name()"),
    "a function that no header declares": make_files("", NAME_IN_A, kernel="Name()"),
    "a method": make_files(a='std::string A::Part() const { return "OLD"; }', kernel="A{}.Part()"),
    "a method, through an alias": make_files(
        "using Other = A;", 'std::string A::Part() const { return "OLD"; }', kernel="Other{}.Part()"
    ),
    "a method of what a header's function returns": make_files(
        "inline A Make() { return {}; }",
        'std::string A::Part() const { return "OLD"; }',
        kernel="Make().Part()",
    ),
    "a method of a field": make_files(
        "struct Holder { A a; };",
        'std::string A::Part() const { return "OLD"; }',
        kernel="Holder{}.a.Part()",
    ),
    "a function, through a third file": make_files(
        "std::string Name(); std::string Outer();",
        NAME_IN_A,
        "std::string Outer() { return Name(); }",
        kernel="Outer()",
    ),
    "a function, through a macro": make_files(
        "std::string Name();\n#define GET(x) x##me()\n", NAME_IN_A, kernel="GET(Na)"
    ),
    "an operator": make_files(
        "struct Tag {}; std::string operator+(Tag, int);",
        'std::string operator+(Tag, int) { return "OLD"; }',
        kernel="Tag{} + 1",
    ),
    "what another's unresolved launch names": make_files(
        "std::string Name();", NAME_IN_A, invoke="k(Unknown(Name()));"
    ),
    "an override that an unresolved launch may call": make_override_files("int Size() const"),
    "an override with brackets in its type": make_override_files(
        "std::function<int(int)> Size() const"
    ),
    "an override of a conversion": make_override_files("operator int() const"),
    "an override through a mixin": make_override_files(
        "int Size() const", "M", "template <class T> struct Mix : T {}; using M = Mix<Base>;"
    ),
    "a method in an unnamed namespace": make_files(
        "namespace { struct S { std::string f(); }; }",
        'namespace { std::string S::f() { return "OLD"; } }',
        kernel="S{}.f()",
    ),
    "a name that ends outside ASCII": make_files(
        "std::string Namé();", NAME_IN_A.replace("Name", "Namé"), kernel="Namé()"
    ),
    "a fragment of a file that another includes": {
        **make_files("std::string Name();", NAME_IN_A),
        "src/solver/c.cpp": INCLUDE + 'static std::string Get() {\n#include "part.inc"\n}',
        "src/solver/part.inc": "int f() { return Name(); }",
        B: '#include "c.cpp"\n' + make_solver_code("B", invoke="k(Unknown(Get()));"),
    },
    "a subclass that inherits another's entry": {
        **make_files(a='struct C : B { std::string Which() const override { return "OLD"; } };'),
        HEADER: f"{PROBLEM} struct A {{ {ENTRY} }};"
        f'struct B {{ {ENTRY} virtual std::string Which() const {{ return "K"; }} }};',
        B: INCLUDE + make_solver_code("B", kernel="Which()"),
    },
    "the name that it gives a launching helper": make_files(
        "void Launch(const Handle& handle, const std::string& name, int n);",
        'void Caller(const Handle& handle) { Launch(handle, "OLD", 1); }',
        "void Launch(const Handle& handle, const std::string& name, int n) {"
        '  handle.AddKernel("a", "n", "t.cl", name, {}, {}, "")(n); }',
    ),
    "the only caller of a site that nothing reaches": make_shared_helper_files("k(params.x);"),
    "a caller of a site that another solver only names": make_shared_helper_files(
        "k(params.x); auto unused = [&] { Launch(handle, kernels.back()); };"
    ),
    "a site of its own that nothing reaches": make_files(
        a='void Launch(const Handle& handle) { handle.Run(Find("OLD"))(1); }',
        third="void Caller(const Handle& handle) { Launch(handle); }",
    ),
    "a call of the runtime": make_files(
        a='void Raw(const Handle& handle) { hipModuleLaunchKernel(Find("OLD")); }'
    ),
    "a file that another includes": {
        **make_files(a='static std::string Name() { return "OLD"; }'),
        B: '#include "a.cpp"\n' + make_solver_code("B", kernel="Name()"),
    },
    "a header that is part of a struct": {
        **make_files(a=NAME_IN_A, invoke="k(Unknown(Outer{}.Get()));"),
        HEADER: make_files()[HEADER]
        + "std::string Name(); struct Outer {\n#include <part.hpp>\n};",
        "src/include/part.hpp": "std::string Get() { return Name(); }",
    },
}
IRRELEVANT_CHANGES = {
    "a private helper": make_files(a='static const char* Note() { return "OLD"; }'),
    "a class of its own": make_files(a='namespace { struct Own { const char* s = "OLD"; }; }'),
    "a function that no launch uses": make_files("std::string Name();", NAME_IN_A),
    "a function whose result a launch drops": make_files(
        "std::string Name();", NAME_IN_A, invoke="Name(); k(params.x);"
    ),
    "beside an unresolved launch": make_files(a=NAME_IN_A, invoke="k(Unknown());"),
    "a caller of a site that another solver reaches": make_shared_helper_files(
        "Launch(handle, kernels.back());"
    ),
    "a namesake of an unresolved launch's class": make_files(
        a='namespace { struct Op { const char* s = "OLD"; }; }',
        third="namespace { struct Op { void Go(const Handle& handle) {"
        '  handle.AddKernel("a", "n", "t.cl", "T", {}, {}, "")(Unknown()); } }; }',
    ),
    "a namesake of another class's virtual method": make_files(
        "struct Base { virtual int Get(); }; struct Other { virtual int Size(); };",
        'struct Derived : Base { int Size() { return f("OLD"); } };',
        invoke="Base* base = Make(); k(Unknown(base->Get(), Other{}.Size()));",
    ),
    "a solver that a list names": make_files(
        "void RunAll();",
        'std::string A::Part() const { return "OLD"; }',
        "void RunAll() { SolverContainer<A, B>{}.Part(); Register(registry, 1, A{}.Part()); }",
        invoke="RunAll(); k(Unknown());",
    ),
}


@pytest.mark.parametrize("old", RELEVANT_CHANGES.values(), ids=RELEVANT_CHANGES)
def test_proof_with_change_affecting_launch_fails(old):
    new = apply_edit(old)
    assert derive_all_launches(old) != derive_all_launches(new)
    assert not is_proven_unchanged(old, new)
    assert not is_proven_unchanged(new, old)


@pytest.mark.parametrize("old", IRRELEVANT_CHANGES.values(), ids=IRRELEVANT_CHANGES)
def test_proof_with_irrelevant_change_succeeds(old):
    new = apply_edit(old)
    assert derive_all_launches(old) == derive_all_launches(new)
    assert is_proven_unchanged(old, new)


def test_proof_with_added_or_removed_solver_fails():
    old = make_files()
    new = {path: code for path, code in old.items() if path != A}
    assert not is_proven_unchanged(old, new)
    assert not is_proven_unchanged(new, old)


CHAIN = 'void L0(const Handle& handle, Kernel k) { handle.Run(k)(1); auto f = "x.cl"; }' + "".join(
    f"void L{n + 1}(const Handle& handle, Kernel k) {{ L{n}(handle, k); }}" for n in range(3)
)
CHAIN += "ConvSolution S::GetSolution() const { Unknown([] { L3(handle, k); L2(handle, k); }); }"


@pytest.mark.parametrize(
    ("old", "added"),
    [
        (make_files(), "namespace miopen { struct KernelInvoke {}; }"),
        (make_files("namespace d { int f(); }", invoke="k(Unknown(d::f()));"), "struct d {};"),
        (make_files(third=CHAIN), "void Top(const Handle& handle) { L3(handle, Find()); }"),
        (
            make_files(
                "struct Base { virtual int Size(); };",
                third="struct D : M { int Size() { return 1; } };",
                invoke="Base* base = Get(); k(Unknown(base->Size()));",
            ),
            "using M = Base;",
        ),
    ],
    ids=["a launcher", "a namespace's namesake", "a far caller", "a base's namesake"],
)
def test_proof_with_unreferenced_file_agrees_with_full_derivation(old, added):
    new = {**old, "src/added.cpp": INCLUDE + added}
    assert (
        is_proven_unchanged(old, new)
        == is_proven_unchanged(new, old)
        == (derive_all_launches(old) == derive_all_launches(new))
    )


def test_proof_with_changed_header_fails():
    assert not is_proven_unchanged(make_files(), make_files("struct Unused {};"))


def test_header_shared_by_both_versions_is_parsed_once():
    memo = Memo(Cache())
    same, other = (
        {**make_files(), "src/include/other.hpp": f"struct {name} {{}};"} for name in ("Old", "New")
    )
    old, new = (Program(MemoryTree(tree), memo, MIOPEN) for tree in (same, other))
    new.share_headers_with(old)
    assert new.units[HEADER].root is old.units[HEADER].root
    assert b"New" in new.units["src/include/other.hpp"].root.text


def test_proof_evaluates_only_changed_solver(monkeypatch):
    evaluated, evaluate = [], driver.evaluate_entry_point

    def record_evaluation(function, *arguments):
        evaluated.append(function.unit.path)
        return evaluate(function, *arguments)

    monkeypatch.setattr(driver, "evaluate_entry_point", record_evaluation)
    old = IRRELEVANT_CHANGES["a private helper"]
    assert is_proven_unchanged(old, apply_edit(old))
    assert evaluated == [A, A]


def test_proof_with_a_new_instance_of_a_template_solver_fails():
    definition = make_solver_code("Generic<T>", invoke="k(T{});").replace("Generic<T>.cpp", "k.cpp")
    header = f"""struct OLD {{ int a; }}; struct NEW {{ long a; }};
        template <class T> struct Generic {{ {ENTRY} }};
        template <class T> {definition}"""
    old = make_files(header, a="using Used = Generic<OLD>;")
    new = {**old, A: old[A].replace("OLD", "NEW")}
    assert derive_all_launches(old) != derive_all_launches(new)
    assert not is_proven_unchanged(old, new)
