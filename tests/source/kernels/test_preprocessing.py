import pytest

from kdbcheck.model.contract.kernel_source.builds import KernelBuilds
from kdbcheck.model.contract.launch import Define, Options
from kdbcheck.model.location import Location

K = 'extern "C" __global__ void'


def test_conditional_parameters_and_commas_follow_options(kernel_files, takes):
    file = kernel_files({
        "a.cl": """
        __attribute__((reqd_work_group_size(X, 1, 1))) __kernel void k(__global float* p
        #if SAVE == 1 && !defined(SHORT)
            , double mean
        #elif SAVE
            , short mean
        #endif
            ,
        #if !USED
            __attribute__((unused))
        #endif
            const int n) {}
        """
    })["a.cl"]  # fmt: skip
    assert takes(file) == {"k": "*p@0:8 n@8:4"}
    assert takes(file, SAVE=1) == {"k": "*p@0:8 mean@8:8 n@16:4"}
    assert takes(file, SAVE=1, SHORT="") == takes(file, SAVE=2) == {"k": "*p@0:8 mean@8:2 n@12:4"}
    assert takes(file, SAVE="SOME_MACRO") == {"k": None}
    assert file.options == ("SAVE", "SHORT", "X")
    assert sorted(len(variant.signature.args) for variant in file.get_variants()["k"]) == [2, 3, 3]
    assert file.names_complete


def test_conditional_kernels_and_declarators_follow_options(kernel_files, takes):
    file = kernel_files({
        "a.cl": """#if VARIANT == 0
        __kernel void first(int a) {
        #else
        kernel void second(long b) {
        #endif
        #if FLAT
        #else
            for(;;) {
        #endif
        #if !FLAT
            }
        #endif
        }
        #if 0
        __kernel void never(int a) { {
        #endif
        __kernel void last(void) {}
        """
    })["a.cl"]  # fmt: skip
    assert takes(file) == {"first": "a@0:4", "last": ""}
    assert takes(file, VARIANT=3) == {"second": "b@0:8", "last": ""}
    assert file.evaluate({}).complete
    assert file.get_variants()["last"][0].source == Location("src/kernels/a.cl", 17)


def test_token_pasted_kernel_names_are_resolved(kernel_files, takes):
    file = kernel_files({
        "a.cpp": f"""#define DEFINE(kind, T, ...) \\
            {K} __launch_bounds__(64, 2) /* a comment
            of two lines */ copy_##kind##_##T(T* out, T fill, ## __VA_ARGS__) {{ run(out); }}
        #define BOTH(T) DEFINE(flat, T) DEFINE(tiled, T, int tile)
        BOTH(half)
        BOTH(double)
        """
    })["a.cpp"]  # fmt: skip
    assert takes(file) == {
        "copy_flat_half": "*out@0:8 fill@8:2",
        "copy_tiled_half": "*out@0:8 fill@8:2 tile@12:4",
        "copy_flat_double": "*out@0:8 fill@8:8",
        "copy_tiled_double": "*out@0:8 fill@8:8 tile@16:4",
    }
    assert file.evaluate({}).kernels["copy_flat_double"].source.line == 6


def test_kernel_names_from_options_are_resolved(kernel_files, takes):
    file = kernel_files({
        "a.cpp": f"""#define PASTE(a, b) a##b
        #define JOIN(a, b) PASTE(a, b)
        #ifndef TYPE
        #define TYPE half
        #endif
        {K} JOIN(fill_, TYPE)(TYPE x) {{}}
        {K} PASTE(raw_, TYPE)() {{}}
        {K} ENTRY() {{}}
        """
    })["a.cpp"]  # fmt: skip
    assert takes(file) == {"fill_half": "x@0:2", "raw_TYPE": "", "ENTRY": ""}
    assert takes(file, TYPE="long", ENTRY="go") == {"fill_long": "x@0:8", "raw_TYPE": "", "go": ""}
    assert not file.names_complete


def test_pasted_name_possibly_macro_is_unknown(kernel_files):
    text = f"#define P(a,b) a##b\n#define J(a,b) P(a,b)\n#define k_1 other\n{K} J(k_, N)() {{}}"
    kernel_set = kernel_files({"a.cpp": text})["a.cpp"].evaluate({"N": "1"})
    assert not kernel_set.kernels
    assert not kernel_set.complete


def test_header_macros_and_kernels_are_read(kernel_files, takes):
    file = kernel_files({
        "deep/types.h": """#ifndef _TYPES_H
        #define _TYPES_H
        #if USE_HALF
        #define _FLOAT half
        #elif USE_FLOAT
        #define _FLOAT float
        #endif
        #define ENTRY __kernel void
        #endif
        """,
        "once.h": '#pragma once\n#include "types.h"\nENTRY shared(_FLOAT x) {}',
        "a.cl": """#include "once.h"
        #include "once.h"
        #include <hip/hip_runtime.h>
        #undef _FLOAT
        #define _FLOAT double
        ENTRY own(_FLOAT x) {}
        """,
    })["a.cl"]  # fmt: skip
    assert takes(file, USE_HALF=1) == {"shared": "x@0:2", "own": "x@0:8"}
    assert takes(file) == {"shared": None, "own": "x@0:8"}
    assert file.get_variants()["shared"][0].source == Location("src/kernels/once.h", 3)


@pytest.mark.parametrize(
    "condition", ["defined(__gfx90a__)", "HIP_VERSION > 5", "ADDED", "__has_include(<x>)", "1 +"]
)
def test_condition_on_compiler_defined_macro_is_unknown(kernel_files, takes, condition):
    file = kernel_files({
        "../comgr.cpp": 'options.push_back("-DADDED=1");',
        "a.cpp": f"""#if {condition}
        typedef long index; typedef int same;
        {K} maybe() {{}}
        #else
        typedef int index; typedef unsigned same;
        #endif
        {K} differs(index i) {{}}
        {K} agrees(same i) {{}}
        """,
    })["a.cpp"]  # fmt: skip
    assert takes(file) == {"differs": None, "agrees": "i@0:4"}
    assert not file.evaluate({}).complete


