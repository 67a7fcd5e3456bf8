"""Infer from a row's binary whether clang's driver built it, or hipRTC and comgr."""

from kdbcheck.kdb.codeobject.code import MachineCode
from kdbcheck.rocm.compiler.model import Recipe

# The low bits of this descriptor byte are FLOAT_DENORM_MODE_32 of compute_pgm_rsrc1. 0 is flush.
_DENORMAL_MODE_BYTE, _FP32_DENORMAL_MASK = slice(50, 51), 0b11
# For these processors, clang flushes FP32 denormals by default.
_FLUSHING_PROCESSORS = ("gfx6", "gfx7", "gfx8")


def has_implicit_denormal_flush(code: MachineCode, recipe: Recipe) -> bool:
    """Whether `code` flushes FP32 denormals although neither its key nor its target implies it.

    Only a MIOpen that starts clang itself adds `-cl-denorms-are-zero` to an OpenCL key's options.
    """
    if "-cl-denorms-are-zero" in recipe.options or recipe.target.startswith(_FLUSHING_PROCESSORS):
        return False
    modes = {
        int.from_bytes(descriptor[_DENORMAL_MODE_BYTE]) & _FP32_DENORMAL_MASK
        for descriptor in code.descriptors.values()
    }
    return modes == {0}
