import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from torch.utils._python_dispatch import TorchDispatchMode

from pseudoformer_mm.errors import UserError
from pseudoformer_mm.models.encoders.transformer import TransformerEncoder, local_attention
from pseudoformer_mm.segments import Segments


def mask_of(lengths, padded):
    return (torch.arange(padded) < torch.tensor(lengths)[:, None])[..., None]


def encoder():
    torch.manual_seed(0)
    built = TransformerEncoder(5, channels=8, heads=2, window=5, num_levels=2, stem_blocks=1).eval()
    for parameter in built.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    return built


@given(st.lists(st.integers(1, 100), min_size=1, max_size=3), st.sampled_from([1, 3, 19, 71]), st.integers(0, 40))
def test_local_attention_is_dense_attention_within_a_band(lengths, window, padding):
    torch.manual_seed(0)
    padded = max(lengths) + padding
    parts = torch.randn(3, len(lengths), padded, 6)
    found = local_attention(*parts, mask_of(lengths, padded), heads=2, window=window)
    assert found.isfinite().all()
    for video, length in enumerate(lengths):
        query, key, value = parts[:, video, :length].unflatten(2, (2, 3))
        far = (torch.arange(length)[:, None] - torch.arange(length)).abs() > window // 2
        scores = (torch.einsum('qhc,khc->hqk', query, key) / 3**0.5).masked_fill(far, -torch.inf)
        expected = torch.einsum('hqk,khc->qhc', scores.softmax(2), value).flatten(1)
        torch.testing.assert_close(found[video, :length], expected)


def test_memory_is_linear_in_length():
    class Elements(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            result = func(*args, **kwargs or {})
            self.count += sum(x.numel() for x in torch.utils._pytree.tree_leaves(result) if torch.is_tensor(x))
            return result

    def elements(length):
        x = torch.zeros(1, length, 4)
        with Elements() as made:
            local_attention(x, x, x, mask_of([length], length), heads=1, window=19)
        return made.count

    assert 0 < elements(3200) <= 10 * elements(320)


@pytest.mark.parametrize('length', [1, 2, 33, 64])
def test_padding_changes_no_level(length):
    model, mask = encoder(), mask_of([length, 70], 72)
    x = torch.randn(2, 72, 5) * mask
    for (alone, _), (padded, real) in zip(model(x[:1, :length], mask[:1, :length]), model(x, mask), strict=True):
        torch.testing.assert_close(padded[0, real[0, :, 0]], alone[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize('precision', ['fp32', 'bf16'])
@pytest.mark.parametrize('head', ['RegressionHead', 'TridentHead'])
@pytest.mark.parametrize('kind', ['TransformerEncoder', 'SGPEncoder'])
def test_either_encoder_trains_with_either_head(kind, head, precision):
    parts = dict(cls_head='ClassificationHead', reg_head=head, loss_cls='SigmoidFocalLoss', nms='SoftNMS')
    parts.update(loss_reg='TemporalDIoULoss', assigner='CenterAssigner')
    cfg = {name: dict(type=part) for name, part in parts.items()}
    cfg.update(encoder=dict(type=kind, channels=16, mlp_channels=16, num_levels=3), precision=precision)
    model = MODELS.build(dict(cfg, type='PseudoFormer', in_channels=5, num_classes=2))
    x, sample = torch.randn(1, 21, 5), ActionDataSample(gt_segments=Segments.of([(3, 9.5)], [1]), length=21)
    sum(model(x, [sample], mode='loss').values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    assert model.encoder.embed[0].conv.weight.grad.any()
    assert model(x)[1].dtype == torch.float32


@pytest.mark.parametrize(('options', 'message'), [(dict(heads=3), '3 heads'), (dict(window=4), 'odd')])
def test_bad_sizes_are_named(options, message):
    with pytest.raises(UserError, match=message):
        TransformerEncoder(5, channels=8, **options)


@pytest.mark.slow
def test_onnx_takes_any_length():
    runtime = pytest.importorskip('onnxruntime')
    model, dynamic = encoder(), {1: torch.export.Dim.DYNAMIC}
    example = torch.randn(1, 300, 5), mask_of([300], 300)
    program = torch.onnx.export(model, example, dynamo=True, dynamic_shapes=(dynamic, dynamic), verbose=False)
    session = runtime.InferenceSession(program.model_proto.SerializeToString())
    for length in (1, 32, 45, 517):
        x, mask = torch.randn(1, length, 5), mask_of([length], length)
        feed = {given.name: part.numpy() for given, part in zip(session.get_inputs(), (x, mask), strict=True)}
        found = session.run(None, feed)
        for ours, (expected, _) in zip(found[::2], model(x, mask), strict=True):
            np.testing.assert_allclose(ours, expected.detach(), atol=1e-4)
