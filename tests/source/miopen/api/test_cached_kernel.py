import pytest

from tests.helpers.host import read_host


@pytest.mark.parametrize("stored_under", ["algo", "another spelling"])
def test_cached_branch_pairs_with_sibling_add_kernel(stored_under):
    result = read_host(f"""void Op(const Handle& handle, Data_t y) {{
        auto&& kernels = handle.GetKernels("algo", config);
        if(!kernels.empty()) kernels.front()(y);
        else handle.AddKernel("{stored_under}", config, "k.cl", "K", l, g, "")(y, 1);
    }}""")
    assert result.resolved == {("K", "p"), ("K", "p 4")}


def test_cached_branches_pair_with_own_kernels():
    result = read_host("""void Op(const Handle& handle, Data_t y, bool lite) {
        auto&& kernels = handle.GetKernels(lite ? "lite" : "full", config);
        if(!kernels.empty()) {
            auto kernel = kernels.front();
            if(lite) kernel(y); else kernel(y, y);
            return;
        }
        if(lite) handle.AddKernel("lite", config, "k.cl", "Lite", l, g, "")(y);
        else handle.AddKernel("full", config, "k.cl", "Full", l, g, "")(y, y);
    }""")
    assert result.resolved == {("Lite", "p"), ("Full", "p p")}
    assert result.coverage.resolved == 4


def test_cache_index_distinguishes_kernels_of_one_key():
    result = read_host("""void Op(const Handle& handle, Data_t y) {
        auto&& kernels = handle.GetKernels("algo", config);
        if(!kernels.empty()) { kernels[0](y); kernels[1](y, y); return; }
        handle.AddKernel("algo", config, "k.cl", "First", l, g, "", 0)(y);
        handle.AddKernel("algo", config, "k.cl", "Second", l, g, "", 1)(y, y);
    }""")
    assert result.resolved == {("First", "p"), ("Second", "p p")}
