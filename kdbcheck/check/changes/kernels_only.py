"""Compare two versions of which at least one is a library, and so has no launches.

A row's key is then the only link between them, so they are compared under equal options.
"""

from collections.abc import Iterator
from functools import cached_property

from kdbcheck.check.changes.contracts import ContractDiff
from kdbcheck.check.changes.interfaces import can_list_all_kernels, find_interface_changes
from kdbcheck.check.changes.model import Change, ChangeKind
from kdbcheck.check.changes.versions import have_same_code
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile
from kdbcheck.model.contract.lookup import LaunchIndex
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.location import Location

_UNNAMED_FILES_REASON = "a library embeds files whose names could not be read"
_NO_SOURCES_REASON = "one contract holds no kernel source, and the other nothing else"


class KernelSourceDiff(ContractDiff):
    """The changes between the kernel sources of two contracts, ignoring their other contents."""

    def __init__(self, old: Contract, new: Contract) -> None:
        super().__init__(LaunchIndex(_strip_launches(old)), LaunchIndex(_strip_launches(new)))
        # A library inlines includes, so its texts differ from those of the same source.
        self._compares_code = old.kernels_only and new.kernels_only

    @cached_property
    def undecided(self) -> tuple[Change, ...]:
        sides = self.old.contract, self.new.contract
        if any(side.kernel_files is None for side in sides):
            return (Change("*", "*", ChangeKind.UNDECIDED, reason=_NO_SOURCES_REASON),)
        if not all(side.kernel_files_complete for side in sides):
            return (Change("*", "*", ChangeKind.UNDECIDED, reason=_UNNAMED_FILES_REASON),)
        return ()

    def _compare_file(self, kernel_file: str) -> Iterator[Change]:
        old, new = self.get_file_sources(kernel_file)
        if old and new:
            yield from self._compare_common_file(kernel_file, old, new)
        elif (file := old or new) and not self.undecided:
            kind = ChangeKind.REMOVED if old else ChangeKind.ADDED
            yield Change(kernel_file, "*", kind, source=Location(file.path, 1))

    def _compare_common_file(
        self, kernel_file: str, old: KernelFile, new: KernelFile
    ) -> Iterator[Change]:
        yield from find_interface_changes(kernel_file, old, new)
        has_all_names = can_list_all_kernels(old) and can_list_all_kernels(new)
        if self._compares_code and has_all_names and not have_same_code(old, new):
            source = Location(new.path, 1)
            yield Change(kernel_file, "*", ChangeKind.CODE, source=source, needs_rebuild=True)


def _strip_launches(contract: Contract) -> Contract:
    """Keep only what a library provides too, so the rest is not reported as added or removed."""
    return Contract(
        kernel_files=contract.kernel_files,
        kernels_only=True,
        kernel_files_complete=contract.kernel_files_complete,
    )
