"""For a kernel that both sources launch, decide whether a row built from the old one works."""

from collections.abc import Iterator
from dataclasses import replace

from kdbcheck.check.changes import heuristics
from kdbcheck.check.changes.heuristics import (
    count_lines_passing,
    fill_missing_names,
    map_offsets_to_names,
)
from kdbcheck.check.changes.keys import KEY_UNPROVEN, Overlap, may_share_type
from kdbcheck.check.changes.model import CHANGE_KINDS, Change, ChangeKind, Side
from kdbcheck.check.changes.pairs import LaunchPair, iter_launch_pairs
from kdbcheck.check.changes.versions import FileVersion, have_same_arguments
from kdbcheck.check.matching.variants import WORKING_FITS
from kdbcheck.model.contract.compatibility import classify_launch, compare_launch
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.signature import Compatibility, Signature, ValueClass
from kdbcheck.model.signature.changes import (
    SignatureChangeKind,
    classify_signature_change,
    find_moved_args,
    find_retyped_args,
)
from kdbcheck.model.signature.compare import DifferenceKind

_NEW_CALLER_REASON = (
    "an unchanged launch of another kernel may now reach this one, which it does not fit"
)
_UNREADABLE_REASON = (
    "the launch changed harmlessly only if the kernel did not, and its source cannot be read"
)
_UNRESOLVED_KEY_REASON = (
    "the arguments changed, and an unresolved launch may have built rows with the new key"
)
_ONE_NAME_MOVED_REASON = (
    "one name has another place in both the launch and the kernel, which a renaming leaves too"
)
_OTHER_VARIANT_REASON = (
    "new options give a kernel that the launch does not fit, if its data type occurs"
)
_READS_EXTRA_REASON = "the assembly changed with it, and may read more than its metadata lists"


def adjust_for_old_rows(change: Change, launch: Launch, old: FileVersion) -> Change:
    """Keep `change` breaking only if `launch` is certain to run and to find an old row."""
    if not change.breaking:
        return change
    if not change.needs_rebuild:
        return change.as_undecided(launch.doubt) if launch.doubt else change
    overlap = old.compute_overlap(launch.options)
    if overlap is Overlap.SHARED:
        return change
    if overlap is Overlap.UNSURE:
        return replace(change, options_changed=True).as_undecided(KEY_UNPROVEN)
    if old.sites.unresolved:
        return change.as_undecided(_UNRESOLVED_KEY_REASON)
    return replace(change, breaking=False, options_changed=True)


