"""A region's statements, scheduled and compiled to machine code for any sizes."""

import weakref
from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple

from symgraph.compiler.codegen.loops import generate
from symgraph.compiler.ir.expressions import Access
from symgraph.compiler.llvm import machine
from symgraph.compiler.llvm.function import IRFunction
from symgraph.compiler.lower.lowering import Lowering
from symgraph.compiler.schedule.buffers import build_kernels
from symgraph.compiler.schedule.fusion import fuse
from symgraph.compiler.schedule.nesting import LoopNest
from symgraph.core.sizes import Extent

# Functions are named by a hash of their IR, so equal loop nests share code while any user lives.
_LIBRARIES = weakref.WeakValueDictionary[tuple[machine.Target, str], machine.Library]()


class Routine(NamedTuple):
    """A loop nest's function, and what it expects in its tables of operands and sizes."""

    name: str
    operands: list[Access]
    sizes: list[Extent]


class RegionCode:
    def __init__(self, lowering: Lowering) -> None:
        self.target = target = machine.host()
        self.guards, self.array_count = lowering.guards, lowering.array_count
        self.kernels = build_kernels(fuse(lowering.statements), target.vector_bytes)
        self.routines: dict[LoopNest, Routine] = {}
        self.libraries: dict[str, machine.Library] = {}
        new: dict[str, IRFunction] = {}
        for nest in (n for kernel in self.kernels for n in kernel.all_nests if not n.is_product):
            emitter = generate(nest, target.vector_bytes)
            name = "nest_" + sha256(emitter.function.definition("nest").encode()).hexdigest()
            self.routines[nest] = Routine(name, emitter.operands, emitter.sizes)
            if library := _LIBRARIES.get((target, name)):
                self.libraries[name] = library
            else:
                new[name] = emitter.function
        if new:
            library = machine.Library(new, target)
            for name in new:
                self.libraries[name] = _LIBRARIES[target, name] = library

    def suits(self, size_of: Callable[[Extent], int]) -> bool:
        """Whether these sizes make the same axes broadcast as the code assumes."""
        return all((size_of(a) != size_of(b)) == differ for (a, b), differ in self.guards.items())
