import pytest

from tests.helpers.host import read_kernel_names, read_solver


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        ('info.kernel_name = "A" "B";', {"AB"}),
        ('info.kernel_name += problem.Is2d() ? "2d" : "3d";', {"K2d", "K3d"}),
        ('info.kernel_name += std::to_string(problem.n) + "d";', {"K*d"}),
        ('if(problem.n < 1 || problem.n > 2) MIOPEN_THROW("no");'
         "info.kernel_name += std::to_string(problem.n);", {"K1", "K2"}),
        ("std::ostringstream s; s << \"A\" << 4 << '_' << 2 * 8; info.kernel_name = s.str();",
         {"A4_16"}),
        ('std::string s("A"); s.append("B").append("C"); info.kernel_name = s;', {"ABC"}),
        ('for(int i = 0; i < 3; ++i) info.kernel_name += std::to_string(i);', {"K012"}),
        ('for(auto s : {"a", "b"}) info.kernel_name += s;', {"Kab"}),
        ('int i = 0; do { info.kernel_name += "x"; } while(++i < 2);', {"Kxx"}),
        ('switch(problem.n) { case 1: info.kernel_name += "a"; case 2: info.kernel_name += "b";'
         ' break; default: info.kernel_name += "c"; }', {"Kab", "Kb", "Kc"}),
        ('auto& name = info.kernel_name; name = "R";', {"R"}),
        ('auto copy = info; copy.kernel_name = "C";', {"K"}),
        ('auto* p = &info; p->kernel_name = "P";', {"P"}),
        ('auto late = [&] { return info.kernel_name; };'
         ' auto early = [=] { return info.kernel_name; };'
         ' info.kernel_name = "L"; info.kernel_name = early() + late();', {"KL"}),
        ('if(problem.n > 5) { if(problem.n < 3) info.kernel_name = "Never"; }', {"K"}),
        ('if(problem.Is2d()) { if(problem.rank != 2) info.kernel_name = "Never"; }', {"K"}),
        ('info.kernel_name = problem.Is2d() ? "flat_" + std::to_string(problem.n) : "deep";'
         ' if(info.kernel_name.find("flat") == 0) info.kernel_name += "!";', {"flat_*!", "deep"}),
        ('info.kernel_name = problem.Is2d() ? "a_x" : "b_y";'
         ' if(info.kernel_name.find("_x") != std::string::npos) info.kernel_name += "!";'
         ' if(StartsWith(info.kernel_name, "b_")) info.kernel_name += "?";', {"a_x!", "b_y[?]"}),
        ("std::optional<int> set = 2, unset;"
         ' if(set == 2 && set != 3 && unset == std::nullopt) info.kernel_name = "Yes";', {"Yes"}),
        ('info = KernelInfo{"", {1}, {1}, "k.cpp", "Braced"};', {"Braced"}),
        ('info.kernel_name = "a[1]?";', {"a[[]1][?]"}),
        ('static const char* const table[] = {"A", "B"};'
         " info.kernel_name = table[problem.Is2d() ? 0 : 1];", {"A", "B"}),
        ('const std::map<int, std::string> table{{1, "A"}, {2, "B"}};'
         " info.kernel_name = table.at(problem.n);", {"A", "B"}),
    ],
)  # fmt: skip
def test_kernel_name_built_inline_is_resolved(build, expected):
    assert read_kernel_names(build) == expected


@pytest.mark.parametrize(
    ("before", "build", "expected"),
    [
        ('void Add(std::string& s) { s += "x"; }', "Add(info.kernel_name);", {"Kx"}),
        ('void Add(std::string s) { s += "x"; }', "Add(info.kernel_name);", {"K"}),
        ('void Set(KernelInfo* i) { i->kernel_name = "P"; }', "Set(&info);", {"P"}),
        ('auto Find() { return std::make_tuple(1, std::string("T")); }',
         "std::tie(std::ignore, info.kernel_name) = Find();", {"T"}),
        ('std::string Of(int n, const char* s = "D") { if(n == 1) return "One"; return s; }',
         "info.kernel_name = Of(problem.n);", {"One", "D"}),
        ('struct N { N(int r) : rank(r) {} void Make() { name = "N" + std::to_string(rank); }'
         " std::string name; int rank; };", "N n(4); n.Make(); info.kernel_name = n.name;", {"N4"}),
        ('template <int R> struct T { static std::string Name(); };'
         ' template <int Q> std::string T<Q>::Name() { return "T" + std::to_string(Q); }',
         "info.kernel_name = T<7>::Name();", {"T7"}),
        ('template <class T> std::string Of() { return "any"; }'
         ' template <> std::string Of<int>() { return "int"; }',
         "info.kernel_name = Of<int>() + Of<long>();", {"intany"}),
    ],
)  # fmt: skip
def test_kernel_name_built_by_helper_is_resolved(before, build, expected):
    assert read_kernel_names(build, before) == expected


@pytest.mark.parametrize(
    ("before", "build"),
    [
        ("", "vendor::Rename(info.kernel_name);"),
        ("", "vendor::Rename(&info.kernel_name);"),
        ("void Rename(std::string&);", "Rename(info.kernel_name);"),
        ("", "info.kernel_name.erase(0, 1);"),
        ("", "info.kernel_name[0] = 'J';"),
        ("", 'vendor::Each([&](int) { info.kernel_name += "x"; });'),
        ("", 'info.kernel_name = "igemm_" + vendor::Direction();'),
        ('struct B { virtual std::string Name() const { return "B"; } }; const B& Any();',
         "info.kernel_name = Any().Name();"),
        ("std::string& NameOf(KernelInfo& i) { Log(); return i.kernel_name; }",
         'NameOf(info) = "R";'),
    ],
)  # fmt: skip
def test_kernel_name_possibly_modified_is_unresolved(before, build):
    result = read_solver(build, before=before)
    assert result.launches == ()
    assert result.coverage.resolved == 0
    assert result.reasons


def test_shared_condition_pairs_name_with_arguments():
    result = read_solver(
        'info.kernel_file = problem.n > 1 ? "a.s" : "b.s";'
        'const bool is_a = info.kernel_file == "a.s";'
        'info.kernel_name = problem.n >= 2 ? "A" : "B";',
        "if(is_a) k(params.x); else k(params.x, 1);",
    )
    assert result.resolved == {("A", "p"), ("B", "p 4")}


def test_kernel_names_over_limit_become_pattern():
    build = "".join(f'info.kernel_name += problem.n & {1 << i} ? "a" : "b";' for i in range(20))
    kernel_names = read_kernel_names(build)
    assert len(kernel_names) <= 128
    assert all(name.endswith("*") for name in kernel_names)


def test_kernel_name_extended_in_unbounded_loop_is_unresolved():
    result = read_solver('for(int i = 0; i < problem.n; ++i) info.kernel_name += "x";')
    assert [site.kernel for site in result.coverage.unresolved] == ["K*"]