def test_predefined_macros_depend_on_language(kernel_files, takes):
    header = "#ifdef __HIP_PLATFORM_AMD__\n#define T long\n#else\n#define T char\n#endif"
    files = kernel_files({
        "t.h": header,
        "a.cl": '#include "t.h"\n__kernel void k(T x) {}',
        "a.cpp": f'#include "t.h"\n{K} k(T x) {{}}',
    })  # fmt: skip
    assert (takes(files["a.cl"]), takes(files["a.cpp"])) == ({"k": "x@0:1"}, {"k": "x@0:8"})


def test_kernel_list_contains_only_defined_unmangled_kernels(kernel_files, takes):
    files = kernel_files({
        "a.cpp": f"""{K} declared(int a);
        // {K} commented(int a) {{}}
        const char* text = "__global__ void quoted() {{";
        extern "C" {{ namespace inner {{ __global__ void in_block(int a) {{}} }} }}
        """,
        "b.cpp": "__global__ void mangled(int a) {}",
    })  # fmt: skip
    assert takes(files["a.cpp"]) == {"in_block": "a@0:4"}
    assert takes(files["b.cpp"]) == {}
    assert not files["b.cpp"].names_complete


@pytest.mark.parametrize(
    ("text", "may_be_plain"),
    [
        ("__global__ void k(int a) {}", False),
        ("template <class T> __global__ void k(T a) {} auto p = k<int>;", False),
        ('extern "C" __global__ void k(int); __global__ void k(int a) {}', True),
        ('__global__ void k(int) asm("k"); __global__ void k(int a) {}', True),
        ("LINKAGE __global__ void k(int a) {}", True),
        ('#define BEGIN extern "C" {\nBEGIN int n; __global__ void k(int a) {}', True),
        ('#define C extern "C"\n#define BEGIN C {\nBEGIN int n; __global__ void k(int a) {}', True),
        ('#define C extern "C"\nC int n; __global__ void k(int a) {}', False),
        ('#include "gone.h"\n__global__ void k(int a) {}', True),
    ],
)
def test_kernel_name_is_mangled_only_without_possible_c_linkage(kernel_files, text, may_be_plain):
    builds = KernelBuilds(kernel_files({"a.cpp": text})["a.cpp"], Options())
    assert (builds.may_define("k"), builds.may_define("_Z1ki")) == (may_be_plain, True)


def test_missing_header_makes_signatures_unknown(kernel_files, takes):
    text = '#if EXTRA\n#include "gone.h"\n#endif\n__kernel void k(int a) {}'
    file = kernel_files({"a.cl": text})["a.cl"]
    assert (takes(file), takes(file, EXTRA=1)) == ({"k": "a@0:4"}, {"k": None})
    assert not file.evaluate({"EXTRA": "1"}).complete


def test_host_header_included_by_base_name_is_found(kernel_files, takes):
    text = '#include "shared.hpp"\n__kernel void k(T a) {}'
    files = kernel_files({"../include/miopen/shared.hpp": "#define T long", "a.cl": text})
    assert takes(files["a.cl"]) == {"k": "a@0:8"}


DOUBLING = "".join(f"#define M{n} M{n + 1} M{n + 1}\n" for n in range(40))


@pytest.mark.parametrize(
    "text",
    [
        "__kernel void k(int a",
        "__kernel void k(int a) {",
        "#if A\n__kernel void k(int a) {}",
        "#endif\n__kernel void k(int a) {}",
        '#include "a.cl"\n__kernel void k(int a) {}',
        "__kernel void WRAP(k)(int a) {}",
        "".join(f"#define A{n} A{n + 1}\n" for n in range(5000)) + "#define A5000 __kernel",
        "#undef A\n#ifdef A\nx;\n#endif\n" * 10_000,
        "__kernel " + "word " * 50_000 + ";",
        DOUBLING + "__kernel void k(M0) {}",
        "#if " + "(" * 5000 + "A" + ")" * 5000 + "\n__kernel void k(int a) {}\n#endif",
    ],
    ids=lambda text: text[:30],
)
def test_malformed_or_oversized_code_is_unknown(kernel_files, text):
    kernel_set = kernel_files({"a.cl": text})["a.cl"].evaluate({})
    assert (kernel_set.kernels, kernel_set.complete) == ({}, False)


def test_many_independent_conditions_avoid_exponential_growth(kernel_files, takes):
    optional = "".join(f"#if OPT{n}\n, int a{n}\n#endif\n" for n in range(40))
    file = kernel_files({"a.cl": f"__kernel void k(char c\n{optional}) {{}}"})["a.cl"]
    assert takes(file, OPT3=1, OPT39=1) == {"k": "c@0:1 a3@4:4 a39@8:4"}
    assert any(variant.signature is None for variant in file.get_variants()["k"])


def test_builds_setting_that_depends_on_unseen_option_keeps_its_variant(kernel_files):
    text = """
        #if WIDE || FORCE_WIDE
        __kernel void k(long a) {}
        #else
        __kernel void k(int a) {}
        #endif
    """
    options = Options((Define("WIDE", True, ("0", "1")),), complete=False)
    variants = KernelBuilds(kernel_files({"a.cl": text})["a.cl"], options).find_matching_kernels(
        "k"
    )["k"]
    assert {variant.signature.bytes for variant in variants} == {4, 8}
