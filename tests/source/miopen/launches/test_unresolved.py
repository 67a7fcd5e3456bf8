import pytest

from tests.helpers.host import read_host, read_solver

HEADER = """
using Index = unsigned;
using Other = int;
struct Shape { Index Rows() const; int Columns() const { return 1; } int rows; };
"""
BODY = '#include "shape.hpp"\nIndex Shape::Rows() const { return rows; }\nint Apart() { return 1; }'


def compute_site_digest(old="", new=""):
    texts = {"solver__shape_hpp": HEADER, "solver__shape_cpp": BODY}
    assert any(old in file_text for file_text in texts.values())
    others = {name: text.replace(old, new) for name, text in texts.items()}
    invoke = "k(vendor::Wrap(Shape{}.Rows()));"
    (site,) = read_solver("", invoke, '\n#include "shape.hpp"\n', **others).coverage.unresolved
    return site.digest


@pytest.mark.parametrize(
    ("old", "new"),
    [("= unsigned", "= long"), ("return rows", "return 2 * rows"), ("int rows", "long rows")],
)
def test_site_digest_covers_dependencies(old, new):
    assert compute_site_digest(old, new) != compute_site_digest()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Other = int", "Other = long"),
        ("return 1;", "return 2;"),
        ("int rows;", "int  rows; // how many\n void Added();"),
    ],
)
def test_site_digest_ignores_unrelated_code(old, new):
    assert compute_site_digest(old, new) == compute_site_digest()


def test_direct_runtime_call_is_site_with_unknown_file():
    result = read_host(
        'void Op(hipFunction_t f) { Load("k.cl"); hipModuleLaunchKernel(f, 1, 1, 1); }'
    )
    assert [site.kernel_file for site in result.coverage.unresolved] == [None]


def test_launcher_runtime_call_is_not_site():
    result = read_host("""namespace miopen {
        struct KernelInvoke { void run() const; };
        static void Submit() { hipExtModuleLaunchKernel(0); }
        void KernelInvoke::run() const { Submit(); hipModuleLaunchCooperativeKernel(0); }
    }""")
    assert result.coverage.sites == 0


def get_unresolved_files(result):
    return {site.kernel_file for site in result.coverage.unresolved}


STORES = "void Compile(const Handle& h) { h.AddKernel(key, key, file, key, {1}, {1}, key); }"


@pytest.mark.parametrize(
    ("methods", "files"),
    [
        (STORES, {"*a.cl", "*wino_*.s"}),
        (STORES + "void Far() { file = Elsewhere(); }", {"*a.cl", "*wino_*.s", "*c.cl"}),
        (STORES + "void Far() { file = Names{}.Get(); }", {"*a.cl", "*wino_*.s", "*d.cl"}),
        (STORES + "void Set(const std::string& name) { file = name; }", {None}),
        ("", {None}),
    ],
)
def test_stored_kernel_files_are_limited_to_names_its_class_can_assign(methods, files):
    code = """
    struct Table { std::string File(int n) { return n ? "a.cl" : Joined(); }
                   std::string Joined() { auto name = "wino_" + Kind() + ".s"; return name; } };
    struct Plan { Table table; std::string key, file;
        void Pick() { file = table.File(1); } @
        void Execute(const Handle& handle) { auto k = handle.GetKernels(key, key).front(); k(1); }
    };
    void Api(Handle& handle, Opaque& plan) { plan.Execute(handle); }
    const char* unrelated = "b.cl";"""
    result = read_host(
        '#include "far.hpp"\n' + code.replace("@", methods),
        solver__far_hpp='std::string Elsewhere(); struct Names { auto Get() { return "d.cl"; } };',
        far_cpp='std::string Elsewhere() { return "c.cl"; }',
    )
    assert get_unresolved_files(result) == files


HIDDEN = "void Hidden(const Handle& h, Kernel kernel) { h.Run(kernel)(1); }"


@pytest.mark.parametrize(
    ("build", "files"),
    [
        ('if(EndsWith(name, ".s") || Name() == "b.cl") return {};', {"k.cpp"}),
        ('if(problem.n) info.kernel_file = Stem().append("_b.cl");', {"k.cpp", "*_b.cl"}),
        ('if(problem.n) info.kernel_file = Format("x{}.s", 1);', {"k.cpp", "*.s"}),
        ('if(problem.n) info.kernel_file = "fp8_" + info.kernel_file;', {"*k.cpp"}),
    ],
)
def test_solver_helper_files_match_suffixes_built_by_solver(build, files):
    result = read_solver(build, "k(1); vendor::Later(&Hidden);", HIDDEN)
    assert {e.kernel_file for e in result.coverage.unresolved if "reach" in e.reason} == files


def test_helper_with_non_solver_caller_has_unknown_file():
    other = "void Api(const Handle& h, Kernel k) { vendor::Later(&Hidden, k); }"
    result = read_solver(invoke="k(1); vendor::Later(&Hidden);", before=HIDDEN + other)
    assert get_unresolved_files(result) == {None}


