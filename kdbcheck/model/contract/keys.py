"""The rules by which a MIOpen source builds the lookup keys of its kernels."""

from dataclasses import dataclass


@dataclass(frozen=True)
class KeyRules:
    """What the source proves about its keys. None means that it proves nothing."""

    # Whether the options of source kernels, and of MLIR kernels, end in " -mcpu=<device>".
    mcpu_suffix: bool | None = None
    mlir_mcpu_suffix: bool | None = None
    # Whether assembly keys carry the device's features, as in -mcpu=gfx90a:sramecc+:xnack-.
    assembly_target_id: bool | None = None
    # Whether a kernel passed as a string is stored under the MD5 of that string.
    hashed_names: bool | None = None
    # Defines that always have this value in a default build, as (name, value).
    build_constants: tuple[tuple[str, str], ...] = ()
