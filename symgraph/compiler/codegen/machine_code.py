"""A region's statements, scheduled and compiled to machine code for any sizes."""

import weakref
from collections.abc import Callable, Hashable
from hashlib import sha256
from typing import Any, NamedTuple

from symgraph.compiler.codegen.emitter import ERROR_FLAG
from symgraph.compiler.codegen.loops import generate
from symgraph.compiler.ir.calls import Call, RoutineCall
from symgraph.compiler.ir.expressions import Access, Buffer, Storage, map_accesses
from symgraph.compiler.ir.loops import Body, LoopCall
from symgraph.compiler.ir.statements import Statement
from symgraph.compiler.llvm import machine
from symgraph.compiler.llvm.function import IRFunction
from symgraph.compiler.lower.lowering import Lowering
from symgraph.compiler.schedule.buffers import FusedKernel, build_kernels
from symgraph.compiler.schedule.fusion import FusionGroup, fuse
from symgraph.compiler.schedule.nesting import LoopNest
from symgraph.compiler.schedule.rows import fuse_by_rows
from symgraph.core.sizes import Extent

# Functions are named by a hash of their IR, so equal loop nests share code while any user lives.
_LIBRARIES = weakref.WeakValueDictionary[tuple[machine.Target, str], machine.Library]()


class Routine(NamedTuple):
    """A function's name or address, and what it expects in its tables of operands and sizes."""

    name: str | int
    operands: list[Access]
    sizes: list[Extent]


def _pattern(nest: LoopNest) -> tuple[Hashable, list[Buffer]]:
    """What a nest's code depends on, and its buffers. The layers of a network repeat patterns."""
    if any(type(statement) is not Statement for statement in nest.statements):
        return nest, []
    numbers: dict[Buffer, int] = {}

    def numbered(access: Access) -> Any:
        number = numbers.setdefault(access.buffer, len(numbers))
        return number, access.dtype, access.buffer.storage is Storage.POSITIONS, *access[1:]

    parts: list[object] = [nest.shape, nest.is_generic]
    for s in nest.statements:
        parts += [map_accesses(s.target, numbered), map_accesses(s.value, numbered)]
        parts += [s.reducer, s.accumulates, s in nest.unstored]
    parts += [(numbered(access), ahead) for access, ahead in nest.prefetches]
    if nest.blocking:
        parts += [*nest.blocking.lengths.items(), nest.blocking.unrolled]
    return tuple(parts), [*numbers]


class RegionCode:
    def __init__(self, lowering: Lowering) -> None:
        self.target = target = machine.host()
        self.guards, self.array_count = lowering.guards, lowering.array_count
        self.bodies: dict[Body, list[FusedKernel | Call]] = {}
        """The steps of each loop's and branch's body, however deeply it is nested."""
        self.steps = self._scheduled(fuse(lowering.statements))
        everything = [step for steps in (self.steps, *self.bodies.values()) for step in steps]
        self.kernels = [step for step in everything if isinstance(step, FusedKernel)]
        self.routines: dict[LoopNest | RoutineCall, Routine] = {}
        self.libraries: dict[str, machine.Library] = {}
        new: dict[str, IRFunction] = {}

        def name_of(function: IRFunction) -> str:
            name = "nest_" + sha256(function.definition("nest").encode()).hexdigest()
            if library := _LIBRARIES.get((target, name)):
                self.libraries[name] = library
            else:
                new[name] = function
            return name

        emitted: dict[Hashable, tuple[Routine, list[Buffer]]] = {}
        for nest in (n for kernel in self.kernels for n in kernel.all_nests if not n.is_product):
            pattern, buffers = _pattern(nest)
            if (found := emitted.get(pattern)) is None:
                emitter = generate(nest, target.vector_bytes)
                routine = Routine(name_of(emitter.function), emitter.operands, emitter.sizes)
                found = emitted[pattern] = routine, buffers
            routine, own = found[0], dict(zip(found[1], buffers, strict=True))
            operands = [a._replace(buffer=own.get(a.buffer, a.buffer)) for a in routine.operands]
            self.routines[nest] = routine._replace(operands=operands)
        for call in everything:
            if isinstance(call, RoutineCall):
                name = call.function if isinstance(call.function, int) else name_of(call.function)
                operands = [*call.accesses, Access(ERROR_FLAG, ())]
                self.routines[call] = Routine(name, operands, call.sizes)
        if new:
            library = machine.Library(new, target)
            for name in new:
                self.libraries[name] = _LIBRARIES[target, name] = library

    def _scheduled(self, groups: list[FusionGroup | Call]) -> list[FusedKernel | Call]:
        steps = build_kernels(groups, self.target.vector_bytes)
        for loop in (step for step in steps if isinstance(step, LoopCall)):
            for body in loop.bodies:
                self.bodies[body] = self._scheduled(fuse_by_rows(loop) or fuse(body.statements))
        return steps

    def address(self, name: str | int) -> int:
        return name if isinstance(name, int) else self.libraries[name].addresses[name]

    def suits(self, size_of: Callable[[Extent], int]) -> bool:
        """Whether these sizes make the same axes broadcast as the code assumes."""
        return all((size_of(a) != size_of(b)) == differ for (a, b), differ in self.guards.items())
