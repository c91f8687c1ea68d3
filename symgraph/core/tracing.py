"""From nodes to a program, and back. Both take time linear in the nodes, and do not recurse."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from symgraph.core.origin import Origin
from symgraph.core.program import Instruction, Numbers, Program, TensorType, evaluate
from symgraph.core.variable import SDVariable, VariableType

if TYPE_CHECKING:
    from symgraph.core.graph import Graph
    from symgraph.core.op import DynamicCustomOp

Narrowing: TypeAlias = Mapping[type, Callable[[Any], Sequence[SDVariable]]]
"""For the ops of some classes, which of their inputs they need."""
_ALL: Narrowing = {}


class Trace(NamedTuple):
    """A program, and which variable each of its values came from."""

    program: Program
    variables: list[SDVariable]
    numbers: dict[SDVariable, int]


def trace(
    results: Sequence[SDVariable], leaves: Iterable[SDVariable] = (), narrowing: Narrowing = _ALL
) -> Trace:
    """The program of all that `results` need beyond `leaves`.

    Its parameters are the leaves, then each other variable that no op computes.
    """
    instructions, parameters, variables, numbers = _walk(results, leaves, narrowing)
    dtypes, shapes = [v._dtype for v in variables], [v._shape for v in variables]
    program = Program(dtypes, shapes, (*parameters,), instructions, (*map(numbers.get, results),))
    return Trace(
        results[0].graph.sizes.resolved(program) if results else program, variables, numbers
    )


def topological_order(
    outputs: Iterable[SDVariable], leaves: Iterable[SDVariable] = (), narrowing: Narrowing = _ALL
) -> list[DynamicCustomOp]:
    """The ops between `leaves` and `outputs`, each after those that it needs."""
    return [instruction[0] for instruction in _walk(outputs, leaves, narrowing)[0]]


def ancestors(variables: Collection[SDVariable]) -> set[SDVariable]:
    """The variables, and all that they are computed from."""
    return {*variables, *(given for op in topological_order(variables) for given in op.inputs)}


def _walk(
    results: Iterable[SDVariable], leaves: Iterable[SDVariable], narrowing: Narrowing
) -> tuple[list[Instruction], list[int], list[SDVariable], Any]:
    variables = list(leaves)
    numbers = {variable: number for number, variable in enumerate(variables)}
    parameters, instructions = [*range(len(variables))], []
    new, look_up = tuple.__new__, numbers.__getitem__  # this loop sees every node of every plan
    stack: list[Any] = [*results][::-1]
    while stack:
        item = stack.pop()
        if type(item) is tuple:  # an op whose inputs are done
            op, inputs = item
            outputs: Numbers = ()
            for output in op.outputs:
                outputs += (number := len(variables),)
                numbers.setdefault(output, number)  # an output that is also a leaf stays that leaf
                variables.append(output)
            instructions.append(new(Instruction, (op, (*map(look_up, inputs),), outputs)))
        elif item in numbers:
            continue
        elif (op := item._op) is None:
            parameters.append(numbers.setdefault(item, len(variables)))
            variables.append(item)
        else:
            inputs = (*narrowing[type(op)](op),) if type(op) in narrowing else op.inputs
            stack.append((op, inputs))
            stack += inputs[::-1]
    return instructions, parameters, variables, numbers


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

    def apply(instruction: Instruction, inputs: list[SDVariable]) -> Sequence[SDVariable]:
        with graph.deriving(origin or instruction.op.origin):
            return define(graph, program, instruction, inputs)

    return evaluate(program, arguments, apply, graph.add_constant)


def define(
    graph: Graph, program: Program, instruction: Instruction, inputs: Sequence[SDVariable]
) -> Sequence[SDVariable]:
    """The outputs of a new node for one of the program's instructions."""
    template, op = instruction.op, instruction.op.copy(inputs)
    op.iArgs = [*map(graph.sizes.resolve, op.iArgs)]
    op.join(graph, like=[program.shapes[number] for number in instruction.outputs])
    op.conditions = tuple(dict.fromkeys((*op.conditions, *template.conditions)))
    return op.outputs
