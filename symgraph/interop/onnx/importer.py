"""Walking an ONNX model: its graph, the graphs within it, and the bodies of functions."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from symgraph.core import errors
from symgraph.core.dtypes import Array
from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.core.journal import without_collection
from symgraph.core.variable import SDVariable
from symgraph.interop.branches import with_fitting_branches
from symgraph.interop.building import ImportTarget, dependency_order, refuse_unsupported
from symgraph.interop.files import FilePath, read_model
from symgraph.interop.inputs import InputOptions
from symgraph.interop.onnx.node import OPERATORS, Entry, OnnxNode, TensorSequence
from symgraph.interop.onnx.operators.normalization import switch_training_norms
from symgraph.interop.onnx.operators.quantization import keep_surrogates
from symgraph.interop.onnx.tensors import DTYPES, dtype_of, read_sparse_tensor, read_tensor
from symgraph.ops.primitives.elementwise import cast
from symgraph.samediff import SameDiff

OLDEST_OPSET = 7
_MOST_NESTING = 24  # of graphs and function calls
_MOST_NODES = 2_000_000  # functions that call each other twice double with each level
_Given = dict[str, onnx.AttributeProto]


@dataclass
class _Scope:
    values: MutableMapping[str, SDVariable]
    opset: int
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """The attributes of the call, within a function's body."""
    depth: int = 0


def _is_standard(node: onnx.NodeProto) -> bool:
    return node.domain in ("", "ai.onnx")


def _label(node: onnx.NodeProto) -> str:
    return str(node.name or next(iter(node.output), ""))


def _graphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))


def _initializers(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto | onnx.SparseTensorProto]:
    dense = {tensor.name: tensor for tensor in graph.initializer}
    return dense | {tensor.values.name: tensor for tensor in graph.sparse_initializer}


def _defined(graph: onnx.GraphProto) -> set[str]:
    inputs = (item.name for item in graph.input)
    return {*inputs, *_initializers(graph)}.union(*(node.output for node in graph.node))


def _duplicates(graph: onnx.GraphProto) -> set[str]:
    """The names that are tensors of their own, although the file gives them as copies.

    PyTorch's older exporter stores equal tensors once, and makes each of the others by `Identity`.
    An initialiser that may be fed, or that has no other reader, is simply being passed on.
    """
    stored = _initializers(graph).keys() - {item.name for item in graph.input}
    outputs = {item.name for item in graph.output}
    copies: list[tuple[str, str]] = []
    read: set[str] = set()
    for node in graph.node:
        if _is_standard(node) and node.op_type == "Identity" and outputs.isdisjoint(node.output):
            copies += zip(node.input, node.output, strict=False)
        else:
            read.update(_needs(node))
    found = set()
    for source, name in copies:
        if source in stored and source in read:
            found.add(name)
        read.add(source)
    return found


def _needs(node: onnx.NodeProto) -> Iterator[str]:
    """Its inputs, and the outer values that its graphs use."""
    yield from filter(None, node.input)
    for graph in _graphs(node):
        own = _defined(graph)
        used = [name for inner in graph.node for name in _needs(inner)]
        used += (item.name for item in graph.output)
        yield from (name for name in used if name not in own)


def _ordered(nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]) -> list[onnx.NodeProto]:
    makers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    order = dependency_order(
        (makers[name] for name in outputs if name in makers),
        lambda index: (makers[name] for name in _needs(nodes[index]) if name in makers),
        lambda index: f"the node {_label(nodes[index])!r}",
    )
    return [nodes[index] for index in order]


def _opset(imports: Sequence[onnx.OperatorSetIdProto], default: int) -> int:
    return next((int(item.version) for item in imports if item.domain in ("", "ai.onnx")), default)


def _schema(node: onnx.NodeProto, opset: int) -> Any:
    is_named = _is_standard(node) and isinstance(node.op_type, str)
    is_known = is_named and onnx.defs.has(node.op_type, opset)
    return onnx.defs.get_schema(node.op_type, opset) if is_known else None


def _is_implemented(node: onnx.NodeProto, schema: Any) -> bool:
    return schema is not None and (
        node.op_type in OPERATORS or schema.has_function or schema.has_context_dependent_function
    )


