"""Fine-tune distilgpt2, first with LoRA and then whole, and compare each step with PyTorch's.

pip install ".[torch]" transformers && python examples/fine_tune_gpt2.py

The first run downloads the model, 350 MB, from huggingface.co.
"""

import numpy as np
import torch
from torch.func import functional_call
from transformers import AutoModelForCausalLM, AutoTokenizer

import symgraph as sg

MODEL, STEPS, RANK = "distilbert/distilgpt2", 10, 4
TEXT = "A graph is defined once and run many times. Its gradient is a graph too."

# Without dropout, since the two libraries draw different numbers.
model = AutoModelForCausalLM.from_pretrained(MODEL, attn_pdrop=0.0, embd_pdrop=0.0, resid_pdrop=0.0)
tokens = AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt").input_ids
inputs = {"input_ids": tokens, "labels": tokens, "use_cache": False}
batch = {"input_ids": tokens.numpy(), "labels": tokens.numpy()}

whole = sg.import_torch(model, inputs)
whole.set_loss_variables("loss")


def compare(title, sd, rate, parameters, pytorch_loss):
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(rate)))
    optimizer = torch.optim.SGD(parameters, rate)
    print(f"{title}\n  symgraph  PyTorch")
    for found in sd.fit([batch], epochs=STEPS, progress=False).loss:
        optimizer.zero_grad()
        (loss := pytorch_loss()).backward()
        optimizer.step()
        print(f"  {found:8.5f} {loss.item():8.5f}")
        assert abs(found - loss.item()) < 1e-3


# LoRA freezes the model, and adds a product of two thin matrices to each attention weight.
lora, random, factors = whole.dup(), np.random.default_rng(0), {}
lora.convert_to_constants([name for name, _ in model.named_parameters()])
for name in model.state_dict():
    if name.endswith("c_attn.weight"):
        rows, columns = lora[name].shape
        down = random.normal(0, 0.02, (rows, RANK)).astype("float32")
        up = np.zeros((RANK, columns), "float32")
        change = lora.var(f"{name}.down", down) @ lora.var(f"{name}.up", up)
        lora.replace_variable(name, lora[name] + change)
        factors[name] = [torch.tensor(factor, requires_grad=True) for factor in (down, up)]


def lora_loss():
    weights = {name: model.get_parameter(name) + a @ b for name, (a, b) in factors.items()}
    return functional_call(model, weights, (), inputs).loss


model.requires_grad_(False)
compare("LoRA", lora, 0.05, [factor for pair in factors.values() for factor in pair], lora_loss)
model.requires_grad_(True)
compare("All weights", whole, 0.001, model.parameters(), lambda: model(**inputs).loss)

model.load_state_dict({name: torch.tensor(whole[name].eval()) for name in model.state_dict()})
print(f"PyTorch's loss with the weights that symgraph tuned: {model(**inputs).loss.item():.5f}")
