"""What the compiler made of a plan, in words."""

import itertools
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from symgraph.compiler.codegen.machine_code import RegionCode
from symgraph.compiler.execute.region import Region
from symgraph.compiler.ir.calls import Call
from symgraph.compiler.ir.expressions import Apply, Storage, walk
from symgraph.compiler.ir.loops import LoopCall
from symgraph.compiler.schedule.buffers import FusedKernel
from symgraph.compiler.schedule.nesting import LoopNest
from symgraph.core.op import DynamicCustomOp
from symgraph.runtime.interpreter import Block, Interpreter
from symgraph.runtime.kernels import Kernel
from symgraph.runtime.size_values import SizeValues


def user_ops(ops: Iterable[DynamicCustomOp | None]) -> str:
    names = (
        ("gradient of " if op.origin.is_backward else "") + (op.origin.source or op).opName
        for op in ops
        if op is not None
    )
    return ", ".join(dict.fromkeys(names))


def _nest_line(nest: LoopNest) -> str:
    shape = " x ".join(map(str, nest.shape)).replace("#count", "tile") or "1"
    if nest.is_product:
        return f"matrix product over {shape}"
    parts = [part for statement in nest.statements for part in reversed([*walk(statement.value)])]
    names = [part.operation.opName for part in parts if isinstance(part, Apply)]
    names += [f"reduce by {s.reducer.opName}" for s in nest.statements if s.reducer]
    return f"loop over {shape}: {', '.join(dict.fromkeys(names)) or 'copy'}"


def _kernel_lines(kernel: FusedKernel, number: int) -> list[str]:
    nests = [nest for nest in kernel.nests if not nest.is_generic]
    statements = [statement for nest in nests for statement in nest.statements]
    how = "on one thread" if kernel.units is None else f"in tiles of {kernel.units} units"
    cached = {s.target.buffer for s in statements if s.target.buffer.storage is Storage.TILE}
    if cached:
        how += f", {len(cached)} temporaries kept in cache"
    heading = f"kernel {number} ({how}): {user_ops(s.source for s in statements)}"
    return [heading, *(f"    {_nest_line(nest)}" for nest in nests)]


def _step_lines(
    steps: list[FusedKernel | Call], code: RegionCode, numbers: Iterator[int]
) -> Iterator[str]:
    for step in steps:
        if isinstance(step, FusedKernel):
            yield from _kernel_lines(step, next(numbers))
            continue
        assert step.source is not None
        if not isinstance(step, LoopCall):
            yield f"routine: {step.source.opName} ({user_ops([step.source])})"
            continue
        heading = f"repeat {step.length} times"
        if guard := step.bodies[-1].guard:
            heading = f"{'repeat while' if step.length is None else 'if'} {str(guard[1]).lower()}"
        yield f"{heading}: {user_ops([step.source])}"
        for body in step.bodies:
            yield from (f"    {line}" for line in _step_lines(code.bodies[body], code, numbers))


def describe(compiled: Kernel, sizes: SizeValues) -> str:
    """The kernels and unfused ops of what `compile_program` returned, in running order."""
    ops: list[Any] = [Block(compiled)]
    if isinstance(compiled, Interpreter):
        ops = [instruction.op for instruction in compiled.program.instructions]
    lines: list[str] = []
    numbers = itertools.count(1)
    for op in ops:
        region, op = (op.kernel, op.op) if isinstance(op, Block) else (None, op)
        if not isinstance(region, Region):
            lines.append(f"not fused: {op.opName} ({user_ops([op])})")
            continue
        code = region.versions[-1] if region.versions else region.code_for(sizes)
        lines += _step_lines(code.steps, code, numbers)
    indents = (" " * (max(len(line) - len(line.lstrip()), 4) + 4) for line in lines)
    return "\n".join(textwrap.fill(line, 96, subsequent_indent=next(indents)) for line in lines)
