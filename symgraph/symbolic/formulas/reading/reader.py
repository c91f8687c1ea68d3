"""From the nodes near a variable to index notation."""

from collections import deque
from collections.abc import Container

from symgraph.core.names import has_given_name
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import SDVariable, VariableType
from symgraph.symbolic.formulas.algebra.polynomials import Tensor
from symgraph.symbolic.formulas.reading.lowering import Lowering

MAXIMUM_OPS = 300


class Reader:
    """Leaves, named variables, those in `symbols` and those beyond the cut stay symbols."""

    def __init__(
        self, root: SDVariable, lowering: Lowering, symbols: Container[SDVariable] = ()
    ) -> None:
        self.root, self.lowering, self.symbols = root, lowering, symbols
        self.tensors: dict[SDVariable, Tensor] = {}
        self.is_cut = False

    def tensor(self) -> Tensor:
        waiting = self._nearest_ops()
        stack = [self.root.op] if self.root.op else []
        while stack:
            op = stack[-1]
            needed = [source for source in self._sources(op) if source in waiting]
            if needed:
                stack.extend(needed[::-1])
            elif stack.pop() in waiting:
                waiting.remove(op)
                self._read(op)
        return self._tensor(self.root)

    def _is_symbol(self, variable: SDVariable) -> bool:
        return variable is not self.root and (variable in self.symbols or has_given_name(variable))

    def _sources(self, op: DynamicCustomOp) -> list[DynamicCustomOp]:
        return [v.op for v in op.inputs if v.op and not self._is_symbol(v)]

    def _nearest_ops(self) -> set[DynamicCustomOp]:
        """Breadth first, so that the cost does not depend on the size of the graph."""
        queue = deque([self.root.op] if self.root.op else [])
        chosen = set(queue)
        while queue:
            for source in self._sources(queue.popleft()):
                if source in chosen:
                    continue
                if len(chosen) >= MAXIMUM_OPS and source.inputs:
                    self.is_cut = True
                else:
                    chosen.add(source)
                    queue.append(source)
        return chosen

    def _tensor(self, variable: SDVariable) -> Tensor:
        if variable in self.tensors:
            return self.tensors[variable]
        is_literal = variable.variable_type is VariableType.CONSTANT and not variable.ndim
        if is_literal and not has_given_name(variable):
            return Tensor(self.lowering.number(variable.value.item()), ())
        return self.lowering.whole(
            "leaf", self.lowering.shape(variable.shape), detail=variable.name
        )

    def _read(self, op: DynamicCustomOp) -> None:
        given, results = ([(v.dtype, v.shape) for v in part] for part in (op.inputs, op.outputs))
        inputs, is_ours = (
            [*map(self._tensor, op.inputs)],
            op.outputs[0].name.startswith("gradients/"),
        )
        tensors = self.lowering.lower(op, inputs, given, results, is_ours=is_ours)
        for output, tensor in zip(op.outputs, tensors, strict=True):
            if not self._is_symbol(output):
                self.tensors[output] = tensor
