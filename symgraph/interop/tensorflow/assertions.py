"""Finding the checks that a node's control inputs wait for.

TensorFlow wraps most `Assert` nodes in a conditional, a guard, which runs the `Assert` only if
its condition is false. The guard changes no result, so only that condition is imported.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from symgraph.core.errors import UnsupportedOperationError
from symgraph.interop.tensorflow.protos import data_inputs, source


class Assertion(NamedTuple):
    condition: str
    """The name of the value that must be true."""
    message: str


class Assertions:
    """The assertions of one graph, with the functions of its library."""

    def __init__(self, nodes: Mapping[str, Any], functions: Iterable[Any]) -> None:
        self.nodes = nodes
        self.functions = {function.signature.name: function for function in functions}
        self.functions_assert = any(
            node.op == "Assert"
            for function in self.functions.values()
            for node in function.node_def
        )
        self._originals: dict[tuple[str, int], tuple[str, int]] = {}

    def made_by(self, name: str) -> Assertion | None:
        """What the node asserts. One whose assertion cannot be imported is refused."""
        proto = self.nodes[name]
        if proto.op == "Assert" and (inputs := data_inputs(proto)):
            data = (self.nodes[source(text)[0]] for text in inputs[1:])
            return Assertion(self._unguarded(inputs[0]), _message(data))
        if not self.functions_assert or not any(map(_is_function, proto.attr.values())):
            return None
        if (assertion := self._of_guard(proto)) is None:
            raise UnsupportedOperationError(
                f"a control input waits for the {proto.op} node {name!r}, "
                "whose function may hold an Assert and cannot be imported"
            )
        return assertion

    def _original(self, text: str) -> tuple[str, int]:
        """The value that `text` names, before any `Identity`."""
        value, copies = source(text), set[tuple[str, int]]()
        while value not in self._originals and value not in copies:
            copies.add(value)
            proto = self.nodes[value[0]]
            if proto.op == "Identity" and (inputs := data_inputs(proto)):
                value = source(inputs[0])
        value = self._originals.get(value, value)
        self._originals.update(dict.fromkeys(copies, value))
        return value

    def _unguarded(self, condition: str) -> str:
        """A guard's `Switch` passes the condition on, from its first output, when it is false."""
        name, position = self._original(condition)
        inputs = data_inputs(self.nodes[name])
        is_switch = (self.nodes[name].op, position, len(inputs)) == ("Switch", 0, 2)
        is_guard = is_switch and self._original(inputs[0]) == self._original(inputs[1])
        return inputs[0] if is_guard else condition

    def _of_guard(self, proto: Any) -> Assertion | None:
        """A guard that is an `If` node passes its condition to an `Assert` in its else branch."""
        if proto.op != "If":
            return None
        if_true, if_false = (
            self.functions.get(proto.attr[branch].func.name)
            for branch in ("then_branch", "else_branch")
        )
        inputs = data_inputs(proto)
        if if_true is None or if_false is None or not inputs:
            return None
        body = [*if_true.node_def, *if_false.node_def]
        effects = [node for node in body if node.op not in ("Const", "Identity", "NoOp")]
        if [node.op for node in effects] != ["Assert"] or effects[0] not in if_false.node_def:
            return None
        names = (argument.name for argument in if_false.signature.input_arg)
        asserted = dict(zip(names, inputs[1:], strict=False)).get(next(iter(effects[0].input), ""))
        if asserted is None or self._original(asserted) != self._original(inputs[0]):
            return None
        return Assertion(inputs[0], _message(if_false.node_def))


def _is_function(attribute: Any) -> bool:
    return bool(attribute.HasField("func") or attribute.list.func)


def _message(data: Iterable[Any]) -> str:
    """With the constant texts that TensorFlow would print."""
    texts = [
        text.decode(errors="replace")
        for node in data
        if node.op == "Const"
        for text in node.attr["value"].tensor.string_val
    ]
    return "the assertion failed" + (f": {' '.join(texts)[:300]!r}" if texts else "")
