"""A trained detector as an ONNX graph."""

import json
import logging
import warnings
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import UserError
from ..formats.files import PathLike, write_bytes
from ..models import PseudoFormer
from ..pipeline.model_file import ModelFile
from ..segments import TimeGrid

OUTPUTS = ('segments', 'scores', 'labels')
CHECKED_LENGTHS = (1, 77)
TOLERANCE = 1e-4


class Candidates(nn.Module):
    """One video's raw features (T, D) to what NMS takes, best first: segments (N, 2), scores (N,) and labels (N,)."""

    def __init__(self, model: PseudoFormer, grid: TimeGrid) -> None:
        super().__init__()
        self.model, self.grid = model, grid

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        model, grid = self.model, self.grid
        inputs = model.data_preprocessor.normalize(features)[None]
        pyramid, logits = model(inputs, mode='tensor')
        mask = pyramid.mask[:, : inputs.shape[1]]
        count = torch.sym_min(model.candidate_count(features.shape[0]), sum(pyramid.sizes) * model.num_classes)
        best, pairs = torch.where(pyramid.mask, logits, -torch.inf).flatten().topk(count)
        spans, labels, scores = model.candidates(inputs, mask, pyramid, pairs, best.sigmoid())
        scores, order = scores.topk(count)
        # The grid's own methods work on arrays, which a graph cannot hold.
        segments = grid.offset + spans[order] / grid.rate
        duration = grid.duration(1) + (mask.sum() - 1) / grid.rate
        return segments.clamp(min=0).minimum(duration), scores, labels[order]


def check_onnx_installed() -> None:
    if missing := [name for name in ('onnx', 'onnxscript', 'onnxruntime') if not find_spec(name)]:
        raise UserError(f'Export needs the onnx extra. Run: pip install {" ".join(missing)}')


def export_onnx(
    model: PathLike, out: PathLike, snippets_per_second: float | None = None, fps: float | None = None
) -> dict[str, str]:
    """Write a ``model.pth`` as ONNX, once ONNX Runtime is seen to agree with torch. Returns the file's metadata.

    Segments are in seconds if the model or the last two arguments, which are ``Localizer``'s, fix a time grid.
    Otherwise they count snippets from the start of the first.
    """
    check_onnx_installed()
    file = ModelFile.read(model)
    detector = file.build(model, precision='fp32')
    if not isinstance(detector, PseudoFormer):
        raise UserError(f"{model} holds a {type(detector).__name__}, which cannot be exported. Give the full branch's.")
    if getattr(detector.data_preprocessor, 'fine_tune', False):
        raise UserError(f'{model} holds a fine-tuned backbone and takes frames, but the graph would take features.')
    if detector.weak_prior:
        raise UserError(f'{model} has a weak_prior, which a graph cannot hold. Train with model.weak_prior=None.')
    known = file.as_trained.grid(snippets_per_second, fps)
    if known and (rate := file.as_trained.new_rate(known)):
        raise UserError(
            f'{model} takes {rate:g} snippets a second, not {known.rate:g}, and the graph does not resample. '
            f'Export it with --snippets-per-second {rate:g}, and give it features at that rate.'
        )
    graph = Candidates(detector, known or TimeGrid.from_rate(1)).eval()
    settings = dict(
        classes=file.classes,
        channels=file.channels,
        unit='seconds' if known else 'snippets',
        grid=known and vars(known),
        min_score=detector.min_score,
        max_density=detector.max_density,
        nms=file.model['nms'],
        calibration=file.calibration or {},
        short_list=file.short_list or {},
    )
    metadata = {key: json.dumps(value) for key, value in settings.items()}
    try:
        content = trace(graph, metadata)
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition('\n')[0][:300]
        raise UserError(f'torch {torch.__version__} cannot export a module of {model}: {reason}') from error
    check(graph, content, model)
    write_bytes(out, content)
    return metadata


def example(model: PseudoFormer, length: int) -> Tensor:
    """Random features with the training set's mean and spread."""
    noise = torch.randn(length, model.in_channels, generator=torch.Generator().manual_seed(length))
    return model.data_preprocessor.mean + model.data_preprocessor.std * noise


def trace(graph: Candidates, metadata: dict[str, str]) -> bytes:
    from onnxscript import opset18 as op

    def remainder(self: Any, other: Any) -> Any:
        """Of whole numbers. The exporter's own fails on a divisor that depends on the length."""
        return op.Mod(self, other)

    # Long enough that no level has a size of one, which tracing would take for a constant.
    features = example(graph.model, 37 << graph.model.encoder.num_levels)
    logging.getLogger('torch.onnx').setLevel(logging.ERROR)  # It lists torchvision's operators as missing.
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter('ignore', FutureWarning)
        program = torch.onnx.export(
            graph,
            (features,),
            input_names=['features'],
            output_names=OUTPUTS,
            dynamic_shapes=[{0: 'snippets'}],
            dynamo=True,
            custom_translation_table={torch.ops.aten.remainder.Scalar: remainder},
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props.update(metadata)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths; they outweigh a small model.
    return program.model_proto.SerializeToString()


@torch.no_grad()
def check(graph: Candidates, content: bytes, source: PathLike) -> None:
    """A module that branches on the length is traced without complaint, and is then wrong at other lengths."""
    from onnxruntime import InferenceSession

    session = InferenceSession(content, providers=['CPUExecutionProvider'])
    for length in CHECKED_LENGTHS:
        features = example(graph.model, length)
        found, wanted = session.run(['scores'], dict(features=features.numpy()))[0], graph(features)[1].numpy()
        if found.shape != wanted.shape or not np.allclose(found, wanted, rtol=0, atol=TOLERANCE):
            raise UserError(
                f'The graph of {source} differs from torch on {length} snippets, so it was not written. '
                'A module of your own must not branch on the length.'
            )
