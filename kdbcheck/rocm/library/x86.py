"""Find the file names and texts that an x86-64 function passes on, and their order.

Nothing is run. The analysis tracks only constants: addresses, immediates and read-only data, as
they move through registers and into memory. This recovers a name whether the code points to it or
stores it in pieces.

`_LOAD_BIAS` is added to each address that the code computes or the loader relocates, so that an
integer such as a file size is never mistaken for the address of a name or a text.
"""

import heapq
import itertools
import operator
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from iced_x86 import (
    Decoder,
    FlowControl,
    Instruction,
    InstructionInfoFactory,
    MemorySizeExt,
    Mnemonic,
    OpAccess,
    OpKind,
    Register,
    RegisterExt,
)

from kdbcheck.rocm.library.file_names import FILE_NAME, MAX_NAME_LENGTH
from kdbcheck.rocm.library.image import Image
from kdbcheck.rocm.library.model import Span

_MAX_INSTRUCTION_BYTES = 15
_MAX_INSTRUCTIONS = 2_000_000
_MAX_STORED_BYTES = 4096
# Added to each address that the code computes or the loader relocates, as when the library is
# loaded. Without it, a file's size or another integer could equal the address of a name or a text.
_LOAD_BIAS = 0x7F01 << 40
_UNKNOWN_BYTE = b"\xff"  # represents an unknown byte, and occurs in no name
# `lea` or `mov` of a 64-bit register, relative to RIP. Its displacement follows.
_REFERENCE = re.compile(rb"[\x48\x4c][\x8b\x8d][\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?=....)", re.S)
_SOURCE_TEXT = re.compile(rb"[^\0-\x08\n]{0,400}\n[^\0-\x08]{32}")

# The System V argument registers, which include those of Windows.
_ARGUMENT_REGISTERS = (
    Register.RDI,
    Register.RSI,
    Register.RDX,
    Register.RCX,
    Register.R8,
    Register.R9,
)
_CALLEE_SAVED = (Register.RSP, Register.RBP, Register.RBX, *range(Register.R12, Register.R15 + 1))
_CALLEE_SAVED_ON_WINDOWS = (*_CALLEE_SAVED, Register.RDI, Register.RSI)


def _parse_mnemonics(names: str) -> frozenset[int]:
    """Return the mnemonics in `names`, in their legacy and AVX forms."""
    variants = (prefix + name for name in names.split() for prefix in ("", "V"))
    return frozenset(getattr(Mnemonic, name) for name in variants if hasattr(Mnemonic, name))


_MOVES = _parse_mnemonics(
    "MOV MOVZX MOVD MOVQ MOVAPS MOVUPS MOVDQA MOVDQU MOVDQA64 MOVDQU8 MOVDQU64"
)
_CONCATENATIONS = _parse_mnemonics("PUNPCKLQDQ MOVHPS MOVLHPS PINSRQ")  # two 64-bit halves
_CONDITIONS = {
    Mnemonic.JE: operator.eq,
    Mnemonic.JNE: operator.ne,
    Mnemonic.JA: operator.gt,
    Mnemonic.JAE: operator.ge,
    Mnemonic.JB: operator.lt,
    Mnemonic.JBE: operator.le,
}
_IMMEDIATES = range(OpKind.IMMEDIATE8, OpKind.IMMEDIATE32TO64 + 1)
_WRITES = (OpAccess.WRITE, OpAccess.COND_WRITE, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE)
_TERMINATORS = (FlowControl.RETURN, FlowControl.INDIRECT_BRANCH, FlowControl.EXCEPTION)


class CallStep(NamedTuple):
    """The names and texts that the code stores or passes between one call and the next."""

    names: set[str]
    texts: set[Span]


class FunctionTrace(NamedTuple):
    """The names and texts that a function references."""

    steps: list[CallStep]  # along the path with the most names and texts
    names: set[str]  # on any path
    texts: set[Span]


class _SymbolicAddress(NamedTuple):
    """An unknown address, expressed as an offset from a symbolic pointer."""

    pointer: int  # an arbitrary identity
    offset: int


_Value = bytes | _SymbolicAddress | None


class _History(NamedTuple):
    length: int
    step: CallStep
    earlier: _History | None


