"""Small models in each format, and seeded damage to their bytes and to their structure."""

import json

import numpy as np
import onnx
from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef

import symgraph as sg
from symgraph.storage import file

NUMBERS = [0, 1, -1, 2, 3, -2, 7, 33, 1000, 10**6, 2**30, 2**31 - 1, -(2**31), 2**40, 2**63 - 1]
ODD_VALUES = [None, True, 0.5, "", "x", "nan", [], {}, [0], [[0]], 10**30]


def mutated_bytes(data, random):
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 4])):
        start, other = random.randrange(len(data)), random.randrange(len(data))
        length = random.choice([1, 4, 30])
        if random.random() < 0.7:
            data[start] = random.choice([random.randrange(256), data[start] ^ 1, data[other]])
        else:
            data[start : start + length] = random.choice([b"", data[other : other + length]])
    return bytes(data)


def places(tree):
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


def mutated_document(document, random):
    document = json.loads(json.dumps(document))
    found = list(places(document))
    parent, key = random.choice(found)
    if random.random() < 0.1:
        del parent[key]
    else:
        alike = [tree[name] for tree, name in found if name == key]
        parent[key] = json.loads(
            json.dumps(random.choice(random.choice([NUMBERS, ODD_VALUES, alike])))
        )
    return document


def fields(message):
    for field, value in message.ListFields():
        yield message, field, value
        if field.message_type:
            items = value.values() if hasattr(value, "values") else value
            for item in [value] if hasattr(value, "ListFields") else items:
                yield from fields(item)


def mutated_message(original, random, names):
    message = type(original)()
    message.CopyFrom(original)
    # Maps are walked in an order that differs from process to process.
    found = sorted(fields(message), key=lambda item: (item[1].full_name, str(item[2])[:40]))
    for parent, field, value in random.sample(found, random.choice([1, 1, 2])):
        is_list = hasattr(value, "extend")
        if field.message_type or random.random() < 0.1:
            if is_list and value:
                del value[random.randrange(len(value))]
            else:
                parent.ClearField(field.name)
            continue
        new = {
            field.TYPE_STRING: random.choice([*random.sample(names, 5), "", "x:1"]),
            field.TYPE_BYTES: random.choice([b"", b"\xff" * 8, b"\0" * 8, random.randbytes(8)]),
            field.TYPE_BOOL: not value,
            field.TYPE_FLOAT: random.choice([0, -1, 1e38, np.nan, np.inf]),
        }.get(field.type, random.choice(NUMBERS))
        try:
            if is_list:
                position = random.randrange(len(value) + 1)
                value[position : position + 1] = [new]
            else:
                setattr(parent, field.name, new)
        except ValueError:  # the field cannot hold that number
            parent.ClearField(field.name)
    return message


def enlarged_messages(message):
    """Each integer in turn made huge: chance alone seldom finds the few that size something."""
    for parent, field, value in list(fields(message)):
        if field.type in (field.TYPE_INT32, field.TYPE_INT64):
            for number in (2**24, 2**30):
                if isinstance(value, int):
                    setattr(parent, field.name, number)
                    yield message
                    setattr(parent, field.name, value)
                else:
                    value[-1], former = number, value[-1]
                    yield message
                    value[-1] = former


def saved_files(random, path):
    sd = sg.SameDiff(seed=0)
    x = sd.placeholder("x", ("batch", 4))
    hidden = sg.BatchNormalization()(x @ sd.var("w", shape=(4, 2), init="xavier"), training=True)
    sd.set_loss_variables(sd.nn.softmax(hidden)[1:].reshape((-1,)).sum())
    sd.while_loop([x.sum()], lambda value: value < 9, lambda value: value * 2)
    sd.set_training_config(sg.TrainingConfig(updater=sg.Adam(0.1)))
    sd.fit({"x": np.eye(4)}, epochs=1)
    sd.save(path)
    content, (document, arrays) = path.read_bytes(), file.read(path)
    while True:
        data = content[: file._SEAL_END] + mutated_bytes(content[file._SEAL_END :], random)
        seal = file._seal(len(data), file._checksum(data)).encode()
        yield data[: file._SEAL_START] + seal + data[file._SEAL_END :]
        file.write(path, mutated_document(document, random), arrays)
        yield path.read_bytes()
        changed, position = list(arrays), random.randrange(len(arrays))
        shape = random.choice([arrays[position].shape, (), (0,), (3, 1)])
        changed[position] = np.ones(shape, random.choice(["float32", "int8", "bool", "float64"]))
        file.write(path, mutated_document(document, random) if position % 2 else document, changed)
        yield path.read_bytes()


