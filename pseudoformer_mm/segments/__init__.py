"""Pure array functions on stretches of time. Nothing here imports torch or an mm library."""

from .events import Calibration, ShortList
from .exported import Exported
from .fusion import STRATEGIES, BestFusion, Fusion, GaussFusion, HardFusion, SoftFusion, ThresholdFusion, TopKFusion
from .labeler import PseudoLabeler
from .nms import SoftNMS
from .proposals import MultiThresholdProposals, RelativeProposals
from .ricker import RickerFusion
from .segments import Segments, covered, intersection, iou
from .snippet_predictions import SnippetPredictions
from .time_grid import TimeGrid
from .times import Times
from .uncertainty import UncertaintyMask