class KernelDiff:
    """Classifies what changed in each launch of one kernel."""

    def __init__(self, kernel_file: str, kernel: str, old: FileVersion, new: FileVersion) -> None:
        self._kernel_file, self._kernel = kernel_file, kernel
        self._old, self._new = old, new
        self._old_launches, self._new_launches = (
            old.sites.find_launches(kernel),
            new.sites.find_launches(kernel),
        )
        self._has_same_code = old.has_same_code_as(new)

    def find_changes(self) -> Iterator[Change]:
        for launch in self._new_launches:
            pairs = iter_launch_pairs(launch, self._kernel, self._old, self._new)
            classified = filter(None, map(self._classify_pair, pairs))
            changes = [adjust_for_old_rows(change, launch, self._old) for change in classified]
            yield from [change for change in changes if change.breaking] or changes
            if not changes and (old_launch := self._find_working_old_launch(launch)):
                yield self._build_undecided_change(
                    LaunchPair(old_launch, launch, None, None), _OTHER_VARIANT_REASON
                )

    def _find_working_old_launch(self, launch: Launch) -> Launch | None:
        """Find the old launch for the same data types, if only its options yield a matching kernel.

        The lint does not report such a `launch`, since a type dispatch also includes types that
        never occur.
        """
        if not launch.data_types or self._is_compatible(launch, self._new) is not False:
            return None
        same_signature_launches = [
            [
                candidate
                for candidate in side
                if have_same_arguments(candidate.signature, launch.signature)
            ]
            for side in (self._old_launches, self._new_launches)
        ]
        if any(
            self._is_compatible(candidate, self._new) is not False
            for candidate in same_signature_launches[1]
        ):
            return None
        same_type_launches = (
            candidate
            for candidate in same_signature_launches[0]
            if candidate.data_types == launch.data_types
        )
        return next(
            (
                candidate
                for candidate in same_type_launches
                if self._is_compatible(candidate, self._old)
            ),
            None,
        )

    def _is_compatible(self, launch: Launch, version: FileVersion) -> bool | None:
        variant = version.find_called_signature(self._kernel, launch)
        return None if variant is None else classify_launch(launch, variant) in WORKING_FITS

    def _classify_pair(self, pair: LaunchPair) -> Change | None:
        old_signature, new_signature = pair.old.signature, pair.new.signature
        host_change = classify_signature_change(old_signature, new_signature)
        if not may_share_type(pair.old, pair.new):
            is_new = host_change is SignatureChangeKind.LAYOUT
            return self._build_host_change(pair, ChangeKind.ADDED, Side.HOST) if is_new else None
        if pair.was is None or pair.now is None:
            return self._classify_by_host_only(pair, host_change)
        if self._has_same_code and pair.was.layout == pair.now.layout:
            pair = replace(pair, was=pair.now)  # At most its parameters' names changed.
        assert pair.was is not None and pair.now is not None
        kernel_change = classify_signature_change(pair.was, pair.now)
        if kernel_change is SignatureChangeKind.LAYOUT:
            return self._classify_kernel_layout(pair, host_change, pair.was, pair.now)
        moved_by_host = {new.offset for _, new in find_moved_args(old_signature, new_signature)}
        moved_by_both = any(
            new.offset in moved_by_host for _, new in find_moved_args(pair.was, pair.now)
        )
        if moved_by_both and kernel_change is host_change is SignatureChangeKind.NONE:
            return self._build_kernel_change(pair, ChangeKind.REORDERED, Side.BOTH).as_undecided(
                _ONE_NAME_MOVED_REASON
            )
        if kernel_change is SignatureChangeKind.ORDER or moved_by_both:
            has_host_changed = host_change is not SignatureChangeKind.NONE or moved_by_host
            side = Side.BOTH if has_host_changed else Side.KERNEL
            return self._build_kernel_change(pair, ChangeKind.REORDERED, side)
        if kernel_change is SignatureChangeKind.TYPE and host_change is SignatureChangeKind.TYPE:
            return self._build_host_change(pair, ChangeKind.RETYPED, Side.BOTH, breaking=True)
        if self._has_changed_inside_struct(pair, host_change, pair.now):
            return self._build_host_change(
                pair, CHANGE_KINDS[host_change], Side.BOTH, breaking=True
            )
        if host_change is SignatureChangeKind.LAYOUT:
            return self._classify_host_layout(pair, pair.now)
        if host_change is SignatureChangeKind.ORDER:
            return self._classify_host_order(pair, pair.was, pair.now)
        return self._classify_one_sided_retype(pair, pair.was, pair.now)

    def _classify_kernel_layout(
        self,
        pair: LaunchPair,
        host_change: SignatureChangeKind,
        old_signature: Signature,
        new_signature: Signature,
    ) -> Change:
        if (
            host_change is SignatureChangeKind.LAYOUT
            and classify_launch(pair.new, old_signature) is not Compatibility.EXACT
        ):
            # Use the kernel's argument names, so that all its launches are grouped under one cause.
            if (old_signature.layout, new_signature.layout) == (
                pair.old.signature.layout,
                pair.new.signature.layout,
            ):
                return self._build_kernel_change(pair, ChangeKind.CHANGED, Side.BOTH)
            return self._build_host_change(pair, ChangeKind.CHANGED, Side.BOTH, breaking=True)
        old_rows_work = (
            classify_launch(pair.new, old_signature) is Compatibility.EXACT
            and host_change is not SignatureChangeKind.ORDER
        )
        if old_rows_work and classify_launch(pair.new, new_signature) in WORKING_FITS:
            return self._build_kernel_change(pair, ChangeKind.CHANGED, Side.KERNEL, breaking=False)
        return self._build_kernel_change(pair, ChangeKind.CHANGED, Side.KERNEL)

    def _classify_host_layout(self, pair: LaunchPair, kernel_signature: Signature) -> Change | None:
        """Classify a launch whose layout changed while its kernel's layout did not."""
        fit = classify_launch(pair.new, kernel_signature)
        if fit is Compatibility.TOLERABLE and self._may_read_extra(pair, kernel_signature):
            change = self._build_host_change(pair, ChangeKind.CHANGED, Side.BOTH, breaking=True)
            return replace(change, reason=_READS_EXTRA_REASON)
        if fit is Compatibility.EXACT or (
            fit is Compatibility.TOLERABLE and not heuristics.has_shifted_arguments(pair)
        ):
            return self._build_host_change(pair, ChangeKind.CHANGED, Side.HOST)
        if self._is_for_unsupported_type(pair, kernel_signature):
            return None
        if heuristics.is_only_newly_attributed(pair.new, self._old, self._new):
            return self._build_undecided_change(pair, _NEW_CALLER_REASON)
        # An additional caller changes no arguments. If it mismatches, the lint reports that.
        if not any(
            self._replaces_old_launch(replace(pair, old=old_launch))
            for old_launch in self._old_launches
        ):
            return self._build_host_change(pair, ChangeKind.ADDED, Side.HOST)
        return self._build_host_change(pair, ChangeKind.CHANGED, Side.HOST, breaking=True)

    def _classify_host_order(
        self, pair: LaunchPair, old_signature: Signature, new_signature: Signature
    ) -> Change | None:
        """Classify a reordered launch, of a kernel whose parameter names did not move."""
        if not self._replaces_old_launch(pair):
            return None
        if (
            classify_launch(pair.old, old_signature) not in WORKING_FITS
            and classify_launch(pair.new, new_signature) in WORKING_FITS
        ):
            return self._build_host_change(pair, ChangeKind.REORDERED, Side.HOST)
        offsets = {new.offset for _, new in find_moved_args(pair.old.signature, pair.new.signature)}
        if map_offsets_to_names(offsets, old_signature) != map_offsets_to_names(
            offsets, new_signature
        ):
            return self._build_host_change(pair, ChangeKind.REORDERED, Side.BOTH, breaking=True)
        expected_names = map_offsets_to_names(offsets, new_signature)
        before, after = (
            map_offsets_to_names(offsets, launch.signature) for launch in (pair.old, pair.new)
        )
        old_match_count, new_match_count = (
            len(names.items() & expected_names.items()) for names in (before, after)
        )
        is_swapped = sorted(before.values()) == sorted(after.values())
        if new_match_count < old_match_count or (is_swapped and new_match_count == old_match_count):
            return self._build_host_change(pair, ChangeKind.REORDERED, Side.HOST, breaking=True)
        return (
            self._build_host_change(pair, ChangeKind.REORDERED, Side.HOST) if is_swapped else None
        )

    def _classify_one_sided_retype(
        self, pair: LaunchPair, old_signature: Signature, new_signature: Signature
    ) -> Change | None:
        if find_retyped_args(old_signature, new_signature):
            # An assembly kernel's metadata only describes it, so a new type there changes nothing.
            variants = filter(None, self._new.list_signatures(self._kernel, pair.new.options))
            if self._kernel_file.endswith(".s") or old_signature in variants:
                return None
            return self._build_kernel_change(pair, ChangeKind.RETYPED, Side.KERNEL)
        return self._classify_host_retype(pair, new_signature)

    def _classify_host_retype(
        self, pair: LaunchPair, kernel_signature: Signature | None
    ) -> Change | None:
        """Classify a retyped launch of an unchanged kernel.

        Where the kernel's types are unknown, the old launch is assumed to have been correct.
        """
        # An unnamed integer is usually the literal zero, which has the same bits as a float zero.
        retyped_args = (new for _, new in find_retyped_args(pair.old.signature, pair.new.signature))
        changed = [new for new in retyped_args if new.name or new.form is ValueClass.FLOAT]
        if kernel_signature is not None:
            mismatched_offsets = {
                passed.offset
                for passed, _ in find_retyped_args(pair.new.signature, kernel_signature)
            }
            mismatched_offsets |= {arg.offset for arg in kernel_signature.args if arg.form is None}
            changed = [arg for arg in changed if arg.offset in mismatched_offsets]
        if changed and (
            self._replaces_old_launch(pair) or self._is_mistyped_caller(pair.new, kernel_signature)
        ):
            return self._build_host_change(pair, ChangeKind.RETYPED, Side.HOST, breaking=True)
        return None

    def _is_mistyped_caller(self, launch: Launch, kernel_signature: Signature | None) -> bool:
        """Return whether every launch on the line passes an integer for a float, or the reverse."""
        line_launches = (other for other in self._new_launches if other.source == launch.source)
        return kernel_signature is not None and all(
            find_retyped_args(other.signature, kernel_signature) for other in line_launches
        )

    def _classify_by_host_only(
        self, pair: LaunchPair, host_change: SignatureChangeKind
    ) -> Change | None:
        """Classify a launch of an unreadable kernel, using the old launch as its signature."""
        if host_change is SignatureChangeKind.NONE or (
            host_change is not SignatureChangeKind.LAYOUT and not self._replaces_old_launch(pair)
        ):
            return None
        if heuristics.is_pointer_integer_swap(pair):
            return self._build_host_change(pair, ChangeKind.CHANGED, Side.HOST)
        is_harmless = (
            host_change is SignatureChangeKind.LAYOUT
            and classify_launch(pair.new, pair.old.signature) in WORKING_FITS
        )
        if not self._has_same_code:
            files = (self._old.file, self._new.file)
            if is_harmless and any(file and not file.digest for file in files):
                change = replace(
                    self._build_host_change(pair, ChangeKind.UNDECIDED), needs_rebuild=True
                )
                causes = self._new.find_digest_cause(), self._old.find_digest_cause()
                return change.as_undecided(_UNREADABLE_REASON, *causes)
            return self._build_host_change(
                pair, CHANGE_KINDS[host_change], Side.BOTH, breaking=True
            )
        if host_change is SignatureChangeKind.TYPE:
            return self._classify_host_retype(pair, None)
        if not self._replaces_old_launch(pair):
            return self._build_host_change(pair, ChangeKind.ADDED, Side.HOST)
        return self._build_host_change(
            pair, CHANGE_KINDS[host_change], Side.HOST, breaking=not is_harmless
        )

    def _may_read_extra(self, pair: LaunchPair, kernel_signature: Signature) -> bool:
        """Return whether values were appended for assembly with new code and the same metadata."""
        if self._has_same_code or not self._kernel_file.endswith(".s"):
            return False
        faults = {
            difference.fault
            for difference in compare_launch(pair.new, kernel_signature).differences
        }
        has_grown = pair.new.signature.bytes > pair.old.signature.bytes
        return has_grown and DifferenceKind.EXTRA in faults

    def _has_changed_inside_struct(
        self, pair: LaunchPair, host_change: SignatureChangeKind, kernel_signature: Signature
    ) -> bool:
        """Return whether only a struct's members changed, and `kernel_signature` omits them."""
        if host_change is SignatureChangeKind.NONE or self._has_same_code:
            return False
        if all(
            arg.fields for arg in kernel_signature.args if arg.form is ValueClass.STRUCT
        ) and any(arg.fields for arg in kernel_signature.args):
            return False
        before, after = (
            heuristics.strip_members(launch.signature) for launch in (pair.old, pair.new)
        )
        return have_same_arguments(before, after)

    def _is_for_unsupported_type(self, pair: LaunchPair, kernel_signature: Signature) -> bool:
        """Return whether type dispatch made this layout for a type that the kernel cannot take."""
        if not pair.new.data_types or (
            pair.old.data_types and classify_launch(pair.old, kernel_signature) in WORKING_FITS
        ):
            return False
        siblings = (other for other in self._new_launches if other.source == pair.new.source)
        variants = (
            (other, self._new.find_called_signature(self._kernel, other)) for other in siblings
        )
        return any(
            variant and classify_launch(other, variant) in WORKING_FITS
            for other, variant in variants
        )

    def _replaces_old_launch(self, pair: LaunchPair) -> bool:
        """Return whether the old launch was removed, rather than kept alongside the new one."""
        old_signature = pair.old.signature
        return count_lines_passing(old_signature, self._new_launches) < count_lines_passing(
            old_signature, self._old_launches
        )

    def _build_undecided_change(self, pair: LaunchPair, reason: str) -> Change:
        return self._build_host_change(pair, ChangeKind.UNDECIDED).as_undecided(reason)

    def _build_host_change(
        self, pair: LaunchPair, kind: ChangeKind, side: Side | None = None, breaking: bool = False
    ) -> Change:
        """Build a change that shows the old and new signatures of the launch."""
        is_source_bug = side is Side.HOST or (
            side is Side.KERNEL and heuristics.is_kernel_at_fault(pair)
        )
        return Change(
            self._kernel_file,
            self._kernel,
            kind,
            breaking,
            None if kind is ChangeKind.ADDED else fill_missing_names(pair.old.signature, pair.was),
            fill_missing_names(pair.new.signature, pair.now),
            side,
            pair.new.source,
            pair.new.solvers,
            options_changed=pair.old.options.defines != pair.new.options.defines,
            needs_rebuild=breaking and not is_source_bug,
        )

    def _build_kernel_change(
        self, pair: LaunchPair, kind: ChangeKind, side: Side, breaking: bool = True
    ) -> Change:
        """Build a change that shows the old and new signatures of the kernel."""
        before = pair.was and fill_missing_names(pair.was, pair.old.signature)
        after = pair.now and fill_missing_names(pair.now, pair.new.signature)
        return replace(
            self._build_host_change(pair, kind, side, breaking), before=before, after=after
        )
