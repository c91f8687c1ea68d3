"""Emitting scalar code as a routine, which a region calls."""

from collections.abc import Sequence

from symgraph.compiler.ir import calls
from symgraph.compiler.llvm.values import INT64, POINTER, Value
from symgraph.compiler.lower.lowering import constant_array
from symgraph.compiler.registers.bodies import Body
from symgraph.core.dtypes import Array
from symgraph.core.sizes import Extent


class ScalarRoutine:
    """Its operands are `array_count` inputs and outputs, with `tables` in front of them.

    The body's one parameter is the routine's count of units.
    """

    def __init__(self, body: Body, tables: Sequence[Array], array_count: int) -> None:
        self.function, self.cost = calls.new_routine(), body.cost
        self.tables = [*map(constant_array, tables)]
        self.extents: list[Extent] = []
        self._status = self.operand(array_count)
        # After a failure the inputs may hold anything, and a loop over them might never end.
        self._return_if(self._status.load(INT64, calls.ERROR).neq(0))
        body.emit(self, {}, [self.function.parameters[2]])

    def size(self, size: Extent) -> Value:
        if size not in self.extents:
            self.extents.append(size)
        return self.function.parameters[1].load(INT64, self.extents.index(size))

    def operand(self, position: int) -> Value:
        return self.table(len(self.tables) + position)

    def table(self, position: int) -> Value:
        return self.function.parameters[0].load(POINTER, position)

    def fail_if(self, condition: Value) -> None:
        with self.function.when(condition):
            calls.fail(self._status)
            self.function.return_value(None)

    def stop_if_asked(self, cycles: int) -> None:
        self._return_if(calls.must_stop(self._status, cycles))

    def _return_if(self, condition: Value) -> None:
        with self.function.when(condition):
            self.function.return_value(None)
