from hypothesis import given
from hypothesis import strategies as st

from kdbcheck.model.signature import (
    Compatibility,
    compare_signatures,
    describe_changes,
    find_worst_misread,
)
from kdbcheck.model.signature.align import EditKind, align_signatures
from tests.model.signature.notation import parse_sig, strip_sig

shapes = st.sampled_from(["p", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "s16", "s40"])
lists = st.lists(shapes, min_size=1, max_size=24)


def compare_types(host, kernel, by_address=False):
    reads = strip_sig(parse_sig(" ".join(kernel)))
    return compare_signatures(
        host=parse_sig(" ".join(host)), kernel=reads, by_address=by_address
    ).fit


def list_edits(before, after):
    steps = align_signatures(parse_sig(" ".join(before)), parse_sig(" ".join(after)))
    return [step.change for step in steps if step.change is not EditKind.KEPT]


@given(lists, st.booleans())
def test_compare_signature_with_itself_is_exact(words, by_address):
    signature = parse_sig(" ".join(words))
    assert compare_types(words, words, by_address) is Compatibility.EXACT
    assert describe_changes(strip_sig(signature), signature) == ""
    assert find_worst_misread(host=signature, kernel=strip_sig(signature)) is None


@given(lists, shapes, st.booleans(), st.data())
def test_inserted_or_dropped_argument_is_detected(words, extra, by_address, data):
    index = data.draw(st.integers(0, len(words)))
    longer = [*words[:index], extra, *words[index:]]
    assert compare_types(longer, words, by_address) is not Compatibility.EXACT
    assert compare_types(words, longer, by_address) in (Compatibility.SHORT, Compatibility.MISMATCH)
    assert list_edits(words, longer) == [EditKind.ADDED]
    assert list_edits(longer, words) == [EditKind.DROPPED]


@given(lists, st.sampled_from(["i1", "i2", "i4", "f2", "f4", "s16"]), st.booleans(), st.data())
def test_widened_argument_is_detected(words, narrow, by_address, data):
    index = data.draw(st.integers(0, len(words)))
    wide = f"{narrow[0]}{int(narrow[1:]) * 2}"
    before, after = [*words[:index], narrow, *words[index:]], [*words[:index], wide, *words[index:]]
    assert compare_types(after, before, by_address) is not Compatibility.EXACT
    assert compare_types(before, after, by_address) is not Compatibility.EXACT
    assert list_edits(before, after) == [EditKind.CHANGED]


@given(lists, lists)
def test_tolerable_launch_passes_one_value_per_argument(host, kernel):
    host_signature, reads = parse_sig(" ".join(host)), strip_sig(parse_sig(" ".join(kernel)))
    own = all(
        [
            arg.offset
            for arg in host_signature.args
            if arg.offset < read.end and read.offset < arg.end
        ]
        == [read.offset]
        for read in reads.args
    )
    regrouped = any(arg_type[0] == "s" for arg_type in kernel)  # Scalars may fill a struct.
    assert (
        own
        or regrouped
        or compare_types(host, kernel) in (Compatibility.SHORT, Compatibility.MISMATCH)
    )


@given(lists, lists)
def test_alignment_preserves_both_lists_in_order(before, after):
    old, new = parse_sig(" ".join(before)), parse_sig(" ".join(after))
    steps = align_signatures(old, new)
    assert tuple(step.before for step in steps if step.before) == old.args
    assert tuple(step.after for step in steps if step.after) == new.args
    assert bool(describe_changes(old, new)) == (old.layout != new.layout)


@given(lists, lists, st.booleans())
def test_cached_result_equals_computed_result(first, second, by_address):
    host = parse_sig(" ".join(first))
    for kernel in (parse_sig(" ".join(second)), strip_sig(parse_sig(" ".join(second)))):
        assert align_signatures(kernel, host) == align_signatures.__wrapped__(kernel, host)
        assert describe_changes(kernel, host) == describe_changes.__wrapped__(kernel, host)
        sides = {"host": host, "kernel": kernel, "by_address": by_address}
        assert compare_signatures(**sides) == compare_signatures.__wrapped__(**sides)
