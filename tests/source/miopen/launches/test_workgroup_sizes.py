import pytest

from kdbcheck.model.signature.fields import list_scalars
from tests.helpers.host import read_host, read_solver


@pytest.mark.parametrize(
    ("build", "sizes"),
    [
        ("info.l_wk = {64, 4, 1};", (256,)),
        ("info.l_wk.push_back(8); if(problem.Is2d()) info.l_wk.push_back(8);", (8, 64)),
        ("const size_t n = problem.Is2d() ? 128 : 1024; info.l_wk = {n / 2, 2};", (128, 1024)),
        ("info.l_wk = {problem.Is2d() ? 64 : problem.n, 1, 1};", ()),
        ("info.l_wk = Elsewhere();", ()),
        ("", ()),
    ],
)
def test_workgroup_sizes_are_all_known_or_empty(build, sizes):
    assert read_solver(build).only.work_group_sizes == sizes


def test_workgroup_size_pairs_with_name_and_options_of_its_path():
    result = read_solver("""
        info.l_wk = {64};
        if(problem.Is2d()) { info.kernel_name = "L"; info.l_wk = {128}; }
        else if(problem.n > 9) { info.comp_options = "-DWIDE=1"; info.l_wk = {512}; }
    """)
    sizes = {(x.kernel, len(x.options.defines)): x.work_group_sizes for x in result.launches}
    assert sizes == {("K", 0): (64,), ("L", 0): (128,), ("K", 1): (512,)}


def test_workgroup_size_set_by_invoker_overrides_solver():
    invoke = "auto other = k; other.SetLocalDims(2, 3, 4); other(params.x);"
    assert read_solver("info.l_wk = {64};", invoke).only.work_group_sizes == (24,)


def test_cached_kernel_keeps_workgroup_size_of_add_kernel():
    result = read_host("""void Op(const Handle& handle, Data_t y) {
        auto&& kernels = handle.GetKernels("a", "b");
        if(!kernels.empty()) kernels.front()(y);
        else handle.AddKernel("a", "b", "k.cl", "K", {16, 2}, {1}, "")(y);
    }""")
    assert [launch.work_group_sizes for launch in result.launches] == [(32,), (32,)]


def test_struct_argument_lists_members_and_union_does_not():
    before = "struct View { uint64_t stride[2]; float scale; }; union Both { int a; float b; };"
    _, view, both = read_solver("", "k(params.x, View{}, Both{});", before).only.signature.args
    members = [
        (member.name, member.offset, member.size, member.form.value)
        for member in list_scalars(view)
    ]
    assert members == [
        ("stride[0]", 8, 8, "integer"),
        ("stride[1]", 16, 8, "integer"),
        ("scale", 24, 4, "float"),
    ]
    assert list_scalars(both) == ()
