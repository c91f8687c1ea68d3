"""Everything public can be learnt from `help()`, and the examples there are true."""

import doctest
import inspect
import pydoc
import re

import numpy as np

import symgraph as sg
from symgraph.namespaces.namespace import Namespace


def is_ours(item):
    return (getattr(item, "__module__", None) or "").startswith("symgraph")


def public_objects():
    """What symgraph exports and the namespaces, with their methods and properties, by name."""
    owners = {name: getattr(sg, name) for name in sg.__all__ if name != "ops"}
    owners |= {name: getattr(sg.ops, name) for name in sg.ops.__all__}
    spaces = [type(item) for item in vars(sg.SameDiff()).values() if isinstance(item, Namespace)]
    found = {}
    for name, owner in (owners | {space.__name__: space for space in spaces}).items():
        found[name] = owner
        for base in filter(is_ours, getattr(owner, "__mro__", ())):
            for key in vars(base):
                member = getattr(base, key, None)
                is_code = inspect.isroutine(member) or isinstance(member, property)
                if is_code and not key.startswith("_"):
                    found[f"{base.__name__}.{key}"] = member
    return found


PUBLIC = public_objects()


def help_text(item):
    """A class's help shows its constructor too. A method may inherit its docstring."""
    if not inspect.isclass(item):
        return inspect.getdoc(item) or ""
    if not item.__doc__:
        return ""
    constructor = inspect.getdoc(item.__init__) if is_ours(item.__init__) else ""
    return f"{inspect.getdoc(item)}\n\n{constructor}"


def parameters_to_explain(item):
    function = item.__init__ if inspect.isclass(item) else item
    # Users never make a namespace, an enumeration's member or a property.
    if not is_ours(function) or function is Namespace.__init__:
        return []
    names = [name for name in inspect.signature(function).parameters if name != "self"]
    # In "The sine.", the only operand needs no mention.
    return [] if [name for name in names if name != "name"] == ["x"] else names


def test_every_docstring_names_each_parameter():
    gaps = {}
    for name, item in PUBLIC.items():
        words = set(re.findall(r"\w+", help_text(item)))
        if missing := [each for each in parameters_to_explain(item) if each not in words]:
            gaps[name] = missing
        elif not words:
            gaps[name] = "no docstring"
    assert {"conv2d", "fit", "eval"} <= {name.rpartition(".")[2] for name in PUBLIC}
    assert not gaps, "\n".join(f"{name}: {gap}" for name, gap in gaps.items())


def test_the_examples_give_what_they_show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parser, runner, report = doctest.DocTestParser(), doctest.DocTestRunner(verbose=False), []
    for text, name in {help_text(item): name for name, item in PUBLIC.items()}.items():
        if ">>>" in text:
            scope = {"np": np, "sg": sg, "sd": sg.SameDiff(seed=0)}
            runner.run(parser.get_doctest(text, scope, name, None, 0), out=report.append)
    assert runner.tries > 0
    assert not runner.failures, "".join(report)


def test_no_help_explains_name_twice():
    entry = re.compile(r"^name( :.*)?$", re.M)
    assert len(entry.findall(help_text(sg.SameDiff().linalg.svd))) == 1
    assert not [name for name, item in PUBLIC.items() if len(entry.findall(help_text(item))) > 1]


def test_an_ops_help_lists_what_its_author_needs_apart_from_the_rest():
    own = pydoc.plaintext.document(sg.DynamicCustomOp).partition("inherited from")[0]
    methods = set(re.findall(r"^ \|  (\w+)\(", own, re.M))
    assert {"exec", "doDiff", "addIArgument", "outputVariable", "unify", "broadcast"} <= methods
    assert not {"join", "infer", "twin", "resized", "blame", "scalar_dtype"} & methods
