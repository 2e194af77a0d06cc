"""The weak and the full branch, and their parts. Importing this registers them all."""

from mmaction.registry import TASK_UTILS

from ..compat import repair_mmaction
from ..segments import STRATEGIES, MultiThresholdProposals, RelativeProposals, SoftNMS, UncertaintyMask
from . import encoders, heads, losses, weak_heads
from .assignment import CenterAssigner
from .frames import FramePreprocessor
from .localizers import BaseLocalizer, PseudoFormer, WeakLocalizer
from .preprocessor import SnippetPreprocessor
from .weak_prior import WeakPrior

repair_mmaction()
# These know nothing of mm, so they cannot register themselves.
for part in (*STRATEGIES.values(), MultiThresholdProposals, RelativeProposals, SoftNMS, UncertaintyMask):
    TASK_UTILS.register_module(module=part)
