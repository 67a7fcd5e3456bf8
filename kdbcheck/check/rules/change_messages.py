"""Messages and findings shared by the rules about a change between two versions."""

from collections.abc import Iterator
from dataclasses import replace

from kdbcheck.check.changes.model import Change, ChangeKind, Side
from kdbcheck.check.rules.contexts import BinaryContext, RowContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy
from kdbcheck.model.signature import (
    Compatibility,
    Signature,
    compare_signatures,
    describe_changes,
    describe_size,
    format_arg_label,
)
from kdbcheck.model.signature.changes import (
    expand_common_structs,
    find_moved_args,
    find_retyped_args,
    list_shifted_members,
)
from kdbcheck.support.patterns import is_pattern_match
from kdbcheck.support.text_format import format_list

_SUBJECTS = {Side.HOST: "the host alone", Side.KERNEL: "the kernel", Side.BOTH: "the new version"}
_OPTIONS_CHANGED_NOTE = " Its compile options changed too, so old rows may merely go unused."
_KEY_IN_USE_NOTE = " Its options changed too, but an old launch of its file may give the new ones."
REBUILD_OLD_ROWS_ADVICE = (
    "Regenerate every KDB that holds the kernel, or give it a new key: rename its file, or add a "
    "define to its options. Renaming the kernel alone mends nothing."
)


def build_change_finding(rule: Rule, change: Change, message: str, cause: str = "") -> Finding:
    """Build a finding of `rule` with the kernel, file and line of `change`."""
    return rule.build_finding(
        message,
        cause=cause,
        kernel_file=None if change.kernel_file == "*" else change.kernel_file,
        kernel=None if change.kernel == "*" else change.kernel,
        source=change.source,
        solvers=change.solvers,
    )


def build_breaking_change_finding(rule: Rule, change: Change) -> Finding:
    """Build the finding for a breaking `change`, which must have both signatures and a side."""
    before, after = change.before, change.after
    assert before is not None and after is not None and change.side is not None
    cause = f"{_SUBJECTS[change.side]} {describe_signature_change(change.kind, before, after)}"
    if change.reason:
        cause += f", and {change.reason}"
    if before.layout != after.layout and change.kind is ChangeKind.CHANGED:
        sizes = f"from {describe_size(before)} to {describe_size(after)}"
        message = f"`{change.kernel}` keeps its file and name, but goes {sizes}: {cause}."
    elif change.kind is ChangeKind.CHANGED:
        message = f"`{change.kernel}` keeps its file, its name and its size, but {cause}."
    else:
        message = f"`{change.kernel}` keeps its file, its name and its byte layout, but {cause}."
    if change.options_changed and change.new_row is not None:
        message += _OPTIONS_CHANGED_NOTE
    elif change.options_changed and change.needs_rebuild:
        message += _KEY_IN_USE_NOTE
    return rule.build_finding(
        message,
        cause=cause,
        remedy=Remedy.REGENERATE if change.needs_rebuild else Remedy.FIX_SOURCE,
        kernel_file=change.kernel_file,
        kernel=change.kernel,
        source=change.source,
        cached=before,
        expected=after,
        solvers=change.solvers,
    )


def find_changes_hidden_in_binary(
    rule: Rule, context: RowContext, *kinds: ChangeKind
) -> Iterator[Finding]:
    """Yield findings for changes of `kinds` since the row's build that its binary hides."""
    diff = context.scan.since_built
    if diff is None or not isinstance(context.content, BinaryContext):
        return
    for change in diff.get_file_changes(context.kernel_file):
        if change.kind not in kinds or not change.breaking or change.before is None:
            continue
        if change.kind is ChangeKind.CHANGED and not _is_hidden(change):
            continue
        for kernel in context.content.kernels or ():
            if is_pattern_match(change.kernel, kernel.name) and _may_be_variant(
                kernel.signature, change.before
            ):
                yield build_breaking_change_finding(rule, replace(change, kernel=kernel.name))


def _is_hidden(change: Change) -> bool:
    """Return whether `change` is inside a struct, or past an assembly kernel's metadata."""
    before, after = change.before, change.after
    is_inside = before is not None and after is not None and before.layout == after.layout
    return change.needs_rebuild and (is_inside or bool(change.reason))


def _may_be_variant(cached: Signature | None, variant: Signature) -> bool:
    """Return whether `cached` may be `variant`.

    A change to one variant of a kernel does not affect the rows of its other variants.
    """
    return (
        cached is None
        or compare_signatures(host=variant, kernel=cached).fit is not Compatibility.MISMATCH
    )


def describe_signature_change(kind: ChangeKind, before: Signature, after: Signature) -> str:
    if kind is ChangeKind.REORDERED:
        return (
            f"reorders "
            f"{format_list([format_arg_label(new) for _, new in find_moved_args(before, after)])}"
        )
    if kind is ChangeKind.RETYPED:
        names = format_list([format_arg_label(new) for _, new in find_retyped_args(before, after)])
        return f"changes {names} between integer and floating point"
    if shifted := list_shifted_members(before, after):
        moves = [
            f"{format_arg_label(new)} from offset {old.offset} to {new.offset}"
            for old, new in shifted
        ]
        return describe_changes(before, after) or f"moves {format_list(moves)}"
    return (
        describe_changes(*expand_common_structs(before, after)) or "packs the arguments differently"
    )
