"""The user's ops that the saved graphs name. A file holds no code, so loading needs them too."""

import numpy as np

import symgraph as sg


class Wave(sg.DynamicCustomOp):
    opName = "released_wave"

    def __init__(self, x, frequency, shift):
        super().__init__([x], tArgs=[frequency], iArgs=[shift])

    def calculateOutputDataTypes(self, dtypes):
        return [dtypes[0]]

    def calculateOutputShape(self, shapes):
        return [shapes[0]]

    def exec(self, x):
        return [np.sin(self.tArgs[0] * x) + self.iArgs[0]]

    def doDiff(self, grads):
        frequency = self.tArgs[0]
        return [grads[0] * frequency * self.sd.math.cos(frequency * self.arg(0))]


class GatedPositives(sg.Composite):
    opName = "released_gated_positives"

    def __init__(self, x):
        super().__init__([x])

    def decompose(self, x):
        return [(x * self.sd.nn.sigmoid(x))[x > 0]]
