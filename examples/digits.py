"""Train a dense, batch-norm, softmax classifier on 8x8 digits, and check its gradients.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and
C. Kaynak, UCI Machine Learning Repository).
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import symgraph as sg

HIDDEN, EPOCHS, BATCH_SIZE = 64, 20, 64
LEARNING_RATE, MOMENTUM = 0.1, 0.9
PARAMETERS = ["w1", "bn/gamma", "bn/beta", "w2", "bias"]


def define():
    sd = sg.SameDiff(seed=0)
    x = sd.placeholder("x", ("batch", 64), "float32")
    labels = sd.placeholder("labels", ("batch",), "int64")
    hidden = x @ sd.var("w1", shape=(64, HIDDEN), init="xavier")
    hidden = sd.nn.relu(sg.BatchNormalization(momentum=0.9, name="bn")(hidden))
    logits = hidden @ sd.var("w2", shape=(HIDDEN, 10), init="xavier") + sd.var("bias", shape=(10,))
    sd.nn.softmax(logits, name="probabilities")
    sd.set_loss_variables(sd.loss.sparse_softmax_cross_entropy(labels, logits, name="loss"))
    return sd


def compare_gradients(sd, step, gradients, feeds):
    """Raises unless the interpreter, the compiled step and finite differences agree."""
    interpreted, compiled = sd.calculate_gradients(feeds, PARAMETERS, training=True), step(feeds)
    gap = 0.0
    for name, gradient in zip(PARAMETERS, gradients, strict=True):
        np.testing.assert_allclose(compiled[gradient.name], interpreted[name], atol=1e-5)
        gap = max(gap, np.abs(compiled[gradient.name] - interpreted[name]).max())
    print(f"largest gradient difference, compiled against interpreter: {gap:.1e}")
    gap = sg.check_gradients(sd, feeds, PARAMETERS, training=True)
    print(f"largest gradient difference, interpreter against finite differences: {gap:.1e}")


def train(sd, images, labels):
    """Gradient descent with momentum, at a rate that falls to nothing."""
    rate = sg.PolySchedule(LEARNING_RATE, 1, EPOCHS, by="epoch")
    sd.set_training_config(sg.TrainingConfig(updater=sg.Nesterovs(rate, MOMENTUM)))
    history = sd.fit({"x": images, "labels": labels}, EPOCHS, BATCH_SIZE)
    for epoch in history.records[4::5]:
        print(f"epoch {epoch.number:2}: loss {epoch.loss:.4f}")


def main():
    images, labels = load_digits(return_X_y=True)
    images, test_images, labels, test_labels = train_test_split(
        images / 16, labels, test_size=0.25, stratify=labels, random_state=0
    )
    sd = define()
    gradients = sd.grad(PARAMETERS)
    step = sd.compile(["loss", *gradients], training=True)
    compare_gradients(sd, step, gradients, {"x": images[:16], "labels": labels[:16]})
    train(sd, images, labels)
    held_out = {"x": test_images, "labels": test_labels}
    accuracy = sd.evaluate(held_out, output="probabilities", labels="labels").accuracy
    print(f"held-out accuracy on {len(test_labels)} digits: {accuracy:.1%}")


if __name__ == "__main__":
    main()
