"""Large carries to which a loop only adds scattered values, as the gradient of a gather does.

They stay in the output's memory, so a step costs the same however large they are.
"""

from collections import Counter
from typing import NamedTuple

from symgraph.compiler.registers import bodies
from symgraph.compiler.registers.arrays import Memory, Tensor, is_small
from symgraph.compiler.registers.rules.indexing import scatter_into
from symgraph.compiler.registers.scalars import Node
from symgraph.compiler.registers.tracing import Site
from symgraph.core import sizes
from symgraph.core.program import Instruction, Program
from symgraph.ops.primitives.arithmetic import Add
from symgraph.ops.primitives.indexing import ScatterAlong
from symgraph.ops.primitives.views import Reshape

_MOST_IN_REGISTERS = 16


class Accumulator(NamedTuple):
    memory: Memory
    scatters: list[Instruction]

    @property
    def operands(self) -> list[int]:
        """The values and indices that each step must compute."""
        return [number for scatter in self.scatters for number in scatter.inputs]

    def start(self, initial: Memory) -> None:
        """Each step adds 0 to the other elements, which matters once, and only to a -0."""
        graph, count = initial.pointer.graph, sizes.product(initial.shape)
        source, target = (
            Memory.whole(x.pointer, x.dtype, (count,)) for x in (initial, self.memory)
        )

        def copy(index: Node, carries: list[Node]) -> list[Node]:
            target.store_at([index], source.load([index]) + 0)
            return []

        bodies.loop(graph, [], lambda index, _: index < graph.size(count), copy)

    def add(self, body: Program, values: dict[int, Tensor]) -> None:
        for scatter in self.scatters:
            site = Site(self.memory.pointer.graph, body, scatter)
            target = Memory.whole(self.memory.pointer, site.dtype, site.shape)
            scatter_into(site, target, *(values[number] for number in scatter.inputs))


def scatters_into(body: Program, position: int) -> list[Instruction]:
    """The scatters that the body adds to this carry, if it is large and has no other use."""
    carry, result = body.parameters[position], body.results[position]
    if is_small(body.shapes[carry], _MOST_IN_REGISTERS):
        return []
    uses = Counter([*body.results, *(n for item in body.instructions for n in item.inputs)])
    makers = {item.outputs[0]: item for item in body.instructions}
    whole = body.dtypes[carry], sizes.product(body.shapes[carry])
    scatters, terms, has_carry = [], [result], False
    while terms:
        number = terms.pop()
        kind = type(makers[number].op) if number in makers else None
        if uses[number] > 1 or (body.dtypes[number], sizes.product(body.shapes[number])) != whole:
            return []
        if kind in (Add, Reshape):
            terms += makers[number].inputs
        elif kind is ScatterAlong:
            scatters.append(makers[number])
        elif number == carry:
            has_carry = True
        else:
            return []
    return scatters if has_carry and body.dtypes[carry].kind != "b" else []
