from kdbcheck.model.contract.launch import Packing
from tests.helpers.host import format_sizes, read_solver

TRIPLE = "struct Triple { int a, b, c; };"


def test_run_with_cooperative_flag_has_cooperative_packing():
    assert (
        read_solver(invoke="handle.Run(kernels[0], true)(1);").only.packing is Packing.COOPERATIVE
    )


def test_struct_of_pointers_lists_its_members():
    launch = read_solver(invoke="k(Both{});", before="struct Both { void* a; void* b; };").only
    assert [(member.offset, member.name) for member in launch.signature.args[0].members] == [
        (0, "a"),
        (8, "b"),
    ]


def test_type_dispatch_yields_one_layout_per_data_type():
    invoke = """visit_float(problem.type, [&](auto as_float) {
        k(*as_float(params.x), as_float(params.y));
    });"""
    sizes = {
        name: format_sizes(launch.signature)
        for launch in read_solver(invoke=invoke).launches
        for name in launch.data_types
    }
    assert sizes == {
        "miopenFloat": "4 p",
        "miopenInt32": "4 p",
        "miopenHalf": "2 p",
        "miopenBFloat16": "2 p",
        "miopenInt8": "1 p",
        "miopenDouble": "8 p",
    }


def test_parameter_pack_is_expanded():
    helper = "template <class... Ts> void Go(const KernelInvoke& k, Ts... all) { k(1, all...); }"
    assert read_solver(invoke="Go(k, params.x, 2.0);", before=helper).resolved == {("K", "4 p 8")}


def test_tree_declaring_own_kernel_type_is_resolved():
    result = read_solver(
        invoke="k(1);", before="struct HIPOCKernel {}; using Kernel = HIPOCKernel;"
    )
    assert result.resolved == {("K", "4")}
