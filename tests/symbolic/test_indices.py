"""Formulas with indices, read entry by entry as a person would, against the graph's values."""

import operator
from itertools import product

import numpy as np
import pytest

import symgraph as sg
from symgraph.symbolic.formulas.arranging.terms import reachable
from symgraph.symbolic.formulas.layout.indexed import is_beyond_matrices, with_indices
from symgraph.symbolic.formulas.layout.lines import lay_out

FUNCTIONS = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "divide", "negative")},
    **{name: getattr(np, name) for name in ("power", "sqrt", "equal", "greater", "tanh", "exp")},
    "delta": operator.eq,
    "floordiv": operator.floordiv,
    "within": lambda low, index, high: low <= index < high,
    "all_of": lambda *tests: all(tests),
}


class Reader:
    """Knows only what is printed: an index has its stated limit, or the size of its arrays."""

    def __init__(self, formula, arrays):
        self.names, self.arrays, self.note = formula.main.names, dict(arrays), formula.note
        self.rows = {self.name(line.left): line[:2] for line in formula.definitions}

    def name(self, term):
        term = term.children[0] if term.kind == "entry" else term
        return self.names.get(term, term).text

    def array(self, name):
        if name not in self.arrays:
            self.arrays[name] = self.row(*self.rows[name])
        return self.arrays[name]

    def row(self, left, row):
        indices = left.children[1].children if left and left.kind == "entry" else ()
        entry, *limits = row.children
        limited = {limit.children[0]: limit for limit in limits}
        ranges = [self.range(limited.get(index, index), entry) for index in indices]
        is_softmax = entry.kind == "along"
        body = entry.children[1] if is_softmax else entry
        values = [self.value(body, self.bind(indices, at)) for at in product(*ranges)]
        values = np.array(values, float).reshape([*map(len, ranges)])
        if is_softmax:
            return np.exp(values) / np.exp(values).sum(
                indices.index(entry.children[0]), keepdims=True
            )
        return values

    def bind(self, indices, values):
        """By the printed letter, so that two indices with one letter would clash."""
        pairs = zip(indices, values, strict=True)
        return {self.name(i.children[0] if i.kind == "less" else i): v for i, v in pairs}

    def range(self, index, body):
        if index.kind in ("less", "number"):
            return range(self.value(index.children[1], {}) if index.children else 1)
        parts, sizes = [body], set()
        for part in parts:
            parts += part.children[1:] if part.kind == "entry" else part.children
            if part.kind == "entry":
                shape = self.array(self.name(part)).shape
                pairs = zip(part.children[1].children, shape, strict=True)
                sizes |= {size for own, size in pairs if own is index}
        [size] = sizes
        return range(size)

    def value(self, term, at):
        term = self.names.get(term, term)
        match term.kind, term.children:
            case "number", _:
                return int(term.text) if term.text.isdigit() else float(term.text)
            case "symbol", _:
                return at[term.text] if term.text in at else self.array(term.text)
            case "entry", (_, indices):
                place = [int(self.value(index, at)) for index in indices.children]
                if min(place) < 0:
                    raise IndexError(place)
                return self.array(self.name(term))[tuple(place)]
            case "where", (test, chosen, other):
                return self.value(chosen if self.value(test, at) else other, at)
            case "over", (indices, body):
                values = []
                for inner in product(*(self.range(index, body) for index in indices.children)):
                    try:
                        values.append(self.value(body, at | self.bind(indices.children, inner)))
                    except IndexError:
                        assert "out of range are left out" in self.note
                return getattr(np, term.text)(values)
        return 1 * FUNCTIONS[term.text or term.kind](*(self.value(c, at) for c in term.children))


SHAPES = {"x": (2, 2, 4, 3), "w": (2, 2, 2, 3), "v": (2, 2, 1, 4), "b": (3,), "Q": (2, 3, 4)}
SHAPES |= {"E": (5, 3), "A": (3, 3)}


@pytest.mark.parametrize(
    ("source", "by"),
    [
        ("sd.cnn.conv2d(x, w, b, stride=2, padding='same')", "xwb"),
        ("sd.cnn.conv2d(sd.math.exp(x), w, dilation=2, padding='same')", "w"),
        ("sd.cnn.conv2d(x.permute((0, 2, 3, 1)), w, data_format='NHWC')", "xw"),
        ("sd.cnn.conv2d(x, v, groups=2)", ""),
        ("sd.cnn.deconv2d(x, w.permute((0, 1, 3, 2)), stride=2)", ""),
        ("sd.cnn.max_pooling2d(x, 2)", "x"),
        ("sd.cnn.max_pooling2d(x - 9, 3, 2, padding='same')", ""),
        ("sd.cnn.avg_pooling2d(x, 2, 1)", "x"),
        ("sd.cnn.avg_pooling2d(x, 3, 2, padding='same')", ""),
        ("sd.gather(E[1:], k)", "E"),
        ("sd.gather(Q, k, axis=2)", "Q"),
        ("sd.take_along_axis(E, k[:, None], 0)", "E"),
        ("E[:2, ::-1] * E[3:] + E[1:4].sum(0)", "E"),
        ("sd.nn.softmax(Q @ Q.permute((0, 2, 1))) @ Q", "Q"),
        ("sd.nn.batch_norm(E, *sd.math.moments(E, 0), b, b)", "Eb"),
        ("sd.linalg.trace(A) * (E @ sd.linalg.diag(b) @ A).max(1)", "b"),
    ],
)
def test_indices_say_what_the_graph_computes(source, by):
    sd, random = sg.SameDiff(), np.random.default_rng(0)
    arrays = {name: random.normal(size=shape) for name, shape in SHAPES.items()}
    arrays["k"] = np.array([2, 0, 2])
    scope = {name: sd.constant(name, array) for name, array in arrays.items() if name == "k"}
    scope |= {name: sd.var(name, arrays[name]) for name in SHAPES}
    result = eval(source, scope | {"sd": sd})
    for variable in [result, *(sd.grad(name, of=(result * result).sum()) for name in by)]:
        formula = with_indices(lay_out(variable), is_beyond_matrices)
        assert any(term.kind == "entry" for term in reachable([formula.main.right]))
        read = Reader(formula, arrays).row(*formula.main[:2])
        assert read.shape == variable.shape
        np.testing.assert_allclose(read, variable.eval(), rtol=1e-9, atol=1e-9)
