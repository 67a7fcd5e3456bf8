"""Compare a row's binary with a fresh build of it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kdbcheck.check.recompile.producers import describe_producer, is_produced_by, list_compilers
from kdbcheck.check.rules import (
    recompiled_assembly_differs,
    recompiled_code_differs,
    recompiled_kernels_differ,
)
from kdbcheck.kdb.codeobject.code import CodeDifference, MachineCode, find_first_difference
from kdbcheck.kdb.codeobject.model import CodeObject, Kernel
from kdbcheck.model.results.depth import RecompileOutcome
from kdbcheck.model.results.finding import Finding
from kdbcheck.model.signature import describe_changes, describe_size
from kdbcheck.model.signature.changes import SignatureChangeKind, classify_signature_change
from kdbcheck.rocm.compiler.model import KernelLanguage

# The directives, from gfx10 on, whose default differs between LLVM's releases. Each has the offset
# of its word in a kernel descriptor, and its bit.
_VERSION_DEPENDENT_DEFAULTS = {
    rb"\.amdhsa_forward_progress\b": (48, 1 << 31),
    rb"\.amdhsa_wavefront_size32\b": (56, 1 << 10),
}
_COMMENT = re.compile(rb"/\*.*?\*/|(?://|;)[^\n]*", re.DOTALL)
# From this code object version on, a descriptor is the same in each.
_FIRST_COMPARABLE_VERSION = 4
# The runtime uses these fields at launch. Assembly source declares them; for other languages the
# compiler computes them.
_DECLARED_RESOURCES = {
    "wavefront_size": "wavefront size",
    "lds_bytes": "LDS size",
    "scratch_bytes": "scratch size",
}


@dataclass(frozen=True)
class Build:
    """A code object's metadata, with its machine code if that can be read."""

    metadata: CodeObject
    code: MachineCode | None


def find_defaulted_bits(texts: Sequence[bytes]) -> dict[int, int]:
    """Return the bits of a descriptor for gfx10 or later that the sources in `texts` do not set."""
    return dict(
        bit
        for directive, bit in _VERSION_DEPENDENT_DEFAULTS.items()
        if not any(
            re.search(directive, text) and re.search(directive, _COMMENT.sub(b"", text))
            for text in texts
        )
    )


def compare_builds(
    old: Build,
    fresh: Build,
    language: KernelLanguage,
    clang_version: str,
    defaulted_bits: Mapping[int, int],
) -> tuple[RecompileOutcome, list[Finding]]:
    """Compare the kernels, and then the code wherever equal source must produce equal code."""
    tools = old.code.tools if old.code else ()
    producer_note = (
        f"The row was made by {describe_producer(tools)}, and the fresh build by {clang_version}."
    )
    if findings := list(_compare_kernel_lists(old.metadata, fresh.metadata, producer_note)):
        return RecompileOutcome.DIFFERENT, findings
    is_assembly = language is KernelLanguage.ASSEMBLY
    if not old.code or not fresh.code:
        return RecompileOutcome.CODE_NOT_COMPARED, []
    if is_assembly:
        is_comparable = old.metadata.version >= _FIRST_COMPARABLE_VERSION
    else:
        has_same_compiler = bool(tools) and list_compilers(tools) == list_compilers(
            fresh.code.tools
        )
        is_comparable = has_same_compiler and old.metadata.version == fresh.metadata.version
    if not is_comparable or old.metadata.target.processor != fresh.metadata.target.processor:
        return RecompileOutcome.CODE_NOT_COMPARED, []
    ignored_bits = {} if is_produced_by(tools, clang_version) else defaulted_bits
    difference = find_first_difference(old.code, fresh.code, ignored_bits)
    if difference is None and is_assembly:
        difference = next(_compare_declared_resources(old.metadata, fresh.metadata), None)
    if difference is None:
        return RecompileOutcome.IDENTICAL, []
    rule = (recompiled_assembly_differs if is_assembly else recompiled_code_differs).RULE
    finding = rule.build_finding(
        f"The {difference.part} first differs {difference.place}. {producer_note}",
        cause=f"the {difference.part} differs from a fresh build's",
        kernel=difference.kernel,
    )
    return RecompileOutcome.DIFFERENT, [finding]


def _compare_declared_resources(old: CodeObject, fresh: CodeObject) -> Iterator[CodeDifference]:
    fresh_resources = {kernel.name: kernel.resources for kernel in fresh.kernels or ()}
    for kernel in old.kernels or () if fresh_resources else ():
        for field, title in _DECLARED_RESOURCES.items():
            old_value, fresh_value = (
                getattr(resources, field)
                for resources in (kernel.resources, fresh_resources[kernel.name])
            )
            if old_value != fresh_value:
                values = f"the row has {old_value}, and the fresh build {fresh_value}"
                location = f"in the {title} of `{kernel.name}`: {values}"
                yield CodeDifference("metadata", kernel.name, location)


def _compare_kernel_lists(
    old: CodeObject, fresh: CodeObject, producer_note: str
) -> Iterator[Finding]:
    if old.kernels is None or fresh.kernels is None:
        return
    before, after = (
        {kernel.name: kernel for kernel in side.kernels or ()} for side in (old, fresh)
    )
    rule = recompiled_kernels_differ.RULE
    for name in dict.fromkeys([*before, *after]):
        if name not in before or name not in after:
            present_side, missing_side = (
                ("row", "fresh build") if name in before else ("fresh build", "row")
            )
            message = (
                f"The {present_side} has `{name}`, which the {missing_side} lacks. {producer_note}"
            )
            yield rule.build_finding(
                message, cause=f"the {missing_side} lacks a kernel", kernel=name
            )
        else:
            yield from _compare_kernel(before[name], after[name], producer_note)


def _compare_kernel(old: Kernel, fresh: Kernel, producer_note: str) -> Iterator[Finding]:
    rule = recompiled_kernels_differ.RULE
    old_signature, fresh_signature = old.signature, fresh.signature
    limit, new_limit = (kernel.resources.max_workgroup_size for kernel in (old, fresh))
    sizes, new_sizes = (kernel.resources.required_workgroup_size for kernel in (old, fresh))
    if (
        old_signature
        and fresh_signature
        and old_signature != fresh_signature
        and classify_signature_change(old_signature, fresh_signature)
        is not SignatureChangeKind.NONE
    ):
        change = (
            f"a fresh build "
            f"{describe_changes(old_signature, fresh_signature) or 'reorders the arguments'}"
        )
        yield rule.build_finding(
            f"The cached `{old.name}` takes {describe_size(old_signature)}, and a fresh "
            f"build takes "
            f"{describe_size(fresh_signature)}: {change}. {producer_note}",
            cause=change,
            kernel=old.name,
            cached=old_signature,
            expected=fresh_signature,
        )
    elif limit and new_limit and limit != new_limit:
        yield rule.build_finding(
            f"The cached `{old.name}` allows work-groups of {limit:,}, and a fresh build of "
            f"{new_limit:,}. {producer_note}",
            cause="a fresh build has another work-group limit",
            kernel=old.name,
        )
    elif sizes and new_sizes and sizes != new_sizes:
        yield rule.build_finding(
            f"The cached `{old.name}` requires work-groups of {sizes}, and a fresh build of "
            f"{new_sizes}. {producer_note}",
            cause="a fresh build requires another work-group size",
            kernel=old.name,
        )
