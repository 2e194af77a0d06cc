"""Give our model and the authors' the same seeded weights and unpadded input, and compare what they compute.

It runs the code in CHECKOUT, on the CPU and in float32, with dropout and input noise off. Our side is built from the
shipped configs. A difference is |ours - theirs| / max(1, |theirs|) at the worst element; that of the gradients is the
norm of their difference over the norm of theirs. The exit status is 1 if an output or a loss passes the tolerance.
Gradients get a hundred times as much, since they jump where rounding tips a ReLU or a maximum.
"""

import argparse
import json
import sys
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine import Config
from terminaltables import AsciiTable
from torch import Tensor, nn

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

from pseudoformer_mm.errors import UserError  # noqa: E402
from pseudoformer_mm.segments import Segments, TimeGrid  # noqa: E402
from tools.peers import build_delu, build_detector, copy_weights, gradients  # noqa: E402

WIDTH, FPS = 2048, 30
RECORDED = 200  # Numbers of each output.
# As shares of the video: one span under two classes, an exact duplicate, a nested span, both edges, and every level.
SPANS = [(0.101, 0.132), (0.101, 0.132), (0.2, 0.207), (0.2, 0.207), (0.31, 0.72), (0.48, 0.55), (0.0, 0.017)]
SPANS += [(0.74, 0.87), (0.955, 0.998)]
LABELS = [4, 7, 2, 2, 0, 11, 19, 7, 3]
EVERY_CANDIDATE = dict(nms_method='none', pre_nms_thresh=-1, pre_nms_topk=10**9, duration_thresh=-1)

# A model, and what it computed. Its 'losses' are the weighted terms, which add up to what it minimises.
type Run = tuple[nn.Module, dict[str, Tensor]]


def uniform(seed: int, name: str, *shape: int) -> Tensor:
    """Numbers in [-1, 1) that depend on the seed and the name alone. torch's own can change with its version."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    return torch.from_numpy(2 * rng.random(shape, dtype=np.float32) - 1)


@dataclass
class Case:
    """A shipped config, and the peer's config or script that it follows. Either can be changed by dotted keys."""

    config: str
    source: str
    num_classes: int
    length: int
    our_changes: dict[str, Any] = field(default_factory=dict)
    their_changes: dict[str, Any] = field(default_factory=dict)
    seed: int = 0

    def settings(self) -> dict[str, Any]:
        cfg = Config.fromfile(str(ROOT / 'configs' / f'{self.config}.py'))
        cfg.merge_from_dict(self.our_changes)
        return cfg.to_dict()

    @torch.no_grad()
    def build(self, config: dict[str, Any]) -> Any:
        """Our model, with weights such that every bias, scale and depthwise kernel counts."""
        model = MODELS.build(dict(config, in_channels=WIDTH, num_classes=self.num_classes, precision='fp32'))
        for name, parameter in model.named_parameters():
            values = uniform(self.seed, name, *parameter.shape)
            if parameter.ndim > 1:
                parameter.copy_(values / parameter[0].numel() ** 0.5)
            else:  # Biases and scales start as constants.
                parameter.add_(values / 2)
        return model.eval()


