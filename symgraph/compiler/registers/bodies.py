"""Recording scalar code as a body, and emitting bodies as LLVM loops and branches."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from symgraph.compiler.llvm.function import Variable
from symgraph.compiler.llvm.values import Type, Value
from symgraph.compiler.registers.scalars import Context, Node, ScalarGraph
from symgraph.core.dtypes import DType

Known = dict[Node, Any]


def _unbound(context: Context) -> None:
    raise AssertionError("a parameter is used outside its body")


class Body:
    """The nodes that `function(parameters)` needs for its results and effects.

    With `hoists`, those that depend on no parameter are left to the enclosing code, as `captures`.
    """

    def __init__(
        self,
        graph: ScalarGraph,
        dtypes: Iterable[DType],
        function: Callable[[list[Node]], Sequence[Node]],
        *,
        hoists: bool,
    ) -> None:
        first = graph.count
        with graph.scope() as effects:
            self.parameters = [Node(graph, dtype, _unbound, (), 0) for dtype in dtypes]
            self.results = function(self.parameters)
        needed, stack = set[Node](), [*self.results, *effects]
        while stack:
            node = stack.pop()
            if node.number >= first and node not in needed:
                needed.add(node)
                stack += node.operands
        own = dict.fromkeys(self.parameters)
        for node in sorted(needed, key=lambda node: node.number):
            if not hoists or node.key is None or any(x in own for x in node.operands):
                own[node] = None
        self.nodes = [*own][len(self.parameters) :]
        used = (*(x for node in self.nodes for x in node.operands), *self.results)
        self.captures = [node for node in dict.fromkeys(used) if node not in own]
        self.cost = sum(node.cost for node in self.nodes)

    def emit(self, context: Context, outer: Known, arguments: Iterable[Value]) -> list[Value]:
        known = outer | dict(zip(self.parameters, arguments, strict=True))
        for node in self.nodes:
            known[node] = node.emit(context, *[known[x] for x in node.operands])
        return [known[node] for node in self.results]


def _block(
    graph: ScalarGraph,
    bodies: Sequence[Body],
    operands: Sequence[Node],
    emit: Callable[[Context, Known], list[Value]],
) -> Node:
    """The node that holds these bodies."""
    read = [*dict.fromkeys([*operands, *(node for body in bodies for node in body.captures)])]
    cost = sum(body.cost for body in bodies) + len(operands)
    return graph.effect(
        lambda context, *values: emit(context, dict(zip(read, values, strict=True))), read, cost
    )


def _set(variables: Sequence[Variable], values: Sequence[Value]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.set(value)


def loop(
    graph: ScalarGraph,
    initial: Sequence[Node],
    goes_on: Callable[[Node, list[Node]], Node],
    step: Callable[[Node, list[Node]], Sequence[Node]],
    *,
    is_interruptible: bool = True,
) -> list[Node]:
    """The last carries. Both functions take a counter and the carries."""
    initial = [graph.size(0), *initial]
    dtypes = [node.dtype for node in initial]
    test = Body(graph, dtypes, lambda own: [goes_on(own[0], own[1:])], hoists=True)
    body = Body(graph, dtypes, lambda own: [own[0] + 1, *step(own[0], own[1:])], hoists=True)

    def emit(context: Context, known: Known) -> list[Value]:
        carries = [Variable(known[node]) for node in initial]
        with context.function.repeat() as leave_if:
            values = [carry.get() for carry in carries]
            leave_if(~test.emit(context, known, values)[0])
            _set(carries, body.emit(context, known, values))
            if is_interruptible:
                context.stop_if_asked(test.cost + body.cost)
        return [carry.get() for carry in carries]

    block = _block(graph, [test, body], initial, emit)
    return [block.part(p, dtypes[p]) for p in range(1, len(dtypes))]


def branch(
    predicate: Node, if_true: Callable[[], list[Node]], if_false: Callable[[], list[Node]]
) -> list[Node]:
    graph = predicate.graph
    if predicate.constant is not None:
        return if_true() if predicate.constant else if_false()
    first = Body(graph, [], lambda _: if_true(), hoists=False)
    second = Body(graph, [], lambda _: if_false(), hoists=False)
    dtypes = [node.dtype for node in first.results]

    def emit(context: Context, known: Known) -> list[Value]:
        function = context.function
        results = [Variable(function.constant(0, Type.of(dtype))) for dtype in dtypes]
        for body, condition in (first, known[predicate]), (second, ~known[predicate]):
            with function.when(condition):
                _set(results, body.emit(context, known, []))
        return [result.get() for result in results]

    block = _block(graph, [first, second], [predicate], emit)
    return [block.part(position, dtype) for position, dtype in enumerate(dtypes)]
