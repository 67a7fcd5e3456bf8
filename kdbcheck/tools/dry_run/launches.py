"""Check each launch against the binary that was actually loaded."""

import difflib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from kdbcheck.check.host.model import Host
from kdbcheck.check.matching.variants import have_same_layout
from kdbcheck.check.rules import (
    argument_mismatch,
    bad_pointer,
    bad_workgroup,
    missing_kernel,
    short_buffer,
    tolerated_mismatch,
    unchecked_launch,
    workgroup_too_large,
)
from kdbcheck.check.rules.contexts import BinaryContext, ScanContext
from kdbcheck.check.rules.registry import load_rules
from kdbcheck.kdb.codeobject.model import Kernel
from kdbcheck.kdb.targets.device import Device, FeatureSetting
from kdbcheck.model.processors import MAX_WORKGROUP_SIZE
from kdbcheck.model.results.decode_error import DecodeError, DecodeErrorKind
from kdbcheck.model.results.finding import Finding, Severity
from kdbcheck.model.signature import (
    Signature,
    align_up,
    describe_changes,
    format_arg_label,
    infer_arg_names,
)
from kdbcheck.rocm.device.gpu import SimulatedGpu
from kdbcheck.support.text_format import format_list
from kdbcheck.tools.dry_run import arguments
from kdbcheck.tools.dry_run.recording import CacheKey, LoadedModule, RecordedLaunch

SignatureLookup = Callable[[CacheKey, str], Signature | None]


@dataclass(frozen=True)
class _LoadedKernel:
    """A loaded kernel, with its signature according to the library's embedded source."""

    kernel: Kernel
    takes: Signature | None  # with the source's names and struct members
    source: Signature | None
    from_kdb: bool
    is_stale: bool

    @cached_property
    def pointers(self) -> arguments.PointerChecker:
        return arguments.PointerChecker(self.takes or Signature(()))

    @cached_property
    def bytes(self) -> int:
        return self.takes.bytes if self.takes else 0


class LaunchChecker:
    """Collects at most one finding per rule, kernel and binary."""

    def __init__(self, gpu: SimulatedGpu, find_source_signature: SignatureLookup) -> None:
        self.findings: dict[tuple[LoadedModule, str, str], Finding] = {}
        self.opaque: set[str] = set()  # kernels with a struct whose members are not known
        self._find_source_signature = find_source_signature
        self._scan = ScanContext("", None, Host(None))
        origin = "--arch"
        xnack, sramecc = (
            None if enabled is None else FeatureSetting(enabled, origin)
            for enabled in (gpu.xnack, gpu.sramecc)
        )
        self._device = Device(gpu.processor, origin, xnack, sramecc)
        self._kernels: dict[LoadedModule, dict[str, Kernel] | None] = {}
        self._loaded_kernels: dict[tuple[LoadedModule, str], _LoadedKernel] = {}

    def check_symbols(self, module: LoadedModule, names: Iterable[str]) -> None:
        """Check that the device would load `module`, and that it has the kernels in `names`."""
        kernels = self._get_kernels(module)
        for name in names:
            if kernels is not None and name not in kernels:
                message = f"The host asks for `{name}`, which the binary lacks."
                for nearest in difflib.get_close_matches(name, kernels, n=1):
                    message += f" The nearest that it holds is `{nearest}`."
                cause = "the host asks for a kernel that the binary lacks"
                self._add_finding(
                    module, missing_kernel.RULE.build_finding(message, cause=cause), name
                )

    def check_launch(self, launch: RecordedLaunch) -> None:
        module, name = launch.module, launch.kernel
        if (kernel := (self._get_kernels(module) or {}).get(name)) is None:
            return  # The binary or the missing kernel name has its own finding.
        if (module, name) not in self._loaded_kernels:
            self._loaded_kernels[module, name] = self._create_loaded_kernel(module, kernel)
        loaded_kernel = self._loaded_kernels[module, name]
        for finding in (
            _check_workgroup(launch, kernel),
            _check_launch_arguments(launch, loaded_kernel),
        ):
            if finding:
                self._add_finding(module, finding, name)

    def _add_finding(self, module: LoadedModule, finding: Finding, kernel: str | None) -> None:
        key = (module, kernel or "", finding.rule)
        if key not in self.findings:
            self.findings[key] = replace(finding, kernel=kernel)

    def _get_kernels(self, module: LoadedModule) -> dict[str, Kernel] | None:
        if module not in self._kernels:
            self._kernels[module] = self._read_kernels(module)
        return self._kernels[module]

    def _read_kernels(self, module: LoadedModule) -> dict[str, Kernel] | None:
        if isinstance(module.content, str):
            for finding in report_decode_error(
                DecodeError(DecodeErrorKind.CODE_OBJECT, module.content)
            ):
                self._add_finding(module, finding, None)
            return None
        binary = BinaryContext(self._scan, module.content, self._device)
        checks = (rule.check_binary for rule in load_rules() if rule.check_binary)
        errors = [f for check in checks for f in check(binary) if f.severity is Severity.ERROR]
        for finding in errors:
            self._add_finding(module, finding, finding.kernel)
        if binary.kernels is not None and binary.loaded:
            return {kernel.name: kernel for kernel in binary.kernels}
        if not errors:
            message = "The binary has no metadata for this device, so its launches are not checked."
            self._add_finding(module, unchecked_launch.RULE.build_finding(message), None)
        return None

    def _create_loaded_kernel(self, module: LoadedModule, kernel: Kernel) -> _LoadedKernel:
        signature, from_kdb = kernel.signature, module.key is not None and not module.compiled
        source = (
            self._find_source_signature(module.key, kernel.name)
            if module.key and signature
            else None
        )
        if signature is None or source is None:
            loaded = _LoadedKernel(kernel, signature, None, from_kdb, False)
        elif signature.layout == source.layout:
            pairs = zip(signature.args, source.args, strict=True)
            named_signature = Signature(tuple(replace(b, name=a.name or b.name) for a, b in pairs))
            loaded = _LoadedKernel(kernel, named_signature, source, from_kdb, False)
        else:
            is_stale = from_kdb and not have_same_layout(source, signature)
            loaded = _LoadedKernel(
                kernel, infer_arg_names(signature, source), source, from_kdb, is_stale
            )
        if loaded.pointers.opaque:
            self.opaque.add(kernel.name)
        return loaded


