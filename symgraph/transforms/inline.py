"""Replacing composites by their decompositions, and `by_mode` nodes by one of their inputs."""

from collections.abc import Callable
from functools import partial

from symgraph.core.composite import Composite
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.origin import Origin
from symgraph.core.program import Instruction, Program
from symgraph.core.shapes import counterparts
from symgraph.core.sizes import substitute
from symgraph.core.tracing import Narrowing
from symgraph.ops.primitives.modes import ByMode
from symgraph.transforms.editor import Editor


class Inliner(Editor):
    def __init__(
        self, graph: Graph, program: Program, keep: Callable[[Instruction], bool] | None = None
    ) -> None:
        super().__init__(graph, program)
        self.keep = keep

    def visit(self, instruction: Instruction) -> None:
        op, inputs, outputs = instruction
        if not isinstance(op, Composite) or (self.keep and self.keep(instruction)):
            return self.emit(instruction)
        origin = self.builder.origin = op.derived_origin()
        with op.blamed():
            body = op.decomposition(self.graph, [(self.dtypes[n], self.shapes[n]) for n in inputs])
        if body.found_sizes:  # each decomposition has its own symbols for these
            shapes = [body.shapes[n] for n in body.results], [self.shapes[n] for n in outputs]
            body = body.with_sizes(
                partial(substitute, values=counterparts(body.found_sizes, *shapes))
            )
        self.splice(_derived_from(origin, body), inputs, outputs)


def _derived_from(origin: Origin, program: Program) -> Program:
    def derived(op: DynamicCustomOp) -> DynamicCustomOp:
        return op.twin(origin=origin, bodies=tuple(_derived_from(origin, b) for b in op.bodies))

    return program.with_ops(derived)


def inline(
    graph: Graph, program: Program, keep: Callable[[Instruction], bool] | None = None
) -> Program:
    """With primitives in place of all composites but those that `keep` picks."""
    has_composites = any(issubclass(kind, Composite) for kind in program.kinds)
    return Inliner(graph, program, keep).run() if has_composites else program


class _ModePicker(Editor):
    training = False

    def visit(self, instruction: Instruction) -> None:
        if type(instruction.op) is ByMode:
            self.aliases[instruction.outputs[0]] = instruction.inputs[0 if self.training else -1]
        else:
            self.instructions.append(instruction)


def pick_mode(graph: Graph, program: Program, training: bool) -> Program:
    """Without what only the other mode computes."""
    if ByMode not in program.kinds:
        return program
    picker = _ModePicker(graph, program)
    picker.training = training
    return picker.run()


def in_mode(training: bool) -> Narrowing:
    """For a walk of the graph that leaves out the other mode."""
    return {ByMode: lambda op: [op.branch(training)]}
