"""A region's kernels as machine code, still for any sizes."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import NamedTuple

from symgraph.compiler.codegen.loops import generate
from symgraph.compiler.ir.expressions import Access
from symgraph.compiler.llvm import machine
from symgraph.compiler.llvm.function import Function
from symgraph.compiler.lower.lowering import Lowering, Rule
from symgraph.compiler.schedule.fusion import fuse
from symgraph.compiler.schedule.nesting import Nest
from symgraph.compiler.schedule.staging import stage
from symgraph.core.sizes import Extent
from symgraph.runtime.plan import Instruction, Plan


class Code:
    """One function. Nests with the same IR share it, in all the programs that are alive."""

    address: int
    library: machine.Library


_CODE = weakref.WeakValueDictionary[tuple[machine.Target, str], Code]()


class Routine(NamedTuple):
    code: Code
    operands: list[Access]
    sizes: list[Extent]


class Program:
    def __init__(
        self,
        plan: Plan,
        work: Sequence[tuple[Instruction, Rule]],
        inputs: Sequence[int],
        outputs: Sequence[int],
        evaluate: Callable[[Extent], int],
    ) -> None:
        self.target = target = machine.host()
        lowering = Lowering(plan, evaluate)
        lowering.run(work, inputs, outputs)
        self.guards = lowering.guards
        self.kernels = stage(fuse(lowering.statements), target.vector_bytes)
        self.routines: dict[Nest, Routine] = {}
        new: dict[str, tuple[Code, Function]] = {}
        for nest in (nest for kernel in self.kernels for nest in kernel.all_nests):
            if not nest.statements[0].is_product:
                generated = generate(nest, target.vector_bytes)
                text = generated.function.definition("nest")
                code = (
                    _CODE.get((target, text))
                    or new.setdefault(text, (Code(), generated.function))[0]
                )
                self.routines[nest] = Routine(code, generated.operands, generated.sizes)
        if new:
            functions = {
                f"nest{index}": function for index, (_, function) in enumerate(new.values())
            }
            library = machine.Library(functions, target)
            for name, (text, (code, _)) in zip(functions, new.items(), strict=True):
                code.address, code.library = library.addresses[name], library
                _CODE[target, text] = code

    def suits(self, evaluate: Callable[[Extent], int]) -> bool:
        """Whether the same axes broadcast as those that it was made for."""
        return all((evaluate(a) != evaluate(b)) == differ for (a, b), differ in self.guards.items())
