"""Writing a program as ONNX nodes, with its loops and branches as subgraphs."""

from collections.abc import Sequence

from symgraph.core.dtypes import BOOL, INT64
from symgraph.core.program import Instruction, Program, evaluate
from symgraph.core.shapes import Condition
from symgraph.core.sizes import Shape
from symgraph.interop.onnx.export import elementwise, movement, reductions, special  # noqa: F401
from symgraph.interop.onnx.export.nodes import (
    ENTRIES,
    Call,
    NodeWriter,
    NotExportableError,
    OnnxValue,
)
from symgraph.ops.control_flow import IfCond, Loop, Scan


def _is_violated(node: NodeWriter, condition: Condition) -> OnnxValue:
    left, right = node.size(condition.left), node.size(condition.right)
    if condition.relation == "be at least":
        return node("Less", left, right)
    if condition.relation == "index":
        return node("Or", node("Less", left, 0), node("GreaterOrEqual", left, right))
    holds = node("Equal", left, right)
    if condition.relation == "broadcast to":
        holds = node("Or", holds, node("Equal", left, 1))
    return node("Not", holds)


class ProgramWriter:
    def __init__(self) -> None:
        self.problems: dict[str, None] = {}

    def write(
        self, node: NodeWriter, program: Program, arguments: Sequence[OnnxValue]
    ) -> list[OnnxValue]:
        """The program's results. What cannot be written is noted in `problems`."""
        for number, tensor in zip(program.parameters, arguments, strict=True):
            node.learn(tensor, program.shapes[number])

        def apply(instruction: Instruction, inputs: list[OnnxValue]) -> list[OnnxValue]:
            op, _, outputs = instruction
            try:
                made = self._instruction(node, program, instruction, inputs)
            except NotExportableError as error:
                source = op.origin.source or op
                where = f"{'the gradient of ' * op.origin.is_backward}{source.describe()}"
                problem = f"{op.opName} in {where}, defined at {op.origin.line}: {error}"
                self.problems[problem] = None
                made = {number: node.fresh(program.dtypes[number]) for number in outputs}
            for number, tensor in made.items():
                made[number] = node.cast(tensor, program.dtypes[number])
                if op.has_data_dependent_shape or not op.is_built_in:
                    node.learn(made[number], program.shapes[number])
            return [made.get(number, OnnxValue("", program.dtypes[number])) for number in outputs]

        results = evaluate(
            program, arguments, apply, lambda array: node.constant(array, array.dtype)
        )
        faults = [
            _is_violated(node, condition)
            for condition in program.conditions
            if node.knows(condition.left) and node.knows(condition.right)
        ]
        if faults and results:
            results[0] = node.checked(results[0], node.fold("Or", faults), "the sizes do not fit")
        return results

    def _instruction(
        self, node: NodeWriter, program: Program, instruction: Instruction, inputs: list[OnnxValue]
    ) -> dict[int, OnnxValue]:
        op, numbers, outputs = instruction
        if isinstance(op, IfCond):
            return self._branch(node, program, instruction, inputs)
        if isinstance(op, Loop):
            return self._loop(node, program, instruction, inputs)
        if type(op) not in ENTRIES:
            raise NotExportableError(
                "it has no ONNX form" if op.is_built_in else "it is a custom op"
            )
        shapes: list[Shape] = [program.shapes[number] for number in numbers]
        call = Call(op, inputs, shapes, program.dtypes[outputs[0]], program.shapes[outputs[0]])
        return {outputs[0]: ENTRIES[type(op)](node, call)}

    def _branch(
        self, node: NodeWriter, program: Program, instruction: Instruction, inputs: list[OnnxValue]
    ) -> dict[int, OnnxValue]:
        graphs = []
        for body in instruction.op.bodies:
            inner = node.inner()
            graphs.append(inner.subgraph([], self.write(inner, body, inputs[1:])))
        made = {number: node.fresh(program.dtypes[number]) for number in instruction.outputs}
        node.add("If", inputs[:1], [*made.values()], then_branch=graphs[0], else_branch=graphs[1])
        return made

    def _loop(
        self, node: NodeWriter, program: Program, instruction: Instruction, inputs: list[OnnxValue]
    ) -> dict[int, OnnxValue]:
        """Every loop also carries a count of its steps, which tells the length of a `While`."""
        op, _, outputs = instruction
        assert isinstance(op, Loop)
        *tests, body = op.bodies
        count, inner = op.carry_count, node.inner()
        step, is_running, counter = inner.fresh(INT64), inner.fresh(BOOL), inner.fresh(INT64)
        carries, others = [inner.fresh(x.dtype) for x in inputs[:count]], inputs[count:]
        if isinstance(op, Scan):
            place = inner("Sub", inner.size(op.length - 1), counter) if op.reverse else counter
            elements = [inner("Gather", x, place, axis=0) for x in others[: op.sequence_count]]
            results = self.write(inner, body, [*carries, *elements, *others[op.sequence_count :]])
            limit, starts, goes_on = node.size(op.length), node.constant(True, BOOL), is_running
        else:
            results = self.write(inner, body, [*carries, *others])
            limit = OnnxValue("", INT64)
            starts = self._test(node, tests[0], inputs)
            goes_on = self._test(inner, tests[0], [*results[:count], *others])
        stacked = dict(zip(outputs[count:], results[count:], strict=False))
        history = zip(outputs[len(outputs) - count :], carries, strict=True)
        stacked |= {number: carry for number, carry in history if number in program.used}
        graph = inner.subgraph(
            [step, is_running, counter, *carries],
            [goes_on, inner("Add", counter, 1), *results[:count], *stacked.values()],
            scalars=3,
        )
        steps = node.fresh(INT64)
        made = {n: node.fresh(program.dtypes[n]) for n in (*outputs[:count], *stacked)}
        arguments = [limit, starts, node.constant(0), *inputs[:count]]
        node.add("Loop", arguments, [steps, *made.values()], body=graph)
        if tests:
            node.define(program.shapes[outputs[-1]][0], steps)
        for number in stacked:
            # After no steps, ONNX does not know the other sizes.
            made[number] = node.reshape(made[number], program.shapes[number])
            if isinstance(op, Scan) and op.reverse:
                made[number] = node("Gather", made[number], node.grid(op.length, op.length - 1, -1))
        return made

    def _test(self, node: NodeWriter, test: Program, parameters: Sequence[OnnxValue]) -> OnnxValue:
        inner = node.inner()  # keeps the sizes that the test finds to itself
        result = inner.reshape(self.write(inner, test, parameters)[0], ())
        node.nodes += inner.nodes
        return result
