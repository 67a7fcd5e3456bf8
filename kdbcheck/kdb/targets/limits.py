"""Check a kernel's resource requirements against a processor's limits."""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kdbcheck.kdb.codeobject.model import CodeObject, Resources
from kdbcheck.kdb.targets.device import Device
from kdbcheck.kdb.targets.loading import is_isa_compatible
from kdbcheck.model.processors import MAX_WORKGROUP_SIZE, PROCESSORS, Processor


@dataclass(frozen=True)
class LimitViolation:
    """One resource of which a kernel needs more than its processor has."""

    capability: str
    needed: str
    available: str
    # False for a value that launches ignore, which assembly authors write by hand.
    fatal: bool = True


def find_limit_violations(
    objects: Iterable[CodeObject], device: Device | None
) -> Iterator[tuple[str, str, LimitViolation]]:
    """Yield (kernel, processor, violation). With no `device`, use each object's processor."""
    for code in objects:
        processor = device.processor if device else code.target.processor
        if processor is None or (device and not is_isa_compatible(code.target, device)):
            continue
        for kernel in code.kernels or ():
            for violation in _get_cached_violations(kernel.resources, processor):
                yield kernel.name, processor, violation


@functools.lru_cache(maxsize=4096)
def _get_cached_violations(resources: Resources, processor: str) -> tuple[LimitViolation, ...]:
    limits = PROCESSORS.get(processor)
    return tuple(_check_resources(resources, limits)) if limits else ()


def _check_resources(usage: Resources, limits: Processor) -> Iterator[LimitViolation]:
    if usage.wavefront_size and usage.wavefront_size not in limits.wavefront_sizes:
        sizes = " or ".join(map(str, limits.wavefront_sizes))
        yield LimitViolation("wavefront size", f"{usage.wavefront_size} lanes", f"{sizes} lanes")
    lanes = usage.wavefront_size or min(limits.wavefront_sizes)
    scratch_limit = limits.scratch_bytes_per_wave // lanes
    required_size = math.prod(usage.required_workgroup_size or ())
    # Capability, need, limit, unit, and whether a launch fails.
    bounds = (
        ("LDS size", usage.lds_bytes, limits.lds_bytes, "bytes", True),
        ("scratch size", usage.scratch_bytes, scratch_limit, "bytes per work-item", True),
        ("required work-group size", required_size, MAX_WORKGROUP_SIZE, "work-items", True),
        ("largest work-group", usage.max_workgroup_size, MAX_WORKGROUP_SIZE, "work-items", False),
        ("vector register count", usage.vgprs, limits.vgprs, "registers", False),
    )
    for capability, needed, limit, unit, fatal in bounds:
        if needed is not None and needed > limit:
            yield LimitViolation(capability, f"{needed:,} {unit}", f"{limit:,} {unit}", fatal)
