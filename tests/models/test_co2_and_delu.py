from math import exp, log, tanh

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmaction.registry import MODELS

from pseudoformer_mm.errors import UserError
from pseudoformer_mm.models.layers import convolve
from pseudoformer_mm.models.weak_heads.co2 import Outputs, coactivity_loss
from pseudoformer_mm.models.weak_heads.delu import curriculum, evidential_log_loss, evidential_squared_loss
from pseudoformer_mm.models.winograd import winograd

VARIANTS = {
    'co2': dict(type='CO2Head', streams=(5, 2)),
    'delu': dict(type='DELUHead', streams=(3, 4)),
    'projected': dict(type='DELUHead', streams=(3, 4), projection_channels=2),
    'one stream': dict(type='DELUHead'),
    'activitynet': dict(type='DELUHead', streams=(1, 6), smoothing=13, evidential_loss='squared'),
}
every_variant = pytest.mark.parametrize('variant', VARIANTS.values(), ids=VARIANTS)


def head(**options):
    torch.manual_seed(0)
    built = MODELS.build(dict(in_channels=7, num_classes=3, channels=8, gate_channels=6, **options))
    for parameter in built.parameters():  # Biases of zero would hide a leak from the padding.
        parameter.data += 0.1 * torch.randn_like(parameter)
    return built


def batch(lengths, padded=None):
    mask = (torch.arange(padded or max(lengths)) < torch.tensor(lengths)[:, None])[..., None]
    return torch.randn(*mask.shape[:2], 7) * mask, mask


@every_variant
def test_padding_changes_no_activation_and_no_loss(variant):
    model, lengths, tags = head(**variant).eval(), [30, 1, 17, 40], torch.tensor([[1.0, 0, 1]] * 4)
    x, mask = batch(lengths, 56)
    *curves, scores = model.activations(x, mask)
    together, alone = model.loss(x, mask, tags, 0.2), []
    torch.testing.assert_close(together, model.loss(x[:, :40], mask[:, :40], tags, 0.2))
    for video, length in enumerate(lengths):
        own = x[None, video, :length], mask[None, video, :length]
        expected = [*(curve[None, video, :length] for curve in curves), scores[None, video]]
        torch.testing.assert_close(list(model.activations(*own)), expected)
        alone.append(model.loss(*own, tags[:1], 0.2))
    for term in together.keys() - {'loss_coactivity'}:
        torch.testing.assert_close(together[term], sum(losses[term] for losses in alone) / 4)


@every_variant
@pytest.mark.parametrize('bf16', [False, True])
@pytest.mark.parametrize(('lengths', 'tag'), [([1], 1.0), ([1, 1], 1.0), ([9, 2, 5], 0.0), ([4] * 11, 1.0)])
def test_any_batch_gives_finite_float32_losses_and_gradients(variant, bf16, lengths, tag):
    model, (x, mask) = head(**variant), batch(lengths)
    with torch.autocast('cpu', torch.bfloat16, enabled=bf16):
        losses = model.loss(x, mask, torch.full((len(lengths), 3), tag), 0.3)
        activations = model.activations(x, mask)
    sum(losses.values()).backward()
    assert all(value.dtype == torch.float32 and value.isfinite().all() for value in [*losses.values(), *activations])
    assert all(parameter.grad.abs().max() < 1e4 for parameter in model.parameters())


@every_variant
def test_losses_never_read_a_value_on_the_host(variant):
    """Meta tensors hold no values, so ``item``, ``nonzero`` and boolean indexing all fail on them."""
    x, mask = (part.to('meta') for part in batch([9, 4]))
    with pytest.MonkeyPatch.context() as patch:  # The meta device has no autocast to turn off.
        patch.setattr(torch, 'autocast', lambda *_, **__: torch.enable_grad())
        losses = head(**variant).eval().to('meta').loss(x, mask, torch.ones(2, 3, device='meta'), 0.5)
    assert all(loss.is_meta and loss.shape == () for loss in losses.values())


