"""Findings by kernel family and cause, so that 88 kernels with one cause are one paragraph."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from kdbcheck.model.location import Location
from kdbcheck.model.results.finding import SEVERITY_ORDER, Finding, Remedy, Severity
from kdbcheck.model.signature import Signature
from kdbcheck.report.family import get_kernel_family
from kdbcheck.support.text_format import format_count, format_truncated_list

# The path of findings that concern no specific file.
NO_FILE = ""


@dataclass(frozen=True)
class Variant:
    """The findings of a group that share one pair of layouts."""

    cached: Signature
    expected: Signature
    example: Finding
    kernels: int


@dataclass(frozen=True, eq=False)
class FindingGroup:
    """Findings of one rule and cause, which a report explains once."""

    families: frozenset[str]  # several only if the findings are undecided
    by_file: Mapping[str, list[Finding]]

    @property
    def family(self) -> str:
        """Empty when the findings name no kernel, or span families."""
        return min(self.families) if len(self.families) == 1 else ""

    @functools.cached_property
    def findings(self) -> list[Finding]:
        return [finding for findings in self.by_file.values() for finding in findings]

    @functools.cached_property
    def example(self) -> Finding:
        """The finding that represents the group."""
        return self.variants[0].example if self.variants else self.findings[0]

    @functools.cached_property
    def rows(self) -> dict[str, list[int]]:
        ids = {
            path: {finding.row for finding in findings if finding.row is not None}
            for path, findings in self.by_file.items()
        }
        return {path: sorted(row_ids) for path, row_ids in ids.items() if row_ids}

    @functools.cached_property
    def kernels(self) -> list[str]:
        return sorted({finding.kernel for finding in self.findings if finding.kernel})

    @functools.cached_property
    def kernel_files(self) -> list[str]:
        return sorted({finding.kernel_file for finding in self.findings if finding.kernel_file})

    @functools.cached_property
    def sources(self) -> list[Location]:
        return sorted({finding.source for finding in self.findings if finding.source})

    @functools.cached_property
    def variants(self) -> list[Variant]:
        """The pairs of layouts, most frequent first, and then shortest first."""
        return sorted(_group_by_layout(self.findings), key=lambda v: (-v.kernels, v.cached.bytes))

    @property
    def title(self) -> str:
        """The family and its extent: `naive_conv: 88 kernels in 2 rows`."""
        rows = sum(map(len, self.rows.values()))
        extent = [
            format_count(number, noun)
            for number, noun in ((len(self.kernels), "kernel"), (rows, "row"))
            if number
        ]
        if len(self.by_file) > 1:
            extent.append(format_count(len(self.by_file), "database"))
        subject = format_truncated_list(sorted(self.families - {""}), 3) or self.example.cause
        return ": ".join(filter(None, [subject, " in ".join(extent)]))

    @property
    def heading(self) -> str:
        return ": ".join(filter(None, [self.example.rule, self.title]))


def group_findings(
    by_file: Iterable[tuple[str, Iterable[Finding]]], always_by_family: bool = False
) -> list[FindingGroup]:
    """Group findings: errors first, accepted ones last, and then the largest group first.

    Why something is undecided does not depend on its family, so each such cause is one group.
    """
    get_family = functools.lru_cache(maxsize=1024)(get_kernel_family)
    grouped: dict[tuple[object, ...], dict[str, list[Finding]]] = {}
    families: dict[tuple[object, ...], set[str]] = {}
    for path, findings in by_file:
        for finding in findings:
            has_family = always_by_family or finding.remedy is not Remedy.GIVE_SOURCE
            name = get_family(finding.kernel_file or finding.kernel or "") if has_family else ""
            by_family = always_by_family or finding.severity is not Severity.UNDECIDED
            key = (
                name if by_family else "",
                finding.rule,
                finding.cause,
                finding.severity,
                finding.remedy,
                finding.accepted,
                # With no row and no kernel file, the source line is all that identifies it.
                None if finding.row or finding.kernel_file else finding.source,
            )
            grouped.setdefault(key, {}).setdefault(path, []).append(finding)
            families.setdefault(key, set()).add(name)
    groups = (FindingGroup(frozenset(families[key]), files) for key, files in grouped.items())
    return sorted(groups, key=_rank_group)


def _rank_group(group: FindingGroup) -> tuple[bool, int, int, str, str, str]:
    first = group.findings[0]
    return (
        first.accepted is not None,
        SEVERITY_ORDER.index(first.severity),
        -len(group.findings),
        first.rule,
        group.family,
        first.cause,
    )


def _group_by_layout(findings: list[Finding]) -> list[Variant]:
    """Group findings by layout, without names: each launch site has its own for the same bytes."""
    examples: dict[object, tuple[Signature, Signature, Finding]] = {}
    kernels: dict[object, set[str | None]] = {}
    # Signatures are shared between findings and slow to hash, so each object is hashed once.
    by_identity: dict[tuple[int, int], set[str | None]] = {}
    for finding in findings:
        cached, expected = finding.cached, finding.expected
        if cached is None or expected is None:
            continue
        identity = (id(cached), id(expected))
        if identity not in by_identity:
            layouts = (cached.layout, expected.layout)
            examples.setdefault(layouts, (cached, expected, finding))
            by_identity[identity] = kernels.setdefault(layouts, set())
        by_identity[identity].add(finding.kernel)
    return [Variant(*example, len(kernels[layouts])) for layouts, example in examples.items()]