class DetectorCase(Case):
    """Every anchor's logits and its segment in seconds for every class, and the losses of a batch of two."""

    def batch(self) -> tuple[Tensor, list[Segments]]:
        nothing = Segments.of(np.empty((0, 2)), np.empty(0, dtype=int))
        truths = [Segments.of(np.array(SPANS) * self.length, LABELS), nothing]
        return uniform(self.seed, 'features', 2, self.length, WIDTH), truths

    def ours(self) -> Run:
        cfg, (features, truths) = self.settings(), self.batch()
        model = self.build(cfg['model'])
        grid = TimeGrid.from_frames(FPS, *(cfg['data']['features'][key] for key in ('stride', 'window')))
        with torch.no_grad():
            pyramid, logits = model(features[:1])
            real = pyramid.mask[0, :, 0]
            pairs = torch.arange(logits.numel()).view(logits[0].shape)[real].flatten()
            seconds = grid.to_seconds(model.spans(pyramid, pairs)).clip(0, grid.duration(self.length))
        samples = [ActionDataSample(gt_segments=truth, length=self.length) for truth in truths]
        terms = model(features, samples, mode='loss')
        losses = torch.stack([terms['loss_cls'], terms['loss_reg']])
        return model, dict(logits=logits[0, real], segments=torch.as_tensor(seconds), losses=losses)

    def theirs(self, checkout: Path, ours: nn.Module) -> Run:
        sizes = {'model.num_classes': self.num_classes, 'model.input_dim': WIDTH, 'model.max_seq_len': self.length}
        changes = sizes | {f'test_cfg.{key}': value for key, value in EVERY_CANDIDATE.items()} | self.their_changes
        peer, (features, truths) = build_detector(checkout, config=self.source, changes=changes), self.batch()
        model = peer.model.eval()
        copy_weights(ours, model)

        levels: list[Tensor] = []
        keep_logits = model.cls_head.register_forward_hook(lambda _, __, out: levels.extend(x[0].T for x in out))
        with keep_logits, torch.no_grad():
            (found,) = model([peer.video(features[0], fps=FPS)])
        # They list each level's candidates by score. This puts them back in order of anchor and class.
        listed = found['segments'].split([level.numel() for level in levels])
        places = (level.sigmoid().flatten().sort(descending=True).indices.argsort() for level in levels)
        segments = torch.cat([level[place] for level, place in zip(listed, places, strict=True)])

        model.training, model.input_noise = True, 0  # Its layers stay in evaluation mode.
        terms = model([peer.video(x, truth.spans, truth.labels) for x, truth in zip(features, truths, strict=True)])
        losses = torch.stack([terms['cls_loss'], terms['final_loss'] - terms['cls_loss']])
        return model, dict(logits=torch.cat(levels), segments=segments, losses=losses)


