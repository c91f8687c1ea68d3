"""Words and colours that pictures and the HTML summary share."""

import html
from collections.abc import Iterable

from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.primitives.sources import Scalar

# Dark ink on opaque pale fills reads the same on a light page and a dark one.
INK = "#1f2328"
FILLS = {
    "PLACEHOLDER": "#c9efd0",
    "VARIABLE": "#c8e1ff",
    "STATE": "#e5d4fa",
    "CONSTANT": "#fbf0b8",
    "ARRAY": "#f3f4f6",
    "GROUP": "#dde1e6",
}


def tensor_type(variable: SDVariable) -> str:
    return f"{variable.dtype}[{', '.join(map(str, variable.shape))}]"


def literal(variable: SDVariable) -> str | None:
    """The number or size that was written as an operand, if `variable` is one."""
    op = variable.op
    if type(op) is not Scalar:
        return None
    value = (op.tArgs or op.iArgs)[0]
    return f"{value:g}" if isinstance(value, float) else str(value)


def parameters(variables: Iterable[SDVariable]) -> int:
    trained = (v.array for v in variables if v.variable_type is VariableType.VARIABLE)
    return sum(array.size for array in trained if array is not None)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: str, length: int) -> str:
    """One line that keeps both ends. Unprintable characters, which XML forbids, are spelt out."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    half = (length - 1) // 2
    return text if len(text) <= length else f"{text[:half]}…{text[-half:]}"


def markup(text: str, length: int = 200) -> str:
    """`text` for HTML or SVG."""
    return html.escape(shortened(text, length))
