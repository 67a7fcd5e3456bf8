"""Describe argument lists and their differences for messages."""

from dataclasses import replace

from kdbcheck.model.signature.align import Edit, EditKind, align_from_end, align_signatures
from kdbcheck.model.signature.arg_reads import format_arg_label
from kdbcheck.model.signature.fields import expand_structs
from kdbcheck.model.signature.model import Arg, ArgKind, Signature, cache_by_signature
from kdbcheck.support.text_format import format_list

_MAX_CANDIDATES = 24


def describe_size(signature: Signature) -> str:
    """Describe the size of `signature`, as in "22 arguments (208 bytes)"."""
    count = len(signature.args)
    return f"{count} argument{'' if count == 1 else 's'} ({signature.bytes} bytes)"


@cache_by_signature
def describe_changes(before: Signature, after: Signature) -> str:
    """Describe how `after` differs from `before`, as in "adds `alpha` and `beta`"; "" if equal."""
    before, after = expand_structs(before, after)
    edits, from_end = align_signatures(before, after), align_from_end(before, after)
    changed = [_describe_edit(edit) for edit in edits if edit.change is EditKind.CHANGED]
    phrases = {
        "adds": _describe_args(
            after, *(_select_args(side, EditKind.ADDED) for side in (edits, from_end))
        ),
        "drops": _describe_args(
            before, *(_select_args(side, EditKind.DROPPED) for side in (edits, from_end))
        ),
        "changes": format_list(changed),
    }
    parts = [f"{verb} {phrase}" for verb, phrase in phrases.items() if phrase]
    if parts:
        return ", ".join(parts)
    for edit in edits:
        if edit.before and edit.after and edit.before.offset != edit.after.offset:
            return f"moves {format_arg_label(edit.before)} to offset {edit.after.offset}"
    return ""


def _select_args(edits: tuple[Edit, ...], change: EditKind) -> list[Arg]:
    sides = (edit.before or edit.after for edit in edits if edit.change is change)
    return [arg for arg in sides if arg]


def _describe_args(signature: Signature, args: list[Arg], others: list[Arg]) -> str:
    """Name the arguments that both alignments agree on, and the candidates for the rest."""
    certain = [format_arg_label(arg) for arg in args if arg in others]
    if len(certain) == len(args):
        return format_list(certain)
    ambiguous = sorted(set(args) ^ set(others), key=lambda arg: arg.offset)
    first, last = ambiguous[0], ambiguous[-1]
    between = (arg for arg in signature.args if first.offset <= arg.offset <= last.offset)
    candidates = [arg for arg in between if format_arg_label(arg) not in certain]
    span = f"the arguments from {format_arg_label(first)} to {format_arg_label(last)}"
    if len(candidates) <= _MAX_CANDIDATES and all(arg.name for arg in candidates):
        span = f"{', '.join(map(format_arg_label, candidates[:-1]))} and {format_arg_label(last)}"
    return format_list([*certain, f"{len(args) - len(certain)} of {span}"])


def _describe_edit(edit: Edit) -> str:
    assert edit.before is not None and edit.after is not None
    named = replace(edit.before, name=edit.name)
    return (
        f"{format_arg_label(named)} from {_describe_shape(edit.before)} to "
        f"{_describe_shape(edit.after)}"
    )


def _describe_shape(arg: Arg) -> str:
    if arg.kind is ArgKind.POINTER:
        return "a pointer"
    return f"{arg.size} byte{'' if arg.size == 1 else 's'}"
