import pytest

from kdbcheck.support.cache import Cache
from tests.helpers.host import read_host

TEMPLATE = """
namespace solver {
struct Small { int a; };
struct Large { long a, b; };
template <class T>
struct Copy {
    ConvSolution GetSolution(const Context&, const Problem&) const {
        ConvSolution result;
        KernelInfo info;
        info.kernel_file = "k.cpp";
        info.kernel_name = "K";
        result.construction_params.push_back(info);
        result.invoker_factory = [](const std::vector<Kernel>& kernels) {
            return [=](const Handle& handle, const AnyInvokeParams&) {
                handle.Run(kernels[0])(T{});
            };
        };
        return result;
    }
};
}
"""


def read_template_host(uses, cache=None):
    code = f'#include "copy.hpp"\nnamespace solver {{\n{uses}\n}}'
    return read_host(code, cache, solver__copy_hpp=TEMPLATE)


@pytest.mark.parametrize(
    "use",
    [
        "using Second = Copy<Large>;",
        "typedef ::solver::Copy<solver::Large> Second;",
        "struct Second : Copy<Large> {};",
        "void Use() { Copy<Large>{}; }",
        "void Use() { Register(registry,\n Copy<Large>{}); }",
        "auto List() { return SolverContainer<Other,\n Copy<Large>>{}; }",
        "template <class U> using Alias = Copy<U>;\nusing Second = Alias<Large>;",
        "template <class U> struct Derived : Copy<U> {};\nusing Second = Derived<Large>;",
    ],
)
def test_template_solver_is_resolved_for_each_instance(use):
    result = read_template_host(f"using First = Copy<Small>;\n{use}")
    assert result.resolved == {("K", "4"), ("K", "16")}
    assert {launch.solvers for launch in result.launches} == {("Copy",)}


@pytest.mark.parametrize(
    "use",
    [
        "template <class U> void Use() { Copy<U>{}; }",
        "void Use() { using Large = char; Copy<Large>{}; }",
        "void Use() { using namespace other; Copy<Large>{}; }",
        "using Second = Apply<Copy, Large>;",
    ],
)
def test_template_solver_with_an_unknown_instance_is_unresolved(use):
    (reason,) = read_template_host(f"using First = Copy<Small>;\n{use}").reasons
    assert "`T` is not deduced" in reason


def test_template_solver_with_a_specialised_instance_omits_that_instance():
    uses = "template <> struct Copy<Large> {};\nusing A = Copy<Large>;\nusing B = Copy<Small>;"
    code = TEMPLATE + f"namespace solver {{\n{uses}\n}}"
    assert read_host(code).resolved == {("K", "4")}


def test_template_solver_with_a_new_instance_is_not_read_from_the_cache(tmp_path):
    assert read_template_host("using A = Copy<Small>;", Cache(tmp_path)).resolved == {("K", "4")}
    assert read_template_host("using A = Copy<Large>;", Cache(tmp_path)).resolved == {("K", "16")}
