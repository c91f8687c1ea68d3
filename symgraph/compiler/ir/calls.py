"""Calls: native work that does not fuse, and runs between a region's kernels."""

from dataclasses import dataclass, field

from symgraph.compiler.ir.expressions import Access
from symgraph.compiler.llvm.function import IRFunction
from symgraph.compiler.llvm.values import INT64, POINTER, Value
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Extent

# The words of a run's status: the error flag, the cycles spent since signals were last checked,
# the function that checks them, and the calling thread's state in CPython.
ERROR, SPENT, CHECK_SIGNALS, THREAD_STATE = range(4)
STATUS_WORDS = 4
_CYCLES_BETWEEN_CHECKS = 100_000_000  # rarely, since a check may wait 5 ms for the GIL


@dataclass(eq=False)
class Call:
    """It reads and writes contiguous arrays."""

    reads: list[Access]
    writes: list[Access]
    source: DynamicCustomOp | None = field(default=None, kw_only=True)

    @property
    def accesses(self) -> list[Access]:
        return [*self.reads, *self.writes]


@dataclass(eq=False)
class RoutineCall(Call):
    """`function(operands, sizes, count)`, whose operands are `accesses` and then the status."""

    function: IRFunction | int
    sizes: list[Extent]
    units: Extent | None
    cycles: Extent
    uses_blas: bool = False
    """Whether it might wake BLAS's threads. If so, its first size is the order of its matrices."""


def new_routine() -> IRFunction:
    """An empty function with a routine's parameters: `operands, sizes, count`."""
    return IRFunction([POINTER, POINTER, INT64])


def fail(status: Value) -> None:
    """Set the error flag. The region then runs again in NumPy, whose kernels raise the error."""
    status.store(status.function.constant(1), ERROR)


def must_stop(status: Value, cycles: Value | int) -> Value:
    """Whether the error flag is set, as it also is when a signal's handler has raised.

    `cycles` is roughly the work since the last time of asking. Only the calling thread may ask.
    """
    function = status.function
    spent = status.load(INT64, SPENT) + cycles
    status.store(spent, SPENT)
    with function.when(spent > _CYCLES_BETWEEN_CHECKS):
        function.call(status.load(POINTER, CHECK_SIGNALS), None, status)
    return status.load(INT64, ERROR).neq(0)