@dataclass
class _State:
    registers: dict[int, bytes | _SymbolicAddress] = field(default_factory=dict)
    # What was stored since the last call: bytes, and addresses of names and texts.
    stored: dict[_SymbolicAddress, int] = field(default_factory=dict)
    pointees: frozenset[str | Span] = frozenset()
    history: _History | None = None
    compared: tuple[int, int] | None = None  # the constants that set the flags, if any did

    def copy(self) -> _State:
        return replace(self, registers=dict(self.registers), stored=dict(self.stored))

    @property
    def length(self) -> int:
        return len(self.pointees) + (self.history.length if self.history else 0)


def find_functions_with_texts(image: Image) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each function that takes the address of some source text."""
    starts, seen = image.functions, set()
    is_text: dict[tuple[int, int], bool] = {}
    for section in (section for section in image.sections if section.is_code):
        shift, end = section.address - section.offset, section.offset + section.size
        for match in _REFERENCE.finditer(image.data, section.offset, end):
            next_ip = match.end() + 4 + shift
            target = next_ip + struct.unpack_from("<i", image.data, match.end())[0]
            key = target, match[0][1]
            if key not in is_text:
                address = target if key[1] == 0x8D else image.read_pointer(target) or 0
                is_text[key] = bool(_SOURCE_TEXT.match(image.read(address, 440)))
            if is_text[key] and (index := bisect_right(starts, next_ip - 1)) and index not in seen:
                seen.add(index)
                yield starts[index - 1], min([*starts[index : index + 1], end + shift])


def trace_function(image: Image, start: int, end: int) -> FunctionTrace:
    """Trace the function from `start` to `end`, visiting each instruction once."""
    return _FunctionTracer(image, start, end).trace_paths()


def find_returned_constants(image: Image, function: int) -> list[int]:
    """Return the constants that a small `function` stores through its pointer arguments."""
    numbers: list[int] = []
    for instruction in Decoder(64, image.read(function, 256), ip=function):
        if instruction.flow_control in _TERMINATORS:
            break
        if (
            instruction.mnemonic == Mnemonic.MOV
            and instruction.op0_kind == OpKind.MEMORY
            and instruction.op1_kind == OpKind.IMMEDIATE32TO64
            and instruction.memory_base not in (Register.RSP, Register.RBP)
        ):
            numbers.append(instruction.immediate(1))
    return numbers


class _FunctionTracer:
    def __init__(self, image: Image, start: int, end: int) -> None:
        self._image, self._start = image, start
        self._code = image.read(start, end - start)
        self._decoder = Decoder(64, self._code, ip=start)
        self._info_factory = InstructionInfoFactory()
        self._id_counter = itertools.count()
        self._preserved = _CALLEE_SAVED_ON_WINDOWS if image.data[:2] == b"MZ" else _CALLEE_SAVED
        self._pointee_cache: dict[bytes, str | Span | None] = {}
        self._names: set[str] = set()
        self._texts: set[Span] = set()
        self._longest_history: _History | None = None
        self._loaded_sizes, self._immediates = self._collect_constants()

    def trace_paths(self) -> FunctionTrace:
        # The path with the most progress runs first. Code after a call that never returns belongs
        # to another path, which must reach it before this one does.
        pending = [(0, self._start, next(self._id_counter), _State())]
        seen: set[int] = set()
        while pending and len(seen) < _MAX_INSTRUCTIONS:
            _, address, _, state = heapq.heappop(pending)
            if address in seen or not 0 <= address - self._start < len(self._code):
                continue
            seen.add(address)
            self._decoder.position, self._decoder.ip = address - self._start, address
            for index, target in enumerate(
                self._execute_instruction(self._decoder.decode(), state)
            ):
                branch = state.copy() if index else state
                heapq.heappush(pending, (-state.length, target, next(self._id_counter), branch))
        steps, history = [], self._longest_history
        while history:
            steps.append(history.step)
            history = history.earlier
        return FunctionTrace(steps[::-1], self._names, self._texts)

    def _collect_constants(self) -> tuple[set[int], set[int]]:
        """Return the numbers that the function loads from data, and its immediate operands."""
        loaded, immediates = set(), set()
        for instruction in Decoder(64, self._code, ip=self._start):
            if instruction.is_ip_rel_memory_operand:
                slot = instruction.ip_rel_memory_address
                loaded.add(self._image.read_uint64(self._image.read_pointer(slot) or slot))
            elif instruction.op_count == 2 and instruction.op1_kind in _IMMEDIATES:
                immediates.add(instruction.immediate(1))
        return {size for size in loaded if size is not None}, immediates

    def _execute_instruction(self, instruction: Instruction, state: _State) -> tuple[int, ...]:
        """Apply `instruction` to `state`, and return the addresses of its possible successors."""
        flow = instruction.flow_control
        if flow == FlowControl.NEXT:
            self._update_state(instruction, state)
        elif flow == FlowControl.CONDITIONAL_BRANCH:
            successors = instruction.next_ip, instruction.near_branch_target
            condition = _CONDITIONS.get(instruction.mnemonic)
            return (
                (successors[condition(*state.compared)],)
                if condition and state.compared
                else successors
            )
        elif flow == FlowControl.UNCONDITIONAL_BRANCH:
            if not 0 <= instruction.near_branch_target - self._start < len(self._code):
                self._handle_call(state)
            return (instruction.near_branch_target,)
        else:
            self._handle_call(state)
            if flow not in (FlowControl.CALL, FlowControl.INDIRECT_CALL):
                return ()
        return (instruction.next_ip,)

    def _update_state(self, instruction: Instruction, state: _State) -> None:
        mnemonic, value = instruction.mnemonic, None
        to_register = instruction.op_count > 1 and instruction.op0_kind == OpKind.REGISTER
        if instruction.rflags_modified:
            state.compared = self._evaluate_comparison(instruction, state)
        if mnemonic == Mnemonic.LEA:
            address = self._compute_address(instruction, state)
            value = struct.pack("<Q", address % 2**64) if isinstance(address, int) else address
        elif mnemonic in _MOVES and instruction.op_count == 2:
            value = self._read_operand(instruction, 1, state)
        elif mnemonic in _CONCATENATIONS and to_register:
            last = instruction.op_count - 1
            last -= instruction.op_kind(last) in _IMMEDIATES  # `pinsrq` names the upper half.
            halves = [self._read_operand(instruction, index, state) for index in (last - 1, last)]
            value = b"".join(
                half[:8] if isinstance(half, bytes) else _UNKNOWN_BYTE * 8 for half in halves
            )
        if value is not None and to_register:
            if isinstance(value, bytes):
                value = value[: RegisterExt.size(instruction.op0_register)].ljust(8, b"\0")
            state.registers[RegisterExt.full_register(instruction.op0_register)] = value
        elif mnemonic in _MOVES and instruction.op0_kind == OpKind.MEMORY:
            size = MemorySizeExt.size(instruction.memory_size)
            value = value if isinstance(value, bytes) else _UNKNOWN_BYTE * size
            self._store_bytes(
                self._compute_address(instruction, state), value[:size].ljust(size, b"\0"), state
            )
        else:
            for used in self._info_factory.info(instruction).used_registers():
                if used.access in _WRITES:
                    state.registers.pop(RegisterExt.full_register(used.register), None)

    def _evaluate_comparison(
        self, instruction: Instruction, state: _State
    ) -> tuple[int, int] | None:
        """Evaluate a test of a text's size, by which `std::string` selects how to copy it."""
        if instruction.mnemonic not in (Mnemonic.CMP, Mnemonic.TEST):
            return None
        left, right = (self._read_operand(instruction, index, state) for index in (0, 1))
        if not (isinstance(left, bytes) and isinstance(right, bytes)):
            return None
        size, other = (int.from_bytes(operand, "little") for operand in (left, right))
        if not size or size not in self._loaded_sizes or len(left) != 8:
            return None  # Other data may be a variable.
        return (size, other) if instruction.mnemonic == Mnemonic.CMP else (size & other, 0)

    def _read_operand(self, instruction: Instruction, index: int, state: _State) -> _Value:
        kind = instruction.op_kind(index)
        if kind == OpKind.REGISTER:
            register = instruction.op_register(index)
            value = self._read_register(register, state)
            return value[: RegisterExt.size(register)] if isinstance(value, bytes) else value
        if kind in _IMMEDIATES:
            return struct.pack("<Q", instruction.immediate(index))
        address = self._compute_address(instruction, state)
        if not isinstance(address, int):
            return None
        address, size = address - _LOAD_BIAS, MemorySizeExt.size(instruction.memory_size)
        data = self._image.read(address, size)
        qwords = (
            struct.pack("<Q", (pointer + _LOAD_BIAS) % 2**64)
            if (pointer := self._image.read_pointer(address + offset)) is not None
            else data[offset : offset + 8]
            for offset in range(0, size, 8)
        )
        return b"".join(qwords) if len(data) == size else None

    def _read_register(self, register: Any, state: _State) -> bytes | _SymbolicAddress:
        full_register = RegisterExt.full_register(register)
        if full_register not in state.registers:
            state.registers[full_register] = _SymbolicAddress(next(self._id_counter), 0)
        return state.registers[full_register]

    def _compute_address(self, instruction: Instruction, state: _State) -> int | _SymbolicAddress:
        if instruction.is_ip_rel_memory_operand:
            return instruction.ip_rel_memory_address + _LOAD_BIAS
        offset = (instruction.memory_displacement + 2**63) % 2**64 - 2**63
        if instruction.memory_index != Register.NONE:
            return _SymbolicAddress(next(self._id_counter), 0)
        base = self._read_register(instruction.memory_base, state)
        if isinstance(base, bytes):
            return int.from_bytes(base[:8], "little") + offset
        return _SymbolicAddress(base.pointer, base.offset + offset)

    def _store_bytes(self, address: int | _SymbolicAddress, data: bytes, state: _State) -> None:
        pointer, offset = address if isinstance(address, _SymbolicAddress) else (-1, address)
        qwords = (data[index : index + 8] for index in range(0, len(data) - 7, 8))
        state.pointees = state.pointees.union(filter(None, map(self._resolve_pointer, qwords)))
        if len(state.stored) < _MAX_STORED_BYTES:
            state.stored |= {
                _SymbolicAddress(pointer, offset + index): byte for index, byte in enumerate(data)
            }

    def _handle_call(self, state: _State) -> None:
        """End the current step, recording the values stored during it and the call's arguments."""
        values = map(state.registers.get, _ARGUMENT_REGISTERS)
        passed = (self._resolve_pointer(value[:8]) for value in values if isinstance(value, bytes))
        seen = {*passed, *state.pointees, *_find_stored_names(state.stored)}
        names = {pointee for pointee in seen if isinstance(pointee, str)}
        texts = {pointee for pointee in seen if isinstance(pointee, Span)}
        self._names |= names
        self._texts |= texts
        if names or texts:
            step = CallStep(names, texts)
            previous_length = state.history.length if state.history else 0
            state.history = _History(previous_length + len(names) + len(texts), step, state.history)
            if self._longest_history is None or state.history.length > self._longest_history.length:
                self._longest_history = state.history
        preserved = (register for register in self._preserved if register in state.registers)
        state.registers = {register: state.registers[register] for register in preserved}
        state.stored, state.pointees, state.compared = {}, frozenset(), None

    def _resolve_pointer(self, pointer: bytes) -> str | Span | None:
        """Return the file name or file text that the 64-bit `pointer` points to, or None."""
        if pointer not in self._pointee_cache:
            self._pointee_cache[pointer] = self._read_pointee(
                int.from_bytes(pointer, "little") - _LOAD_BIAS
            )
        return self._pointee_cache[pointer]

    def _read_pointee(self, address: int) -> str | Span | None:
        if (string := self._image.find_string(address)) is None:
            return None
        head = self._image.read(address, MAX_NAME_LENGTH)
        if name := FILE_NAME.match(head):
            return name[0][:-1].decode()
        if self._image.data.find(b"\n", string.offset, sum(string)) < 0:
            return None
        # An array is used with its size, which includes the NUL under MIOPEN_INCBIN. The bytes of a
        # number can resemble a very short text, and small immediates are common.
        sizes = {string.size, string.size + 1}
        is_loaded = string.size > 3 and sizes & self._loaded_sizes
        return string if is_loaded or (string.size > 8 and sizes & self._immediates) else None


def _find_stored_names(stored: dict[_SymbolicAddress, int]) -> Iterator[str]:
    """Find the names among stored bytes."""
    addresses = enumerate(sorted(stored))
    for _, run in itertools.groupby(
        addresses, lambda item: (item[1].pointer, item[1].offset - item[0])
    ):
        # The closing NUL is often stored through another pointer.
        data = bytes(stored[address] for _, address in run) + b"\0"
        for name in FILE_NAME.finditer(data):
            if not data.endswith(_UNKNOWN_BYTE, 0, name.start()):  # Otherwise it may be truncated.
                yield name[0][:-1].decode()
