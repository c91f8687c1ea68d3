"""From nodes to a program, and back. Both take time linear in the nodes, and do not recurse."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from symgraph.core.origin import Origin
from symgraph.core.program import Instruction, Program, TensorType, evaluate
from symgraph.core.variable import SDVariable, VariableType

if TYPE_CHECKING:
    from symgraph.core.graph import Graph
    from symgraph.core.op import DynamicCustomOp


def topological_order(
    outputs: Iterable[SDVariable],
    leaves: Iterable[SDVariable] = (),
    narrowed: Mapping[type, Callable[[Any], Sequence[SDVariable]]] = {},
) -> list[DynamicCustomOp]:
    """The ops between `leaves` and `outputs`, each after those that it needs.

    `narrowed` tells, for the ops of some classes, which of their inputs they need.
    """
    stops, ordered, seen = set(leaves), [], set[object]([None])
    stack: list[Any] = [*outputs][::-1]
    while stack:
        item = stack.pop()
        if item is None:  # the inputs of the op below it are done
            ordered.append(stack.pop())
        elif (op := item._op) not in seen and item not in stops:
            seen.add(op)
            stack += (op, None)
            stack += (narrowed[type(op)](op) if type(op) in narrowed else op.inputs)[::-1]
    return ordered


def ancestors(variables: Collection[SDVariable]) -> set[SDVariable]:
    """The variables, and all that they are computed from."""
    return {*variables, *(given for op in topological_order(variables) for given in op.inputs)}


class Trace(NamedTuple):
    """A program, and which variable each of its values came from."""

    program: Program
    variables: list[SDVariable]
    numbers: dict[SDVariable, int]

    @property
    def leaves(self) -> list[SDVariable]:
        return [self.variables[number] for number in self.program.parameters]


def trace(
    results: Sequence[SDVariable],
    leaves: Iterable[SDVariable] = (),
    ops: Iterable[DynamicCustomOp] | None = None,
) -> Trace:
    """The program of `ops`, or else of all that `results` need beyond `leaves`.

    Its parameters are the leaves, then each other variable that none of the ops computes.
    """
    variables = list(leaves)
    numbers = {variable: number for number, variable in enumerate(variables)}
    parameters, instructions, given_leaves = [*range(len(variables))], [], set(variables)

    def numbered(given: Sequence[SDVariable]) -> tuple[int, ...]:
        for variable in given:
            if variable not in numbers:
                numbers[variable] = len(variables)
                parameters.append(len(variables))
                variables.append(variable)
        return tuple(map(numbers.__getitem__, given))

    new, look_up = tuple.__new__, numbers.__getitem__  # this loop sees every node of every plan
    for op in topological_order(results, variables) if ops is None else ops:
        try:
            inputs = tuple(map(look_up, op.inputs))
        except KeyError:
            inputs = numbered(op.inputs)
        outputs: tuple[int, ...] = ()
        for output in op.outputs:
            outputs += (number := len(variables),)
            if output not in given_leaves:
                numbers[output] = number
            variables.append(output)
        instructions.append(new(Instruction, (op, inputs, outputs)))
    wanted = numbered(results)
    dtypes, shapes = [v._dtype for v in variables], [v._shape for v in variables]
    program = Program(dtypes, shapes, tuple(parameters), instructions, wanted)
    return Trace(
        variables[0].graph.sizes.resolved(program) if variables else program, variables, numbers
    )


def parameters(graph: Graph, types: Sequence[TensorType]) -> list[SDVariable]:
    """Variables of the running builder that stand for the arguments of a program."""
    made = [SDVariable(graph, "argument", VariableType.PLACEHOLDER, *kind) for kind in types]
    graph.builder.add(made, None, "argument")
    return made


def replay(
    graph: Graph, program: Program, arguments: Sequence[SDVariable], origin: Origin | None = None
) -> list[SDVariable]:
    """Define the program's ops again, on these arguments, and return its results.

    They keep their own origins, unless one is given.
    """

    def define(instruction: Instruction, inputs: list[SDVariable]) -> Sequence[SDVariable]:
        template, op = instruction.op, instruction.op.copy(inputs)
        op.iArgs = [*map(graph.sizes.resolve, op.iArgs)]
        with graph.deriving(origin or template.origin):
            op.join(graph, like=[program.shapes[number] for number in instruction.outputs])
        op.conditions = tuple(dict.fromkeys((*op.conditions, *template.conditions)))
        return op.outputs

    return evaluate(program, arguments, define, graph.add_constant)
