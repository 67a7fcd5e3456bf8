import pytest

from kdbcheck.model.signature import (
    describe_changes,
    describe_size,
    find_worst_misread,
    infer_arg_names,
)
from kdbcheck.model.signature.align import EditKind, align_signatures
from kdbcheck.model.signature.arg_reads import list_arg_reads
from kdbcheck.support.text_format import format_list
from tests.model.signature.notation import parse_sig


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("p v4", "p:x i4:n", ""),
        ("p p p v40", "p p f8:alpha f8:beta p s40", "adds `alpha` and `beta`"),
        ("p v4:dim v1:flag", "p i1:flag", "drops `dim`"),
        ("p v4 v4", "p i8:in i8:out", "changes `in` from 4 bytes to 8 bytes and `out` from"),
        ("p v8", "p p:bias", "changes `bias` from 8 bytes to a pointer"),
        ("v4:n v4:c v4:w", "i4:N i4:C i4:H i4:W", "adds `H`"),
        ("p v4 v4", "p i4:a i4:b i4:c", "adds 1 of `a`, `b` and `c`"),
        ("p v4 v4", "p v4", "drops 1 of the arguments from the 4-byte value at offset 8 to"),
        ("p v2 p", "p p", "drops the 2-byte value at offset 8"),
    ],
)
def test_describe_changes_names_affected_arguments(before, after, words):
    described = describe_changes(parse_sig(before), parse_sig(after))
    assert described.startswith(words)
    assert bool(described) == bool(words)


def test_sizes_and_lists_are_formatted():
    assert describe_size(parse_sig("p")) == "1 argument (8 bytes)"
    assert describe_size(parse_sig("p v4 v1")) == "3 arguments (13 bytes)"
    assert [format_list(list(letters)) for letters in ("", "a", "abc", "abcdefg")] == [
        "",
        "a",
        "a, b and c",
        "a, b, c, d and 3 more",
    ]


def test_borrow_names_copies_only_unambiguous_names():
    named = infer_arg_names(parse_sig("p v4 v4 v8:own"), parse_sig("p:x i4:a i4:b i4:c i8:last"))
    assert [arg.name for arg in named.args] == ["x", None, None, "own"]


@pytest.mark.parametrize(
    ("host", "kernel", "sentence"),
    [
        ("p p f8:alpha f8:beta p", "p p p", "the pointer at offset 16 receives `alpha`"),
        ("i8:n i4:c p:x", "v4 v4 p:in", "the pointer at offset 8 (`in`) receives `c` and padding"),
        ("i8:n", "v4", "the value at offset 0 receives part of `n`"),
        ("i4:h i4:w", "v8", "the value at offset 0 receives `h` and `w`"),
        ("p", "p v4", "the value at offset 8 receives nothing that the host passes"),
    ],
)
def test_misread_description_names_received_values(host, kernel, sentence):
    assert str(find_worst_misread(host=parse_sig(host), kernel=parse_sig(kernel))) == sentence


def test_shifted_argument_of_equal_size_is_misread():
    arg_readings = list_arg_reads(host=parse_sig("i4:a i4:new i4:b"), kernel=parse_sig("v4:a v4:b"))
    assert [reading.right for reading in arg_readings] == [True, False]


def test_align_very_long_lists_uses_position():
    steps = align_signatures(parse_sig("v4 " * 5000), parse_sig("v4 " * 5001))
    assert [step.change for step in steps] == [EditKind.KEPT] * 5000 + [EditKind.ADDED]
