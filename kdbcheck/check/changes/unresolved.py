"""Report changes to unresolved launches as undecided, unless they cannot affect any row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kdbcheck.check.changes.interfaces import find_interface_changes
from kdbcheck.check.changes.model import Change, ChangeKind
from kdbcheck.check.changes.versions import FileVersion
from kdbcheck.model.contract.launch import UnresolvedSite
from kdbcheck.model.contract.model import Contract
from kdbcheck.support.patterns import filter_matching_names, may_overlap


def find_unresolved_changes(old: Contract, new: Contract) -> Iterator[Change]:
    if old == Contract(kernel_files={}):  # Before the first commit, nothing was built.
        return
    yield from _find_changed_unknown_file_sites(old, new)
    before, after = (
        [site for site in contract.coverage.unresolved if site.has_known_file]
        for contract in (old, new)
    )
    added_sites = _filter_out_sites(after, before)
    for site in added_sites:
        if not _is_file_only_in(site, new, old):
            yield _build_undecided_change(
                site, f"a new or changed launch is not resolved: {site.reason}"
            )
    successors = {(site.kernel_file, site.kernel) for site in added_sites}
    for site in _filter_out_sites(before, after):
        if (site.kernel_file, site.kernel) not in successors and not _is_file_only_in(
            site, old, new
        ):
            yield _build_undecided_change(
                site, f"a launch that changed or went was not resolved: {site.reason}"
            )


def find_changes_at_unknown_file_sites(
    kernel_file: str, old: FileVersion, new: FileVersion
) -> Iterator[Change]:
    """Yield an undecided change if a site with an unknown file may call a changed interface."""
    sites = [
        site for side in (new, old) for site in side.index.find_unknown_file_sites(kernel_file)
    ]
    if not sites or old.file is None or new.file is None:
        return
    for change in find_interface_changes(kernel_file, old.file, new.file):
        is_undecided = change.kind is ChangeKind.UNDECIDED
        if site := next(
            (
                candidate
                for candidate in sites
                if may_overlap(candidate.kernel or "*", change.kernel)
            ),
            None,
        ):
            cause = change.reason if is_undecided else "a kernel's name or signature changed"
            reason = f"{cause}, and a launch whose kernel file is unknown may load its old rows"
            site_change = replace(
                _build_undecided_change(site, reason), kernel_file=kernel_file, kernel=change.kernel
            )
            yield replace(site_change, source=change.source) if is_undecided else site_change


def _find_changed_unknown_file_sites(old: Contract, new: Contract) -> Iterator[Change]:
    """Yield the sites with an unknown file that are new, or whose own function changed."""
    old_sites = [site for site in old.coverage.unresolved if not site.has_known_file]
    function_digests = {site.function_digest for site in old_sites} - {""}
    new_sites = [site for site in new.coverage.unresolved if not site.has_known_file]
    for site in _filter_out_sites(new_sites, old_sites):
        if site.function_digest not in function_digests:
            reason = f"a new or changed launch is not resolved: {site.reason}"
            yield replace(_build_undecided_change(site, reason), kernel_file="*")


def _filter_out_sites(
    sites: Sequence[UnresolvedSite], excluded_sites: Sequence[UnresolvedSite]
) -> list[UnresolvedSite]:
    excluded_identities = set(map(_get_site_identity, excluded_sites))
    return [site for site in sites if _get_site_identity(site) not in excluded_identities]


def _get_site_identity(site: UnresolvedSite) -> tuple[object, ...]:
    """Return a key for `site` that stays equal when its code moves to another line or file."""
    return site.kernel_file, site.kernel, site.digest or (site.source.path, site.reason)


def _is_file_only_in(site: UnresolvedSite, own: Contract, other: Contract) -> bool:
    """Return whether the kernel file of `site` is in `own` but not `other`, so no row is shared."""
    if site.kernel_file is None or own.kernel_files is None or other.kernel_files is None:
        return False
    own_files, other_files = (
        filter_matching_names(site.kernel_file, contract.kernel_files or ())
        for contract in (own, other)
    )
    return bool(own_files) and not other_files


def _build_undecided_change(site: UnresolvedSite, reason: str) -> Change:
    return Change(
        site.kernel_file or "*",
        site.kernel or "*",
        ChangeKind.UNDECIDED,
        source=site.source,
        solvers=site.solvers,
        needs_rebuild=True,
        reason=reason,
    )
