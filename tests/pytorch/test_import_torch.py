"""`import_torch`, against PyTorch itself."""

import copy
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import symgraph as sg
from tests.project.test_documents import python_blocks


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


class Module(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected.detach().numpy(), rtol=1e-4, atol=1e-5)


def assert_same_gradients(sd, module, x):
    """In inference, of the sum of squares of the output."""
    y = module.eval()(x)
    y.square().sum().backward()
    assert_close(sd.output({"x": x.numpy()}, ["output"])["output"], y)
    sd.set_loss_variables((sd["output"] ** 2).sum())
    reached = {name: p.grad for name, p in module.named_parameters() if p.grad is not None}
    for name, found in sd.calculate_gradients({"x": x.numpy()}, list(reached)).items():
        assert_close(found, reached[name])


def test_training_follows_pytorch_and_the_weights_go_back():
    module = Module(
        lambda m, x: m.head(m.norm(m.norm(m.convolution(x)).tanh()).mean((2, 3))),
        convolution=nn.Conv2d(2, 3, 2),
        norm=nn.BatchNorm2d(3, momentum=0.3),
        head=nn.Linear(3, 2),
        unused=nn.Linear(2, 2),
    ).eval()
    module.head.bias.requires_grad_(False)
    x, reference = torch.randn(4, 2, 3, 3), copy.deepcopy(module).train()
    sd = sg.import_torch(module, {"x": x[:1]})
    assert sd["x"].shape == ("batch", 2, 3, 3)
    sd.set_loss_variables((sd["output"] ** 2).sum())
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(0.05)))
    losses = sd.fit([{"x": x.numpy()}], epochs=3).loss
    assert not module.training
    torch.testing.assert_close(module.state_dict(), reference.state_dict(), rtol=0, atol=0)

    optimizer = torch.optim.SGD(reference.parameters(), 0.05)
    for found in losses:
        optimizer.zero_grad()
        (loss := reference(x).square().sum()).backward()
        optimizer.step()
        assert_close(found, loss)
    module.load_state_dict({name: torch.tensor(sd[name].eval()) for name in module.state_dict()})
    reference.norm.num_batches_tracked.zero_()
    torch.testing.assert_close(module.state_dict(), reference.state_dict())
    assert_close(sd.output({"x": x.numpy()}, ["output"])["output"], module(x))


def test_tied_weights_padding_rows_and_stopped_gradients():
    def forward(m, x):
        first, second = m.table(x).split(2, -1)
        with torch.no_grad():
            fixed = m.head.weight.sum()
        hidden = torch.cat([first * second.detach(), second * m.head.bias.data[0]], -1)
        return m.head(hidden + 1) * fixed

    module = Module(forward, table=nn.Embedding(5, 4, padding_idx=1), head=nn.Linear(4, 5))
    module.head.weight = module.table.weight
    x = torch.tensor([[0, 1, 2], [4, 1, 3]])
    sd = sg.import_torch(module, {"x": x})
    assert_close(sd["head.weight"].eval(), module.table.weight)
    assert_same_gradients(sd, module, x)


def test_dropout_follows_the_flag_wherever_it_is(run):
    def forward(m, x):
        return {
            "plain": functional.dropout(x, 0.25, m.training),
            "attention": m.attention(x, x, x, need_weights=False)[0],
            "recurrent": m.recurrent(x)[0],
            "noisy": x + torch.randn_like(x) if m.training else x * 2,
        }

    module = Module(
        forward,
        attention=nn.MultiheadAttention(4, 2, dropout=0.5, batch_first=True),
        recurrent=nn.RNN(4, 3, 2, "relu", dropout=0.5, batch_first=True),
    )
    x = torch.randn(50, 5, 4)
    sd, feeds = sg.import_torch(module, {"x": x[:2]}), {"x": x.numpy()}
    assert module.training
    expected = module.eval()(x)
    inferred, trained = (run(sd, feeds, list(expected), training=mode) for mode in (False, True))
    for name, y in expected.items():
        assert_close(inferred[name], y)
        assert np.abs(trained[name] - inferred[name]).max() > 0.01
    kept = trained["plain"] != 0
    assert kept.mean() == pytest.approx(0.75, abs=0.06)
    assert_close(trained["plain"][kept], x[kept] / 0.75)