ONNX_MODEL = """<ir_version: 8, opset_import: ["": 18, "own": 1]>
model (float[n, 1, 4, 4] x, bool flag) => (float[n, m] y, float[2] z, float[k] t)
<float[1, 1, 2, 2] w = {1, 2, 3, 4}, int64[2] shape = {0, -1}, int64[1] two = {2},
 int64 steps = {3}, int64 zero = {0}, int64 one = {1}> {
    a = Conv <strides = [1, 1], pads = [1, 1, 0, 0], dilations = [1, 1], group = 1> (x, w)
    b = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (a)
    c = Reshape(b, shape)
    d, e = Split <axis = 1, num_outputs = 2> (c)
    f = own.Twice(d)
    g = Concat <axis = 1> (f, e)
    y = Softmax <axis = -1> (g)
    filled = ConstantOfShape <value = float[1] {1}> (two)
    z = Loop(steps, flag, filled) <body = body (int64 i, bool go, float[2] v)
        => (bool on, float[2] next) { on = Identity(go) next = Add(v, v) }>
    counted = Range(zero, steps, one)
    tiled = Tile(counted, two)
    picked = Gather <axis = 0> (tiled, counted)
    t = Cast <to = 1> (picked)
}
<domain: "own", opset_import: ["": 18]>
Twice (p) => (q) { q = Add(p, p) }
"""


def onnx_files(random, path):
    from symgraph.interop.onnx.node import OPERATORS

    model = onnx.parser.parse_model(ONNX_MODEL)
    values = [name for node in model.graph.node for name in node.output]
    yield from (message.SerializeToString() for message in enlarged_messages(model))
    while True:
        yield mutated_bytes(model.SerializeToString(), random)
        for names in (values, sorted(OPERATORS)):
            yield mutated_message(model, random, names).SerializeToString()


def tensorflow_graph():
    graph = GraphDef()

    def add(name, op, inputs="", **attributes):
        node = graph.node.add(name=name, op=op, input=inputs.split())
        for key, text in attributes.items():
            text_format.Parse(text, node.attr[key])

    def dimensions(*sizes):
        return " ".join(f"dim {{ size: {size} }}" for size in sizes)

    def constant(name, dtype, shape, values):
        tensor = f"tensor {{ dtype: {dtype} tensor_shape {{ {dimensions(*shape)} }} {values} }}"
        add(name, "Const", dtype=f"type: {dtype}", value=tensor)

    real, steps = "type: DT_FLOAT", "list { i: [1, 2, 2, 1] }"
    add("x", "Placeholder", dtype=real, shape=f"shape {{ {dimensions(-1, 4, 4, 1)} }}")
    constant("w", "DT_FLOAT", (2, 2, 1, 1), "float_val: 1")
    constant("shape", "DT_INT32", (2,), "int_val: [-1, 1]")
    constant("pair", "DT_INT32", (2,), "int_val: [1, 2]")
    constant("one", "DT_INT32", (), r'tensor_content: "\001\000\000\000"')
    add("a", "Conv2D", "x w", T=real, strides=steps, padding='s: "SAME"')
    add("b", "MaxPool", "a", T=real, strides=steps, ksize=steps, padding='s: "VALID"')
    add("c", "Reshape", "b shape", T=real)
    add("d", "Tile", "c pair", T=real)
    add("e", "Split", "one d", T=real, num_split="i: 2")
    add("f", "ConcatV2", "e e:1 one", T=real, N="i: 2")
    add("g", "Sum", "f one", T=real, keep_dims="b: true")
    add("h", "Fill", "pair one", T="type: DT_INT32")
    add("y", "Softmax", "g ^h", T=real)
    return graph


def tensorflow_files(random, path):
    from symgraph.interop.tensorflow.importer import OPERATORS

    def encoded(graph):
        if path.suffix == ".pbtxt":
            return text_format.MessageToString(graph, as_one_line=True).encode()
        return graph.SerializeToString(deterministic=True)

    graph = tensorflow_graph()
    yield from map(encoded, enlarged_messages(graph))
    while True:
        yield mutated_bytes(encoded(graph), random)
        for names in ([node.name for node in graph.node], sorted(OPERATORS)):
            yield encoded(mutated_message(graph, random, names))


FORMATS = {
    "safetensors": (saved_files, sg.SameDiff.load),
    "onnx": (onnx_files, sg.import_onnx),
    "pb": (tensorflow_files, sg.import_tensorflow),
    "pbtxt": (tensorflow_files, sg.import_tensorflow),
}
