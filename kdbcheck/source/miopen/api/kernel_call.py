"""`handle.Run(kernel)`, and the launch itself: `kernel(a, b)` or `kernel(vector)`."""

from collections.abc import Iterator

from kdbcheck.source.cpp.interpreter.calls import METHODS, Call
from kdbcheck.source.cpp.interpreter.conversions import CONSTRUCTORS, Construction
from kdbcheck.source.cpp.interpreter.lvalues import LValue, Operand
from kdbcheck.source.cpp.interpreter.state import VOID_VALUE, Escape, Interpreter
from kdbcheck.source.cpp.symbolic.choices import map_alternatives
from kdbcheck.source.cpp.symbolic.logic import to_condition
from kdbcheck.source.cpp.symbolic.types import TEXT, make_library_type
from kdbcheck.source.cpp.symbolic.values import (
    FALSE,
    Items,
    Symbolic,
    Value,
    force_value,
    make_items,
    make_unknown,
)
from kdbcheck.source.miopen.api.argument_vector import make_kernel_argument
from kdbcheck.source.miopen.api.model import (
    ARGUMENT,
    DIMENSIONS,
    KERNEL,
    KernelCall,
    KernelHandle,
    KernelIdentity,
)


@CONSTRUCTORS("Kernel")
def _construct_kernel(request: Construction) -> Value:
    values = [argument.value for argument in request.arguments]
    return values[0] if len(values) == 1 and values[0].type == KERNEL else Symbolic(KERNEL)


@METHODS("Handle.Run", "unknown.Run")
def _run_kernel(call: Call) -> Operand | None:
    if not call.values or (call.receiver.type.kind == "unknown" and call.values[0].type != KERNEL):
        return None
    cooperative = to_condition(call.values[1]) if len(call.values) > 1 else FALSE

    def make_invocable(kernel: Value) -> Value:
        if not isinstance(kernel, KernelHandle):
            return Symbolic(KERNEL)
        return KernelHandle(kernel.origin, cooperative, kernel.work_group)

    return map_alternatives(force_value(call.values[0]), make_invocable)


@METHODS("Kernel.GetName")
def _get_kernel_name(call: Call) -> Operand:
    def get_name(kernel: Value) -> Value:
        origin = kernel.origin if isinstance(kernel, KernelHandle) else None
        return origin.name if isinstance(origin, KernelIdentity) else call.make_opaque(TEXT)

    return map_alternatives(call.this, get_name)


@METHODS("Kernel.SetLocalDims")
def _set_workgroup(call: Call) -> Operand:
    def replace_workgroup(kernel: Value) -> Value:
        if not isinstance(kernel, KernelHandle):
            return kernel
        return KernelHandle(kernel.origin, kernel.cooperative, make_items(DIMENSIONS, call.values))

    if isinstance(call.receiver, LValue):
        call.receiver.store(map_alternatives(force_value(call.this), replace_workgroup))
    return VOID_VALUE


@METHODS("Kernel.SetGlobalDims")
def _set_grid(call: Call) -> Operand:
    return VOID_VALUE


@METHODS("Kernel.operator()")
def _launch_kernel(call: Call) -> Operand:
    interpreter, values = call.scope.interpreter, call.values
    is_vector = len(values) == 1 and values[0].type == make_library_type("vector", ARGUMENT)
    arguments = (
        values[0]
        if is_vector
        else make_items(make_library_type("vector"), map(make_kernel_argument, call.arguments))
    )
    if call.node.named_children[-1].has_error:
        arguments = make_unknown("its arguments do not parse")
    condition = interpreter.path_condition
    interpreter.run.kernels_run += 1
    interpreter.record_event(
        KernelCall(call.scope.unit, call.node, condition, call.this, arguments, is_vector)
    )
    return VOID_VALUE


def collect_kernel_calls(interpreter: Interpreter) -> list[KernelCall]:
    """Return the launches so far, and one with unknown arguments for each escaped kernel."""
    calls = [event for event in interpreter.events if isinstance(event, KernelCall)]
    for unit, node, condition, value in (
        event for event in interpreter.events if isinstance(event, Escape)
    ):
        arguments = make_unknown("the kernel is given to code that is not read")
        calls += (
            KernelCall(unit, node, condition, kernel, arguments, False)
            for kernel in _iter_kernels(value)
        )
    return calls


def _iter_kernels(value: Value) -> Iterator[Value]:
    if value.type == KERNEL:
        yield value
    elif isinstance(value, Items):
        for item in value.items:
            yield from _iter_kernels(item.value)
