"""The ways to extend a random graph. Each makes a floating value from `x`, or declines."""

import operator

STEPS = []


def step(weight=1, rank=0):
    def register(function):
        STEPS.extend([lambda graph, x: function(graph, x) if x.ndim >= rank else None] * weight)
        return function

    return register


def exactly(graph, result, *operands):
    if graph.exact.issuperset(operands):
        graph.exact.add(result)
    return result


def some_axis(graph, x):
    return graph.random.randrange(x.ndim)


def some_axes(graph, x):
    return tuple(sorted(graph.random.sample(range(x.ndim), graph.random.randint(1, x.ndim))))


@step(4)
def function(graph, x):
    math, nn = graph.sd.math, graph.sd.nn
    choices = [
        *(math.tanh, math.sin, math.atan, math.erf, math.asinh, nn.sigmoid, nn.softplus),
        lambda x: math.exp(-(x * x)),
        lambda x: math.log(1 + math.exp(math.cos(x))),
        lambda x: math.log(nn.sigmoid(math.tanh(x))),
        lambda x: (x * x + 1) ** graph.pick([0.5, -0.5, -1, 0.3]),
    ]
    return graph.pick(choices)(x)


@step(6)
def arithmetic(graph, x):
    y = graph.partner(x)
    combine = graph.pick([operator.add, operator.sub, operator.mul, lambda a, b: a / (b * b + 1)])
    return exactly(graph, combine(*graph.random.sample([x, y], 2)), x, y)


@step(3)
def kink(graph, x):
    sd, y = graph.sd, graph.partner(x)
    if not graph.exact.issuperset([x, y]):
        return None
    choices = [
        lambda: sd.math.max(x, y),
        lambda: sd.math.min(y, x),
        lambda: sd.math.abs(x),
        lambda: sd.nn.relu(x),
        lambda: sd.where(x > 0.1, y, -x),
        lambda: sd.math.floor(x + 0.3) + y,
    ]
    return exactly(graph, graph.pick(choices)())


@step()
def select(graph, x):
    shape = [size if graph.is_plain(size) and graph.chance(0.7) else 1 for size in x.shape]
    y = graph.partner(x)
    return exactly(graph, graph.sd.where(graph.placeholder(shape, "bool", (0, 2)), x, y), x, y)


