"""The calls that are recorded with the release, and made again on what it saved."""

import numpy as np


def perform(sd, step, feeds, compiled=False):
    """The results of one step by name, followed by the stored values that it watches."""
    options = step["options"]
    match step["call"]:
        case "output" if compiled:
            results = sd.compile(step["outputs"], **options)(feeds)
        case "output":
            results = sd.output(feeds, step["outputs"], **options)
        case "calculate_gradients":
            results = sd.calculate_gradients(feeds, step["outputs"], **options)
        case "fit":
            history = sd.fit(feeds, compiled=compiled, progress=False, **options)
            # The history holds Python floats, which are only as exact as the loss's dtype.
            results = {"epoch losses": np.array(history.loss, sd["loss"].dtype)}
    stored = {f"stored {name}": sd[name].value for name in step["watched"]}
    return {name: np.array(value, order="C") for name, value in (results | stored).items()}