class _Importer:
    def __init__(
        self,
        model: onnx.ModelProto,
        file: Path | None,
        options: InputOptions,
        target: ImportTarget,
    ) -> None:
        self.target, self.file, self.graph = target, file, model.graph
        self.options = options
        self.own_entries: Mapping[tuple[str, str], Entry] = {}
        self.functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self.opset, self.node_count = _opset(model.opset_import, 0), 0
        self.training_norms: list[list[SDVariable]] = []
        newest = onnx.defs.onnx_opset_version()
        if not OLDEST_OPSET <= self.opset <= newest:
            raise UnsupportedOperationError(
                f"the model's opset is {self.opset or 'missing (is the file truncated?)'}, "
                f"but only {OLDEST_OPSET} to {newest} can be imported"
            )

    def run(self, outputs: Sequence[str] | None) -> SameDiff:
        graph, target = self.graph, self.target
        wanted = [item.name for item in graph.output] if outputs is None else list(outputs)
        names = _defined(graph)
        for name in wanted:
            if name not in names:
                hint = errors.suggestion(str(name), map(str, names))
                raise errors.UnknownVariableError(f"the model has no value {name!r}.{hint}")
        nodes, scope = self._supported_nodes(wanted), _Scope({}, self.opset)
        needed = {*wanted, *(name for node in nodes for name in _needs(node))}
        self.options.require_inputs([item.name for item in graph.input])
        # An option for an input takes the place of its stored default.
        stored = {n: tensor for n, tensor in _initializers(graph).items() if n not in self.options}
        for name, tensor in stored.items():
            if name in needed:
                scope.values[name] = target.named(target.constant(self._array(tensor)), name)
        for item in graph.input:
            # An input that nothing uses can still be fed, if it is an ordinary tensor.
            declared_type = item.type.tensor_type
            is_plain = declared_type.HasField("shape") and declared_type.elem_type in DTYPES
            if item.name not in stored and (
                item.name in needed or item.name in self.options or is_plain
            ):
                scope.values[item.name] = target.named(self._placeholder(item), item.name)
        self._define(nodes, scope, wanted)
        return target.sd

    def inline(self, values: Mapping[str, SDVariable], prefix: str) -> list[SDVariable]:
        wanted, scope = [item.name for item in self.graph.output], _Scope({**values}, self.opset)
        nodes = self._supported_nodes(wanted)
        for name, tensor in _initializers(self.graph).items():
            constant = self.target.constant(self._array(tensor))
            scope.values[name] = self.target.named(constant, prefix + name)
        self._define(nodes, scope, wanted, prefix)
        return [self._value(name, scope) for name in wanted]

    def _supported_nodes(self, wanted: Sequence[str]) -> list[onnx.NodeProto]:
        nodes = _ordered(self.graph.node, wanted)
        unsupported: dict[str, list[str]] = defaultdict(list)
        self._find_unsupported(nodes, self.opset, unsupported, set())
        refuse_unsupported(unsupported)
        return nodes

    def _define(
        self,
        nodes: Sequence[onnx.NodeProto],
        scope: _Scope,
        wanted: Sequence[str],
        prefix: str = "",
    ) -> None:
        """The nodes of the outermost graph, whose values get their names."""
        graph, target = self.graph, self.target
        declared = {item.name: item.type.tensor_type.elem_type for item in graph.output}
        duplicates, has_weights = _duplicates(graph), bool(_initializers(graph))
        for node in nodes:
            with target.node(node.op_type, prefix + _label(node)):
                if duplicates.isdisjoint(node.output):
                    results = self._node(node, scope)
                else:  # stored arrays are never written into, so the two can share memory
                    array: Any = scope.values[node.input[0]].array
                    results = {node.output[0]: target.constant(array)}
                for name, variable in results.items():
                    if isinstance(variable, TensorSequence):
                        if name in wanted:
                            raise UnsupportedOperationError(f"the output {name!r} is a sequence")
                        scope.values[name] = variable
                        continue
                    if declared.get(name):
                        variable = cast(variable, dtype_of(declared[name]))
                    scope.values[name] = target.named(variable, prefix + name)
                    if node.op_type == "Constant" and has_weights and variable.array is not None:
                        target.literals.add(variable)
        switch_training_norms(target.sd.graph, self.training_norms)

    def _array(self, tensor: onnx.TensorProto | onnx.SparseTensorProto) -> Array:
        if isinstance(tensor, onnx.SparseTensorProto):
            return read_sparse_tensor(tensor, self.file)
        return read_tensor(tensor, self.file)

    def _placeholder(self, item: onnx.ValueInfoProto) -> SDVariable:
        tensor, what = item.type.tensor_type, f"the input {item.name!r}"
        if not item.type.HasField("tensor_type"):
            raise UnsupportedOperationError(f"{what} must be a tensor")
        # Models reuse names such as "?" or "None" for sizes that are unrelated.
        shape = [
            size.dim_value if size.HasField("dim_value") and size.dim_value >= 0
            else size.dim_param if size.dim_param not in ("", "?", "None", "-1")
            else None
            for size in tensor.shape.dim
        ]  # fmt: skip
        with self.target.node("input", item.name):
            declared = shape if tensor.HasField("shape") else None
            dtype = dtype_of(tensor.elem_type, what)
            return self.options.variable(self.target, item.name, declared, dtype)

    def _find_unsupported(
        self,
        nodes: Sequence[onnx.NodeProto],
        opset: int,
        found: dict[str, list[str]],
        seen: set[object],
    ) -> None:
        pending = list(reversed(nodes))
        while pending:
            node = pending.pop()
            key, schema = (node.domain, node.op_type, node.overload), _schema(node, opset)
            for graph in _graphs(node):
                pending += _ordered(graph.node, [item.name for item in graph.output])
            if key in self.functions:
                pending += [] if key in seen else self.functions[key].node
                seen.add(key)
            elif key[:2] not in self.own_entries and not _is_implemented(node, schema):
                found[f"{node.domain}.{node.op_type}".lstrip(".")].append(_label(node))

    def _nodes(
        self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], scope: _Scope
    ) -> list[SDVariable]:
        if scope.depth > _MOST_NESTING:
            raise ModelError(f"graphs and functions are nested more than {_MOST_NESTING} deep")
        for node in _ordered(nodes, outputs):
            scope.values.update(self._node(node, scope))
        return [self._value(name, scope) for name in outputs]

    def _value(self, name: str, scope: _Scope) -> SDVariable:
        if name not in scope.values:
            raise ModelError(f"nothing in the model gives the value {name!r}")
        return scope.values[name]

    def _node(self, node: onnx.NodeProto, scope: _Scope) -> dict[str, SDVariable]:
        self.node_count += 1
        if self.node_count > _MOST_NODES:
            raise ModelError(f"the model expands to more than {_MOST_NODES:,} nodes")
        inputs = [
            self._value(name, scope) if name and scope.values.get(name, name) is not None else None
            for name in node.input
        ]
        given = {}
        for attribute in node.attribute:
            reference = attribute.ref_attr_name
            if (source := scope.arguments.get(reference) if reference else attribute) is not None:
                given[attribute.name] = source
        function = self.functions.get((node.domain, node.op_type, node.overload))
        schema = None if function else _schema(node, scope.opset)
        if schema and (unknown := given.keys() - schema.attributes.keys()):
            raise UnsupportedOperationError(
                f"opset {scope.opset} has no attribute {min(unknown)!r}"
            )
        if (node.domain, node.op_type) in self.own_entries or (
            schema and node.op_type in OPERATORS
        ):
            results = self._entry(node, schema, inputs, given, scope)
        else:
            results = self._call(node, function, schema, inputs, given, scope)
        outputs = {}
        for position, name in enumerate(node.output):
            if name:
                if position >= len(results) or (result := results[position]) is None:
                    raise UnsupportedOperationError(f"its output {position} is not implemented")
                outputs[name] = result
        return outputs

    def _entry(
        self, node: onnx.NodeProto, schema: Any, inputs: list[Any], given: _Given, scope: _Scope
    ) -> list[SDVariable | None]:
        attributes = {name: self._attribute(attribute, scope) for name, attribute in given.items()}
        view = OnnxNode(
            self.target, node.op_type, attributes, scope.opset, inputs, len(node.output)
        )
        view.unnamed_outputs = frozenset(p for p, name in enumerate(node.output) if not name)
        view.training_norms = self.training_norms
        entry = self.own_entries.get((node.domain, node.op_type)) or OPERATORS[node.op_type]
        if "Sequence" not in node.op_type and any(isinstance(x, TensorSequence) for x in inputs):
            raise UnsupportedOperationError("only the sequence operators can take a sequence")
        result: Any = entry(view, *inputs)
        is_single = isinstance(result, SDVariable | TensorSequence)
        results: list[SDVariable | None] = [result] if is_single else [*result]
        if schema is None:
            return results
        for name in given.keys() - view.read:
            default = schema.attributes[name].default_value
            if not default.type or self._attribute(default, scope) != attributes[name]:
                raise UnsupportedOperationError(
                    f"the attribute {name}={attributes[name]!r} is not implemented"
                )
        types = {
            formal.type_str: variable.dtype
            for formal, variable in zip(schema.inputs, inputs, strict=False)
            if isinstance(variable, SDVariable) and formal.is_homogeneous
        }
        for position, (formal, variable) in enumerate(zip(schema.outputs, results, strict=False)):
            if variable is not None and formal.type_str in types:
                results[position] = cast(variable, types[formal.type_str])
        return keep_surrogates(view, results)

    def _call(
        self,
        node: onnx.NodeProto,
        function: Any,
        schema: Any,
        inputs: list[Any],
        given: _Given,
        scope: _Scope,
    ) -> list[SDVariable | None]:
        """Expand a function of the model, or the body that an operator's schema gives."""
        if function is not None:
            defaults = {attribute.name: attribute for attribute in function.attribute_proto}
        elif schema is not None:
            defaults = {
                n: a.default_value for n, a in schema.attributes.items() if a.default_value.type
            }
            function = _standard_body(node, schema, inputs, given, scope.opset)
        if function is None:
            refuse_unsupported({node.op_type: [_label(node)]})
        values: dict[str, Any] = dict.fromkeys(function.input)
        values.update(zip(function.input, inputs, strict=False))
        opset = _opset(function.opset_import, scope.opset)
        inner = _Scope(values, opset, defaults | given, scope.depth + 1)
        used = [name for name, outer in zip(function.output, node.output, strict=False) if outer]
        results = dict(zip(used, self._nodes(function.node, used, inner), strict=True))
        return [results.get(name) for name in function.output]

    def _attribute(self, attribute: onnx.AttributeProto, scope: _Scope) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.GraphProto):
            return lambda *arguments: self._graph(value, arguments, scope)
        if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
            return self._array(value)
        if isinstance(value, list):
            return [item.decode() if isinstance(item, bytes) else item for item in value]
        return value.decode() if isinstance(value, bytes) else value

    def _graph(
        self, graph: onnx.GraphProto, arguments: Sequence[SDVariable], outer: _Scope
    ) -> list[SDVariable]:
        own = {
            name: self.target.constant(self._array(tensor))
            for name, tensor in _initializers(graph).items()
        }
        own.update(zip((item.name for item in graph.input), arguments, strict=False))
        scope = replace(outer, values=ChainMap(own, outer.values), depth=outer.depth + 1)
        results = self._nodes(graph.node, [item.name for item in graph.output], scope)
        if any(isinstance(result, TensorSequence) for result in results):
            raise UnsupportedOperationError("a loop or a branch cannot give a sequence")
        return results


