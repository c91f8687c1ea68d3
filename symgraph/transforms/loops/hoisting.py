"""Rebuilding each loop around the part of its body that has to run step by step."""

from collections.abc import Sequence
from dataclasses import replace

from symgraph.core.control_flow import Recording
from symgraph.core.dtypes import INT64
from symgraph.core.graph import Graph
from symgraph.core.program import Instruction, Program
from symgraph.core.variable import SDVariable
from symgraph.ops.control_flow import Loop
from symgraph.ops.primitives.elementwise import Where
from symgraph.ops.primitives.sources import Scalar
from symgraph.transforms.batching.batcher import Batcher
from symgraph.transforms.batching.rows import STACKED, Rows
from symgraph.transforms.editor import Editor
from symgraph.transforms.loops.keeping import keep_products
from symgraph.transforms.loops.stages import Stages, choose_stages, made_by, read_by
from symgraph.transforms.loops.trimming import trim
from symgraph.transforms.simplify import simplify


def hoist(graph: Graph, program: Program) -> Program:
    """For a program of primitives. Work leaves inner loops first, and never leaves a branch."""
    if not any(op.bodies for op, _, _ in program.instructions):
        return program
    program = keep_products(trim(program)).with_ops(
        lambda op: op.twin(bodies=tuple(hoist(graph, b) for b in op.bodies)) if op.bodies else op
    )
    hoister = _Hoister(graph, trim(program))
    program = hoister.run()
    return simplify(graph, trim(program), fold=False) if hoister.has_moved else program


class _Hoister(Editor):
    has_moved = False

    def visit(self, instruction: Instruction) -> None:
        op, _, outputs = instruction
        is_used = [number in self.program.used for number in outputs]
        stages = choose_stages(op, is_used) if isinstance(op, Loop) and any(is_used) else None
        if stages is None:
            return self.emit(instruction)
        self.builder.origin, self.has_moved = op.derived_origin(), True
        loop = self.node(instruction)
        assert isinstance(loop, Loop)
        results = _StagedLoop(loop, stages).outputs()
        used = [position for position in results if is_used[position]]
        self.compute([outputs[p] for p in used], [results[p] for p in used], self.emit)


class _StagedLoop:
    """Defines the nodes of the three stages. The steps are the rows of a batch."""

    def __init__(self, loop: Loop, stages: Stages) -> None:
        self.loop, self.stages, self.body = loop, stages, loop.bodies[-1]
        self.graph = loop.output.graph
        self.carries = [p for p in range(loop.carry_count) if p not in stages.sums]
        self.values = {n: Rows(self.graph.add_constant(a)) for n, a in self.body.constants.items()}
        """The values of the body that exist outside the loop."""
        for position in range(loop.carry_count, len(loop.inputs)):
            x, is_sliced = loop.arg(position), position in loop.sequence_positions
            self.values[self.body.parameters[position]] = Rows(x, STACKED) if is_sliced else Rows(x)

    def outputs(self) -> dict[int, SDVariable]:
        """By their positions in the former loop. A sum has no history."""
        self._run_at_once(self.stages.before)
        outputs = self._run_steps()
        self._run_at_once(self.stages.after)
        for position in range(self.loop.carry_count, len(self.body.results)):
            outputs[position] = self._stacked(self.body.results[position])
        return outputs | {position: self._sum(position) for position in self.stages.sums}

    def _stacked(self, number: int) -> SDVariable:
        return self.values[number].stacked(self.loop.steps)

    def _part(
        self, parameters: Sequence[int], instructions: list[Instruction], results: Sequence[int]
    ) -> Program:
        part = replace(self.body, parameters=tuple(parameters), instructions=instructions)
        return part.pruned(results)

    def _run_at_once(self, instructions: list[Instruction]) -> None:
        made = sorted(made_by(instructions))
        part = self._part([*self.values], instructions, made)
        results = Batcher(self.graph, self.loop.steps).run(part, [*self.values.values()])
        self.values.update(zip(made, results, strict=True))

    def _run_steps(self) -> dict[int, SDVariable]:
        loop, stages, values, count = self.loop, self.stages, self.values, len(self.carries)
        carries = [self.body.parameters[position] for position in self.carries]
        elsewhere = {*values, *carries, *made_by(stages.after)}
        wanted = dict.fromkeys([*stages.stacked, *read_by(stages.after)])
        emitted = [number for number in wanted if number not in elsewhere]
        # The former parameters stay first, where the test of a `While` expects them.
        own = {*made_by(stages.within), *self.body.constants}
        read = {*read_by(stages.within), *stages.carried, *self.body.parameters} - own
        sequences = [n for n, rows in values.items() if n in read and rows.is_stacked]
        captures = [n for n, rows in values.items() if n in read and not rows.is_stacked]
        parameters = [*carries, *sequences, *captures]
        body = self._part(parameters, stages.within, [*stages.carried, *emitted])
        tests = [_with_parameters_of(body, test) for test in loop.bodies[:-1]]
        if not body.results:
            return {}
        outputs = loop.like(
            Recording((*tests, body), [values[number].value for number in captures], []),
            [loop.arg(position) for position in self.carries],
            [values[number].value for number in sequences],
        )
        for number, x in zip([*emitted, *carries], outputs[count:], strict=True):
            values[number] = Rows(x, STACKED)
        histories = (len(self.body.results) + position for position in self.carries)
        ends = (*outputs[:count], *outputs[len(body.results) :])
        return dict(zip((*self.carries, *histories), ends, strict=True))

    def _sum(self, position: int) -> SDVariable:
        total = start = self.loop.arg(position)
        for term in self.stages.sums[position]:
            total = total + term.summed(*map(self._stacked, term.instruction.inputs))
        if isinstance(steps := self.loop.steps, int):
            return total if steps else start
        # Adding an empty sum would change the sign of a zero.
        return Where.of(Scalar.of(steps, INT64, self.graph) > 0, total, start)


def _with_parameters_of(body: Program, test: Program) -> Program:
    """The test of a `While`, which also takes the body's new captures."""
    new, first = body.parameters[len(test.parameters) :], len(test.shapes)
    return replace(
        test,
        dtypes=[*test.dtypes, *(body.dtypes[number] for number in new)],
        shapes=[*test.shapes, *(body.shapes[number] for number in new)],
        parameters=(*test.parameters, *range(first, first + len(new))),
    )