def test_attention_terms_by_hand():
    # Even logits give the background a quarter. The streams attend 0.2 and 0.6, so 0.4 together.
    attentions = torch.tensor([[[0.2, 0.6]]], requires_grad=True)
    outputs, mask = Outputs(torch.ones(1, 1, 8), torch.zeros(1, 1, 4), attentions), torch.tensor([[[True]]])
    terms = head(**VARIANTS['delu']).terms(outputs, mask, torch.tensor([[1.0, 0, 0]]), 0.0)
    guide = (0.35 + 0.55 + 0.15) / 3
    expected = dict(mil=2 * log(4), coactivity=0, mutual=0.16, sparsity=0.8 * 0.4, guide=0.4 * guide)
    expected.update(evidential=1.3 * 0.5 * log(3), curriculum=0.4 * guide)
    assert {name[5:]: value.item() for name, value in terms.items()} == pytest.approx(expected, rel=1e-4)
    terms['loss_mutual'].backward()
    assert attentions.grad.flatten().tolist() == pytest.approx([-0.4, 0.4])  # Each side's target is fixed.


def test_coactivity_by_hand():
    # Both videos show x, then y. On class 0 they attend alike, on class 1 oppositely, and class 2 is not shared.
    features, mask = torch.eye(2).expand(2, 2, 2), torch.ones(2, 2, 1, dtype=torch.bool)
    logits = 50 * torch.tensor([[[1.0, 1, 1], [0, 0, 0]], [[1, 0, 0], [0, 1, 1]]])
    tags = torch.tensor([[1.0, 1, 1], [1, 1, 0]])
    assert coactivity_loss(features, logits, mask, tags) == pytest.approx((0 + 1.5) / 2)
    assert coactivity_loss(features, logits, mask, torch.eye(3)[:2]) == 0


def test_evidential_losses_by_hand():
    # The concentrations are 2, 4 and 2, so the certainty is 5/8, and the two tags share 2 as 4/3 and 2/3.
    tags = torch.tensor([[1.0, 1, 0], [0, 0, 0]])
    found = evidential_log_loss(torch.tensor([[0, log(3), 0]] * 2), tags)
    assert found.tolist() == pytest.approx([5 / 8 * (4 / 3 * log(4) + 2 / 3 * log(2)), 0])
    found = evidential_squared_loss(torch.tensor([[1.0, 0, -5]]), tags[:1])
    assert found.item() == pytest.approx(0.5**2 + 0.75**2 + 0.25**2)


@pytest.mark.parametrize(('progress', 'slope'), [(0, 1), (0.5, 0), (1, -1)])
def test_the_curriculum_turns_round(progress, slope):
    # From the most certain on, the snippets are 1, 2 and 0. The fourth is padding.
    logits, mask = torch.tensor([0, exp(1), 1, 9]).view(1, 4, 1), (torch.arange(4) < 3).view(1, 4, 1)
    expected = [1 + 0.7 * tanh(slope * place) for place in (0, 2 / 3, -2 / 3)]
    assert curriculum(logits, mask, progress, 0.7).flatten()[:3].tolist() == pytest.approx(expected)


@given(st.integers(1, 3), st.integers(1, 14))
def test_winograd_is_the_convolution(videos, length):
    torch.manual_seed(0)
    x, weight = torch.randn(videos, length, 5, requires_grad=True), torch.randn(4, 5, 1, 3, requires_grad=True)
    outputs = winograd(x, weight), convolve(x, weight, None)
    found, expected = ([y, *torch.autograd.grad(y.sin().sum(), (x, weight))] for y in outputs)
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(streams=(1024, 1024)), r'\[1024, 1024\], but the features have 7'),
        (dict(streams=(1, 2, 4)), 'two widths'),
        (dict(smoothing=12), 'odd'),
        (dict(evidential_loss='mse'), 'squared'),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(UserError, match=message):
        head(type='DELUHead', **options)
