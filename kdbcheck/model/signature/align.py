"""Align two argument lists to find which arguments were added, dropped or changed."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

from kdbcheck.model.signature.model import Arg, Signature, cache_by_signature

# Aligning takes the product of the two lengths. No real kernel has a tenth of this many.
_MAX_ALIGNED_ARGS = 512
_GAP_COST = 10


class EditKind(StrEnum):
    """How an argument changed between two lists."""

    KEPT = "kept"  # same width and kind, though its offset may differ
    ADDED = "added"
    DROPPED = "dropped"
    CHANGED = "changed"  # other width or kind


@dataclass(frozen=True)
class Edit:
    """One step of an alignment: an argument before, after, or both."""

    change: EditKind
    before: Arg | None
    after: Arg | None

    @property
    def name(self) -> str | None:
        return (self.after and self.after.name) or (self.before and self.before.name) or None


@cache_by_signature
def align_signatures(before: Signature, after: Signature) -> tuple[Edit, ...]:
    """Return the fewest edits that turn `before` into `after`, using names to break ties.

    For a finding, `before` is the cached kernel and `after` is the host.
    """
    old, new = before.args, after.args
    if max(len(old), len(new)) > _MAX_ALIGNED_ARGS:
        return _align_by_position(old, new)
    pairing = _compute_pairing_costs(old, new)
    # rest[i][j] is the cost of aligning old[i:] with new[j:].
    rest = [[0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i in range(len(old), -1, -1):
        for j in range(len(new), -1, -1):
            if i == len(old) or j == len(new):
                rest[i][j] = _GAP_COST * (len(old) - i + len(new) - j)
            else:
                gap = _GAP_COST + min(rest[i + 1][j], rest[i][j + 1])
                rest[i][j] = min(pairing[i][j] + rest[i + 1][j + 1], gap)
    edits = []
    i = j = 0
    while i < len(old) and j < len(new):
        if rest[i][j] == pairing[i][j] + rest[i + 1][j + 1]:
            edits.append(_make_paired_edit(old[i], new[j]))
            i, j = i + 1, j + 1
        elif rest[i][j] == _GAP_COST + rest[i + 1][j]:
            edits.append(Edit(EditKind.DROPPED, old[i], None))
            i += 1
        else:
            edits.append(Edit(EditKind.ADDED, None, new[j]))
            j += 1
    return (*edits, *_align_by_position(old[i:], new[j:]))


@cache_by_signature
def align_from_end(before: Signature, after: Signature) -> tuple[Edit, ...]:
    """Align like `align_signatures`, but break ties the other way. Edits in both are certain."""
    return align_signatures(Signature(before.args[::-1]), Signature(after.args[::-1]))[::-1]


@cache_by_signature
def infer_arg_names(signature: Signature, named: Signature) -> Signature:
    """Name the unnamed arguments after their counterparts in `named`, where those are certain."""
    if signature.layout == named.layout:
        pairs = dict(zip(signature.args, named.args, strict=True))
    else:
        certain = set(align_signatures(signature, named)) & set(align_from_end(signature, named))
        pairs = {edit.before: edit.after for edit in certain if edit.before and edit.after}
    return Signature(
        tuple(
            replace(arg, name=pairs[arg].name) if arg in pairs and not arg.name else arg
            for arg in signature.args
        )
    )


def has_shifted_names(first: Signature, second: Signature) -> bool:
    """Return whether, from some argument on, the names in both lists have different positions."""
    if len(first.args) == len(second.args):
        return False
    first_positions, second_positions = _index_unique_names(first), _index_unique_names(second)
    shifts = [
        second_positions[name] - position
        for name, position in first_positions.items()
        if name in second_positions
    ]
    # A shift equal to the difference in length is not a naming coincidence.
    return shifts[-1:] == [len(second.args) - len(first.args)]


def find_moved_names(first: Signature, second: Signature) -> set[str]:
    """Return the normalized names that both lists contain, but at different positions."""
    first_positions, second_positions = _index_unique_names(first), _index_unique_names(second)
    return {
        name
        for name, position in first_positions.items()
        if second_positions.get(name, position) != position
    }


@cache_by_signature
def _index_unique_names(signature: Signature) -> dict[str, int]:
    names = [normalize_arg_name(arg) for arg in signature.args]
    return {name: index for index, name in enumerate(names) if name and names.count(name) == 1}


def normalize_arg_name(arg: Arg) -> str:
    """Return the name without case and underscores, in which host and kernel tend to differ."""
    return re.sub(r"[\W_]", "", arg.name or "").lower()


def _compute_pairing_costs(old: tuple[Arg, ...], new: tuple[Arg, ...]) -> list[list[int]]:
    new_names = [normalize_arg_name(arg) for arg in new]
    return [
        [
            _compute_shape_cost(first, second) + _compute_name_cost(name, other)
            for second, other in zip(new, new_names, strict=True)
        ]
        for first, name in zip(old, map(normalize_arg_name, old), strict=True)
    ]


def _compute_shape_cost(first: Arg, second: Arg) -> int:
    return 12 * (first.size != second.size) + 15 * (first.kind is not second.kind)


def _compute_name_cost(first: str, second: str) -> int:
    if not first or not second:
        return 3
    if first == second:
        return 0
    return 2 if first in second or second in first else 4


def _make_paired_edit(before: Arg, after: Arg) -> Edit:
    return Edit(
        EditKind.CHANGED if _compute_shape_cost(before, after) else EditKind.KEPT, before, after
    )


def _align_by_position(old: tuple[Arg, ...], new: tuple[Arg, ...]) -> tuple[Edit, ...]:
    return (
        *map(_make_paired_edit, old, new, strict=False),
        *(Edit(EditKind.DROPPED, arg, None) for arg in old[len(new) :]),
        *(Edit(EditKind.ADDED, None, arg) for arg in new[len(old) :]),
    )
