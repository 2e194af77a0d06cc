"""The stack of convolutions inside every head."""

from collections.abc import Sequence
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers import Conv, ConvNormReLU, bucket, in_float32
from ..pyramid import Pyramid


class Tower(nn.Module):
    """One layer for each kernel size, 1 or 3. The last is linear, and its output is float32."""

    def __init__(
        self, in_channels: int, channels: int | None, out_channels: int, kernels: Sequence[int], bias: float = 0.0
    ) -> None:
        super().__init__()
        widths = [in_channels] + [channels or in_channels] * (len(kernels) - 1)
        self.layers = nn.ModuleList(map(ConvNormReLU, widths, widths[1:], kernels, strict=False))
        self.out = Conv(widths[-1], out_channels, kernels[-1])
        nn.init.constant_(self.out.bias, bias)  # type: ignore[arg-type]
        self.reach = sum(kernel // 2 for kernel in kernels)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x, mask)
        return in_float32(self.out, x)

    def at(self, pyramid: Pyramid, anchors: Tensor, channels: Tensor | None = None) -> Tensor:
        """The outputs at some anchors, computed only there: most heads matter near a few anchors alone.

        Args:
            anchors: of any shape. Keep it on the host in training, so that the device is never waited for.
            channels: which output to take at each anchor, broadcast against ``anchors``. None takes all, on a new axis.
        """
        x, mask = pyramid.features.flatten(0, 1), pyramid.mask.flatten(0, 1)
        if not torch.compiler.is_exporting():  # A graph's shapes cannot depend on its data.
            rows, anchors = excerpt(anchors, self.reach, len(x))
            spare = bucket(len(rows) + 1, x.device) - len(rows)
            rows = F.pad(rows, (0, spare), value=len(x) - 1).to(x.device, non_blocking=True)  # The last row is a gap.
            x, mask = x.index_select(0, rows), mask.index_select(0, rows)
        outputs = self(x[None], mask[None])[0]
        if channels is None:
            anchors, channels = anchors[..., None], torch.arange(outputs.shape[1], device=anchors.device)
        index = (anchors * outputs.shape[1] + channels).to(x.device, non_blocking=True)
        return outputs.flatten().index_select(0, index.flatten()).view(index.shape)


def excerpt(anchors: Tensor, reach: int, total: int) -> tuple[Tensor, Tensor]:
    """The rows within ``reach`` of ``anchors``, in order, and where the anchors lie among them."""
    wanted = torch.zeros(total, dtype=torch.bool, device=anchors.device).index_fill_(0, anchors.flatten(), True)
    needed = reduce(torch.logical_or, F.pad(wanted, (reach, reach)).unfold(0, total, 1))
    return needed.nonzero()[:, 0], needed.cumsum(0)[anchors] - 1
