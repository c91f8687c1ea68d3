"""What the compiler made of a plan, in words."""

import textwrap
from collections.abc import Iterable
from typing import Any

from symgraph.compiler.execute.region import Region
from symgraph.compiler.ir.calls import Call
from symgraph.compiler.ir.expressions import Apply, Storage, walk
from symgraph.compiler.schedule.buffers import FusedKernel
from symgraph.compiler.schedule.nesting import LoopNest
from symgraph.core.op import DynamicCustomOp
from symgraph.runtime.interpreter import Block, Interpreter
from symgraph.runtime.kernels import Kernel
from symgraph.runtime.size_values import SizeValues


def _user_ops(ops: Iterable[DynamicCustomOp | None]) -> str:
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
    heading = f"kernel {number} ({how}): {_user_ops(s.source for s in statements)}"
    return [heading, *(f"    {_nest_line(nest)}" for nest in nests)]


def describe(compiled: Kernel, sizes: SizeValues) -> str:
    """The kernels and unfused ops of what `compile_program` returned, in running order."""
    ops: list[Any] = [Block(compiled)]
    if isinstance(compiled, Interpreter):
        ops = [instruction.op for instruction in compiled.program.instructions]
    lines: list[str] = []
    count = 0
    for op in ops:
        region, op = (op.kernel, op.op) if isinstance(op, Block) else (None, op)
        if not isinstance(region, Region):
            lines.append(f"not fused: {op.opName} ({_user_ops([op])})")
            continue
        code = region.versions[-1] if region.versions else region.code_for(sizes)
        for kernel in code.steps:
            if isinstance(kernel, Call):
                assert kernel.source is not None
                lines.append(f"routine: {kernel.source.opName} ({_user_ops([kernel.source])})")
                continue
            count += 1
            lines += _kernel_lines(kernel, count)
    return "\n".join(textwrap.fill(line, 96, subsequent_indent=" " * 8) for line in lines)
