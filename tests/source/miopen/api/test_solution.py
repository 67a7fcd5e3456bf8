from tests.helpers.host import PROBLEM, make_solver_code, read_host, read_solver

PUSH = 'info.kernel_name = "{}"; result.construction_params.push_back(info);'


def test_launch_records_file_kernel_line_and_solver():
    code = make_solver_code(invoke="k(params.x, params.alpha, static_cast<int>(params.count));")
    launch = read_host(code).only
    assert (launch.kernel_file, launch.kernel, launch.solvers) == ("k.cpp", "K", ("Solver",))
    assert "k(params.x" in code.splitlines()[launch.source.line - 1]
    assert [arg.name for arg in launch.signature.args] == ["x", "alpha", "count"]


def test_computed_kernel_index_follows_conditional_pushes():
    build = f'if(problem.Is2d()) {{ {PUSH.format("Extra")} }} info.kernel_name = "Main";'
    invoke = """int next = 0;
        if(problem.Is2d()) handle.Run(kernels[next++])(params.x);
        handle.Run(kernels[next])(params.x, params.y);"""
    assert read_solver(build, invoke).resolved == {("Extra", "p"), ("Main", "p p")}


def test_build_and_run_loops_pair_kernels_with_launches():
    build = (
        f'for(int i = 0; i < problem.n; ++i) {{ {PUSH.format("Step")} }} info.kernel_name = "Last";'
    )
    invoke = """int at = 0;
        for(size_t left = params.count; left > 1; left /= 2) handle.Run(kernels[at++])(params.x);
        handle.Run(kernels[at])(params.x, params.y);"""
    assert read_solver(build, invoke).resolved == {("Step", "p"), ("Last", "p p")}


def test_loop_counter_in_name_becomes_wildcard():
    build = """for(int i = 0; i < problem.n; ++i) {
        info.kernel_name = "Part" + std::to_string(i);
        result.construction_params.push_back(info);
    } info.kernel_name = "Last";"""
    invoke = "for(const auto& each : kernels) handle.Run(each)(params.x);"
    assert ("Part*", "p") in read_solver(build, invoke).resolved


def test_invoker_branching_on_kernel_name_is_resolved():
    invoke = """for(const auto& each : kernels) {
        if(handle.Run(each).GetName() == "A") handle.Run(each)(1); else handle.Run(each)(1, 2);
    }"""
    result = read_solver(PUSH.format("A") + 'info.kernel_name = "B";', invoke)
    assert result.resolved == {("A", "4"), ("B", "4 4")}


FACTORY = f"""{PROBLEM}
    InvokerFactory MakeFactory(long n);
    Invoker PlainFactory(const std::vector<Kernel>& kernels);
"""


def read_factory_host(factory):
    return read_host(
        f"""#include <miopen/factory.hpp>
        struct S {{ ConvSolution GetSolution(const Context&, const Problem& problem) const {{
            ConvSolution result;
            result.construction_params.push_back({{"", {{}}, {{}}, "k.s", "K"}});
            result.invoker_factory = {factory};
            return result;
        }} }};""",
        include__miopen__factory_hpp=FACTORY,
        invokers_cpp="""#include <miopen/factory.hpp>
        InvokerFactory MakeFactory(long n) { return [n](const std::vector<Kernel>& kernels) {
            return [=](const Handle& h, const AnyInvokeParams&) { h.Run(kernels[0])(n); };
        }; }
        Invoker PlainFactory(const std::vector<Kernel>& kernels) {
            return [=](const Handle& h, const AnyInvokeParams&) { h.Run(kernels[0])(1, 2); };
        }""",
    )


def test_factory_in_another_file_is_resolved():
    launch = read_factory_host("MakeFactory(problem.n)").only
    assert (launch.source.path, launch.signature.bytes) == ("src/invokers.cpp", 8)


def test_factory_as_free_function_is_resolved():
    assert read_factory_host("&PlainFactory").resolved == {("K", "4 4")}


