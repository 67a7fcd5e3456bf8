"""Find keys that the old source built rows under and that the new source never looks up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kdbcheck.check.changes.keys import (
    find_missing_flags,
    is_likely_different_key,
    may_have_flag,
    may_share_key,
)
from kdbcheck.check.changes.model import Change, ChangeKind
from kdbcheck.model.contract.keys import KeyRules
from kdbcheck.model.contract.launch import Define, Options
from kdbcheck.model.contract.lookup import FileLaunches
from kdbcheck.model.contract.options import Defines, can_produce_defines, normalize_option_token
from kdbcheck.support.text_format import format_list

_NEW_KEY_FORMAT_REASON = "the source forms its keys in another way"


def find_orphaning_changes(
    kernel_file: str, old: FileLaunches, new: FileLaunches
) -> Iterator[Change]:
    if not _has_new_options(old, new):
        return
    new_options = {launch.options for launch in new.launches}
    for options in dict.fromkeys(launch.options for launch in old.launches):
        for narrowed_options in () if options in new_options else _iter_narrowed_options(options):
            if all(
                is_likely_different_key(narrowed_options, candidate) for candidate in new_options
            ):
                yield _build_orphaning_change(kernel_file, narrowed_options, new)
                return


def _build_orphaning_change(kernel_file: str, lost_options: Options, new: FileLaunches) -> Change:
    """Build the change for `lost_options`, located at the new launch with the closest options."""
    nearest = min(
        new.launches, key=lambda launch: len(_list_key_differences(lost_options, launch.options))
    )
    differences = _list_key_differences(lost_options, nearest.options) or ["their order"]
    return Change(
        kernel_file,
        "*",
        ChangeKind.OPTIONS,
        source=nearest.source,
        solvers=nearest.solvers,
        options_changed=True,
        needs_rebuild=True,
        reason=f"the options differ in {format_list(differences)}",
    )


def find_row_orphaning_change(
    kernel_file: str, option_text: str, defines: Defines, old: FileLaunches, new: FileLaunches
) -> Change | None:
    """Return the change that orphans a row with `option_text`, if the old source looked it up."""
    old_options, new_options = (
        dict.fromkeys(launch.options for launch in sites.launches) for sites in (old, new)
    )
    # MIOpen appends flags of its own, so only flags that some launch passes are considered.
    launch_flags = {
        flag for options in (*old_options, *new_options) for flag in options.flags or ()
    }
    tokens = [
        token
        for token in map(normalize_option_token, option_text.split())
        if token in defines or token in launch_flags
    ]
    before, after = (
        [candidate for candidate in side if _may_produce_key(candidate, tokens, defines)]
        for side in (old_options, new_options)
    )
    is_used = not all(
        is_likely_different_key(old_candidate, new_candidate)
        for old_candidate in before
        for new_candidate in after
    )
    if is_used or not before or not _has_new_options(old, new):
        return None
    names = {define.name for launch in new.launches for define in launch.options.defines}
    names.update(define.name for options in before for define in options.defines)
    key = (Define(name, True, (value,)) for name, value in defines.items() if name in names)
    return _build_orphaning_change(kernel_file, replace(before[0], defines=tuple(key)), new)


def _may_produce_key(options: Options, tokens: Sequence[str], defines: Defines) -> bool:
    """Return whether `options` may produce a row's `defines` and flags, in `tokens` order."""
    remaining = iter(tokens)
    return (
        can_produce_defines(options, defines)
        and all(token in defines or may_have_flag(options, token) for token in tokens)
        and all(token in remaining for token in options.order.split())
    )


def find_key_rule_changes(old: KeyRules, new: KeyRules) -> Iterator[Change]:
    """Yield a change that affects every file, if the key format or a constant in keys changed."""
    before, after = (
        {**vars(rules), "build_constants": None, **dict(rules.build_constants)}
        for rules in (old, new)
    )
    pairs = ((value, after.get(name)) for name, value in before.items())
    if any(None not in pair and pair[0] != pair[1] for pair in pairs):
        yield build_key_format_change("*")


def build_key_format_change(kernel_file: str) -> Change:
    return Change(
        kernel_file,
        "*",
        ChangeKind.OPTIONS,
        options_changed=True,
        needs_rebuild=True,
        reason=_NEW_KEY_FORMAT_REASON,
    )


def _has_new_options(old: FileLaunches, new: FileLaunches) -> bool:
    """Return whether `new` has options that `old` does not. A removed launch compiles nothing."""
    before, after = ({launch.options for launch in sites.launches} for sites in (old, new))
    return not new.unresolved and not after <= before


def _iter_narrowed_options(options: Options) -> Iterator[Options]:
    """Yield `options`, and then each narrowing of them to one setting of one define."""
    yield options
    for define in options.defines:
        other_defines = tuple(other for other in options.defines if other is not define)
        for value in define.values or (None,):
            fixed_define = Define(define.name, True, None if value is None else (value,))
            yield replace(options, defines=(*other_defines, fixed_define))
        if not define.always:
            yield replace(options, defines=other_defines)


def _list_key_differences(first: Options, second: Options) -> list[str]:
    """Return the defines and flags that prevent `first` and `second` from producing one key."""

    def select_define(options: Options, name: str) -> Options:
        return Options(
            tuple(define for define in options.defines if define.name == name), complete=True
        )

    names = sorted({define.name for define in (*first.defines, *second.defines)})
    conflicting_names = [
        name
        for name in names
        if not may_share_key(select_define(first, name), select_define(second, name))
    ]
    first_complete, second_complete = (replace(side, complete=True) for side in (first, second))
    return [
        f"`{token}`"
        for token in (
            *conflicting_names,
            *find_missing_flags(first_complete, second_complete),
            *find_missing_flags(second_complete, first_complete),
        )
    ]
