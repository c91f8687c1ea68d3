"""The vocabulary of `programs` and `varied_programs`, in each library."""

from functools import partial


class Jax:
    def __init__(self):
        import jax
        import jax.scipy.linalg

        jax.config.update("jax_enable_x64", True)
        self.jax, self.xp = jax, jax.numpy
        self.sigmoid, self.softplus = jax.nn.sigmoid, jax.nn.softplus
        self.logsumexp, self.lgamma = jax.nn.logsumexp, jax.lax.lgamma
        self.solve, self.cholesky = self.xp.linalg.solve, self.xp.linalg.cholesky
        self.solve_lower = partial(jax.scipy.linalg.solve_triangular, lower=True)
        self.t = self.xp.transpose

    def __getattr__(self, name):
        return getattr(self.xp, name)

    def logdet(self, x):
        return self.xp.linalg.slogdet(x)[1]

    def scan(self, step, start, sequence):
        return self.jax.lax.scan(step, start, sequence)[1]

    def while_loop(self, start, condition, body):
        return self.jax.lax.while_loop(lambda x: condition(*x), lambda x: body(*x), start)

    def branch(self, condition, if_true, if_false):
        return self.jax.lax.cond(condition, if_true, if_false)

    def vmap(self, function, *mapped):
        return self.jax.vmap(function)(*mapped)

    def grad(self, function, x):
        return self.jax.grad(function)(x)

    def value_and_grad(self, function, params):
        value, slopes = self.jax.value_and_grad(function, range(len(params)))(*params)
        return [value, *slopes]

    def jacobian(self, function, x):
        return self.jax.jacfwd(function)(x)

    def hessian(self, function, x):
        return self.jax.hessian(function)(x)

    def per_example(self, losses, w, *rows):
        slope = self.jax.grad(lambda w, *row: losses(w, *(item[None] for item in row))[0])
        return self.jax.vmap(slope, (None, *[0] * len(rows)))(w, *rows)

    def prepare(self, work):
        step, inputs = self.jax.jit(partial(work.outputs, self)), self.jax.device_put(work.inputs)
        return lambda: self.jax.block_until_ready(step(inputs))


class PyTensor:
    def __init__(self):
        import pytensor
        import pytensor.tensor

        self.pytensor, self.xp = pytensor, pytensor.tensor
        self.lgamma, self.t = self.xp.gammaln, self.xp.transpose
        self.solve, self.cholesky = self.xp.linalg.solve, self.xp.linalg.cholesky
        self.solve_lower = partial(self.xp.linalg.solve_triangular, lower=True)

    def __getattr__(self, name):
        return getattr(self.xp, name)

    def logdet(self, x):
        return self.xp.linalg.slogdet(x)[1]

    def scan(self, step, start, sequence):
        several = isinstance(start, tuple)

        def body(item, *carry):
            carry, result = step(carry if several else carry[0], item)
            return [*(carry if several else [carry]), result]

        starts = [*(start if several else [start]), None]
        return self.pytensor.scan(body, [sequence], starts, return_updates=False)[-1]

    def while_loop(self, start, condition, body):
        """It takes at least one step, as every loop here does."""
        from pytensor.scan.utils import until

        def step(*values):
            values = body(*values)
            return list(values), until(~condition(*values))

        results = self.pytensor.scan(step, None, list(start), n_steps=1000, return_updates=False)
        return [history[-1] for history in (results if len(start) > 1 else [results])]

    def branch(self, condition, if_true, if_false):
        return self.pytensor.ifelse(condition, if_true(), if_false())

    def vmap(self, function, *mapped):
        rows = {x[0].type(): x for x in mapped}
        return self.pytensor.graph.vectorize_graph(function(*rows), rows)

    def grad(self, function, x):
        return self.pytensor.grad(function(x), x)

    def value_and_grad(self, function, params):
        value = function(*params)
        return [value, *self.pytensor.grad(value, params)]

    def jacobian(self, function, x):
        raise NotImplementedError("reverse mode only, far behind JAX")

    def hessian(self, function, x):
        return self.pytensor.gradient.jacobian(self.grad(function, x), x, vectorize=True)

    def per_example(self, losses, w, *rows):
        raise NotImplementedError("reverse mode only, far behind JAX")

    def prepare(self, work):
        inputs = {
            k: self.xp.tensor(k, dtype=v.dtype, shape=v.shape) for k, v in work.inputs.items()
        }
        step = self.pytensor.function(
            [*inputs.values()], work.outputs(self, inputs), trust_input=True
        )
        return partial(step, *work.inputs.values())


class Symgraph:
    def __init__(self):
        import symgraph

        self.symgraph = symgraph

    def __getattr__(self, name):
        sd = self.sd
        words = {
            "stack": sd.stack, "maximum": sd.math.max, "logsumexp": sd.math.log_sum_exp,
            "sigmoid": sd.nn.sigmoid, "softplus": sd.nn.softplus, "solve": sd.linalg.solve,
            "logdet": sd.linalg.logdet, "cholesky": sd.linalg.cholesky,
            "solve_lower": sd.linalg.triangular_solve, "diagonal": sd.linalg.diag_part,
            "while_loop": sd.while_loop, "branch": sd.if_cond, "vmap": sd.vmap, "cumsum": sd.cumsum,
        }  # fmt: skip
        return words.get(name) or getattr(sd.math, name)

    def t(self, x):
        return x.permute((1, 0))

    def scan(self, step, start, sequence):
        return self.sd.scan(step, start, sequence)[1]

    def concatenate(self, parts):
        return self.sd.concat(parts, 0)

    def grad(self, function, x):
        return self.sd.grad(x, of=function(x))

    def value_and_grad(self, function, params):
        value = function(*params)
        return [value, *self.sd.grad(params, of=value)]

    def jacobian(self, function, x):
        return self.sd.jacobian(function(x), x)

    def hessian(self, function, x):
        return self.sd.hessian(function(x), x)

    def per_example(self, losses, w, *rows):
        def slope(*row):
            return self.sd.grad(w, of=losses(w, *(item[None] for item in row))[0])

        return self.sd.vmap(slope, *rows)

    def prepare(self, work):
        sd = self.sd = self.symgraph.SameDiff()
        inputs = {k: sd.placeholder(k, v.shape, v.dtype) for k, v in work.inputs.items()}
        outputs = work.outputs(self, inputs)
        step, names = sd.compile(outputs), [variable.name for variable in outputs]

        def run():
            values = step(work.inputs)
            return [values[name] for name in names]

        return run


ADAPTERS = {"jax": Jax, "pytensor": PyTensor, "symgraph.compiled": Symgraph}
