import pytest

from tests.helpers.host import read_host

SOLUTION_FACTORY = """
struct Problem { int rank; };
inline ConvSolution Make(const Problem& problem) {
    ConvSolution result;
    KernelInfo info;
    info.kernel_file = "k.cpp";
    info.kernel_name = "K";
    result.construction_params.push_back(info);
    result.invoker_factory = [](const std::vector<Kernel>& kernels) {
        return [=](const Handle& handle, const AnyInvokeParams&) { handle.Run(kernels[0])(1, 2l); };
    };
    return result;
}
template <class F> int Guard(F f) { try { f(); } catch(...) { return 1; } return 0; }
"""


@pytest.mark.parametrize(
    "entry",
    [
        'extern "C" ConvSolution get(const Problem* p) { return Make(*p); }',
        'extern "C" ConvSolution* get(const Problem* p) { return new ConvSolution(Make(*p)); }',
        'extern "C" void get(const Problem* p, ConvSolution* out) { *out = Make(*p); }',
        'extern "C" { void get(const Problem* p, ConvSolution& out) { out = Make(*p); } }',
        """extern "C" int get(const Problem* p, ConvSolution** out) {
            *out = nullptr;
            return Guard([&] { if(p->rank == 2) *out = new ConvSolution(Make(*p)); });
        }""",
        """extern "C" void get(const Problem*, ConvSolution*&);
        void get(const Problem* p, ConvSolution*& out) { out = new ConvSolution(Make(*p)); }""",
    ],
)
def test_plugin_entry_with_c_linkage_is_resolved(entry):
    result = read_host(SOLUTION_FACTORY + entry)
    assert result.resolved == {("K", "4 8")}
    assert (result.only.solvers, result.only.doubt) == ((), None)


def test_uncalled_function_without_c_linkage_is_no_entry():
    assert (
        read_host(
            SOLUTION_FACTORY + "ConvSolution get(const Problem* p) { return Make(*p); }"
        ).launches
        == ()
    )


def test_plugin_function_that_frees_a_solution_has_no_launch():
    assert (
        read_host('extern "C" void release(ConvSolution* given) { delete given; }').resolved
        == set()
    )


def test_plugin_entry_whose_output_is_overwritten_by_unread_code_is_unresolved():
    entry = (
        'extern "C" void get(const Problem* p, ConvSolution* out) { *out = Make(*p); Edit(out); }'
    )
    result = read_host(SOLUTION_FACTORY + entry)
    assert (result.launches, len(result.reasons)) == ((), 1)
