"""The reason and source location of whatever the kernel reader leaves unknown."""

import pytest

from kdbcheck.model.contract.json.bundle import compress_bundle, encode_bundle, load_bundle
from kdbcheck.model.contract.json.document import dump_contract, parse_contract
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.location import Location
from kdbcheck.source.kernels.embedded import EmbeddedKernelFiles, EmbeddedTree
from kdbcheck.support.cache import Cache

KERNEL = '#include "types.h"\n\nextern "C" __global__ void k(View view) {}\n'
VIRTUAL_MEMBER = "// comment\nstruct View\n{\n    int size;\n    virtual void run();\n};\n"
METADATA = (
    "s_endpgm\n.amdgpu_metadata\n---\namdhsa.version: [1, 0]\namdhsa.kernels:\n  - .name: {name}\n"
    "    .args:\n    - {{.size: 8, .offset: 0, .value_kind: image}}\n...\n.end_amdgpu_metadata\n"
)


@pytest.mark.parametrize(
    ("header", "reason", "source"),
    [
        (VIRTUAL_MEMBER, "`virtual` on a member", "types.h:5"),
        ("struct Base {};\nstruct View : Base { int x; };", "a base class", "types.h:2"),
        ("struct View\n{\n  int a;\n  int b : 3;\n};", "unexpected `:` in `b : 3`", "types.h:4"),
        ("\n#pragma pack(1)\nstruct View { int x; };", "`#pragma pack`", "types.h:2"),
        ("\n\nusing View = other::Type;", "`other` is not declared", "types.h:3"),
        ("\nstruct View {\n  int x[COUNT];\n};", "define `COUNT`", "types.h:3"),
        ("\ntypedef long double View;", "`double`", "types.h:2"),
        ('\n#include "absent.h"\n', '"absent.h" is not among', "types.h:2"),
        ("\n#ifdef A\nstruct View { int x; };", "has no `endif`", "types.h:2"),
        ("\nvoid helper() {\n", "no matching `}`", "types.h:2"),
        ("\n#import <x>\n", "`#import < x >` is not supported", "types.h:2"),
        (
            "\n#ifdef __gfx90a__\nusing View = int;\n#else\nusing View = long;\n#endif",
            "may define `__gfx90a__`",
            "types.h:2",
        ),
        ("", "`View` is not a type with a known layout", "k.cpp:3"),
    ],
)
def test_signature_unknown_has_reason_and_location(kernel_files, header, reason, source):
    kernel = kernel_files({"k.cpp": KERNEL, "types.h": header})["k.cpp"].evaluate({}).kernels["k"]
    assert kernel.signature is None
    assert reason in kernel.cause.reason
    assert str(kernel.cause.source) == f"src/kernels/{source}"


@pytest.mark.parametrize(
    ("name", "text", "reason", "line"),
    [
        ("k.cpp", "\n__global__ void k(int x) {}", 'lacks `extern "C"`', 2),
        ("k.cpp", "\n\n#endif\n", "no matching `if`", 3),
        ("k.cpp", '\nextern "C" __global__ int k() {}', "the kernel head", 2),
        ("k.cl", "#define K(a, b) __kernel void a() {}\n\nK(x)\n", "takes 2 arguments", 3),
        ("k.s", '\n.include "absent.inc"\n', '"absent.inc"', 2),
        ("k.s", "\n\n.macro m\n", "`.macro` is not terminated", 3),
        ("k.s", "\n.amdgpu_metadata\n[\n.end_amdgpu_metadata\n", "not valid YAML", 2),
        ("k.s", "s_endpgm\n", "no metadata block", 1),
    ],
)
def test_kernel_set_incomplete_has_reason_and_location(kernel_files, name, text, reason, line):
    kernel_set = kernel_files({name: text})[name].evaluate({})
    assert not kernel_set.complete
    assert reason in kernel_set.cause.reason
    assert kernel_set.cause.source == Location(f"src/kernels/{name}", line)


def test_cause_under_options_comes_from_active_branch(kernel_files):
    header = (
        "#if A\nusing View = a::T;\n#elif B\nusing View = b::T;\n#else\nusing View = int;\n#endif"
    )
    file = kernel_files({"k.cpp": KERNEL, "types.h": header})["k.cpp"]
    causes = [file.evaluate({name: "1"}).get_cause("k") for name in "ABC"]
    assert [cause and cause.source.line for cause in causes] == [2, 4, None]


def test_workgroup_limit_unknown_has_reason(kernel_files):
    text = '\nextern "C" __global__ __launch_bounds__(SIZE) void k(int x) {}'
    kernel = kernel_files({"k.cpp": text})["k.cpp"].evaluate({}).kernels["k"]
    assert kernel.signature is not None
    assert kernel.cause.reason == "neither the source nor the options define `SIZE`"


def test_assembly_files_sharing_terms_keep_own_locations(kernel_files):
    files = kernel_files(
        {"a.s": METADATA.format(name="a"), "b.s": "\n" + METADATA.format(name="b")}
    )
    sources = [str(files[f"{name}.s"].evaluate({}).get_cause(name).source) for name in "ab"]
    assert sources == ["src/kernels/a.s:2", "src/kernels/b.s:3"]


def test_file_name_duplicated_has_reason(kernel_files):
    cause = kernel_files({"a/k.cpp": "", "b/k.cpp": ""})["k.cpp"].evaluate({}).cause
    assert "src/kernels/b/k.cpp has the same file name" in cause.reason


def test_terms_after_line_shift_are_equal(kernel_files):
    old = kernel_files({"k.cpp": KERNEL, "types.h": VIRTUAL_MEMBER})["k.cpp"]
    new = kernel_files({"k.cpp": KERNEL, "types.h": "\n\n" + VIRTUAL_MEMBER})["k.cpp"]
    assert old.terms == new.terms
    assert [file.evaluate({}).get_cause("k").source.line for file in (old, new)] == [5, 7]


def test_causes_in_json_and_bundle_round_trip(kernel_files, tmp_path):
    files = kernel_files({"k.cpp": KERNEL, "types.h": VIRTUAL_MEMBER, "m.s": "s_endpgm\n"})
    contract, bundle = Contract(kernel_files=files), tmp_path / "bundle"
    bundle.write_bytes(compress_bundle(encode_bundle(contract)))
    assert all(file.causes for file in files.values())
    assert parse_contract(dump_contract(contract), "test").kernel_files == files
    assert dict(load_bundle(bundle).kernel_files) == files


def test_cause_in_library_has_bare_file_name():
    texts = {"k.cpp": KERNEL.encode(), "types.h": VIRTUAL_MEMBER.encode()}
    file = EmbeddedKernelFiles(EmbeddedTree(texts, texts.get), Cache())["k.cpp"]
    assert file.evaluate({}).get_cause("k").source == Location("types.h", 5)


@pytest.mark.parametrize("missing", ["k.cpp", "types.h"])
def test_file_content_missing_has_reason(missing):
    texts = {"k.cpp": KERNEL.encode(), "types.h": b"", missing: None}
    cause = EmbeddedKernelFiles(EmbeddedTree(texts, texts.get), Cache())["k.cpp"].evaluate({}).cause
    assert "lacks its content" in cause.reason
    assert cause.source == Location(missing, 1)
