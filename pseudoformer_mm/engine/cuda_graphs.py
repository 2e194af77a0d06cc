"""Training from CUDA graphs. A GPU runs the encoder's small kernels several times faster than Python launches them."""

from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.cuda import CUDAGraph

from ..models import PseudoFormer
from ..models.pyramid import Pyramid

KNOWN_MODULES = ('torch.nn.', 'pseudoformer_mm.')


def recorded(model: PseudoFormer) -> nn.Module:
    return nn.ModuleList([model.encoder, model.cls_head])


def can_replay(model: Any) -> bool:
    """Not with a user's own modules, whose choices in Python a graph would fix, nor with frozen weights."""
    if not (isinstance(model, PseudoFormer) and model.normalizer.is_cuda):
        return False
    parts = recorded(model)
    known = all(type(module).__module__.startswith(KNOWN_MODULES) for module in (model, *parts.modules()))
    return known and all(weight.requires_grad for weight in parts.parameters())


class Recording(NamedTuple):
    """The two passes for one shape, and the tensors that they read and write."""

    forward: CUDAGraph
    backward: CUDAGraph
    inputs: list[Tensor]
    pyramid: Pyramid
    logits: Tensor
    output_gradients: list[Tensor]
    gradients: list[Tensor]


class Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recording: Recording, inputs: Tensor, mask: Tensor, *weights: Tensor) -> tuple[Tensor, ...]:
        ctx.recording = recording
        torch._foreach_copy_(recording.inputs, [inputs, mask])
        recording.forward.replay()
        return recording.pyramid.features.detach(), recording.logits.detach()

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        torch._foreach_copy_(ctx.recording.output_gradients, output_gradients)
        ctx.recording.backward.replay()
        return None, None, None, *torch._foreach_mul(ctx.recording.gradients, 1)  # Copies, which autograd may keep.


class Replayer:
    """Stands in for ``PseudoFormer.tensor``. In training, it records each shape once, and from then on replays it.

    All recordings share their memory, so each forward pass must have its backward pass before the next.
    ``torch.cuda.make_graphed_callables`` would fail beside the loader's thread that pins memory.
    """

    def __init__(self, model: PseudoFormer) -> None:
        # The twin has the same weights as other autograd leaves, which DDP has not tied to the default stream.
        leaves = {id(weight): nn.Parameter(weight.detach()) for weight in model.parameters()}
        self.model, self.twin = model, deepcopy(model, dict(leaves)).train()
        self.weights = list(recorded(model).parameters())
        self.leaves = [leaves[id(weight)] for weight in self.weights]
        self.gradients = [torch.empty_like(weight) for weight in self.weights]
        self.pool, self.stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        self.recordings: dict[torch.Size, Recording] = {}

    def __call__(self, inputs: Tensor, mask: Tensor) -> tuple[Pyramid, Tensor]:
        if not (self.model.training and torch.is_grad_enabled()) or inputs.requires_grad:
            return PseudoFormer.tensor(self.model, inputs, mask)
        if inputs.shape not in self.recordings:
            # A resumed run would differ if recording used up random numbers, and cached casts would go stale.
            with torch.random.fork_rng([inputs.device]), torch.autocast('cuda', enabled=False, cache_enabled=False):
                self.recordings[inputs.shape] = self._record(inputs.clone(), mask.clone())
        recording = self.recordings[inputs.shape]
        features, logits = Replay.apply(recording, inputs, mask, *self.weights)
        return recording.pyramid._replace(features=features), logits

    def _record(self, inputs: Tensor, mask: Tensor) -> Recording:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):  # The libraries set a shape up on its first run, which cannot be recorded.
            pyramid, logits = self.twin(inputs, mask=mask)
            output_gradients = [torch.zeros_like(pyramid.features), torch.zeros_like(logits)]
            self._backward(pyramid, logits, output_gradients)
        forward, backward = CUDAGraph(), CUDAGraph()
        with torch.cuda.graph(forward, self.pool, self.stream, capture_error_mode='thread_local'):
            pyramid, logits = self.twin(inputs, mask=mask)
        with torch.cuda.graph(backward, self.pool, self.stream, capture_error_mode='thread_local'):
            self._backward(pyramid, logits, output_gradients)
        return Recording(forward, backward, [inputs, mask], pyramid, logits, output_gradients, self.gradients)

    def _backward(self, pyramid: Pyramid, logits: Tensor, output_gradients: list[Tensor]) -> None:
        found = torch.autograd.grad([pyramid.features, logits], self.leaves, output_gradients)
        torch._foreach_copy_(self.gradients, found)
