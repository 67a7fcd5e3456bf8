from tests.helpers.host import read_host

ADD = 'handle.AddKernel("algo", config, "k.cl", {}, {{1}}, {{1}}, "")'


def test_add_kernel_with_direct_call_is_resolved():
    add = ADD.format('"K"')
    result = read_host(f"void Op(const Handle& handle, Data_t y, std::size_t n) {{ {add}(y, n); }}")
    assert result.resolved == {("K", "p 8")}
    assert (result.coverage.sites, result.coverage.solver_sites) == (1, 0)


def test_rank_in_kernel_name_pairs_with_switch_case():
    code = f"""void Op(const Handle& handle, Data_t y, int rank) {{
        KernelInvoke kernel;
        kernel = {ADD.format('"Op" + std::to_string(rank) + "d"')};
        switch(rank) {{ case 1: kernel(y, 1); break; case 2: kernel(y, 1, 2); break; }}
    }}"""
    assert read_host(code).resolved == {("Op1d", "p 4"), ("Op2d", "p 4 4")}


HELPER = f"""void Launch(const Handle& handle, const std::string& name, bool wide, Data_t y) {{
    if(wide) {ADD.format("name")}(y, 1l); else {ADD.format("name")}(y, 1);
}}"""


def test_helper_kernel_names_come_from_callers():
    caller = """void Op(const Handle& handle, Data_t y) {
        Launch(handle, "Wide", true, y);
        Launch(handle, "Narrow", false, y);
    }"""
    assert read_host(HELPER + caller).resolved == {("Wide", "p 8"), ("Narrow", "p 4")}


def test_helper_without_caller_is_not_site():
    assert read_host(HELPER).coverage.sites == 0


def test_kernel_name_unknown_to_all_callers_is_unresolved():
    caller = "void Api(const Handle& handle, std::string name) { Launch(handle, name, true, 0); }"
    result = read_host(HELPER + caller)
    assert {site.kernel_file for site in result.coverage.unresolved} == {"k.cl"}
    assert result.launches == ()
