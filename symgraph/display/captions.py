"""What the box of a leaf or of one op says: given names and short formulas, no generated name."""

import re
from collections import Counter

from symgraph.core.names import differentiated_name, has_given_name
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import SDVariable, VariableType
from symgraph.display.labels import literal, tensor_type
from symgraph.ops.primitives.reductions import OverAxes
from symgraph.ops.primitives.views import Identity, Permute, View

UNNAMED = "·"  # an operand that only its arrow shows
_OPERAND_NAME = re.compile(r"(?=.{1,12}$)(\d+\.)*(?!\d)\w[\w.]*")  # short, and not like a number
_LONGEST_CALL = 32
_MOST_VALUES = 4
_COMMUTATIVE = {"add": "+", "multiply": "×", "equal": "=", "not_equal": "≠", "and": "&", "or": "|"}  # noqa: RUF001
_INFIX = _COMMUTATIVE | {
    "subtract": "−",  # noqa: RUF001
    "divide": "/",
    "matmul": "@",
    "power": "**",
    "less": "<",
    "less_equal": "≤",
    "greater": ">",
    "greater_equal": "≥",
}


def caption(variable: SDVariable) -> list[str]:
    """The lines of the box whose first variable this is."""
    op = variable.op
    if op is None:
        return [given_name(variable) or _unnamed_leaf(variable), tensor_type(variable)]
    names = ", ".join(filter(None, map(given_name, op.outputs)))
    lines = [names] if names else []
    if not (names and type(op) is Identity):
        lines.append(literal(variable) or _formula(op))
    steps = (step.op for body in op.bodies for step in body.instructions if step.op.inputs)
    if inner := Counter(op_title(step) for step in steps if not isinstance(step, View)):
        lines.append(f"of {commonest(inner, 3)}")
    return lines + list(dict.fromkeys(map(tensor_type, op.outputs)))


def tooltip(variable: SDVariable) -> str:
    """The full names, generated ones too, by which the variables can be looked up."""
    if (op := variable.op) is None:
        return variable.name
    return f"{variable.name} = {op.opName}({', '.join(v.name for v in op.inputs)})"


def given_name(variable: SDVariable) -> str | None:
    """Without the scope, which the frame shows. A gradient lies in another frame, so keeps it."""
    if differentiated_name(variable) is not None:
        return variable.name
    return variable.name.rpartition("/")[2] if has_given_name(variable) else None


def op_title(op: DynamicCustomOp) -> str:
    if not op.is_built_in:
        return op.opName
    if op.opName == "convolution":
        return f"conv{op.output.ndim - 2}d"
    return op.opName if op.opName == "reduce_loss" else op.opName.removeprefix("reduce_")


def commonest(titles: Counter[str], count: int) -> str:
    more = ", …" if len(titles) > count else ""
    return ", ".join(title for title, _ in titles.most_common(count)) + more


def _unnamed_leaf(variable: SDVariable) -> str:
    if variable.variable_type is not VariableType.CONSTANT:
        return variable.name.rpartition("/")[2]  # feeding or assigning it takes this name
    if variable.value.size > _MOST_VALUES:
        return "constant"
    values = ", ".join(f"{value:g}" for value in variable.value.ravel().tolist())
    return f"[{values}]" if variable.ndim else values


def _operand(variable: SDVariable) -> str:
    name = given_name(variable) or ""
    return literal(variable) or (name if _OPERAND_NAME.fullmatch(name) else UNNAMED)


def _formula(op: DynamicCustomOp) -> str:
    operands, title = [*map(_operand, op.inputs)], op_title(op)
    known = [operand for operand in operands if operand != UNNAMED]
    if op.is_built_in and title in _INFIX and known:
        if title in _COMMUTATIVE and len(known) == 1:
            return f"{_INFIX[title]} {_grouped(known[0])}"
        return f" {_INFIX[title]} ".join(map(_grouped, operands))
    if isinstance(op, Permute) and op.axes == (1, 0):
        return f"{known[0]}ᵀ" if known else "transpose"
    settings = []
    if isinstance(op, OverAxes) and len(op.axes) < op.arg().ndim:
        settings.append(f"axis={op.axes[0] if len(op.axes) == 1 else op.axes}")
    call = f"{title}({', '.join(operands + settings)})"
    if known and len(operands) - len(known) <= 2 and len(call) <= _LONGEST_CALL:
        return call
    return f"{title}({settings[0]})" if settings else title


def _grouped(operand: str) -> str:
    """A negative number, or a size such as `2*n + 1`, needs brackets beside an operator."""
    return (
        operand
        if re.fullmatch(rf"[\w.{UNNAMED}]+(e[-+]\d+|\([^()]*\))?", operand)
        else f"({operand})"
    )
