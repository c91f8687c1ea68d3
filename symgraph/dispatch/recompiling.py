"""Copies of Python functions in which a hook sees calls, indexing, assignment and exceptions.

    f(x)        hook.callee(f)(x)
    a[i]        hook.indexed(a)[i]
    match x:    match hook.matched(x):
    except E:   except E: hook.caught()
    x += y      x = hook.update("iadd", x, y)
    a[i] = y    hook.writable(a, "")[i] = y
    a[i] *= y   hook.writable(a, "imul")[i] += y

`hook.caught()` also sees an exception before a `with` or a `finally` could drop it. After each of
the last three, and after `fill_diagonal(a, y)`, the hook may give a name a new value:

    if hook.is_pending():
        if hook.is_replaced(a):
            a = hook.replacement(a)
        hook.finish()

A copy shares the original's globals and closure, so it does the same in every other way.
"""

import __future__

import ast
import copy
import linecache
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType

from symgraph.core.origin import ARRAY_CODE

# A syntax tree can hold only plain constants. This one is swapped for the hook after compiling.
_HOOK = "<the hook of symgraph.dispatch.recompiling>"
_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension
OPERATORS = {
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
    call = ast.Call(ast.Attribute(ast.Constant(_HOOK), method, ast.Load()), [*nodes], [])
    return ast.copy_location(call, nodes[0]) if nodes else call


def _watched(body: list[ast.stmt]) -> ast.stmt:
    handler = ast.ExceptHandler(None, None, [ast.Expr(_through("caught")), ast.Raise()])
    return ast.Try(body, [handler], [], [])


def _in_context(node: ast.expr, context: ast.expr_context) -> ast.expr:
    result = copy.deepcopy(node)
    vars(result)["ctx"] = context
    return result


def _own_names(node: ast.AST) -> Iterator[str]:
    """The names that a function binds, and so may bind again without changing their scope."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.arg):
            yield child.arg
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield child.id
        elif not isinstance(child, _SCOPES):
            yield from _own_names(child)


def _subscripts(target: ast.expr) -> Iterator[ast.Subscript]:
    if isinstance(target, ast.Subscript):
        yield target
    elif isinstance(target, ast.Tuple | ast.List):
        for element in target.elts:
            yield from _subscripts(element)


def _is_plain(node: ast.expr) -> bool:
    """Whether it is a path such as `self.layers[i]`, which may be read twice."""
    if isinstance(node, ast.Subscript):
        return _is_plain(node.value) and isinstance(node.slice, ast.Name | ast.Constant)
    return _is_plain(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


class _Hooking(ast.NodeTransformer):
    def __init__(self) -> None:
        self.names: set[str] = set()

    def visit_FunctionDef(self, node: ast.AST) -> ast.AST:
        outer, self.names = self.names, set(_own_names(node))
        self.generic_visit(node)
        self.names = outer
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef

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

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, ast.Expr(_through("caught")))
        return node

    def visit_With(self, node: ast.With) -> ast.AST:
        self.generic_visit(node)
        node.body = [_watched(node.body)]
        return node

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        if not node.finalbody:
            return node
        final, node.finalbody = node.finalbody, []
        body = _watched([node] if node.handlers else node.body)
        return ast.copy_location(ast.Try([body], [], [], final), node)

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.generic_visit(node)
        node.subject = _through("matched", node.subject)
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST | list[ast.stmt]:
        match node.value:
            case ast.Call(ast.Attribute(attr="fill_diagonal") | ast.Name("fill_diagonal"), [a, *_]):
                renaming = self._renaming(node, [a])
                self.generic_visit(node)
                return [node, renaming]
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST | list[ast.stmt]:
        items = [item for target in node.targets for item in _subscripts(target)]
        return self._writing(node, items, "") if items else self.generic_visit(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST | list[ast.stmt]:
        name = OPERATORS[type(node.op)]
        if isinstance(node.target, ast.Subscript):
            node.op = ast.Add()
            return self._writing(node, [node.target], name)
        if not _is_plain(node.target):
            return self.generic_visit(node)
        reading = _in_context(node.target, ast.Load())
        operator = ast.copy_location(ast.Constant(name), node)
        value = _through("update", operator, reading, self.visit(node.value))
        assignment = ast.Assign([node.target], value)
        return [ast.copy_location(assignment, node), self._renaming(node, [])]

    def _writing(self, node: ast.stmt, items: list[ast.Subscript], name: str) -> list[ast.stmt]:
        renaming = self._renaming(node, [item.value for item in items])
        self.generic_visit(node)
        for item in items:
            item.value = _through("writable", item.value, ast.Constant(name))
        return [node, renaming]

    def _renaming(self, node: ast.stmt, containers: list[ast.expr]) -> ast.stmt:
        steps: list[ast.stmt] = []
        for path in containers:
            if path.id in self.names if isinstance(path, ast.Name) else _is_plain(path):
                old, new = _in_context(path, ast.Load()), _in_context(path, ast.Store())
                step = ast.Assign([new], _through("replacement", old))
                steps.append(ast.If(_through("is_replaced", old), [step], []))
        steps.append(ast.Expr(_through("finish")))
        return ast.copy_location(ast.If(_through("is_pending"), steps, []), node)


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
            hooked = ast.fix_missing_locations(_Hooking().visit(tree))
            return dict(zip(originals, codes(hooked), strict=True))
    except (SyntaxError, RecursionError):
        return {}


def _with_hook(code: CodeType, hook: object) -> CodeType:
    def replaced(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _with_hook(constant, hook)
        return hook if isinstance(constant, str) and constant == _HOOK else constant

    return code.replace(co_consts=(*map(replaced, code.co_consts), ARRAY_CODE))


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