def test_unknown_factory_leaves_kernel_unresolved():
    (site,) = read_factory_host("vendor::Factory()").coverage.unresolved
    assert (site.kernel_file, site.kernel, site.solvers) == ("k.s", "K", ("S",))


def test_inapplicable_problems_have_no_launch():
    code = make_solver_code('info.kernel_name += problem.Is2d() ? "2d" : "3d";').replace(
        "struct Solver {",
        "struct Solver { bool IsApplicable(const Context&, const Problem& p) const"
        " { if(p.rank != 2) return false; return true; }",
    )
    assert read_host(code).resolved == {("K2d", "p")}


def test_applicability_split_on_unrelated_input_excludes_launch():
    code = make_solver_code('info.kernel_name += problem.Is2d() ? "2d" : "3d";').replace(
        "struct Solver {",
        "struct Solver { bool IsApplicable(const Context&, const Problem& p) const {"
        " if(!p.Is2d()) { if(p.n > 0) return false; if(p.n <= 0) return false; } return true; }",
    )
    assert read_host(code).resolved == {("K2d", "p")}


def test_invoker_and_solver_share_descriptor_mode():
    code = make_solver_code(
        'info.kernel_name = problem.pool.mode == Max ? "Max" : "Mean";',
        "if(params.pool.mode == Max) k(params.x, params.y); else k(params.x);",
    )
    code = code.replace("int rank;", "int rank; Pool pool;").replace("int mode;", "Pool pool;")
    result = read_host("enum Mode { Max, Mean }; struct Pool { Mode mode; };" + code)
    assert result.resolved == {("Max", "p p"), ("Mean", "p")}


def test_tuning_config_strings_come_from_solver_table():
    rows = ", ".join(f'{{"fwd", "{("fp16", "fp32")[i % 2]}", {i}}}' for i in range(50))
    before = f"""struct Config {{ std::string direction, precision; int tile; }};
        static const std::vector<Config> table {{{rows}}};"""
    build = """info.kernel_name =
        "gemm_" + config.direction + "_" + config.precision + "_" + std::to_string(config.tile);"""
    code = make_solver_code(build, before=before).replace(
        "& problem)", "& problem, const Config& config)"
    )
    assert read_host(code).resolved == {("gemm_fwd_fp16_*", "p"), ("gemm_fwd_fp32_*", "p")}


def test_solver_forwarding_from_header_uses_config_table():
    header = """struct Config { std::string direction; bool IsValid() const; };
        ConvSolution Build(const Config& config);
        struct S { ConvSolution GetSolution(const Config& config) const { return Build(config); } };
    """
    code = """#include <miopen/solver.hpp>
        static const std::vector<Config> table{{"fwd"}, {"bwd"}};
        bool Config::IsValid() const { return true; }
        ConvSolution Build(const Config& config) {
            ConvSolution result;
            result.construction_params.push_back({"", {}, {}, "k.s", "gemm_" + config.direction});
            result.invoker_factory = [](const std::vector<Kernel>& kernels) {
                return [=](const Handle& h, const AnyInvokeParams&) { h.Run(kernels[0])(1); };
            };
            return result;
        }"""
    result = read_host(code, include__miopen__solver_hpp=header)
    assert result.resolved == {("gemm_fwd", "4"), ("gemm_bwd", "4")}


def test_kernels_passed_by_value_outside_type_dispatch_are_resolved():
    """The shape of the tensor operations since they became solvers."""
    invoke = """using std::begin, std::end;
        visit_float(problem.type, [&](auto as_float) {
            auto alpha = as_float(*(static_cast<const float*>(params.x)));
            if(problem.Is2d()) k(alpha, static_cast<uint32_t>(params.count));
            else k(alpha, static_cast<uint64_t>(params.count));
        });"""
    code = make_solver_code(invoke=invoke).replace("<Kernel>& kernels", "<Kernel> kernels")
    assert {sizes for _, sizes in read_host(code).resolved} == {
        f"{alpha} {count}" for alpha in (1, 2, 4, 8) for count in (4, 8)
    }
