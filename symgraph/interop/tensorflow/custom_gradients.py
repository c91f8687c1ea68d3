"""Nodes whose gradient the model replaced, by `tf.custom_gradient` or `gradient_override_map`."""

from tensorboard.compat.proto.types_pb2 import DT_DOUBLE

from symgraph.interop.tensorflow.structure import Node, Nodes, Output


def has_custom_gradient(nodes: Nodes, node: Node) -> bool:
    if node.bodies or "_gradient_op_type" not in node.attr:
        return False
    if node.attr["_gradient_op_type"].s == node.op.encode():
        return False
    return not (node.op == "IdentityN" and _is_tensorflows_own(nodes, node.inputs))


def _is_tensorflows_own(nodes: Nodes, inputs: list[Output]) -> bool:
    """Whether this wraps `silu` or a float64 `tanh`, whose custom gradients are the true ones.

    The wrapper reads the function's result, and then its arguments.
    """

    def operands(output: Output, op: str) -> list[Output]:
        return nodes[output[0]].inputs if nodes[output[0]].op == op else []

    if len(inputs) not in (2, 3):
        return False
    result, x, *beta = inputs
    if operands(result, "Tanh") == [x]:
        return not beta and nodes[result[0]].attr["T"].type == DT_DOUBLE
    factors = operands(result, "Mul")
    if len(factors) != 2 or factors[0] != x or not (logits := operands(factors[1], "Sigmoid")):
        return False
    if not beta:
        return logits == [x]
    return operands(logits[0], "Mul") == [*beta, x]
