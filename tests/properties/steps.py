"""The ways to extend a random graph. Each makes a floating value from `x`, or declines."""

import operator

STEPS = []


def step(weight=1, rank=0):
    def register(function):
        def guarded(graph, x):
            return function(graph, x) if x.ndim >= rank else None

        STEPS.extend([guarded] * weight)
        return guarded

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


def longest_axis(graph, x):
    return max(range(x.ndim), key=lambda axis: graph.least([x.shape[axis]]))


@step(rank=1)
def far_slice(graph, x):
    """Bounds that a named size may or may not reach."""
    far = graph.pick([20, 255, 256, 257, 400])
    bounds = [(far, None), (None, -far), (-4, far), (far, None, 3), (-far, None), (far, -far)]
    key = (slice(None),) * longest_axis(graph, x) + (slice(*graph.pick(bounds)),)
    return exactly(graph, x[key], x)


@step(rank=1)
def window(graph, x):
    """A convolution or a pooling along the longest axis, by a kernel of up to all of it."""
    axis, cnn = longest_axis(graph, x), graph.sd.cnn
    size = graph.least([x.shape[axis]])
    if not graph.least(x.shape):
        return None
    kernel, stride = min(size, graph.pick([2, 3, 257, 400, 512])), graph.pick([1, 2, 100])
    if graph.most(x.shape) * kernel > 3_000_000 * stride:
        return None
    others = [index for index in range(x.ndim) if index != axis]
    rows = x.permute([*others, axis]).reshape((-1, 1, x.shape[axis]))
    if graph.chance(0.5):
        return cnn.avg_pooling1d(rows, kernel, stride)
    return cnn.conv1d(rows, graph.placeholder([kernel, 1, 2]), stride=stride) / kernel**0.5


@step(rank=1)
def frames(graph, x):
    """The longest axis, cut into as many rows of one length as it fills."""
    axis, length = longest_axis(graph, x), graph.pick([3, 10, 300, 512])
    count = x.shape[axis] // length
    if not graph.least([count]):
        return None
    whole = graph.sd.gather(x, graph.sd.range(count * length), axis)
    return exactly(graph, whole.reshape((*x.shape[:axis], count, length, *x.shape[axis + 1 :])), x)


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


def branches(graph, x):
    """A function that applies a body to `x`, in a branch and then in plain ops."""
    sd, condition = graph.sd, graph.placeholder([], "bool", (0, 2))
    return lambda body: (
        sd.if_cond(condition, lambda: body(x), lambda: body(-x)),
        sd.where(condition, body(x), body(-x)),
    )


def scans(graph, x):
    def apply(body):
        return graph.sd.scan(lambda carry, _: (body(carry), None), x, length=2)[0], body(body(x))

    return apply


def while_loops(graph, x):
    sd, start = graph.sd, graph.sd.scalar(0, "int64")
    return lambda body: (
        sd.while_loop([start, x], lambda i, _: i < 2, lambda i, y: [i + 1, body(y)])[1],
        body(body(x)),
    )


@step(2)
def two_bodies(graph, x):
    """Two loops or branches that differ only inside, where a rewrite looks for one value twice."""
    math, apply = graph.sd.math, graph.pick([branches, scans, while_loops])(graph, x)
    bodies = [
        lambda y: math.sin(y) + 2,
        lambda y: math.sin(y) + 3,
        lambda y: math.cos(y) + 2,
        lambda y: math.exp(math.tanh(y)),
    ]
    combinations = [
        lambda a, b: a - b,
        lambda a, b: math.sqrt((a * b).sum()),
        lambda a, b: math.exp(a) / (1 + math.exp(b)),
        lambda a, b: math.exp(a) / math.exp(b).sum(keepdims=True),
    ]
    # The root of an empty sum has no slope.
    combine = graph.pick(combinations if graph.least(x.shape) else combinations[:1])
    pair = [*map(combine, *map(apply, graph.random.sample(bodies, 2)))]
    graph.equal_pairs.append(pair)
    return pair[0]
