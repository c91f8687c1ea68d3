"""LaTeX against what one would write on a slide."""

import re

import pytest

import symgraph as sg

SHAPES = {
    **dict.fromkeys(("a", "u", "w", "gamma", "beta"), ("d",)),
    **dict.fromkeys(("X", "G"), ("n", "d")),
    **dict.fromkeys(("Q", "K", "V"), ("n", "T", "d")),
    **dict.fromkeys(("lam", "sigma"), ()),
    "A": ("d", "d"),
    "b": ("n",),
    "x": ("n", 3, 8, 8),
    "W": (3, 3, 3, 4),
    "E": (10, "d"),
}


def build(source):
    sd = sg.SameDiff()
    used = [name for name in SHAPES if re.search(rf"\b{name}\b", source)]
    scope = {name: sd.placeholder(name, SHAPES[name]) for name in used}
    return eval(source, scope | {"sd": sd, "k": sd.placeholder("k", ("n",), "int64")})


def bare(latex):
    """Without spacing, alignment and the sizing of brackets."""
    latex = latex.replace(r"\lbrack", "[").replace(r"\rbrack", "]").replace(r"\\", ";")
    return re.sub(r"\\(left|right|q?quad|[, ]|(begin|end){aligned})|[&\s]", "", latex)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("sd.grad(w, of=((X @ w - b)**2).mean())", r"\nabla_{w} = \frac{2}{n} X^{\top} (X w - b)"),
        ("sd.hessian(((X @ w)**2).mean(), w)", r"\nabla^{2}_{w} = \frac{2}{n} X^{\top} X"),
        ("sd.jacobian(X @ w, w)", r"\frac{\partial}{\partial w} = X"),
        ("sd.grad(A, of=sd.linalg.logdet(A))", r"\nabla_{A} = A^{-\top}"),
        ("sd.grad(w, of=sd.math.sqrt(w @ w))", r"\nabla_{w} = \frac{w}{\lVert w \rVert}"),
        ("lam * w", r"\lambda w"),
        ("a * (w > 0)", r"a \odot [w \gt 0]"),
        ("A * A", r"A^{\odot 2}"),
        ("X / G", r"X \oslash G"),
        ("X + w", r"X + \mathbf{1} w^{\top}"),
        ("X + b[:, None]", r"X + b \mathbf{1}^{\top}"),
        ("X * w", r"X \mathrm{diag}(w)"),
        ("X * b[:, None]", r"\mathrm{diag}(b) X"),
        ("sd.nn.softmax(X, 0)", r"\mathrm{softmax}_{\mathrm{column}}(X)"),
        ("sd.nn.sigmoid(w)", r"\sigma(w)"),
        ("sigma * sd.nn.sigmoid(w)", r"\sigma \mathrm{sigmoid}(w)"),
        ("X - X.mean(0)", r"y_{ij} = X_{ij} - \frac{1}{n} \sum_{k} X_{kj}"),
        ("sd.gather(E, k)", r"y_{ij} = E_{k_{i}, j}"),
        ("E[:3].sum()", r"\sum_{i \lt 3, j} E_{ij}"),
        (
            "sd.cnn.conv2d(x, W, stride=2)",
            r"y_{boij} = \sum_{u, v, c} x_{b, c, 2i + u, 2j + v} W_{uvco} (i \lt 3, j \lt 3)",
        ),
        (
            "sd.cnn.max_pooling2d(x, 2)",
            r"y_{bcij} = \max_{u \lt 2, v \lt 2} x_{b, c, 2i + u, 2j + v} (i \lt 4, j \lt 4)",
        ),
        (
            "sd.nn.softmax(Q @ K.permute((0, 2, 1))) @ V",
            r"y_{bij} = \sum_{k} p_{bik} V_{bkj};"
            r"\text{where} p_{bij} = \mathrm{softmax}_{j}(\sum_{k} Q_{bik} K_{bjk})",
        ),
        (
            "sd.grad(X, of=sd.nn.batch_norm(X, *sd.math.moments(X, 0), gamma, beta), seed=G)",
            r"(\nabla_{X})_{ij} = \frac{\gamma_{j}}{\sigma_{j}} (G_{ij} - \frac{1}{n} \sum_{k}"
            r"G_{kj} - \frac{1}{n} \hat{x}_{ij} \sum_{k} G_{kj} \hat{x}_{kj});"
            r"\text{where} \sigma_{j} = \sqrt{\frac{1}{n} \sum_{i} (X_{ij} - \mu_{j})^{2} + 0.001};"
            r"\hat{x}_{ij} = \frac{X_{ij} - \mu_{j}}{\sigma_{j}};"
            r"\mu_{j} = \frac{1}{n} \sum_{i} X_{ij}",
        ),
    ],
)
def test_latex(source, expected):
    assert sorted(bare(build(source).to_latex()).replace(r"\text{where}", "").split(";")) == sorted(
        bare(expected).replace(r"\text{where}", "").split(";")
    )


def test_text_has_indices_where_a_name_says_too_little():
    assert str(build("sd.gather(E, k)")) == "y[i, j] = E[k[i], j]"
    assert str(build("sd.cnn.conv2d(x, W, padding='same')")).splitlines() == [
        "y[b, o, i, j] = sum(x[b, c, i + u - 1, j + v - 1] * W[u, v, c, o] for u, v, c)"
        "  for i < 8, j < 8",
        "(terms with an index out of range are left out)",
    ]


def test_a_mixed_block_is_not_called_the_hessian_of_one_variable():
    blocks = build("sd.hessian((a * w * w).sum() + a @ a, [a, w])")
    subjects = [str(block).split(" = ")[0] for row in blocks for block in row]
    assert subjects == ["hessian(a)", "'a-w-hessian'", "'w-a-hessian'", "hessian(w)"]
