"""Launches that are split over functions or classes, or lost to broken code, are not dropped."""

import random
import re

import pytest

from kdbcheck.support.cache import Cache
from tests.helpers.host import make_solver_code, read_host

ADD = 'handle.AddKernel("algorithm", "key", "k.cpp", "K", {}, {}, "")'


def make_solution_method(name='"K"', launch="k(1);", result="ConvSolution"):
    return f"""{result} GetSolution(const Context&, const Problem&) const {{
        miopen::solver::ConvSolution made;
        made.construction_params.push_back({{"", {{}}, {{}}, "k.cpp", {name}}});
        made.invoker_factory = [=](const std::vector<Kernel>& kernels) {{
            return [=](const Handle& handle, const AnyInvokeParams&) {{
                const auto k = handle.Run(kernels[0]);
                {launch}
            }};
        }};
        return made;
    }}"""


@pytest.mark.parametrize(
    ("helper", "call"),
    [
        (f"auto f(const Handle& handle) {{ return {ADD}; }}", "f(handle)(1);"),
        ("template <class K> void f(K k) { k(1); }", f"f({ADD});"),
        ("", f"std::apply({ADD}, std::make_tuple(1));"),
        (f"template <class T> void f(Handle& handle, T t) {{ {ADD}(t); }}", "f(handle, 1);"),
        (
            f"template <class... T> void f(Handle& handle, T... t) {{ {ADD}(t...); }}",
            "f(handle, 1);",
        ),
        (
            f"void f(Handle& handle, std::vector<OpKernelArg> a) {{ {ADD}(a); }}",
            "f(handle, {OpKernelArg(1)});",
        ),
    ],
)
def test_launch_split_over_two_functions_is_resolved(helper, call):
    assert read_host(f"{helper} void Outer(Handle& handle) {{ {call} }}").resolved == {("K", "4")}


def test_solver_with_deduced_return_type_is_resolved():
    assert read_host(f"struct S {{ {make_solution_method(result='auto')} }};").resolved == {
        ("K", "4")
    }


@pytest.mark.parametrize(("body", "expected"), [("= 0;", "B"), ('{ return "A"; }', "AB")])
def test_solver_overriding_kernel_name_is_resolved(body, expected):
    result = read_host(f"""
        struct Base {{ virtual std::string Name() const {body} {make_solution_method("Name()")} }};
        struct Heir : Base {{ std::string Name() const override {{ return "B"; }} }};
    """)
    assert result.resolved == {(name, "4") for name in expected}


def test_crtp_solver_is_resolved():
    result = read_host(f"""
        template <class D> struct Base {{ {make_solution_method("D::Name()")} }};
        struct Heir : Base<Heir> {{ static std::string Name() {{ return "B"; }} }};
    """)
    assert result.resolved == {("B", "4")}


def test_cache_is_invalidated_by_new_subclass_in_another_file(tmp_path):
    launch = "virtual void Go(KernelInvoke k) const { k(1); }"
    base = f"struct Base {{ {launch} {make_solution_method(launch='Go(k);')} }};"
    subclass = """#include "base.hpp"
        struct Heir : Base { void Go(KernelInvoke k) const override { k(1.0); } };"""
    assert read_host("", Cache(tmp_path), solver__base_hpp=base).resolved == {("K", "4")}
    assert read_host(subclass, Cache(tmp_path), solver__base_hpp=base).resolved == {
        ("K", "4"),
        ("K", "8"),
    }


@pytest.mark.parametrize(
    "code",
    [
        f"struct UNKNOWN_MACRO S final : Base {{ {make_solution_method()} }};",
        f"void f(Handle& handle) {{ if(open) {{ {ADD}(1);",
        f"const auto f = [](Handle& handle) {{ {ADD}(1); }};",
        f"void Open() {{ struct S {{ {make_solution_method()} }};",
    ],
)
def test_launch_outside_parsed_function_is_unresolved(code):
    (site,) = read_host(code).coverage.unresolved
    assert (site.reason, site.kernel_file) == ("it stands in no function that parses", None)


def test_mutated_code_never_raises():
    valid_code = make_solver_code(
        invoke="std::vector<OpKernelArg> a; a.insert(a.end(), {1, 1.0}); k(a);"
    )
    tokens, rng = re.findall(r'"[^"]*"|\w+|\s+|.', valid_code), random.Random(1)
    seen = set()
    for _ in range(60):
        mutated_tokens = list(tokens)
        for _ in range(3):
            mutated_tokens[rng.randrange(len(tokens))] = rng.choice(["", *tokens])
        seen.add(bool(read_host("".join(mutated_tokens)).reasons))
    assert seen == {True, False}


def test_solver_truncated_by_stray_brace_is_unresolved():
    assert read_host(make_solver_code(invoke="= k; }(1);")).reasons != []


def test_method_named_like_handle_method_is_not_evaluated():
    assert read_host("void f(Solution& s) { s.GetKernels(); goto end; end:; }").reasons == []
