"""One instruction as a call on NumPy arrays."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from symgraph.core.dtypes import Array
from symgraph.core.errors import OpContractError, ShapeError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Program
from symgraph.core.shapes import is_static
from symgraph.ops.primitives.elementwise import Elementwise
from symgraph.runtime.size_values import SizeValues

Kernel: TypeAlias = Callable[[list[Array], SizeValues], Sequence[Array]]
Backend: TypeAlias = Callable[[Program], Kernel]


def plain_ufunc(kind: Any) -> np.ufunc | None:
    """The ufunc that is all there is to the kernel of this class of ops, if any."""
    is_plain = issubclass(kind, Elementwise) and kind.compute is Elementwise.compute
    return kind.ufunc if is_plain and kind.is_built_in else None


@cache
def ufunc_kernel(ufunc: np.ufunc, position: int | None) -> Kernel:
    """Overwrites the input at `position`, if given, which spares a fresh array's page faults."""
    if position is None:
        return lambda arrays, sizes: [ufunc(*arrays)]
    return lambda arrays, sizes: [ufunc(*arrays, out=arrays[position])]


def _run_fixed(op: DynamicCustomOp, arrays: list[Array], sizes: SizeValues) -> Sequence[Array]:
    return op.exec(*arrays)


def numpy_kernel(instruction: Instruction, program: Program) -> Kernel:
    op = instruction.op
    is_trusted = op.is_built_in and not op.has_data_dependent_shape
    if is_trusted and is_static(op.iArgs):
        return partial(_run_fixed, op)
    return _sized_kernel(instruction, program, is_trusted)


def _sized_kernel(instruction: Instruction, program: Program, is_trusted: bool) -> Kernel:
    op = instruction.op

    def run(arrays: list[Array], sizes: SizeValues) -> Sequence[Array]:
        bound = sizes.cache.get(op) or sizes.cache.setdefault(op, op.with_sizes(sizes))
        return bound.exec(*arrays)  # type: ignore[no-any-return]

    def run_checked(arrays: list[Array], sizes: SizeValues) -> Sequence[Array]:
        results = _checked_results(run([*map(_read_only, arrays)], sizes), instruction, program)
        for position, number in enumerate(instruction.outputs):
            try:
                sizes.match(program.shapes[number], results[position].shape, f"output {position}")
            except ShapeError as error:
                if op.is_built_in:
                    raise
                raise OpContractError(
                    f"{error.args[0]}, as calculateOutputShape declares"
                ) from None
        if program.found_sizes:
            sizes.check_conditions()
        return results

    return run if is_trusted else run_checked


def _read_only(array: Array) -> Array:
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def _checked_results(results: object, instruction: Instruction, program: Program) -> list[Array]:
    count = len(instruction.outputs)
    if not isinstance(results, list | tuple) or len(results) != count:
        kind = type(results).__name__
        found = f"{len(results)} of them" if isinstance(results, list | tuple) else f"a {kind}"
        raise OpContractError(f"exec must return a list of {count} arrays, but returned {found}")
    for position, (result, number) in enumerate(zip(results, instruction.outputs, strict=True)):
        if not isinstance(result, np.ndarray | np.generic):
            raise OpContractError(f"output {position} is a {type(result).__name__}, not an array")
        if result.dtype != program.dtypes[number]:
            raise OpContractError(
                f"output {position} is {result.dtype}, but calculateOutputDataTypes "
                f"declares {program.dtypes[number]}"
            )
    # Copied, since the op may hand out memory that it writes to again.
    return [
        np.asarray(result) if instruction.op.is_built_in else np.array(result) for result in results
    ]
