"""Random tensor algebra, with few leaves that recur, so that terms have the chance to cancel."""

import random
from functools import partial

import numpy as np

import symgraph as sg
from symgraph.core import sizes


class RandomAlgebra:
    def __init__(self, seed, length):
        self.random, self.generator = random.Random(seed), np.random.default_rng(seed)
        self.sd, self.pick = sg.SameDiff(), self.random.choice
        self.sizes = {"n": self.pick([1, 2, 3]), "m": self.pick([2, 3, 4])}
        self.extents = self.pick([[3, 3, 2, 1], ["n", "n", "m", 1], ["n", 2], [2], [2, 3]])
        self.feeds, self.leaves, self.values = {}, [], []
        self.leaf(["n", "m"], "bool")  # A size must be some leaf's before a step can use it.
        self.values.append(self.leaf(self.random.choices(self.extents, k=self.pick([1, 2, 2, 3]))))
        steps = [getattr(self, name) for name in sorted(vars(RandomAlgebra)) if "step_" in name]
        steps += [self.step_arithmetic] * 3 + [self.step_matmul, self.step_reduction]
        while len(self.values) <= length:
            result = self.pick(steps)(self.pick([self.values[-1]] * 6 + self.values))
            if result is not None and result.ndim <= 3:
                is_named = self.random.random() < 0.05 and result not in self.leaves
                name = f"h{len(self.values)}"
                self.values.append(self.sd.identity(result, name=name) if is_named else result)

    def leaf(self, shape, dtype="float64"):
        leaf = self.sd.placeholder(f"x{len(self.feeds)}", tuple(shape), dtype)
        array = self.generator.uniform(-1, 1, [sizes.substitute(s, self.sizes) for s in leaf.shape])
        self.feeds[leaf.name] = np.asarray(array if dtype == "float64" else array > 0, dtype)
        self.leaves += [leaf] * (dtype == "float64")
        return leaf

    def like(self, shape):
        fitting = [value for value in self.leaves + self.values if value.shape == tuple(shape)]
        return self.pick(fitting) if fitting and self.random.random() < 0.8 else self.leaf(shape)

    def partner(self, x):
        shape = x.shape[self.pick([0, 0, self.random.randint(0, x.ndim)]) :]
        return self.like([self.pick([size, size, size, 1]) for size in shape])

    def derivatives(self):
        """The last value, then a gradient, a Jacobian and a Hessian of it."""
        y, sd = self.values[-1], self.sd
        loss = self.pick([y, y * y, y * self.like(y.shape)]).sum()
        x = self.pick([self.leaves[0], self.pick(self.leaves)])
        return [y, sd.grad(x, loss), sd.jacobian(y, x), sd.hessian(loss, x)]

    def step_arithmetic(self, x):
        y, number = self.partner(x), self.pick([2, -1, 0.5, 0.1, -3, 1 / 3])
        forms = [
            *(lambda: x + y, lambda: x - y, lambda: y - x, lambda: x * y, lambda: x * y),
            *(lambda: x / (y * y + 1), lambda: number * x, lambda: number - x, lambda: x**2),
            *(lambda: x**3, lambda: (x * x + 1) ** number, lambda: (x * x + 1) ** y),
        ]
        return self.pick(forms)()

    def step_function(self, x):
        math, nn = self.sd.math, self.sd.nn
        forms = [
            *(math.tanh, math.sin, nn.sigmoid, nn.softplus, nn.gelu, lambda x: nn.sigmoid(-x)),
            *(lambda x: math.exp(math.sin(x)), lambda x: math.log(x * x + 1)),
            *(lambda x: math.sqrt(x * x + 1), lambda x: math.log(math.exp(math.cos(x)))),
            *(lambda x: nn.relu(x + 0.137), lambda x: abs(x + 0.137)),
        ]
        return self.pick(forms)(x)

    def step_transpose(self, x):
        return x.permute(self.random.sample(range(x.ndim), x.ndim)) if x.ndim > 1 else None

    def step_new_axis(self, x):
        axis = self.random.randint(0, x.ndim)
        wider = x.reshape((*x.shape[:axis], 1, *x.shape[axis:]))
        shape = (*x.shape[:axis], self.pick(self.extents), *x.shape[axis:])
        return self.pick([wider, self.sd.broadcast_to(wider, shape)])

    def step_reduction(self, x):
        axes = tuple(self.random.sample(range(x.ndim), self.random.randint(min(x.ndim, 1), x.ndim)))
        reduce = self.pick([x.sum, x.sum, x.mean, x.mean, partial(self.sd.variance, x), x.prod])
        if self.random.random() < 0.2:
            return x - x.mean(axes, keepdims=True)
        return reduce(axes, keepdims=self.pick([False, True]))

    def step_matmul(self, x):
        if not x.ndim:
            return None
        outer = [self.pick(self.extents)] * self.pick([0, 1, 1])
        if self.pick([False, True]):
            return x @ self.like([x.shape[-1], *outer])
        return self.like([*outer, x.shape[-2:][0]]) @ x

    def step_einsum(self, x):
        size, own = {}, ""
        for axis, extent in enumerate(x.shape):
            own += self.pick(["ijk"[axis]] * 2 + [c for c in own if size[c] is extent])
            size[own[-1]] = extent
        size["p"] = self.pick(self.extents)
        other = "".join(self.random.choices(list(size), k=self.pick([0, 1, 2, 3])))
        letters = sorted({*own, *other})
        result = "".join(self.random.sample(letters, self.random.randint(0, len(letters))))
        return self.sd.einsum(f"{own},{other}->{result}", x, self.like([size[c] for c in other]))

    def step_condition(self, x):
        mask = self.pick([self.partner(x) > 0.137, self.leaf(self.partner(x).shape, "bool")])
        mask = self.pick([mask, ~mask, mask | (x > 0.137), mask & (x < 0.137), mask ^ (x > 0.137)])
        if self.random.random() < 0.4:
            return self.pick([x, 1, 1]) * mask.cast_to("float64")
        return self.sd.where(mask, *self.random.sample([x, self.pick([0, 1, self.partner(x)])], 2))

    def step_softmax(self, x):
        if not x.ndim:
            return None
        axis, powers = self.random.randrange(x.ndim), self.sd.math.exp(self.sd.math.sin(x))
        if self.random.random() < 0.4:
            return powers / powers.sum(axis, keepdims=True)
        return self.pick([self.sd.nn.softmax, self.sd.nn.log_softmax])(x, axis=axis)

    def step_standardise(self, x):
        if not x.ndim:
            return None
        axis = self.random.randrange(x.ndim)
        spread = self.sd.math.sqrt(self.sd.variance(x, axis, keepdims=True) + 0.5)
        return (x - x.mean(axis, keepdims=True)) / spread

    def step_inverse(self, x):
        if x.ndim < 2 or x.shape[-1] is not x.shape[-2]:
            return None
        sd = self.sd
        matrix = sd.math.tanh(x) + 5 * sd.linalg.eye(x.shape[-1], dtype="float64")
        inverse = sd.linalg.matrix_inverse(matrix)
        solution = sd.linalg.solve(matrix, x)
        return self.pick(
            [inverse, inverse @ matrix, solution, sd.linalg.matrix_determinant(matrix) / 25]
        )
