from kdbcheck.model.contract.kernel_source.kernel_set import (
    Definition,
    KernelFile,
    KernelSet,
    SourceKernel,
)
from kdbcheck.model.contract.kernel_source.terms import Term
from kdbcheck.model.location import Location
from kdbcheck.model.signature import Arg, ArgKind, Signature, ValueClass
from tests.helpers.kernel_files import make_fixed_kernel_file

HERE = Location("k.cl", 1)
# `k` takes an integer of 8 bytes if WIDE > 4, else of 4. `extra` exists if EXTRA is defined.
TERMS = (
    Term("const", 4),
    Term("const", 8),
    Term("value", "WIDE"),
    Term(">", None, (2, 0)),
    Term("if", None, (3, 1, 0)),
    Term("scalar", "integer", (4,)),
    Term("arg", "n", (5,)),
    Term("defined", "EXTRA"),
)
FILE = KernelFile(
    "k.cl", "d", TERMS, (Definition("k", 0, 6, HERE), Definition("extra", 7, 6, HERE)), 0
)


def get_signature_sizes(kernel_set):
    return {
        name: kernel.signature and kernel.signature.bytes
        for name, kernel in kernel_set.kernels.items()
    }


def test_evaluate_options_select_kernels_and_sizes():
    assert (
        get_signature_sizes(FILE.evaluate({}))
        == get_signature_sizes(FILE.evaluate({"WIDE": ""}))
        == {"k": 4}
    )
    assert get_signature_sizes(FILE.evaluate({"WIDE": "0x10u", "EXTRA": ""})) == {
        "k": 8,
        "extra": 8,
    }
    assert FILE.evaluate({"UNRELATED": "1"}) is FILE.evaluate({})


def test_evaluate_unknown_options_yield_unknown_results():
    assert get_signature_sizes(FILE.evaluate({"WIDE": "9"}, unknown={"WIDE"})) == {"k": None}
    open_ended = FILE.evaluate({"WIDE": "9"}, others_unset=False)
    assert (get_signature_sizes(open_ended), open_ended.complete) == ({"k": 8}, False)


def test_variants_cover_both_sides_of_comparison():
    sizes_by_name = {
        name: [k.signature.bytes for k in variants]
        for name, variants in FILE.get_variants().items()
    }
    assert sizes_by_name == {"k": [4, 8], "extra": [4, 8]}
    assert FILE.names_complete


def test_variants_with_option_arithmetic_include_unknown():
    terms = (*TERMS[:3], Term("*", None, (2, 0)), *TERMS[4:])
    file = KernelFile("k.cl", "d", terms, FILE.definitions, 0)
    assert {kernel.signature and kernel.signature.bytes for kernel in file.get_variants()["k"]} == {
        4,
        8,
        None,
    }


def test_evaluate_unsupported_operation_is_unknown():
    file = KernelFile("k.cl", "d", (*TERMS[:3], Term("new"), *TERMS[4:]), FILE.definitions, 0)
    assert get_signature_sizes(file.evaluate({})) == {"k": None}


def test_fixed_kernel_file_evaluates_to_its_kernels():
    args = (
        Arg(0, 8, ArgKind.POINTER, "p"),
        Arg(8, 40, ArgKind.VALUE, "strides", ValueClass.STRUCT),
    )
    kernels = {"a": SourceKernel("a", Signature(args), HERE), "b": SourceKernel("b", None, HERE)}
    assert make_fixed_kernel_file("k.cl", "d", kernels.values()).evaluate({}) == KernelSet(
        kernels, True
    )
    assert KernelFile("k.cl", "").evaluate({}) == KernelSet({}, False)
