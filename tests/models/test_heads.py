"""The heads and the losses, against hand-worked values and dense oracles."""

from math import exp, log

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from pseudoformer_mm.models.heads import AttentionHead, TridentHead
from pseudoformer_mm.models.heads.tower import Tower
from pseudoformer_mm.models.losses import SigmoidFocalLoss, TemporalDIoULoss
from pseudoformer_mm.models.pyramid import Pyramid
from pseudoformer_mm.models.weak_heads.mil import mil_loss, topk_mean

LENGTHS = ((12, 6, 3), (7, 4, 2))  # Of each level, in two videos.


@pytest.fixture
def levels():
    torch.manual_seed(0)
    masks = [(torch.arange(max(real)) < torch.tensor(real)[:, None])[..., None] for real in zip(*LENGTHS, strict=True)]
    return [(torch.randn(*mask.shape[:2], 4, requires_grad=True), mask) for mask in masks]


def randomised(module):
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return module


def constant(tower, outputs):
    with torch.no_grad():
        tower.out.weight.zero_()
        tower.out.bias.copy_(torch.as_tensor(outputs))


def test_focal_loss():
    loss = SigmoidFocalLoss()(torch.tensor([0, 0, log(3), log(3)]), torch.tensor([1.0, 0, 1, 0]))
    expected = [0.25 / 4 * log(2), 0.75 / 4 * log(2), 0.25 / 16 * log(4 / 3), 0.75 * 9 / 16 * log(4)]
    assert loss.tolist() == pytest.approx(expected, rel=1e-5)


def test_focal_loss_is_finite_for_huge_logits():
    logits = torch.tensor([-200.0, 200.0], requires_grad=True)
    loss = SigmoidFocalLoss()(logits, torch.tensor([1.0, 0]))
    loss.sum().backward()
    assert loss.tolist() == [50, 150] and logits.grad.tolist() == [-0.25, 0.75]


def test_diou_loss():
    # [-1, 3] against [-2, 2] share 3 of 5, and their centres are 1 apart. An empty span at 0 is 1 from that of [-1, 3].
    loss = TemporalDIoULoss()(torch.tensor([[1.0, 3], [2, 2], [0, 0]]), torch.tensor([[2.0, 2], [2, 2], [1, 3]]))
    assert loss.tolist() == pytest.approx([2 / 5 + 1 / 25, 0, 1 + 1 / 16])


@pytest.mark.parametrize(
    ('options', 'expected'),
    [
        (dict(), 0.2 * (0.875 * log(2) + 0.125 * log(4) + log(4)) / 2),
        (dict(threshold=0.875, loss_weight=1), log(4)),  # An attention that only equals the threshold does not pass.
        (dict(sure_background=True), 0.2 * (0.875 * log(2) + 0.125 * log(4) + 2 * log(4)) / 3),
        (dict(threshold=1), 0),
    ],
)
def test_attention_loss_counts_the_sure_snippets(levels, options, expected):
    head = AttentionHead(4, 2, **options)
    constant(head.tower, [log(2), 0, 0])  # The probabilities are 1/2, 1/4 and 1/4.
    z = [np.float32([[0.875, 0, 0.125], [0.5, 0, 0.5]]), np.float32([[0, 0, 1], [0, 1, 0]])]
    loss = head.loss(Pyramid.of(levels), z)
    loss.backward()
    assert loss.item() == pytest.approx(expected, rel=1e-5)
    assert all(parameter.grad is not None for parameter in head.parameters())  # Several processes need that.


def test_attention_loss_reads_each_videos_own_snippets(levels):
    head, z = randomised(AttentionHead(4, 2, loss_weight=1)), np.float32([[0, 0, 1]] * 6 + [[0, 1, 0]])
    alone = head.tower(levels[0][0][1:, :7], levels[0][1][1:, :7]).log_softmax(2)
    assert_close(head.loss(Pyramid.of(levels), [z[:3], z]), -alone[0, 6, 1])


@pytest.mark.parametrize('kernels', [[1], [3], [3, 3, 3], [3, 1, 1, 1]])
@pytest.mark.parametrize('anchors', [[0], [11, 13, 22, 22, 24, 30, 45], list(range(48))])
def test_tower_at_some_anchors_equals_the_dense_tower(levels, kernels, anchors):
    tower, pyramid = randomised(Tower(4, 6, 3, kernels)), Pyramid.of(levels)
    anchors = torch.tensor(anchors)[pyramid.mask.flatten()[anchors]]
    sparse, dense = tower.at(pyramid, anchors), tower(pyramid.features, pyramid.mask).flatten(0, 1)[anchors]
    assert_close(sparse, dense)
    assert_close(tower.at(pyramid, anchors, anchors % 3), dense[range(len(anchors)), anchors % 3])
    inputs, weights = [*tower.parameters(), *(x for x, _ in levels)], torch.randn_like(dense)
    gradients = [torch.autograd.grad(outputs, inputs, weights, retain_graph=True) for outputs in (sparse, dense)]
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_trident_takes_the_expectation_of_its_bins(levels):
    head = TridentHead(4, 1, 3, num_bins=2)
    constant(head.tower, [log(2), 0, 0, 0, 0, log(6)])  # The start's bins run from the farthest, the end's outwards.
    constant(head.start, [1.0])
    constant(head.end, [0.0])
    offsets = head(Pyramid.of(levels), torch.tensor([5, 0]), torch.tensor([0, 0]))
    # At the first snippet, the start logit is 1 there and 0 before the video.
    assert offsets.flatten().tolist() == pytest.approx([5 / 4, 13 / 8, 5 / (exp(1) + 3), 13 / 8])


def test_trident_equals_each_level_of_each_video_worked_alone(levels):
    head, pyramid, bins = randomised(TridentHead(4, 3, 3, num_bins=4)), Pyramid.of(levels), torch.arange(5.0)
    expected = []
    for video, lengths in enumerate(LENGTHS):
        for level, length in enumerate(lengths):
            x, mask = (part[video : video + 1, :length] for part in levels[level])
            left, right = (head.tower(x, mask)[0] * head.level_scales[level]).relu().chunk(2, 1)
            starts = F.pad(head.start(x, mask)[0, :, 1], (4, 0)).unfold(0, 5, 1)
            ends = F.pad(head.end(x, mask)[0, :, 1], (0, 4)).unfold(0, 5, 1)
            expected.append(
                torch.stack([(starts + left).softmax(1) @ bins.flip(0), (ends + right).softmax(1) @ bins], 1)
            )
    anchors = pyramid.mask.flatten().nonzero()[:, 0]
    assert_close(head(pyramid, anchors, torch.ones_like(anchors)), torch.cat(expected))


def test_top_k_follows_each_videos_own_length():
    x = torch.tensor([[1.0, 5, 3, 0, 2, 4], [-1, -3, -2, 9, 9, 9], [-7, 9, 9, 9, 9, 9]])[..., None]
    mask = (torch.arange(6) < torch.tensor([6, 3, 1])[:, None])[..., None]
    assert topk_mean(x, mask, 2).flatten().tolist() == [4, -1, -7]


def test_multiple_instance_loss():
    logits, tags = torch.tensor([[log(2), 0, 0]]), torch.tensor([[1.0, 0]])
    assert mil_loss(logits, tags, background=False).item() == pytest.approx(log(2), rel=1e-3)
    assert mil_loss(logits, tags, background=True).item() == pytest.approx((log(2) + log(4)) / 2, rel=1e-3)
