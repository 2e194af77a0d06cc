"""Fixed operations on features (B, T, D) that are zero at padding, with their mask (B, T, 1)."""

import torch
import torch.nn.functional as F
from torch import Tensor

REFERENCES = 512


def local_mean(x: Tensor, mask: Tensor, window: int) -> Tensor:
    """The mean of the real snippets in an odd ``window`` round each; zero at padding."""

    def total(values: Tensor) -> Tensor:
        return F.avg_pool2d(values[:, None].permute(0, 3, 1, 2), (1, window), 1, (0, window // 2))[:, :, 0].mT

    return total(x) * (mask / total(mask.to(x.dtype)).clamp(min=1 / window))


def rarity(x: Tensor, mask: Tensor, bandwidth: float) -> Tensor:
    """(B, T, 1) one over the number of snippets in the same video that look alike, scaled to a mean of one.

    A long video is compared with ``REFERENCES`` evenly spaced snippets of itself, which keeps the cost linear.
    """
    lengths = mask.sum(1, keepdim=True)
    spacing = (lengths + REFERENCES - 1) // REFERENCES
    index = torch.arange(min(x.shape[1], REFERENCES), device=x.device)[:, None] * spacing
    references = x.gather(1, index.clamp(max=x.shape[1] - 1).expand(-1, -1, x.shape[2]))
    # The clamp avoids denormal numbers, on which the CPU crawls.
    alike = torch.cdist(x, references).square_().div_(-bandwidth * x.shape[2]).clamp_(min=-30).exp_()
    weights = mask / (alike @ ((index < lengths) * spacing).to(x.dtype)).clamp(min=1)
    return weights * lengths / weights.sum(1, keepdim=True)