class DeluCase(Case):
    """The logits, the three attentions and the losses of a batch of ten, a fifth of the way through training."""

    TERMS = dict(mil='mil', coactivity='loss_supp_contrastive', mutual='mutual_loss', sparsity='norm_loss')
    TERMS.update(guide='guide_loss', evidential='edl_loss', curriculum='uct_guide_loss')

    def batch(self) -> tuple[Tensor, Tensor]:
        tags = torch.eye(self.num_classes)[[0, 0, 1, 1, 2, 2, 3, 4, 5, 6]]
        tags[[0, 1, 2, 9], 7] = 1
        # Large, so that the attention varies enough for every loss to depend on it.
        return 30 * uniform(self.seed, 'features', 10, self.length, WIDTH), tags

    def ours(self) -> Run:
        model, (features, tags) = self.build(self.settings()['weak']['model']), self.batch()
        mask = torch.ones(*features.shape[:2], 1, dtype=torch.bool)
        with torch.no_grad():
            outputs = model.head(features, mask)
        attention = torch.cat([outputs.attention, outputs.attentions], 2)
        terms = model.head.loss(features, mask, tags, 0.2)
        losses = torch.stack([terms[f'loss_{name}'] for name in self.TERMS])
        return model, dict(logits=outputs.logits, attention=attention, losses=losses)

    def theirs(self, checkout: Path, ours: nn.Module) -> Run:
        peer, (features, tags) = build_delu(checkout, script=self.source, num_class=self.num_classes), self.batch()
        copy_weights(ours, peer.model.eval())
        with torch.no_grad():
            outputs = peer.model(features)
        attention = torch.cat([outputs[name] for name in ('attn', 'v_atn', 'f_atn')], 2)
        terms = peer.losses(features, tags, peer.options.max_iter // 5)
        terms['mil'] = terms['loss_mil_orig'] + terms['loss_mil_supp']
        losses = torch.stack([terms[name] for name in self.TERMS.values()])
        torch.testing.assert_close(losses.sum(), terms['total_loss'], msg='DELU has a term that is not compared.')
        return peer.model, dict(logits=outputs['cas'], attention=attention, losses=losses)


# 576 snippets are the fewest that ActionFormer takes unpadded on THUMOS14.
CASES: dict[str, dict[str, DetectorCase | DeluCase]] = {
    'tridet': {
        'THUMOS14': DetectorCase('supervised/tridet_thumos14', 'thumos_i3d', 20, 576),
        'THUMOS14, plain offsets': DetectorCase(
            'supervised/tridet_thumos14',
            'thumos_i3d',
            20,
            576,
            our_changes={'model.reg_head': dict(_delete_=True, type='RegressionHead'), 'model.iou_power': 0},
            their_changes={'model.use_trident_head': False},
        ),
        'ActivityNet': DetectorCase('supervised/tridet_activitynet', 'anet_tsp', 200, 768),
    },
    'actionformer': {
        'THUMOS14': DetectorCase('supervised/actionformer_thumos14', 'thumos_i3d', 20, 576),
        'ActivityNet': DetectorCase('supervised/actionformer_activitynet', 'anet_i3d', 200, 768),
    },
    'delu': {
        'THUMOS14': DeluCase('weak/delu_thumos14', 'thumos', 20, 45),
        'ActivityNet': DeluCase('weak/delu_activitynet', 'activitynet', 200, 45),
    },
}


def sample(output: Tensor) -> list[float]:
    """At most ``RECORDED`` of its numbers, spread evenly from the first to the last, to seven digits."""
    places = np.linspace(0, output.numel() - 1, min(output.numel(), RECORDED)).astype(int)
    return [float(f'{value:.7g}') for value in output.flatten()[places].tolist()]


def difference(ours: Any, theirs: Any) -> float:
    ours, theirs = (torch.as_tensor(side, dtype=torch.double).detach() for side in (ours, theirs))
    if ours.shape != theirs.shape:
        raise ValueError(f'Ours has the shape {ours.shape}, and theirs {theirs.shape}.')
    return float(((ours - theirs).abs() / theirs.abs().clamp(min=1)).max())


def compare(case: DetectorCase | DeluCase, checkout: Path) -> tuple[dict[str, float], dict[str, list[float]]]:
    """The difference in each output and in the gradients, and a sample of each of the peer's outputs."""
    ours, found = case.ours()
    theirs, expected = case.theirs(checkout, ours)
    differences = {name: difference(found[name], values) for name, values in expected.items()}
    (found['losses'].sum() + expected['losses'].sum()).backward()
    own, wanted = gradients(ours, theirs)
    differences['gradients'] = float((own - wanted).norm() / wanted.norm())
    return differences, {name: sample(values) for name, values in expected.items()}


def agrees(differences: dict[str, float], tolerance: float) -> bool:
    return all(value <= tolerance * (100 if name == 'gradients' else 1) for name, value in differences.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('peer', choices=CASES)
    parser.add_argument('checkout', type=Path, help="the top folder of the peer's repository")
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument('--tolerance', type=float, default=1e-4)
    parser.add_argument('--record', type=Path, metavar='FILE', help="write a sample of the peer's outputs, as JSON")
    args = parser.parse_args()
    results, samples = {}, {}
    for name, case in CASES[args.peer].items():
        results[name], samples[name] = compare(replace(case, seed=args.seed), args.checkout)
    if args.record:
        args.record.write_text(json.dumps(dict(seed=args.seed, outputs=samples)) + '\n')
    rows = [[name, *(f'{value:.1e}' for value in found.values())] for name, found in results.items()]
    print(AsciiTable([[args.peer, *results['THUMOS14']], *rows]).table)
    agree = all(agrees(found, args.tolerance) for found in results.values())
    print(f'The models {"agree" if agree else "differ"} at a tolerance of {args.tolerance:g}.')
    return 0 if agree else 1


if __name__ == '__main__':
    try:
        sys.exit(main())
    except UserError as error:
        sys.exit(f'error: {error}')