def test_recurrent_layers_take_any_number_of_steps():
    def forward(m, x):
        steps, (hidden, cell) = m.lstm(x)
        return m.gru(steps)[0] + hidden[1] * cell[2]

    lstm, gru = nn.LSTM(2, 3, 2, bidirectional=True), nn.GRU(6, 3, bias=False)
    module = Module(forward, lstm=lstm, gru=gru)
    sd = sg.import_torch(module, {"x": torch.zeros(3, 2, 2)})
    assert_same_gradients(sd, module, torch.randn(5, 2, 2))


def test_a_single_row_stays_single_if_the_module_fixes_the_number():
    sd = sg.import_torch(Module(lambda m, x: x * len(x)), {"x": torch.ones(1)})
    assert sd["x"].shape == (1,)
    assert sd.output({"x": [3]}, ["output"])["output"] == 3


def test_a_query_that_sees_nothing_and_a_layer_that_is_never_skipped():
    def forward(m, x):
        if m.training and torch.rand([]) < 0.0:
            return x
        mask = torch.ones(3, 3, dtype=torch.bool).tril(-1)
        return functional.scaled_dot_product_attention(m.query(x), x, x, attn_mask=mask)

    module, x = Module(forward, query=nn.Linear(4, 4)), torch.randn(2, 1, 3, 4)
    assert_same_gradients(sg.import_torch(module, {"x": x}), module, x)


def test_gradients_at_kinks_are_those_of_pytorch():
    def forward(m, x):
        kinked = [m.relu6(x + m.shift), (x + m.shift).relu(), (x + m.shift).clamp(0, 6)]
        return torch.stack(kinked) + 1

    module = Module(forward, relu6=nn.ReLU6(inplace=True), shift=nn.Parameter(torch.zeros(5)))
    x = torch.tensor([[-1.0, 0, 3, 6, 7]] * 2)
    assert_same_gradients(sg.import_torch(module, {"x": x}), module, x)


def test_options_that_the_exporter_drops_and_ties():
    def forward(m, x):
        h, weight = x * m.scale, torch.tensor([1.0, 2, 3])
        rows, labels, index = h[0], torch.tensor([2, 1, 0]), torch.tensor([[0, 0, 2]] * 3)
        loss = partial(functional.cross_entropy, weight=weight, label_smoothing=0.2)
        results = [
            loss(rows, labels, ignore_index=1),
            loss(h, h.flip(1).softmax(1)),
            loss(h, h.argmin(2), reduction="none"),
            rows.scatter_reduce(1, index, h[1], "mean"),
            rows.clone().scatter_reduce_(1, index, h[1], "mean", include_self=False),
            functional.avg_pool2d(h, 2, ceil_mode=True, divisor_override=3),
            functional.avg_pool2d(h, (3, 2), 2, 1, divisor_override=1),
            (h - h.detach()).max(1).values + 1,
            torch.min(h - h.detach(), dim=-1, keepdim=True)[0] + 1,
        ]
        return torch.cat([y.flatten() for y in results])

    module, x = Module(forward, scale=nn.Parameter(torch.randn(3, 3))), torch.randn(2, 3, 3)
    assert_same_gradients(sg.import_torch(module, {"x": x}), module, x)


def test_a_graph_that_disagrees_with_the_module_is_refused():
    module = Module(lambda m, x: x * (1.01 if torch.compiler.is_exporting() else 1))
    with pytest.raises(sg.SymgraphError, match=r"disagrees .* 'output' is off by up to 0\.01"):
        sg.import_torch(module, {"x": torch.ones(2)})


def test_draws_and_magnified_rounding_are_no_disagreement():
    def forward(m, x):
        return x + torch.randn_like(x), (x.tanh().exp() * 1e6).sin()

    sd = sg.import_torch(Module(forward), {"x": torch.randn(200)})
    drawn = sd.output({"x": np.zeros(500)}, ["output_0"])["output_0"]
    assert drawn.std() == pytest.approx(1, abs=0.15)


def test_squeeze_keeps_the_batch():
    module, x = Module(lambda m, x: m.head(x).squeeze(), head=nn.Linear(4, 1)), torch.randn(3, 4)
    sd = sg.import_torch(module, {"x": x[:1]})
    assert sd["output"].shape == ("batch",)
    assert_same_gradients(sd, module, x)


