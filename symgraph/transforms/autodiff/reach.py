"""What a gradient reaches. The sweep, training and the planner all ask here."""

from collections.abc import Collection, Iterable, Sequence

from symgraph.core.graph import Graph
from symgraph.core.program import Instruction, Program
from symgraph.core.tracing import trace
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.views import StopGradient
from symgraph.transforms.inline import pick_mode


def gradient_path(program: Program, sources: Iterable[int]) -> tuple[list[Instruction], set[int]]:
    """The instructions that a gradient passes from the results back to `sources`, and the values.

    It passes only through floating values, and stops at `stop_gradient`.
    """
    varying, forward, dtypes = set(sources), [], program.dtypes
    for instruction in program.instructions:
        if not varying.isdisjoint(instruction[1]) and type(instruction[0]) is not StopGradient:
            forward.append(instruction)
            for number in instruction[2]:
                if dtypes[number].kind == "f":
                    varying.add(number)
    values, path = varying.intersection(program.results), []
    for instruction in reversed(forward):
        if not values.isdisjoint(instruction[2]):
            path.append(instruction)
            values.update(varying.intersection(instruction[1]))
    return path[::-1], values


def reached(
    graph: Graph,
    outputs: Sequence[SDVariable],
    wrt: Collection[SDVariable],
    leaves: Iterable[SDVariable],
) -> set[SDVariable]:
    """The variables on the way from `outputs` back to `wrt`, in a training run."""
    program, variables, numbers = trace(outputs, leaves)
    sources = [numbers[variable] for variable in wrt if variable in numbers]
    _, values = gradient_path(pick_mode(graph, program, True), sources)
    return {variables[number] for number in values}
