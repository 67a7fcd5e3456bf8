"""`handle.AddKernel(algorithm, key, file, name, local, global, options, cache index)`."""

from kdbcheck.source.cpp.interpreter.calls import METHODS, Call
from kdbcheck.source.cpp.interpreter.conversions import convert_argument
from kdbcheck.source.cpp.interpreter.lvalues import Operand
from kdbcheck.source.cpp.symbolic.choices import format_value
from kdbcheck.source.cpp.symbolic.values import EMPTY_TEXT, ZERO
from kdbcheck.source.miopen.api.model import DIMENSIONS, KernelAdded, KernelHandle, KernelIdentity

_WORKGROUP, _OPTIONS, _CACHE_INDEX = 4, 6, 7


@METHODS("Handle.AddKernel")
def _add_kernel(call: Call) -> Operand | None:
    values, interpreter = call.values, call.scope.interpreter
    if len(values) < _OPTIONS:
        return None
    algorithm, _, file, name = map(format_value, values[:4])
    options = format_value(values[_OPTIONS]) if len(values) > _OPTIONS else EMPTY_TEXT
    index = values[_CACHE_INDEX] if len(values) > _CACHE_INDEX else ZERO
    workgroup = convert_argument(call.arguments[_WORKGROUP], DIMENSIONS, call.scope)
    identity = KernelIdentity(file, name, options, workgroup)
    interpreter.run.kernels_named += 1
    interpreter.record_event(KernelAdded(interpreter.path_condition, algorithm, index, identity))
    return KernelHandle(identity)
