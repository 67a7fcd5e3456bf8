"""Determine whether two launches can look up the same row."""

from collections.abc import Collection
from dataclasses import replace
from enum import IntEnum

from kdbcheck.model.contract.launch import Define, Launch, Options
from kdbcheck.model.contract.options import Defines, get_enabled_data_types
from kdbcheck.support.patterns import is_pattern_match

KEY_UNPROVEN = "old rows would not fit, and options that are partly unknown prove no new key"


class Overlap(IntEnum):
    """Whether two sets of options produce a common key."""

    NONE = 0
    UNSURE = 1  # One always has a token that only the other's unknown part could contain.
    SHARED = 2


def compute_key_overlap(first: Options, second: Options) -> Overlap:
    if not may_share_key(first, second):
        return Overlap.NONE
    is_shared = may_share_key(*(replace(options, complete=True) for options in (first, second)))
    return Overlap.SHARED if is_shared else Overlap.UNSURE


def is_likely_different_key(first: Options, second: Options) -> bool:
    """Return whether the keys differ, assuming that similar options have the same unknown part.

    That is enough to report orphaned rows. It does not prove a change safe, since a define can move
    between the known part and the unknown part.
    """
    first_names, second_names = (
        {define.name for define in options.defines} for options in (first, second)
    )
    are_similar = first.complete == second.complete and not first_names.isdisjoint(second_names)
    return compute_key_overlap(first, second) <= (Overlap.UNSURE if are_similar else Overlap.NONE)


def intersect_options(first: Options, second: Options) -> Options:
    """Return the options of the keys that both may produce. Requires `may_share_key`."""
    first_defines, second_defines = (
        {define.name: define for define in side.defines} for side in (first, second)
    )
    defines = []
    for name, define in sorted((first_defines | second_defines).items()):
        if name in first_defines and name in second_defines:
            defines.append(_intersect_defines(first_defines[name], second_defines[name]))
        elif not (second if name in first_defines else first).complete:
            defines.append(define)
    possible = (define for define in defines if define.values != ())
    return Options(tuple(possible), first.complete or second.complete)


def _intersect_defines(first: Define, second: Define) -> Define:
    values = first.values if second.values is None else second.values
    if first.values is not None and second.values is not None:
        values = tuple(value for value in first.values if value in second.values)
    return Define(first.name, first.always or second.always, values)


def may_share_key(first: Options, second: Options) -> bool:
    """Return whether both may produce one key: false if one always has what the other never has."""
    if _has_conflicting_define(first, second) or _has_conflicting_define(second, first):
        return False
    if first.order == second.order:
        return True
    return not (find_missing_flags(first, second) or find_missing_flags(second, first)) and not (
        first.complete and second.complete and _has_different_order(first, second)
    )


def find_missing_flags(first: Options, second: Options) -> list[str]:
    """Return the flags that `first` always has and `second` never has."""
    unconditional_flags = (flag for flag in first.flags or () if flag in first.order.split())
    return [flag for flag in unconditional_flags if not may_have_flag(second, flag)]


def may_have_flag(options: Options, flag: str) -> bool:
    if not options.complete or options.flags is None:
        return True
    return flag in options.flags or any(
        is_pattern_match(pattern, flag) for pattern in options.flags
    )


def _has_different_order(first: Options, second: Options) -> bool:
    first_tokens, second_tokens = first.order.split(), second.order.split()
    common_tokens = set(first_tokens).intersection(second_tokens)
    return [token for token in first_tokens if token in common_tokens] != [
        token for token in second_tokens if token in common_tokens
    ]


def may_share_type(first: Launch, second: Launch) -> bool:
    first_types, second_types = _get_data_types(first), _get_data_types(second)
    return not first_types or not second_types or not first_types.isdisjoint(second_types)


def may_set_defines(launch: Launch, defines: Defines, names: Collection[str]) -> bool:
    """Return whether `launch` may set the defines in `names` exactly as `defines` does."""
    launch_defines = {define.name: define for define in launch.options.defines}
    for name in names:
        define, value = launch_defines.get(name), defines.get(name)
        if define is None:
            if value is not None and launch.options.complete:
                return False
        elif define.always if value is None else value not in (define.values or (value,)):
            return False
    types = get_enabled_data_types(defines)
    return not types or not launch.data_types or not types.isdisjoint(launch.data_types)


def _has_conflicting_define(first: Options, second: Options) -> bool:
    second_defines = {define.name: define for define in second.defines}
    return any(
        _have_disjoint_values(define, second_defines[define.name])
        if define.name in second_defines
        else second.complete
        for define in first.defines
        if define.always
    )


def _have_disjoint_values(first: Define, second: Define) -> bool:
    if first.values is None or second.values is None:
        return False
    return set(first.values).isdisjoint(second.values)


def _get_data_types(launch: Launch) -> set[str]:
    """Return the possible data types of `launch`, or an empty set if they are unknown."""
    if launch.data_types or not launch.options.complete:
        return set(launch.data_types)
    possible = (
        define
        for define in launch.options.defines
        if define.values is None or {"", "1"} & set(define.values)
    )
    return get_enabled_data_types({define.name: "1" for define in possible})
