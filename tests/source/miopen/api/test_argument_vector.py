import pytest

from kdbcheck.model.contract.launch import Packing
from tests.helpers.host import read_solver

START = "std::vector<OpKernelArg> args; args.emplace_back(0); args.push_back(problem.n);"


def test_vector_placeholder_replaced_before_launch_uses_new_value():
    launch = read_solver(START, "args[0] = OpKernelArg(params.x); k(args);").only
    assert [(arg.offset, arg.size, arg.name) for arg in launch.signature.args] == [
        (0, 8, "x"),
        (8, 4, "n"),
    ]
    assert launch.packing is Packing.VECTOR


def test_vector_with_conditional_element_yields_two_layouts():
    result = read_solver(START + "if(problem.Is2d()) args.emplace_back(1.0);", "k(args);")
    assert result.resolved == {("K", "4 4"), ("K", "4 4 8")}


def test_vector_from_helper_modified_through_reference_is_resolved():
    helper = "std::vector<OpKernelArg> Make(int n) { return {0, n}; }"
    build = "std::vector<std::vector<OpKernelArg>> all; all.emplace_back(Make(problem.n));"
    assert read_solver(
        build, "auto& args = all[0]; args[0] = params.y; k(args);", helper
    ).resolved == {("K", "p 4")}


def test_vector_element_is_aligned_to_its_size():
    launch = read_solver(
        START + "args.emplace_back('a'); args.emplace_back(0, 6);", "k(args);"
    ).only
    assert [(arg.offset, arg.size) for arg in launch.signature.args][2:] == [(8, 1), (12, 6)]


@pytest.mark.parametrize(
    "change",
    [
        "vendor::Extend(args);",
        "std::reverse(args.begin(), args.end());",
        "std::reverse(args.rbegin(), args.rend());",
        "args.resize(1, 0);",
        "for(int i = 0; i < problem.n; ++i) args.emplace_back(i);",
        "while(vendor::More()) args.emplace_back(1);",
    ],
)
def test_vector_with_unsupported_mutation_is_unresolved(change):
    result = read_solver(START + change, "k(args);")
    assert result.launches == ()
    assert [site.kernel_file for site in result.coverage.unresolved] == ["k.cpp"]
