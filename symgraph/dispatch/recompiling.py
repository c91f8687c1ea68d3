"""Copies of Python functions in which a hook sees calls, indexing and augmented assignment.

`f(x)` becomes `hook.callee(f)(x)`, `a[i]` becomes `hook.indexed(a)[i]`, and `x += y` becomes
`x = hook.update("iadd", x, y)`. A copy shares the original's globals and closure, so it does the
same in every other way.
"""

import __future__

import ast
import copy
import linecache
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType

# A syntax tree can hold only plain constants. This one is swapped for the hook after compiling.
_HOOK = "<the hook of symgraph.dispatch.recompiling>"
_OPERATORS = {
    ast.Add: "iadd",
    ast.Sub: "isub",
    ast.Mult: "imul",
    ast.Div: "itruediv",
    ast.Pow: "ipow",
    ast.FloorDiv: "ifloordiv",
    ast.Mod: "imod",
    ast.MatMult: "imatmul",
    ast.BitAnd: "iand",
    ast.BitOr: "ior",
    ast.BitXor: "ixor",
    ast.LShift: "ilshift",
    ast.RShift: "irshift",
}


def _through(method: str, *nodes: ast.expr) -> ast.expr:
    constant = ast.copy_location(ast.Constant(_HOOK), nodes[0])
    attribute = ast.copy_location(ast.Attribute(constant, method, ast.Load()), nodes[0])
    return ast.copy_location(ast.Call(attribute, [*nodes], []), nodes[0])


def _is_plain(node: ast.expr) -> bool:
    """Whether it is a path such as `self.layers[i]`, which may be read twice."""
    if isinstance(node, ast.Subscript):
        return _is_plain(node.value) and isinstance(node.slice, ast.Name | ast.Constant)
    return _is_plain(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


class _Hooking(ast.NodeTransformer):
    def generic_visit(self, node: ast.AST) -> ast.AST:
        # Annotations may be kept as text, which must read as it was written.
        kept = {key: vars(node).pop(key) for key in vars(node).keys() & {"annotation", "returns"}}
        super().generic_visit(node)
        vars(node).update(kept)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = _through("callee", node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = _through("indexed", node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        if not _is_plain(node.target):
            return self.generic_visit(node)
        reading = copy.copy(node.target)
        reading.ctx = ast.Load()
        operator = ast.copy_location(ast.Constant(_OPERATORS[type(node.op)]), node)
        value = _through("update", operator, reading, self.visit(node.value))
        return ast.copy_location(ast.Assign([node.target], value), node)


def _inner_codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _inner_codes(constant)


@lru_cache(maxsize=128)
def _copies(source: str, file: str, flags: int, by_statement: bool) -> dict[CodeType, CodeType]:
    """From the code of each function in the source to its copy."""

    def codes(tree: ast.Module) -> list[CodeType]:
        units = [ast.Module([statement], []) for statement in tree.body] if by_statement else [tree]
        compiled = (compile(unit, file, "exec", flags, dont_inherit=True) for unit in units)
        return [inner for code in compiled for inner in _inner_codes(code)]

    try:
        with warnings.catch_warnings(action="ignore"):  # the first compilation gave them already
            tree = ast.parse(source)
            originals = codes(tree)
            return dict(zip(originals, codes(_Hooking().visit(tree)), strict=True))
    except (SyntaxError, RecursionError):
        return {}


def _with_hook(code: CodeType, hook: object) -> CodeType:
    def replaced(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _with_hook(constant, hook)
        return hook if isinstance(constant, str) and constant == _HOOK else constant

    return code.replace(co_consts=tuple(map(replaced, code.co_consts)))


def hooked_code(function: FunctionType, hook: object) -> CodeType | None:
    """The code of the copy, or None if no source compiles to exactly the function's own code.

    So a file that was edited after its import is never run in the function's place.
    """
    code = function.__code__
    linecache.checkcache(code.co_filename)
    source = "".join(linecache.getlines(code.co_filename, function.__globals__))
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    # IPython compiles a cell one statement at a time, which gives slightly different bytecode.
    for by_statement in (False, True):
        if found := _copies(source, code.co_filename, flags, by_statement).get(code):
            return _with_hook(found, hook)
    return None


def with_code(function: FunctionType, code: CodeType) -> FunctionType:
    result = FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    result.__kwdefaults__ = function.__kwdefaults__
    return result
