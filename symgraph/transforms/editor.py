"""`Editor`: the base of the passes that write one program from another."""

from collections.abc import Callable, Sequence

from symgraph.core.builder import Builder
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Program
from symgraph.core.tracing import trace
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.primitives.views import Identity


class Editor:
    """Visits each instruction in turn. Values keep their numbers, and new ones get new numbers.

    To build a replacement with ordinary ops, a pass asks for variables that stand for values.
    They are made on demand, so an instruction that stays as it is costs next to nothing.
    """

    def __init__(self, graph: Graph, program: Program) -> None:
        self.graph, self.program, self.builder = graph, program, Builder(graph)
        self.dtypes, self.shapes = list(program.dtypes), list(program.shapes)
        self.constants, self.conditions = dict(program.constants), dict(program.conditions)
        self.instructions: list[Instruction] = []
        self.producers: dict[int, Instruction] = {}
        self.aliases: dict[int, int] = {}
        """Values that are no longer computed, each with the equal value that serves instead."""
        self.numbers: dict[SDVariable, int] = {}
        self._variables: dict[int, SDVariable] = {}
        self._nodes: dict[int, DynamicCustomOp] = {}

    def run(self) -> Program:
        self.builder.run(self._visit_all, self.program.instructions)
        results = self._resolved(self.program.results)
        parts = self.program.parameters, self.instructions, results, self.constants
        return Program(self.dtypes, self.shapes, *parts, self.conditions).pruned()

    def visit(self, instruction: Instruction) -> None:
        """Emit the instruction or what replaces it, or else give its outputs aliases."""
        raise NotImplementedError

    def _resolved(self, numbers: Sequence[int]) -> tuple[int, ...]:
        return tuple(map(self.aliases.get, numbers, numbers))

    def _visit_all(
        self,
        instructions: Sequence[Instruction],
        visit: Callable[[Instruction], None] | None = None,
    ) -> None:
        has_no_alias, visit = self.aliases.keys().isdisjoint, visit or self.visit
        for item in instructions:
            if not has_no_alias(item[1]):
                item = Instruction(item[0], self._resolved(item[1]), item[2])
            visit(item)

    def emit(self, instruction: Instruction) -> None:
        self.instructions.append(instruction)
        for number in instruction[2]:
            self.producers[number] = instruction

    def splice(
        self,
        body: Program,
        arguments: Sequence[int],
        outputs: Sequence[int],
        visit: Callable[[Instruction], None] | None = None,
    ) -> None:
        """Copy in `body`, so that it computes `outputs`. Its instructions are visited in turn."""
        numbers = dict(zip(body.parameters, arguments, strict=True))
        for result, output in zip(body.results, outputs, strict=True):
            if result not in body.constants:
                numbers.setdefault(result, output)
        for number in (*body.constants, *(n for item in body.instructions for n in item.outputs)):
            if number not in numbers:
                numbers[number] = len(self.shapes)
                self.dtypes.append(body.dtypes[number])
                self.shapes.append(body.shapes[number])
        self.constants.update((numbers[n], array) for n, array in body.constants.items())
        look_up, copied = numbers.__getitem__, []
        for op, inputs, made in body.instructions:
            copied.append(Instruction(op, tuple(map(look_up, inputs)), tuple(map(look_up, made))))
            for condition in op.conditions:
                self.conditions.setdefault(condition, op)
        for result, output in zip(map(look_up, body.results), outputs, strict=True):
            if result != output:
                identity = Identity(self.variable(result))
                identity.join(self.graph)
                copied.append(Instruction(identity, (result,), (output,)))
        self._visit_all(copied, visit)

    # Values as variables

    def variable(self, number: int) -> SDVariable:
        if number not in self._variables:
            kind = VariableType.ARRAY, self.dtypes[number], self.shapes[number]
            origin = self.builder.origin
            variable = SDVariable(self.graph, f"value_{number}", *kind, origin and origin.line)
            variable.builder, self._variables[number] = self.builder, variable
            self.numbers[variable] = number
        return self._variables[number]

    def node(self, instruction: Instruction) -> DynamicCustomOp:
        """The instruction's op, connected to the variables that stand for its values."""
        op, inputs, outputs = instruction
        ends = (tuple(map(self.variable, numbers)) for numbers in (inputs, outputs))
        return op.twin(graph=self.graph, inputs=next(ends), outputs=next(ends))

    def producer(self, variable: SDVariable) -> DynamicCustomOp | None:
        """The op that computes a variable, as it was emitted; None for a parameter."""
        instruction = self.producers.get(self.numbers.get(variable, -1))
        if instruction is None:
            return variable.op
        if (first := instruction.outputs[0]) not in self._nodes:
            self._nodes[first] = self.node(instruction)
        return self._nodes[first]

    def compute(
        self,
        outputs: Sequence[int],
        results: Sequence[SDVariable],
        visit: Callable[[Instruction], None] | None = None,
    ) -> None:
        """Splice in the nodes that were built for `results`, so that they compute `outputs`."""
        body, variables, _ = trace(results)
        given = {number: variables[number] for number in body.parameters}
        body = body.with_constants({n: v.array for n, v in given.items() if v.array is not None})
        self.splice(body, [self.numbers[given[n]] for n in body.parameters], outputs, visit)
