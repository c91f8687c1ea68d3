import copy
import pickle

import cloudpickle
import numpy as np
import pytest

import symgraph as sg


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_long_graph_travels_once_with_all_that_refers_to_it(clone):
    sd, layer = sg.SameDiff(), sg.BatchNormalization()
    layer(sd.placeholder("x", (None, 2)))
    y = w = sd.var("w", 1.0)
    function = sd.compile(sd.math.square(w, name="square"))
    function()
    for _ in range(1500):
        y = y + w
    twin, y, layer, function = clone((sd, y, layer, function))
    assert y is twin[y.name] and layer.gamma.sd is twin
    twin["w"].value = 3
    assert (y.eval(), function()["square"], w.value) == (4503, 9, 1)


def test_an_op_keeps_its_class_when_the_name_is_taken_again():
    def scaling(factor):
        class Scaled(sg.Composite):
            def decompose(self, x):
                return [x * factor]

        return Scaled

    y = scaling(2)([sg.SameDiff().var("w", np.ones(()))]).outputVariable()
    scaling(5)
    assert pickle.loads(cloudpickle.dumps(y)).eval() == 2


@pytest.mark.parametrize("kind", [sg.ShapeError, sg.FeedError, sg.MissingExtraError])
def test_errors_keep_subject_and_line(kind):
    error = kind("cause")
    error.subject = "op"
    twin = pickle.loads(pickle.dumps(error))
    assert (type(twin), twin.subject, twin.line) == (kind, "op", error.line)