def _standard_body(
    node: onnx.NodeProto, schema: Any, inputs: list[Any], given: _Given, opset: int
) -> onnx.FunctionProto | None:
    def newest(versions: Sequence[int]) -> int:
        return max((version for version in versions if version <= opset), default=min(versions))

    if schema.has_function:
        body = schema.get_function_with_opset_version(newest(schema.function_opset_versions))
    elif schema.has_context_dependent_function:
        names = ["" if x is None else f"input{position}" for position, x in enumerate(inputs)]
        call = onnx.helper.make_node(node.op_type, names, node.output)
        for name, attribute in given.items():
            call.attribute.append(attribute)
            call.attribute[-1].name = name
        types = [_type_of(variable).SerializeToString() for variable in inputs]
        version = newest(schema.context_dependent_function_opset_versions)
        body = schema.get_context_dependent_function_with_opset_version(
            version, call.SerializeToString(), types
        )
    else:
        return None
    return onnx.FunctionProto.FromString(body) if body else None


def _type_of(variable: SDVariable | None) -> onnx.TypeProto:
    if variable is None:
        return onnx.TypeProto()
    shape = [size if isinstance(size, int) else None for size in variable.shape]
    element_type = onnx.helper.np_dtype_to_tensor_dtype(variable.dtype)
    return onnx.helper.make_tensor_type_proto(element_type, shape)


