"""Parse a row's decompressed bytes into code objects."""

from kdbcheck.kdb.codeobject import bundle, elf, metadata
from kdbcheck.kdb.codeobject.limits import MAX_KERNELS, require_within_limit
from kdbcheck.kdb.codeobject.model import Binary, CodeObject, CodeObjectError, Kernel
from kdbcheck.kdb.codeobject.target import read_target

_METADATA = (b"AMDGPU", 32)
_METADATA_V2 = (b"AMD", 10)
_ISA_V2 = (b"AMD", 3)
_VERSION_OF_ABI_ZERO = 2
_SPIRV_MAGIC = bytes.fromhex("03022307")


def read_binary(data: bytes) -> Binary:
    """Parse a code object or a bundle. For any input, it raises only CodeObjectError."""
    if data.startswith(bundle.COMPRESSED_MAGIC):
        data = bundle.decompress_bundle(data)
    if data.startswith(_SPIRV_MAGIC):
        return Binary((), has_spirv=True)
    if not data.startswith(bundle.MAGIC):
        return Binary((_parse_code_object(data, None),))
    objects, has_spirv = [], False
    for entry_id, entry in bundle.read_device_entries(data):
        if bundle.SPIRV_ID.match(entry_id) or entry.startswith(_SPIRV_MAGIC):
            has_spirv = True
            continue
        try:
            objects.append(_parse_code_object(entry, entry_id))
            _check_kernel_count(sum(len(code_object.kernels or ()) for code_object in objects))
        except CodeObjectError as error:
            raise CodeObjectError(f"{error} (bundle entry {entry_id})") from error
    return Binary(tuple(objects), bundled=True, has_spirv=has_spirv)


def _parse_code_object(data: bytes, bundle_id: str | None) -> CodeObject:
    if not data.startswith(elf.MAGIC):
        start = f"starts with {data[:8].hex(' ')}" if data else "is empty"
        raise CodeObjectError(f"it is no code object or offload bundle: it {start}")
    file = elf.read_elf(data)
    # Use the header's version, since hand-written metadata often declares another.
    version = file.abi_version + _VERSION_OF_ABI_ZERO
    isa = next((note.data for note in file.notes if (note.owner, note.type) == _ISA_V2), None)
    target = read_target(version, file.flags, isa and isa[:16])
    return CodeObject(version, target, _collect_kernels(file.notes), bundle_id, file.linked)


def _collect_kernels(notes: tuple[elf.Note, ...]) -> tuple[Kernel, ...] | None:
    """Join the kernels of all metadata notes, since linking leaves one for each object."""
    kernels = None
    for note_kernels in map(_read_note_kernels, notes):
        if note_kernels is not None:
            kernels = (*(kernels or ()), *note_kernels)
            _check_kernel_count(len(kernels))
    return kernels


def _read_note_kernels(note: elf.Note) -> list[Kernel] | None:
    if (note.owner, note.type) == _METADATA:
        return metadata.read_kernels(note.data)
    if (note.owner, note.type) == _METADATA_V2:
        from kdbcheck.kdb.codeobject import metadata_v2  # YAML is slow to load, and seldom needed.

        return metadata_v2.read_kernels(note.data)
    return None


def _check_kernel_count(kernel_count: int) -> None:
    require_within_limit(MAX_KERNELS, kernel_count, "kernels or more")
