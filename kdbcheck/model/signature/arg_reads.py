"""The bytes that a kernel would read for each argument, from the buffer that the host wrote."""

from dataclasses import dataclass

from kdbcheck.model.signature.align import EditKind, align_signatures
from kdbcheck.model.signature.fields import expand_structs
from kdbcheck.model.signature.model import Arg, ArgKind, Signature, cache_by_signature
from kdbcheck.support.text_format import format_list


@dataclass(frozen=True)
class ArgRead:
    """What one argument of a kernel receives."""

    read: Arg  # the kernel's argument
    received: tuple[Arg, ...]  # the host's arguments that lie in its bytes
    right: bool  # whether it receives exactly the intended argument

    def __str__(self) -> str:
        noun = "pointer" if self.read.kind is ArgKind.POINTER else "value"
        named = f" (`{self.read.name}`)" if self.read.name else ""
        return f"the {noun} at offset {self.read.offset}{named} receives {self._describe_content()}"

    def _describe_content(self) -> str:
        if not self.received:
            return "nothing that the host passes"
        parts = [
            format_arg_label(arg) if self._contains(arg) else f"part of {format_arg_label(arg)}"
            for arg in self.received
        ]
        if len(parts) == 1 and self._contains(self.received[0]):
            filled = self.received[0].size == self.read.size
            return parts[0] if filled else f"{parts[0]} and padding"
        return format_list(parts)

    def _contains(self, arg: Arg) -> bool:
        return self.read.offset <= arg.offset and arg.end <= self.read.end


@cache_by_signature
def list_arg_reads(*, host: Signature, kernel: Signature) -> tuple[ArgRead, ...]:
    """List what each argument of the kernel receives, in order."""
    host, kernel = expand_structs(host, kernel)
    reads = []
    for edit in align_signatures(kernel, host):
        if (kernel_arg := edit.before) is None:
            continue
        received = tuple(
            a for a in host.args if a.offset < kernel_arg.end and kernel_arg.offset < a.end
        )
        is_correct = (
            edit.change is EditKind.KEPT
            and received == (edit.after,)
            and received[0].offset == kernel_arg.offset
        )
        reads.append(ArgRead(kernel_arg, received, is_correct))
    return tuple(reads)


def find_worst_misread(*, host: Signature, kernel: Signature) -> ArgRead | None:
    """Return the first misread pointer, which faults, or else the first misread value."""
    misreads = [read for read in list_arg_reads(host=host, kernel=kernel) if not read.right]
    return min(misreads, key=lambda read: read.read.kind is not ArgKind.POINTER, default=None)


def format_arg_label(arg: Arg) -> str:
    """Name an argument for use in a sentence."""
    if arg.name:
        return f"`{arg.name}`"
    noun = "pointer" if arg.kind is ArgKind.POINTER else f"{arg.size}-byte value"
    return f"the {noun} at offset {arg.offset}"