@without_collection
def import_model(
    source: FilePath | onnx.ModelProto, outputs: Sequence[str] | None, options: InputOptions
) -> SameDiff:
    model, file = (
        (source, None) if isinstance(source, onnx.ModelProto) else (_read(source), Path(source))
    )
    return with_fitting_branches(
        lambda branches: _Importer(model, file, options, ImportTarget(branches)).run(outputs)
    )


@without_collection
def import_into(
    target: ImportTarget,
    model: onnx.ModelProto,
    values: Mapping[str, SDVariable],
    entries: Mapping[tuple[str, str], Entry],
    prefix: str,
) -> list[SDVariable]:
    """The outputs of `model`, computed from `values` in a graph that is already there.

    `entries`, by domain and kind, go before the standard ones. Each name starts with `prefix`.
    """
    importer = _Importer(model, None, InputOptions(None, None), target)
    importer.own_entries = entries
    return importer.inline(values, prefix)


def _read(source: FilePath) -> onnx.ModelProto:
    try:
        model: onnx.ModelProto = onnx.ModelProto.FromString(read_model(source))
    except DecodeError:
        model = onnx.ModelProto()
    if not model.ir_version or not model.graph.output:
        raise ModelError(
            f"{source} is truncated, or is not an ONNX model (sg.import_tensorflow reads frozen "
            "TensorFlow graphs, and SameDiff.load symgraph's own files)"
        )
    return model
