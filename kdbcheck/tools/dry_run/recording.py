"""Replay a trace to reconstruct its lookups, loaded binaries and launches.

A loaded module is attributed to the last key that its thread looked up.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kdbcheck.kdb.codeobject.model import Binary, CodeObjectError
from kdbcheck.kdb.codeobject.read import read_binary
from kdbcheck.kdb.store.keys import split_object_name
from kdbcheck.rocm.device.memory import AddressSpace
from kdbcheck.rocm.device.trace import LAUNCH_EVENTS, TRUNCATED_EVENT, TraceRecord

_LOOKUP = re.compile(r'(Loading|loaded|load) binary for: "?(.+?)"? ?; args: ?(.*)\n', re.DOTALL)
_FEATURES = re.compile(r"(?::(?:xnack|sramecc)[+-])+$")


class CacheKey(NamedTuple):
    """A row's key."""

    kernel_name: str  # with its `.o`
    options: str

    @property
    def kernel_file(self) -> str:
        return split_object_name(self.kernel_name)[0]


@dataclass(frozen=True, eq=False)
class LoadedModule:
    """A binary that a program loaded. Equal loads share one object."""

    key: CacheKey | None  # None for one that did not go through MIOpen's cache
    compiled: bool  # in this run
    content: Binary | str  # or why it cannot be read


@dataclass(frozen=True)
class RecordedLaunch:
    """A launch. `memory` is valid only until the recording yields the next launch."""

    module: LoadedModule
    kernel: str
    grid: tuple[int, ...]
    work_group: tuple[int, ...]
    buffer: bytes
    values: tuple[bytes, ...] | None  # instead of a buffer: the bytes at each argument's address
    memory: AddressSpace


@dataclass
class _Process:
    memory: AddressSpace = field(default_factory=AddressSpace)
    modules: dict[int, LoadedModule] = field(default_factory=dict)
    functions: dict[int, tuple[LoadedModule, str]] = field(default_factory=dict)

    def copy(self) -> _Process:
        return _Process(self.memory.copy(), self.modules.copy(), self.functions.copy())


class Recording:
    """The events of a run. Its fields are complete once `replay_trace` is exhausted."""

    def __init__(self) -> None:
        self.needs: dict[CacheKey, set[int]] = {}  # each key, and the problems that need it
        self.misses: set[CacheKey] = set()
        # the kernel names requested from each module
        self.symbols: dict[LoadedModule, dict[str, None]] = {}
        self.launches = 0
        self.unknown_launches = 0  # of a function handle that the device never returned
        self.skipped = 0
        self.unsimulated: Counter[str] = Counter()
        self.runtimes: dict[str, int] = {}  # each path, and the version in its name or 0
        self.libraries: dict[str, None] = {}
        self.busy: set[int | None] = set()  # the problems that launched anything
        self.is_cut = False
        self.problem: int | None = None
        self.processes: dict[int, _Process] = defaultdict(_Process)
        self._forks: dict[tuple[int, ...], _Process] = {}
        self._last_lookup: dict[int, CacheKey] = {}  # by thread, until it loads a module
        self._modules: dict[object, LoadedModule] = {}

    def replay_trace(self, records: Iterable[TraceRecord]) -> Iterator[RecordedLaunch]:
        for record in records:
            if record.event not in LAUNCH_EVENTS:
                self._apply_record(record)
            elif launch := self._record_launch(record):
                yield launch

    def _apply_record(self, record: TraceRecord) -> None:
        numbers, processes = record.numbers, self.processes
        match record.event:
            case "start":
                processes[record.process] = _Process()
            case "fork":
                self._forks[numbers] = processes[record.process].copy()
            case "child":
                processes[record.process] = self._forks.pop(numbers, _Process())
            case "allocate":
                processes[record.process].memory.allocate(*numbers)
            case "free":
                processes[record.process].memory.free(*numbers)
            case "module":
                processes[record.process].modules[numbers[0]] = self._load_module(record)
            case "function":
                process = processes[record.process]
                if module := process.modules.get(numbers[1]):
                    process.functions[numbers[0]] = (module, record.text)
                    self.symbols[module][record.text] = None
                    self._record_needed_key(module.key)
            case "log":
                self._process_log_line(record.thread, record.text)
            case "problem":
                self.problem = numbers[0]
            case "skipped":
                self.skipped += 1
                self.busy.add(self.problem)
            case "unsimulated":
                self.unsimulated[record.text] += 1
            case "runtime":
                self.runtimes[record.text] = numbers[0]
            case "library":
                self.libraries[record.text] = None
        self.is_cut |= record.event == TRUNCATED_EVENT

    def _record_needed_key(self, key: CacheKey | None) -> None:
        """Record that the current problem needs `key`.

        MIOpen looks up a key only once, so every problem that uses its module needs it too.
        """
        if key is not None:
            self.needs.setdefault(key, set()).update([] if self.problem is None else [self.problem])

    def _process_log_line(self, thread: int, line: str) -> None:
        if not (lookup := _LOOKUP.search(line)):
            return
        file, suffix = split_object_name(lookup[2])  # Early versions log it with no suffix.
        key = CacheKey(file + (suffix or ".o"), lookup[3])
        previous_key = self._last_lookup.get(thread)
        if (
            previous_key
            and previous_key != key
            and key == previous_key._replace(options=_FEATURES.sub("", previous_key.options))
        ):
            # A retry without the target features: either row satisfies the lookup.
            if lookup[1] != "loaded":
                return
            self.misses.discard(previous_key)
            self.needs.pop(previous_key, None)
        self._last_lookup[thread] = key
        self._record_needed_key(key)
        if lookup[1] == "load":
            self.misses.add(key)

    def _load_module(self, record: TraceRecord) -> LoadedModule:
        key = self._last_lookup.pop(record.thread, None)
        identity = (key, hashlib.sha256(record.data).digest())
        if identity not in self._modules:
            try:
                content: Binary | str = read_binary(record.data)
            except CodeObjectError as error:
                content = str(error)
            module = self._modules[identity] = LoadedModule(key, key in self.misses, content)
            self.symbols[module] = {}
        return self._modules[identity]

    def _record_launch(self, record: TraceRecord) -> RecordedLaunch | None:
        self.launches += 1
        self.busy.add(self.problem)
        process, (function, *sizes) = self.processes[record.process], record.numbers
        if function not in process.functions:
            self.unknown_launches += 1
            return None
        module, kernel = process.functions[function]
        self._record_needed_key(module.key)
        values = (
            tuple(_split_argument_values(record.data)) if record.event == "launch-values" else None
        )
        grid, workgroup = tuple(sizes[:3]), tuple(sizes[3:])
        return RecordedLaunch(module, kernel, grid, workgroup, record.data, values, process.memory)


def _split_argument_values(data: bytes) -> Iterator[bytes]:
    offset = 0
    while offset < len(data):
        end = offset + 2 + int.from_bytes(data[offset : offset + 2], "little")
        yield data[offset + 2 : end]
        offset = end
