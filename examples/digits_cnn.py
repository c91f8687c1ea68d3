"""Train a small convolutional network, with batch norm and dropout, on 8x8 digits.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and
C. Kaynak, UCI Machine Learning Repository).
"""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import symgraph as sg

EPOCHS = 12


def define():
    sd = sg.SameDiff(seed=0)
    hidden = sd.placeholder("x", ("batch", 8, 8, 1))
    labels = sd.placeholder("labels", ("batch",), "int64")
    for channels in (16, 32):
        kernel = sd.var(None, shape=(3, 3, hidden.shape[-1], channels), init="he")
        hidden = sd.cnn.conv2d(hidden, kernel, padding="same", data_format="NHWC")
        hidden = sd.nn.relu(sg.BatchNormalization(momentum=0.9)(hidden))
    hidden = sd.cnn.max_pooling2d(hidden, 2, data_format="NHWC").reshape((-1, 512))
    logits = sd.nn.dropout(hidden, 0.25) @ sd.var("w", shape=(512, 10), init="xavier")
    logits = logits + sd.var("bias", shape=(10,))
    sd.nn.softmax(logits, name="probabilities")
    sd.set_loss_variables(sd.loss.sparse_softmax_cross_entropy(labels, logits))
    return sd


def main():
    images, labels = load_digits(return_X_y=True)
    images, test_images, labels, test_labels = train_test_split(
        images.reshape(-1, 8, 8, 1) / 16, labels, test_size=0.25, stratify=labels, random_state=0
    )
    sd = define()
    sd.set_training_config(sg.TrainingConfig(sg.Adam(sg.PolySchedule(0.01, 1, EPOCHS, by="epoch"))))
    sd.fit({"x": images, "labels": labels}, EPOCHS, batch_size=64)
    result = sd.evaluate({"x": test_images, "labels": test_labels}, "probabilities", "labels")
    print(f"held-out accuracy on {len(test_labels)} digits: {result.accuracy:.1%}")


if __name__ == "__main__":
    main()
