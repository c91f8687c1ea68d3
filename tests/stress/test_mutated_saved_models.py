"""A damaged SavedModel or loop loads or raises a SymgraphError. SYMGRAPH_EXAMPLES tries more."""

import os
import shutil
from pathlib import Path
from random import Random

import pytest
from tensorboard.compat.proto.graph_pb2 import GraphDef

import symgraph as sg
from symgraph.interop.tensorflow import checkpoint
from tests.stress.mutating import mutated_bytes

MODELS = Path(__file__).parents[1] / "data" / "tf_saved_models"
COUNT = 15 * int(os.environ.get("SYMGRAPH_EXAMPLES", "1"))


def is_refused(path):
    try:
        sg.import_tensorflow(path)
    except sg.SymgraphError:
        return True
    return False


class AnyChecksum:
    def __eq__(self, other):
        return True


@pytest.mark.parametrize(
    "name",
    ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"],
)
def test_mutated_bytes(tmp_path, monkeypatch, name):
    # The checksums would stop nearly all damage before the readers met it.
    monkeypatch.setattr(checkpoint, "_checksum", lambda data: AnyChecksum())
    folder, random = shutil.copytree(MODELS / "grow", tmp_path / "model"), Random(name)
    data, outcomes = (folder / name).read_bytes(), set()
    for _ in range(COUNT):
        (folder / name).write_bytes(mutated_bytes(data, random))
        outcomes.add(is_refused(folder))
    assert True in outcomes


def test_rewired_loops_and_branches(tmp_path):
    data, random, outcomes = (MODELS / "v1_cond_in_map.pb").read_bytes(), Random(0), set()
    for _ in range(2 * COUNT):
        graph = GraphDef.FromString(data)
        node, other = random.choice([n for n in graph.node if n.input]), random.choice(graph.node)
        position = random.randrange(len(node.input))
        match random.randrange(3):
            case 0:
                node.op = other.op
            case 1:
                del node.input[position]
            case _:
                node.input[position] = random.choice(["{}", "{}:1", "^{}"]).format(other.name)
        (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
        outcomes.add(is_refused(tmp_path / "graph.pb"))
    assert outcomes == {True, False}
