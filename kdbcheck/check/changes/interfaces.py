"""Compare the kernel names and signatures of one file in two versions, under equal options."""

from collections.abc import Iterator
from dataclasses import replace

from kdbcheck.check.changes.joint_table import JointTable
from kdbcheck.check.changes.model import CHANGE_KINDS, Change, ChangeKind, Side
from kdbcheck.check.changes.versions import have_same_arguments, have_same_code
from kdbcheck.model.contract.kernel_source.builds import KernelBuilds
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile, SourceKernel
from kdbcheck.model.contract.launch import Options
from kdbcheck.model.location import Location
from kdbcheck.model.signature import Signature
from kdbcheck.model.signature.changes import classify_signature_change

_UNREADABLE_REASON = (
    "the kernel's source changed, and its arguments cannot be read under all options"
)
_UNLISTED_KERNELS_REASON = "the kernel file changed, and its kernels cannot all be listed"
_LIMIT_RAISED_REASON = (
    "the kernel's work-group limit rose, and a launch may pass the limit of old rows"
)
_VARIANTS_REASSIGNED_REASON = "other options now choose among the kernel's argument lists"


def find_interface_changes(kernel_file: str, old: KernelFile, new: KernelFile) -> Iterator[Change]:
    """Yield each change of a name, signature or workgroup limit, or why one cannot be excluded."""
    if (old.digest or old.blob_digest) and not old.has_different_text(new):
        return
    for change in _find_kernel_changes(kernel_file, old, new):
        if change.kind is not ChangeKind.UNDECIDED or not have_same_code(old, new):
            yield change
    yield from _find_name_changes(kernel_file, old, new)
    if not (have_same_code(old, new) or (can_list_all_kernels(old) and can_list_all_kernels(new))):
        source = Location(new.path, 1)
        change = Change(kernel_file, "*", ChangeKind.CODE, source=source, needs_rebuild=True)
        causes = (
            None if can_list_all_kernels(file) else file.find_names_cause() for file in (new, old)
        )
        yield change.as_undecided(_UNLISTED_KERNELS_REASON, *causes)


def can_list_all_kernels(file: KernelFile) -> bool:
    return KernelBuilds(file, Options()).name_patterns is not None


def _find_name_changes(kernel_file: str, old: KernelFile, new: KernelFile) -> Iterator[Change]:
    """Yield added and removed names.

    An added name breaks old rows if it replaces a removed one, since something launched that one.
    """
    before, after = _index_kernels_by_name(old), _index_kernels_by_name(new)
    removed_kernels = [kernel for name, kernel in before.items() if name not in after]
    for kernel in removed_kernels:
        removed = Change(kernel_file, kernel.name, ChangeKind.REMOVED, before=kernel.signature)
        yield replace(removed, source=kernel.source)
    for kernel in (kernel for name, kernel in after.items() if name not in before):
        added = Change(kernel_file, kernel.name, ChangeKind.ADDED, after=kernel.signature)
        yield replace(
            added, breaking=bool(removed_kernels), source=kernel.source, needs_rebuild=True
        )


def _index_kernels_by_name(file: KernelFile) -> dict[str, SourceKernel]:
    """Map each kernel's name to the kernel, using a pattern if options determine part of it."""
    named_kernels = (variants[0] for variants in file.get_variants().values())
    patterns = KernelBuilds(file, Options()).name_patterns or ()
    return {kernel.name: kernel for kernel in (*patterns, *named_kernels)}


def _find_kernel_changes(kernel_file: str, old: KernelFile, new: KernelFile) -> Iterator[Change]:
    changes_by_name: dict[str, Change] = {}
    joint_table = JointTable(old, new)
    for new_definition in new.definitions:
        for old_definition in old.definitions:
            if (
                isinstance(new_definition.name, str)
                and old_definition.name == new_definition.name
                and joint_table.has_raised_limit(old_definition, new_definition)
            ):
                raised = Change(
                    kernel_file,
                    new_definition.name,
                    ChangeKind.WORKGROUP,
                    source=new_definition.source,
                )
                changes_by_name.setdefault(
                    new_definition.name,
                    replace(raised, needs_rebuild=True).as_undecided(_LIMIT_RAISED_REASON),
                )
            for name, before, after in joint_table.find_differences(old_definition, new_definition):
                change = Change(kernel_file, name, ChangeKind.CHANGED, False, before, after)
                change = replace(change, source=new_definition.source, needs_rebuild=True)
                if before is None or after is None:
                    new_cause = None if after else new.find_signature_cause(new_definition)
                    undecided = change.as_undecided(
                        _UNREADABLE_REASON, new_cause, old.find_signature_cause(old_definition)
                    )
                    changes_by_name.setdefault(name, undecided)
                elif _has_variant(new, name, before) and _has_variant(old, name, after):
                    changes_by_name.setdefault(
                        name, change.as_undecided(_VARIANTS_REASSIGNED_REASON)
                    )
                elif name not in changes_by_name or not changes_by_name[name].breaking:
                    kind = CHANGE_KINDS[classify_signature_change(before, after)]
                    changes_by_name[name] = replace(
                        change, kind=kind, breaking=True, side=Side.KERNEL
                    )
    return iter(changes_by_name.values())


def _has_variant(file: KernelFile, name: str, signature: Signature) -> bool:
    variants = (variant.signature for variant in file.get_variants().get(name, ()))
    return any(variant and have_same_arguments(variant, signature) for variant in variants)
