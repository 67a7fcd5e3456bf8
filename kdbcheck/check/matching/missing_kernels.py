"""Find kernel names that the host requests from a row and that the row does not contain."""

import difflib
import heapq
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from kdbcheck.check.matching.model import KernelRequest, MissingKernel, MissingReason
from kdbcheck.model.contract.kernel_source.builds import KernelBuilds
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile, KernelSet
from kdbcheck.model.contract.launch import Launch, Options, UnresolvedSite
from kdbcheck.model.contract.lookup import FileLaunches
from kdbcheck.model.location import Location
from kdbcheck.model.signature import Signature
from kdbcheck.support.patterns import filter_matching_names

SignaturesByName = Mapping[str, Signature | None]

# The search for the closest pair is quadratic, and any close pair is good enough.
_MAX_COMPARED = 16


def build_request(site: Launch | UnresolvedSite) -> KernelRequest:
    if isinstance(site, Launch):
        return KernelRequest(site.kernel, site.source, site.solvers, site.signature, site.doubt)
    return KernelRequest(site.kernel or "*", site.source, site.solvers)


def build_missing_kernel(
    reason: MissingReason, requests: Sequence[KernelRequest], present: SignaturesByName
) -> MissingKernel:
    """Represent all `requests` by the one that is most similar to a name in `present`."""
    requests = [request for request in requests if not request.doubt] or requests
    if not present:
        return MissingKernel(reason, requests[0])
    name_tokens = {name: set(name.split("_")) for name in present}

    def count_differing_tokens(pair: tuple[KernelRequest, str]) -> int:
        return len(name_tokens[pair[1]].symmetric_difference(pair[0].kernel.split("_")))

    def compute_similarity(pair: tuple[KernelRequest, str]) -> float:
        return difflib.SequenceMatcher(None, pair[0].kernel, pair[1]).ratio()

    sample = requests[:: max(1, len(requests) // _MAX_COMPARED)]
    shortlist = heapq.nsmallest(
        _MAX_COMPARED, itertools.product(sample, present), key=count_differing_tokens
    )
    request, name = max(shortlist, key=compute_similarity)
    return MissingKernel(reason, request, name, present[name])


def find_missing_kernels(
    sites: FileLaunches,
    matching_launches: Sequence[Launch],
    cached: SignaturesByName,
    file: KernelFile | None,
    rebuilt: KernelSet,
) -> Iterable[MissingKernel]:
    """Return the kernels missing from a row.

    `matching_launches` are the launches that match the row's options.
    """
    requests = [*map(build_request, matching_launches), *map(build_request, sites.unresolved)]
    all_renamed = rebuilt.complete and rebuilt.kernels and cached.keys().isdisjoint(rebuilt.kernels)
    if any(map(sites.find_launches, cached)) or not (
        all_renamed if sites.unresolved else sites.launches
    ):
        dropped = _find_kernels_dropped_by_rebuild(requests, cached, file, rebuilt)
        return [*_find_kernels_added_by_rebuild(requests, cached, rebuilt), *dropped]
    return [
        _classify_all_missing(
            requests or [*map(build_request, sites.launches)], cached, file, rebuilt
        )
    ]


def _classify_all_missing(
    requests: Sequence[KernelRequest],
    cached: SignaturesByName,
    file: KernelFile | None,
    rebuilt: KernelSet,
) -> MissingKernel:
    """For a row that contains none of `requests`, determine whether a rebuilt row would."""
    if defined := list(_expand_requests(requests, rebuilt.kernels)):
        return build_missing_kernel(MissingReason.EVERY_NAME, defined, cached)
    is_defined_under_other_options = file is not None and any(
        _expand_requests(requests, file.get_variants())
    )
    if rebuilt.complete and not is_defined_under_other_options:
        current = {name: kernel.signature for name, kernel in rebuilt.kernels.items()}
        return build_missing_kernel(MissingReason.UNDEFINED, requests, current)
    return build_missing_kernel(MissingReason.EVERY_NAME, requests, cached)


def _find_kernels_added_by_rebuild(
    requests: Iterable[KernelRequest], cached: SignaturesByName, rebuilt: KernelSet
) -> Iterator[MissingKernel]:
    """Yield the requested kernels that a rebuilt row would contain and this row does not."""
    new_names = [name for name in rebuilt.kernels if name not in cached]
    if not new_names:
        return
    by_site: dict[Location, list[KernelRequest]] = defaultdict(list)
    for request in requests:
        by_site[request.source].append(request)
    reported: set[tuple[str, MissingReason, str | None]] = set()
    for site_requests in by_site.values():
        if not any(filter_matching_names(request.kernel, cached) for request in site_requests):
            if matching_requests := list(_expand_requests(site_requests, new_names)):
                yield build_missing_kernel(MissingReason.SITE, matching_requests, cached)
            continue
        for request in _expand_requests(site_requests, new_names):
            is_literal = request.passes is not None and request in site_requests
            reason = MissingReason.ONE_NAME if is_literal else MissingReason.ALLOWED_NAME
            if (request.kernel, reason, request.doubt) not in reported:
                reported.add((request.kernel, reason, request.doubt))
                yield MissingKernel(reason, request)


def _find_kernels_dropped_by_rebuild(
    requests: Iterable[KernelRequest],
    cached: SignaturesByName,
    file: KernelFile | None,
    rebuilt: KernelSet,
) -> Iterator[MissingKernel]:
    """Yield the requested kernels that this row contains and a rebuilt row would not."""
    removed_names = [name for name in cached if name not in rebuilt.kernels]
    affected_requests = [
        request
        for request in requests
        if request.passes is not None
        and filter_matching_names(request.kernel, removed_names)
        and not filter_matching_names(request.kernel, rebuilt.kernels)
    ]
    if affected_requests and not rebuilt.complete:
        builds = KernelBuilds(file or KernelFile("", ""), Options())
        unlisted = (
            request
            for request in affected_requests
            if not builds.find_matching_kernels(request.kernel)
        )
        affected_requests = [
            request for request in unlisted if not builds.may_define(request.kernel)
        ]
    if affected_requests:
        current = {name: kernel.signature for name, kernel in rebuilt.kernels.items()}
        yield build_missing_kernel(
            MissingReason.UNDEFINED, [*_expand_requests(affected_requests, removed_names)], current
        )


def _expand_requests(
    requests: Iterable[KernelRequest], names: Collection[str]
) -> Iterator[KernelRequest]:
    """Yield a request for each of `names` that one of `requests` matches."""
    for request in requests:
        yield from (
            replace(request, kernel=name) for name in filter_matching_names(request.kernel, names)
        )