def test_an_argument_named_like_a_parameter():
    module = Module(lambda m, x: x * m.x, x=nn.Parameter(torch.ones(1)))
    with pytest.raises(sg.SymgraphError, match="'x' names both a parameter or buffer and an arg"):
        sg.import_torch(module, {"x": torch.ones(2)})


def test_names_of_inputs_and_outputs():
    class Nested(nn.Module):
        def forward(self, x, pair, factor):
            return x * factor, None, (pair[0] + x, pair[1])

    x = np.ones((2, 3), np.float32)
    sd = sg.import_torch(Nested(), {"factor": 3, "pair": (torch.ones(2, 3),) * 2, "x": x})
    results = sd.output(
        {"x": x, "pair_0": x * 4, "pair_1": x * 7}, ["output_0", "output_2_0", "output_2_1"]
    )
    assert [result[0, 0] for result in results.values()] == [3, 5, 7]


def test_a_batch_size_that_takes_another_path_is_refused():
    module = Module(lambda m, x: x * 2 if x.shape[0] < 5 else x)
    sd = sg.import_torch(module, {"x": torch.ones(3)})
    assert sd.output({"x": [1]}, ["output"])["output"] == 2
    with pytest.raises(sg.SymgraphError, match="traced for 0 to 4 rows of 'x'"):
        sd.output({"x": np.ones(5)}, ["output"])


def hooked(module, x):
    if module.training and x.requires_grad:
        x.register_hook(torch.neg)
    return x + 1


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.clone())
    backward = staticmethod(lambda context, gradient: -gradient)


@pytest.mark.parametrize(
    ("function", "part", "message"),
    [
        (lambda m, x: Reversed.apply(x), None, "gradient written in Python, ReversedBackward"),
        (lambda m, x: x if x.sum() > 0 else -x, None, r"cannot export Module in eval\(\)"),
        (lambda m, x: (x, x) if m.training else x, None, "returns the same in both"),
        (hooked, None, "calls register_hook"),
        (lambda m, x: m.part(x[0].long()), nn.EmbeddingBag(2, 2, padding_idx=0), "bag with padd"),
        (lambda m, x: "text", None, "must return a tensor"),
        (lambda m, x: m.part(x), nn.Linear(9, 2), "fails on the example"),
        (lambda m, x: m.part(x), nn.LazyLinear(2), "'part.weight' has no values"),
        (lambda m, x: m.part(x), nn.BatchNorm1d(3, momentum=None), "momentum=None"),
        (lambda m, x: m.part(x), nn.InstanceNorm1d(3, track_running_stats=True), "track_running"),
        (lambda m, x: m.part(x), nn.LSTM(4, 3, proj_size=2), "proj_size"),
        (lambda m, x: m.part(x.long()), nn.Embedding(2, 2, max_norm=1), "max_norm"),
        (
            lambda m, x: m.part(x),
            nn.utils.spectral_norm(nn.Linear(4, 2)),
            "changes 'part.weight_u'",
        ),
    ],
)
def test_refusals(function, part, message):
    with pytest.raises(sg.SymgraphError, match=message):
        sg.import_torch(Module(function, part=part), {"x": torch.ones(2, 3, 4)})


@pytest.mark.parametrize(
    ("owner", "register"),
    [
        ("'0.weight'", lambda layer: layer.weight.register_hook),
        ("'0.bias'", lambda layer: layer.bias.register_post_accumulate_grad_hook),
        ("the layer '0'", lambda layer: layer.register_backward_hook),
        ("the layer '0'", lambda layer: layer.register_full_backward_hook),
        ("the layer '0'", lambda layer: layer.register_full_backward_pre_hook),
        ("every module", lambda _: nn.modules.module.register_module_full_backward_pre_hook),
    ],
)
def test_a_backward_hook_is_refused_until_it_is_removed(owner, register):
    module = nn.Sequential(nn.Linear(2, 2))
    with (
        register(module[0])(lambda *_: None),
        pytest.raises(sg.UnsupportedOperationError, match=f"{owner} has a backward hook"),
    ):
        sg.import_torch(module, {"input": torch.ones(2, 2)})
    with pytest.raises(sg.InvalidArgumentError, match="fails on the example"):  # the next check
        sg.import_torch(module, {"input": torch.ones(2, 3)})


def test_the_manual():
    exec("\n".join(python_blocks(Path(__file__).parents[2] / "docs" / "pytorch.md")), {})
