"""Which tokens make two sentences similar, according to all-MiniLM-L6-v2; then fine-tune it.

pip install ".[sentences]" && python examples/sentence_similarity.py

The first run downloads the model, 90 MB, from huggingface.co.
"""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import symgraph as sg

MODEL = "Xenova/all-MiniLM-L6-v2"
SENTENCES = ["The cat sleeps on the warm sofa.", "A kitten is napping on the couch."]

path = hf_hub_download(MODEL, "onnx/model.onnx")
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
encoded = tokenizer.encode_batch(SENTENCES)  # padded to one length
feeds = {
    "input_ids": np.array([sentence.ids for sentence in encoded], np.int64),
    "attention_mask": np.array([sentence.attention_mask for sentence in encoded], np.int64),
    "token_type_ids": np.array([sentence.type_ids for sentence in encoded], np.int64),
}

sd = sg.import_onnx(path)
states = sd["last_hidden_state"]
[expected] = onnxruntime.InferenceSession(path).run([states.name], feeds)
difference = np.abs(sd.compile(states)(feeds)[states.name] - expected).max()
print(f"largest difference from onnxruntime: {difference:.1e}")
assert difference < 1e-4

# The model's sentence vector is the mean of its token vectors; a cosine ignores their count.
mask = sd["attention_mask"].cast_to("float32")[..., None]
vectors = (states * mask).sum(1)
similarity = sd.math.cosine_similarity(vectors[0], vectors[1], name="similarity")

# Gradient times input: how much the similarity grows as a token's embedding is scaled up.
words = sd["/embeddings/word_embeddings/Gather_output_0"]
influence = (sd.grad(words, of=similarity) * words).sum(-1, name="influence")
results = sd.output(feeds, [similarity, influence])
print(f"similarity: {results['similarity']:.3f}")
for sentence, scores in zip(encoded, results["influence"], strict=True):
    tokens = [tokenizer.id_to_token(int(number)) for number in sentence.ids]
    pairs = [*zip(tokens, scores, strict=True)][1 : sum(sentence.attention_mask) - 1]
    print("  ".join(f"{token} {score:+.3f}" for token, score in pairs))

weights = sd.make_trainable(exclude="embeddings.*")
print(f"fine-tuning {len(weights)} weights, {sum(w.value.size for w in weights):,} parameters")
sd.set_loss_variables(1 - similarity)
sd.set_training_config(sg.TrainingConfig(updater=sg.Adam(1e-5)))
sd.fit(feeds, epochs=5, batch_size=2, shuffle=False, progress=False)
print(f"similarity after 5 steps: {similarity.eval(feeds):.3f}")
