import pytest

from kdbcheck.model.location import Location
from kdbcheck.model.signature import ValueClass


def format_metadata(name, size=4):
    return f""".amdgpu_metadata
---
amdhsa.version: [ 1, 0 ]
amdhsa.kernels:
  - .name: {name}
    .symbol: {name}.kd
    .args:
    - {{ .name: p, .size: 8, .offset: 0, .value_kind: global_buffer }} // the output
    - .name: n
      .size: {size}
      .offset: 8
      .value_kind: by_value
      .value_type: f32
    - {{ .size: 8, .offset: 16, .value_kind: hidden_none }}
...
.end_amdgpu_metadata
"""


def test_assembly_files_differing_in_name_keep_own_kernels(kernel_files, takes):
    files = kernel_files({
        "a.s": "s_endpgm\n" + format_metadata("a"),
        "b.s": "s_nop 0\ns_endpgm\n" + format_metadata("b"),
        "c.s": "s_endpgm\n" + format_metadata("c", 8),
    })  # fmt: skip
    assert [takes(file) for file in files.values()] == [
        {"a": "*p@0:8 n@8:4"},
        {"b": "*p@0:8 n@8:4"},
        {"c": "*p@0:8 n@8:8"},
    ]
    a, b = files["a.s"].get_variants()["a"][0], files["b.s"].get_variants()["b"][0]
    assert (a.source, b.source) == (Location("src/kernels/a.s", 2), Location("src/kernels/b.s", 3))
    assert b.signature.args[1].form is ValueClass.FLOAT
    assert all(file.names_complete for file in files.values())


def test_assembly_name_from_macros_and_device_is_resolved(kernel_files, takes):
    file = kernel_files({
        "meta.inc": ".macro DESCRIBE name:req\n" + format_metadata("\\name") + """.endm
        .altmacro
        .macro NAMED generation, tail
            DESCRIBE <conv_gfx\\generation\\()_\\tail>
        .endm
        """,
        "a.s": '.include "meta.inc"\nNAMED %.amdgcn.gfx_generation_number, fp32\n',
    })["a.s"]  # fmt: skip
    assert takes(file, "gfx90a") == {"conv_gfx9_fp32": "*p@0:8 n@8:4"}
    assert takes(file, "gfx1100") == {"conv_gfx11_fp32": "*p@0:8 n@8:4"}
    assert takes(file) == {}
    assert not file.evaluate({}).complete
    assert "conv_gfx10_fp32" in file.get_variants()


CHOICE = f".if wide == 2\n{format_metadata('k', 8)}.else\n{format_metadata('k')}.endif\n"


def test_assembly_symbols_come_from_options_and_defaults(kernel_files, takes):
    start = """.macro default symbol, value
    .ifndef \\symbol
        \\symbol = \\value
    .endif
    .endm
    default words, 1
    .set wide, words + 1 & 1  ; binds as words + (1 & 1)
    """
    file = kernel_files({"a.s": start + CHOICE})["a.s"]
    assert takes(file) == {"k": "*p@0:8 n@8:8"}
    assert takes(file, words=2) == {"k": "*p@0:8 n@8:4"}


@pytest.mark.parametrize(
    "change",
    [
        ".rept 2\nwide = wide + 1\n.endr",
        ".macro s_bump x\n\\x = 3\n.endm\n  s_bump wide",
        ".macro put x\n\\x = 3\n.endm\n.macro outer a, b\nput \\b\n.endm\nouter other, wide",
        ".irp x, other, wide\n\\x = 3\n.endr",
    ],
)
def test_assembly_symbol_changed_by_unevaluated_code_is_unknown(kernel_files, takes, change):
    files = kernel_files({
        "a.s": f"wide = 2\n{change}\n{CHOICE}",
        "b.s": f"wide = 2\n{change.replace('wide', 'third')}\n{CHOICE}",
    })  # fmt: skip
    assert takes(files["a.s"]) == {}
    assert takes(files["b.s"]) == {"k": "*p@0:8 n@8:8"}


def test_assembly_v2_metadata_offsets_are_computed(kernel_files, takes):
    text = """.amd_amdgpu_hsa_metadata
    { Version: [ 1, 0 ], Kernels:
      - { Name: old, SymbolName: 'old@kd', Attrs: { ReqdWorkGroupSize: [ 64, 1, 1 ] }
          Args:
          - { Name: n , Size: 4, Align: 4, ValueKind: ByValue, ValueType: I32 }
          - { Name: p, Size: 8, Align: 8, ValueKind: GlobalBuffer, TypeName: 'float*' }
    } }
    .end_amd_amdgpu_hsa_metadata
    """
    assert takes(kernel_files({"a.s": text})["a.s"]) == {"old": "n@0:4 *p@8:8"}


def test_assembly_without_args_key_has_unknown_signature(kernel_files, takes):
    text = format_metadata("k").partition("    .args:")[0] + ".end_amdgpu_metadata\n"
    assert takes(kernel_files({"a.s": text})["a.s"]) == {"k": None}


@pytest.mark.parametrize(
    "text",
    [
        "s_endpgm\n",
        '.include "gone.inc"\n.if 1\n' + format_metadata("k") + ".endif\n",
        ".macro unused\n" + format_metadata("k") + ".endm\n",
        ".macro again\nagain\n" + format_metadata("k") + ".endm\nagain\n",
        ".amdgpu_metadata\n" + "[" * 100_000 + "\n.end_amdgpu_metadata\n",
        ".amdgpu_metadata\n---\n",
    ],
    ids=lambda text: text[:20],
)
def test_assembly_without_readable_metadata_is_incomplete(kernel_files, text):
    kernel_set = kernel_files({"a.s": text})["a.s"].evaluate({})
    assert (kernel_set.kernels, kernel_set.complete) == ({}, False)


SETTER = ".macro narrow\nsize = 2\n.endm\n"


@pytest.mark.parametrize(
    ("code", "size"),
    [
        (".SET size, 2", 2),
        (".ifeq 0\nsize = 2\n.endif", 2),
        (".if (-2 >> 1) < 0\nsize = 2\n.endif", None),
        ("here:\n.ifdef here\nsize = 2\n.endif", None),
        (f".macro outer\n{SETTER}.endm\nouter\nsize = 4\nnarrow", None),
        (f"{SETTER}.macro run what\n\\what\n.endm\nrun narrow", None),
        (f"{SETTER}.macro run end\nnar\\end\n.endm\nrun row", None),
        (f"{SETTER}.irp what, narrow\n\\what\n.endr", None),
        (".end", None),
        (".macro count\ns\\@ = 2\n.endm\ncount", 4),
        ("n0 = 4\n.macro count\nn\\@ = 2\n.endm\ncount\nsize = n0", None),
    ],
)
def test_assembly_symbol_is_correct_or_unknown(kernel_files, takes, code, size):
    choice = f".if size == 2\n{format_metadata('k', 2)}.else\n{format_metadata('k', 4)}.endif\n"
    file = kernel_files({"a.s": f"size = 4\n{code}\n{choice}"})["a.s"]
    assert takes(file) == ({"k": f"*p@0:8 n@8:{size}"} if size else {})
