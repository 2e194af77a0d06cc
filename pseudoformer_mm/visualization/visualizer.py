"""Timelines as pictures, for mmengine's backends."""

import warnings
from collections.abc import Sequence

import numpy as np
from mmaction.registry import VISUALIZERS
from mmengine.dist import master_only
from mmengine.visualization import Visualizer

from .timeline import PALETTE, Curves, Timeline

SAMPLES = 1000


@VISUALIZERS.register_module()
class TimelineVisualizer(Visualizer):
    """Sends timelines to each of its ``vis_backends``."""

    @master_only
    def add_timeline(self, name: str, timeline: Timeline, classes: Sequence[str], step: int = 0) -> None:
        self.add_image(name, draw_timeline(timeline, classes), step)


def draw_timeline(timeline: Timeline, classes: Sequence[str]) -> np.ndarray:
    """(H, W, 3) RGB. The order of ``classes`` fixes their colours, as in the report."""
    # Every run loads this module through the registry, and few draw.
    from matplotlib import rc_context
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    names, rows = [*classes, *sorted(timeline.labels - set(classes))], timeline.rows
    colours = {name: PALETTE[names.index(name) % len(PALETTE)] for name in sorted(timeline.labels)}
    with rc_context({'text.parse_math': False, 'font.size': 9}), warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Glyph .* missing')
        legend_lines = -(-len(colours) // 6)
        figure = Figure((10, 0.8 + 0.45 * len(rows) + 0.2 * legend_lines), dpi=100, layout='constrained')
        axes = figure.add_subplot(title=timeline.name, xlabel='seconds', xlim=(0, timeline.duration))
        for floor, row in enumerate(reversed(rows)):
            if isinstance(row, Curves):
                for label, values in zip(row.labels, row.sampled(timeline.duration, SAMPLES), strict=True):
                    axes.plot(np.linspace(0, timeline.duration, SAMPLES), floor + 0.8 * values, color=colours[label])
                continue
            lanes, segments = row.lanes(), row.segments
            height, fills = 0.8 / (lanes.max(initial=0) + 1), [colours[label] for label in segments.labels.tolist()]
            axes.barh(floor + height * lanes, segments.lengths, height, segments.spans[:, 0], align='edge', color=fills)
            axes.broken_barh([(start, end - start) for start, end in row.bands], (floor, 0.8), color='k', alpha=0.2)
        axes.set_yticks(np.arange(len(rows)) + 0.4, [row.name for row in reversed(rows)])
        axes.set_ylim(-0.2, len(rows))
        axes.spines[['top', 'right']].set_visible(False)
        patches = [Patch(color=colour) for colour in colours.values()]
        figure.legend(patches, colours, loc='outside lower center', ncols=6, frameon=False)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3].copy()