@step()
def through_integers(graph, x):
    shape = [size if graph.is_plain(size) else 1 for size in x.shape]
    k = graph.placeholder(shape, graph.pick(["int8", "uint8", "int16", "int32", "int64"]))
    k = graph.pick([k * k, k // 2, k + (k > 0), graph.sd.math.max(k, 1)])
    if x.ndim and graph.chance(0.5):
        reduce = graph.pick([graph.sd.sum, graph.sd.any, graph.sd.all])
        k = reduce(k, some_axes(graph, x), keepdims=True)
    return exactly(graph, x + (k % 3).cast_to(x.dtype), x)


@step()
def cast(graph, x):
    return exactly(graph, x.cast_to(graph.pick(graph.floats)), x)


@step(2, rank=2)
def permute(graph, x):
    return exactly(graph, x.permute(graph.random.sample(range(x.ndim), x.ndim)), x)


@step(2, rank=1)
def reshape(graph, x):
    axis, shape = some_axis(graph, x), list(x.shape)
    size = shape[axis]
    factors = [f for f in (2, 3, 4, 16) if isinstance(size, int) and size % f == 0]
    if factors and graph.chance(0.5):
        factor = graph.pick(factors)
        shape[axis : axis + 1] = graph.random.sample([factor, size // factor], 2)
    elif axis and graph.chance(0.7):
        shape[axis - 1 : axis + 1] = [shape[axis - 1] * size]
    else:
        graph.random.shuffle(shape)
    return exactly(graph, x.reshape(shape), x)


@step()
def broadcast(graph, x):
    axis, shape = graph.random.randint(0, x.ndim), list(x.shape)
    shape.insert(axis, graph.pick([2, 5, *graph.values[0].shape]))
    return exactly(graph, graph.sd.broadcast_to(graph.sd.expand_dims(x, axis), shape), x)


@step(3, rank=1)
def subscript(graph, x):
    key = [slice(None)] * x.ndim
    for axis in {some_axis(graph, x), some_axis(graph, x)}:
        bounds = [(None, None, -1), (1, None), (None, -1), (None, None, 2), (1, None, 3), (0, 1)]
        key[axis] = slice(*graph.pick([*bounds, (-2, None, -2), (-3, None)]))
        if graph.least([x.shape[axis]]) and graph.chance(0.2):
            key[axis] = graph.pick([0, -1])
    return exactly(graph, x[tuple(key)], x)


@step(2, rank=1)
def join(graph, x):
    y = graph.pick([value for value in graph.values if value.shape == x.shape])
    combine = graph.pick([graph.sd.concat, graph.sd.concat, graph.sd.stack])
    parts = graph.pick([[x, y], [y, -x, x]])
    return exactly(graph, combine(parts, some_axis(graph, x)), x, y)


@step(3, rank=1)
def gather_or_scatter(graph, x):
    sd, axis = graph.sd, some_axis(graph, x)
    size = graph.least([x.shape[axis]])
    if not size:
        return None
    count, dtype = graph.pick([1, 3, *graph.values[0].shape]), graph.pick(["int32", "int64"])
    if graph.chance(0.3) and all(map(graph.is_plain, x.shape)):
        shape = [count if index == axis else own for index, own in enumerate(x.shape)]
        if graph.most(shape) > 300_000:
            return None
        indices = graph.placeholder(shape, dtype, (-size, size))
        return exactly(graph, sd.take_along_axis(x, indices, axis), x)
    indices = graph.placeholder([count], dtype, (-size, size))
    taken = exactly(graph, sd.gather(x, indices, axis), x)
    if graph.chance(0.5) or graph.most(taken.shape) > 300_000:
        return taken
    return sd.scatter_add(x, indices, sd.math.tanh(taken), axis)


@step(5, rank=1)
def reduce(graph, x):
    sd, axes = graph.sd, some_axes(graph, x)
    reduced = [x.shape[axis] for axis in axes]
    choices = [lambda *args, **options: sd.sum(*args, **options) / (1 + graph.most(reduced))]
    if graph.least(reduced):
        choices += [sd.mean, sd.math.log_sum_exp]
        choices += [sd.max, sd.min] * (x in graph.exact)
    if graph.most(reduced) <= 5:
        choices.append(sd.prod)
    keepdims = graph.chance(0.6)
    result = graph.pick(choices)(x, axes, keepdims=keepdims)
    return x - result if keepdims and graph.chance(0.6) else result


@step(rank=1)
def scan(graph, x):
    axis = some_axis(graph, x)
    total = graph.sd.cumsum(x, axis, exclusive=graph.chance(0.5), reverse=graph.chance(0.5))
    return total / (1 + graph.most([x.shape[axis]]))


@step(3, rank=1)
def product(graph, x):
    inner, columns = x.shape[-1], graph.pick([1, 3, 20, *graph.values[0].shape])
    scale = (1 + graph.most([inner])) ** -0.5
    if x.ndim > 1 and graph.chance(0.4):
        transposed = x.permute([*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])
        return x @ transposed / (1 + graph.most([inner]))
    if not graph.is_plain(inner) or graph.most([inner, columns]) > 300_000:
        return None
    return x @ graph.placeholder(graph.pick([[inner], [inner, columns], [inner, columns]])) * scale


@step(2, rank=1)
def softmax(graph, x):
    axis = some_axis(graph, x)
    if not graph.least([x.shape[axis]]):
        return None
    return graph.pick([graph.sd.nn.softmax, graph.sd.nn.log_softmax])(x, axis)


@step(2, rank=2)
def batch_norm(graph, x):
    axis = some_axis(graph, x)
    others = tuple(index for index in range(x.ndim) if index != axis)
    if not graph.least(x.shape):
        return None
    mean, variance = graph.sd.math.moments(x, others)
    return graph.sd.nn.batch_norm(x, mean, variance, epsilon=0.5, axis=axis)
