import pytest

from kdbcheck.source.miopen.launches import driver
from kdbcheck.support.cache import Cache
from tests.helpers.host import make_solver_code, read_host, read_solver


def test_unreached_site_is_counted():
    helper = "void Hidden(const Handle& h, Kernel kernel) { h.Run(kernel)(1); }"
    result = read_solver(invoke="k(1); vendor::Later(&Hidden);", before=helper)
    assert (result.coverage.sites, result.coverage.resolved) == (2, 1)
    assert result.coverage.unresolved[0].kernel_file == "k.cpp"  # all that its caller names


@pytest.mark.parametrize(
    "dead",
    [
        "\n#if MIOPEN_BACKEND_OPENCL\nk(1, 2);\n#endif\n",
        "if(false) k(1, 2);",
        "if(problem.n > 2 && problem.n < 2) k(1, 2);",
        "return; k(1, 2);",
    ],
)
def test_dead_code_is_not_site(dead):
    result = read_solver(invoke="k(1);" + dead)
    assert result.resolved == {("K", "4")}
    assert result.coverage.sites == 1


def test_unresolved_site_digest_changes_with_its_code():
    def compute_digest(invoke):
        return read_solver(invoke=invoke).coverage.unresolved[0].digest

    assert compute_digest("k(mystery);") == compute_digest("\n\n  k( mystery ); // moved\n")
    assert compute_digest("k(mystery);") != compute_digest("k(mystery, 1);")


HEADER = "include__miopen__index_hpp"
USES_HEADER = make_solver_code(
    invoke="k(Index{}, Size());", before="\n#include <miopen/index.hpp>\n"
)


def test_cached_run_skips_unchanged_functions(tmp_path, monkeypatch):
    files = {HEADER: "using Index = int; long Size();"}
    first = read_host(USES_HEADER, Cache(tmp_path), **files, other_cpp="int A();")
    monkeypatch.delattr(driver, "evaluate_entry_point")
    assert read_host(USES_HEADER, Cache(tmp_path), **files, other_cpp="int B();") == first


def test_cached_run_ignores_same_alias_in_another_file(tmp_path, monkeypatch):
    code = make_solver_code(invoke="k(Index{});", before="using Index = short;")
    first = read_host(code, Cache(tmp_path), other_cpp="using Index = int;")
    monkeypatch.delattr(driver, "evaluate_entry_point")
    assert read_host(code, Cache(tmp_path), other_cpp="using Index = long;") == first


def test_cache_is_invalidated_by_alias_in_helper_file(tmp_path):
    code = make_solver_code(invoke="Go(k);", before="void Go(KernelInvoke k);")
    for index, expected in (("int", "4"), ("short", "2")):
        helper = f"using Index = {index}; void Go(KernelInvoke k) {{ k(Index{{}}); }}"
        assert read_host(code, Cache(tmp_path), helper_cpp=helper).resolved == {("K", expected)}


def test_cache_is_invalidated_by_header_change(tmp_path):
    for index, expected in (("int", "4 8"), ("short", "2 8"), ("int", "4 8")):
        files = {HEADER: f"using Index = {index}; long Size();"}
        assert read_host(USES_HEADER, Cache(tmp_path), **files).resolved == {("K", expected)}


def test_cache_is_invalidated_by_new_definition(tmp_path):
    code = make_solver_code("info.kernel_name = Name();", before="std::string Name();")
    assert read_host(code, Cache(tmp_path)).launches == ()
    defined = read_host(code, Cache(tmp_path), name_cpp='std::string Name() { return "N"; }')
    assert defined.resolved == {("N", "p")}


def test_equal_files_at_two_paths_keep_own_sites(tmp_path):
    result = read_host(make_solver_code(), Cache(tmp_path), solver__two_cpp=make_solver_code())
    assert {launch.source.path for launch in result.launches} == {
        "src/solver/one.cpp",
        "src/solver/two.cpp",
    }


def test_parallel_evaluation_equals_serial_evaluation(monkeypatch):
    files = {
        f"solver__s{n}_cpp": f"namespace n{n} {{ "
        f"{make_solver_code(invoke=f'k(Params{{}}, {n});')} }}"
        for n in range(20)
    }
    results = []
    for count in (1, 2):
        monkeypatch.setattr(
            "kdbcheck.support.forking.count_usable_cores", lambda count=count: count
        )
        results.append(read_host("", **files))
    assert results[0] == results[1]
    assert results[0].coverage.resolved == 20
