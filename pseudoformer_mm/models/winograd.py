"""Wide three-tap convolutions at half the multiplications, by Winograd's F(4, 3) (Lavin and Gray, 2016)."""

import torch
import torch.nn.functional as F
from torch import Tensor

# Six inputs and three taps go to six points, are multiplied there, and come back as four outputs.
FROM_INPUTS = torch.tensor([
    [4.0, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
])  # fmt: skip
FROM_TAPS = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
TO_OUTPUTS = torch.tensor([[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
# With AVX-512 the convolution library can outrun matrix products by more than this saves. With AVX2 it is level with
# them, and three times slower for the weights' gradient.
PAYS_ON_THIS_CPU = torch.backends.cpu.get_cpu_capability() == 'AVX2'


def winograd(x: Tensor, weight: Tensor) -> Tensor:
    """(B, T, in) convolved with (out, in, 1, 3) and zero padding, on the CPU."""

    def transform(matrix: Tensor, stacks: Tensor) -> Tensor:
        return torch.bmm(matrix.to(stacks).expand(len(stacks), -1, -1), stacks)

    batch, length, channels = x.shape
    x = F.pad(x, (0, 0, 1, -length % 4 + 1))
    rows = torch.arange(batch * x.shape[1]).view(batch, -1).unfold(1, 6, 4)
    x = x.flatten(0, 1).index_select(0, rows.flatten()).view(-1, 6, channels)
    x = transform(FROM_INPUTS, x)  # Each step frees the last one's result.
    taps = transform(FROM_TAPS, weight.squeeze(2).transpose(1, 2))
    products = torch.stack(list(map(F.linear, x.unbind(1), taps.unbind(1), strict=True)), 1)
    return transform(TO_OUTPUTS, products).view(batch, -1, len(weight))[:, :length]


def winograd_pays(x: Tensor, weight: Tensor) -> bool:
    """Whether it is the faster way for a dense convolution of stride one: in eager float32, on large inputs."""
    suits = PAYS_ON_THIS_CPU and x.is_cpu and not (torch.is_autocast_enabled('cpu') or torch.compiler.is_compiling())
    return suits and weight.shape[-1] == 3 and min(*weight.shape[:2], x.shape[0] * x.shape[1]) >= 256