def report_decode_error(error: DecodeError) -> list[Finding]:
    checks = (rule.check_damage for rule in load_rules() if rule.check_damage)
    return [finding for check in checks for finding in check(error)]


def _check_workgroup(launch: RecordedLaunch, kernel: Kernel) -> Finding | None:
    size, limits = launch.work_group, kernel.resources
    limit = min(limits.max_workgroup_size or MAX_WORKGROUP_SIZE, MAX_WORKGROUP_SIZE)
    rule = bad_workgroup.RULE
    if 0 in (*launch.grid, *size):
        cause = "the launch is empty"
        reason = f"its grid {_format_dimensions(launch.grid)}; HIP refuses a size of 0"
    elif math.prod(size) > limit:
        rule, cause = workgroup_too_large.RULE, "the work-group passes the binary's limit"
        reason = f"the kernel takes at most {limit:,} work-items"
    elif limits.required_workgroup_size not in (None, size):
        cause = "the work-group is not the one that the binary requires"
        reason = (
            f"the kernel was compiled for just "
            f"{_format_dimensions(limits.required_workgroup_size or ())}"
        )
    else:
        return None
    message = f"The work-group of `{kernel.name}` is {_format_dimensions(size)}, and {reason}."
    return rule.build_finding(message, cause=cause)


def _format_dimensions(sizes: tuple[int, ...]) -> str:
    return "x".join(map(str, sizes))


def _check_launch_arguments(launch: RecordedLaunch, loaded: _LoadedKernel) -> Finding | None:
    """Return the most informative finding about the arguments of `launch`, if any."""
    signature, name = loaded.takes, launch.kernel
    if signature is None or (
        launch.values is not None and len(signature.args) > arguments.MAX_VALUES
    ):
        return unchecked_launch.RULE.build_finding(f"The arguments of `{name}` are not known.")
    buffer = (
        launch.buffer
        if launch.values is None
        else arguments.pack_arguments(launch.values, signature)
    )
    if invalid_pointers := list(loaded.pointers.describe_invalid_pointers(buffer, launch.memory)):
        message = f"In `{name}`, {'; '.join(invalid_pointers[:3])}."
        finding = bad_pointer.RULE.build_finding(message)
    elif len(buffer) < loaded.bytes:
        unfilled = format_list(
            [format_arg_label(arg) for arg in signature.args if arg.end > len(buffer)]
        )
        finding = short_buffer.RULE.build_finding(
            f"`{name}` reads {loaded.bytes} bytes of arguments and is given {len(buffer)}, which "
            f"leaves out {unfilled}."
        )
    elif loaded.is_stale:
        finding = argument_mismatch.RULE.build_finding(
            f"`{name}` reads {loaded.bytes} bytes of arguments, from a buffer of {len(buffer)}."
        )
    else:
        return _check_argument_size(
            launch, loaded, arguments.infer_passed_size(buffer, loaded.bytes)
        )
    if not (loaded.is_stale and loaded.source):
        return finding
    change = f"the library's kernel {describe_changes(signature, loaded.source)}"
    message = f"{finding.message} The binary is stale: {change}."
    return replace(finding, message=message, cause=change, cached=signature, expected=loaded.source)


def _check_argument_size(
    launch: RecordedLaunch, loaded: _LoadedKernel, passed_size: int
) -> Finding | None:
    """Report a launch that passes more than its kernel reads, or relies on zero padding."""
    if passed_size > align_up(loaded.bytes, 8):
        cause = "the host passes more than the kernel reads"
    elif passed_size < loaded.bytes and launch.module.key:
        cause = "zeros stand in for the kernel's last arguments"
    else:
        return None
    message = (
        f"`{launch.kernel}` reads {loaded.bytes} bytes and the host passes {passed_size}: {cause}."
    )
    if loaded.from_kdb and loaded.source is None:
        message += " The library's source could not be read to vouch for the binary."
        return unchecked_launch.RULE.build_finding(message, cause=cause)
    return tolerated_mismatch.RULE.build_finding(message, cause=cause)