def test_tuner_launches_kernel_of_its_solver_argument():
    result = read_host("""
    struct One { KernelInfo Info() const { return {"", {64}, {1}, "one.cl", "One"}; } };
    template <class T, class... Solvers> void Measure(const Handle& handle) {
        KernelInfo info;
        ((info = Solvers{}.Info()), ...);
        handle.AddKernel("", "", info.kernel_file, info.kernel_name, info.l_wk, {1}, "")(T{});
    }
    template <class T> void Try(const Handle& handle) {
        for(int a = 0; a < 60; ++a) for(int b = 0; b < 60; ++b) for(int c = 0; c < 60; ++c)
            Measure<T, One>(handle);
    }
    void Search(const Handle& handle, bool big) { big ? Try<double>(handle) : Try<float>(handle); }
    """)
    assert result.resolved == {("One", "4"), ("One", "8")}


BASE = "struct B { B(const B&); virtual int Get() const = 0; };"
OVERRIDE = "struct D : BASE { int Get() const override { return @; } };"
EITHER = "\nusing T = long;\n#else\nusing T = int;\n#endif\n"


@pytest.mark.parametrize(
    ("argument", "texts"),
    [
        ("N", {"solver__h_hpp": "extern const int N;", "n_cpp": "const int N = @;"}),
        ("A{} + A{}", {"solver__h_hpp": "struct A {}; Bits<@> operator+(A, A);"}),
        ("f(1)", {"solver__h_hpp": "template <class T> concept C = sizeof(T) == @;"
                                   "template <C T> int f(T);"}),
        ("T{}", {"solver__h_hpp": "#if HIP_VERSION > @" + EITHER}),
        ("T{}", {"solver__h_hpp": "#if WIDE == 1" + EITHER, "solver__g_hpp": "#define WIDE @\n"}),
        ("T{}", {"solver__h_hpp": '_Pragma("pack(@)") struct T { char c; long l; };'}),
        ('1,\n#include "more.inc"\n', {"solver__more_inc": "Bits<@>{}"}),
        ("W{1}", {"solver__g_hpp": "template <class T> struct W { T t; };",
                  "solver__h_hpp": "explicit W(int) -> W<Bits<@>>;"}),
        ("W{1}", {"solver__h_hpp": "template <class T> struct W { T t; };"
                                   "using I = Bits<@>; W(int) -> W<I>;"}),
        ("T{}", {"solver__g_hpp": "namespace n1 { using T = int; }"
                                  "namespace n2 { using T = long; }",
                 "solver__h_hpp": "using namespace n@;"}),
        ("T{}", {"solver__h_hpp": 'struct T {\n#include "members.hpp"\n};',
                 "solver__members_hpp": "char bytes[@];"}),
        ("T{}", {"solver__h_hpp": 'using I = Bits<@>; struct T {\n#include "members.hpp"\n};',
                 "solver__members_hpp": "I index;"}),
        ("Make()->Get()", {"solver__h_hpp": BASE + "std::shared_ptr<B> Make();",
                           "d_cpp": OVERRIDE.replace("BASE", "B")}),
        ("Make().Get()", {"solver__h_hpp": BASE + "using A = B; A& Make(); struct C : B {};",
                          "d_cpp": "using E = C;" + OVERRIDE.replace("BASE", "E")}),
    ],
)  # fmt: skip
def test_site_digest_covers_implicit_dependencies(argument, texts):
    def compute_digests(number):
        others = {name: text.replace("@", number) for name, text in texts.items()}
        before = '\n#include "g.hpp"\n#include "h.hpp"\n'
        result = read_solver("", f"k(Wrap({argument}));", before, **others)
        return {site.digest for site in result.coverage.unresolved}

    assert compute_digests("1") != compute_digests("2")


def test_site_digest_ignores_sibling_class():
    def compute_digest(number):
        own = BASE + "struct Own : B { Own() : B() {} int Get() const override { return 0; } };"
        sibling = OVERRIDE.replace("BASE", "B").replace("@", number)
        (site,) = read_solver("", "k(Wrap(Own{}.Get()));", own, d_cpp=sibling).coverage.unresolved
        return site.digest

    assert compute_digest("1") == compute_digest("2")


def test_method_of_class_named_like_handle_is_reachable():
    result = read_host("""
    struct PlanHandle { void Go(const Handle& handle) { handle.Run(kernel)(1); } Kernel kernel; };
    void Op(const Handle& handle, PlanHandle& plan) { plan.Go(handle); }
    """)
    assert result.reasons


def test_launch_after_registration_is_resolved():
    launch = 'handle.AddKernel("", "", "k.cl", "K", {1}, {1}, "")(1);'
    result = read_host(f"void Op(const Handle& handle) {{ if(Register(registry, Id())) {launch} }}")
    assert result.resolved == {("K", "4")}


def test_override_through_mixin_is_reachable():
    result = read_host(
        """#include "base.hpp"
        template <class T> struct Mix : T {}; using M = Mix<Base>;
        struct D : M { void Go(const Handle& handle) { handle.Run(kernel)(1); } Kernel kernel; };
        """,
        solver__base_hpp="struct Base { virtual void Go(const Handle&); };",
        solver__op_cpp='#include "base.hpp"\nvoid Op(const Handle& h, Base& b) { b.Go(h); }',
    )
    assert result.reasons
