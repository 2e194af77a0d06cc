"""What a detector's scores mean, judged by tags alone: a class's best score in a video should say whether it occurs.

The model that is judged is not the final one, and scores differ in scale. So each is taken as a share of what its own
model typically gives to a tagged training video. Scores and tags are (N videos, C classes).
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from ..formats.results import Results
from ..segments import Calibration, Segments, ShortList
from ..segments.events import cut_off
from .events import best_scores

# What is assumed before any held-out video is seen, as normal priors: the mean and the spread.
LOG_MIDPOINT = np.log(0.55), 0.3
LOG_STEEPNESS = np.log(5), 0.5
CLASS_SHIFT = 0.5  # The spread of a class's own log-odds round those of all.
BORROWED = 5  # A class's typical score counts that of all classes as this many videos of its own.
FAINTEST = 0.02
LISTED = 0.35  # F1 is highest where events are listed from a probability of about half of it.
COMMONEST = 0.8  # Beyond this share, too few videos lack a tag to say how often its events are false.
HIGHEST = 0.85  # Of a class's typical score. With a higher threshold, most of its actions would go unlisted.
# By the share of a class's events that are cut off, the weight of such a one.
AT_EDGE = [0.1, 0.3], [0.7, 1]


def typical_scores(scores: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """(C,) the median score of each class where it is tagged."""
    overall, counts = np.median(scores[tags]), tags.sum(0)
    own = np.ma.median(np.ma.array(scores, mask=~tags), axis=0).filled(0)
    return ((counts * own + BORROWED * overall) / (counts + BORROWED)).clip(1e-6)


def shortest_lengths(events: Segments) -> dict[str, float]:
    """Half the length that nine in ten of each class's events reach. A file's edge leaves such ends of an action."""
    return {label: float(np.quantile(own.lengths, 0.1, method='lower')) / 2 for label, own in events.by_label()}


def edge_weights(videos: Iterable[tuple[Segments, float]]) -> dict[str, float]:
    """From each video's events and duration. A detector that has seldom seen a class cut off takes whatever comes
    before or after the action for the rest of one."""
    events, cut = Counter[str](), Counter[str]()
    for found, duration in videos:
        events.update(found.labels.tolist())
        cut.update(found.labels[cut_off(found, duration)].tolist())
    return {label: float(np.interp(cut[label] / count, *AT_EDGE)) for label, count in events.items()}


@dataclass(frozen=True)
class TagCurves:
    """For each class, the probability of its tag as a logistic function of the log of a score's share.

    Attributes:
        midpoints: (C,) the shares at which it is one half.
    """

    midpoints: np.ndarray
    steepness: float

    @classmethod
    def fit(cls, shares: np.ndarray, tags: np.ndarray) -> TagCurves:
        """All classes share one curve, from which each strays only as far as its own videos show."""
        x, signs = np.log(shares.clip(FAINTEST)), np.where(tags, 1, -1)
        means = np.array([LOG_MIDPOINT[0], LOG_STEEPNESS[0], *np.zeros(tags.shape[1])])
        spreads = np.array([LOG_MIDPOINT[1], LOG_STEEPNESS[1], *np.full(tags.shape[1], CLASS_SHIFT)])

        def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
            common, strays = np.exp(w[1]) * (x - w[0]), (w - means) / spreads
            slopes = -signs * expit(-signs * (common + w[2:]))
            gradient = np.array([-np.exp(w[1]) * slopes.sum(), (slopes * common).sum(), *slopes.sum(0)])
            return strays @ strays / 2 - log_expit(signs * (common + w[2:])).sum(), gradient + strays / spreads

        w = minimize(loss, means, jac=True, method='L-BFGS-B', bounds=np.c_[means - 6 * spreads, means + 6 * spreads]).x
        return cls(np.exp(w[0] - w[2:] / np.exp(w[1])), float(np.exp(w[1])))

    def probabilities(self, shares: np.ndarray) -> np.ndarray:
        return Calibration(1, self.steepness).probability(shares / self.midpoints)

    def for_model(self, typical: np.ndarray, tagged: np.ndarray) -> tuple[Calibration, np.ndarray]:
        """The calibration of a model with those ``typical`` scores, and (C,) its thresholds on calibrated scores.

        False events occur in the ``tagged`` (C,) share of the videos too, where the tag makes them look right. So the
        odds of an event are those of its tag times ``1 - tagged``, less ``tagged``.
        """
        tagged = tagged.clip(max=COMMONEST)
        odds = (LISTED / (1 - LISTED) + tagged) / (1 - tagged)
        calibration = Calibration(float(np.median(self.midpoints * typical)), self.steepness)
        shares = (self.midpoints * odds ** (1 / self.steepness)).clip(max=HIGHEST)
        return calibration, calibration.probability(shares * typical)


@dataclass(frozen=True)
class Trial:
    """What one model finds in the training videos, uncalibrated and not told their tags.

    Attributes:
        tags, durations: by video, like ``found``.
        held_out: the videos that it did not learn from.
    """

    classes: Sequence[str]
    tags: Mapping[str, Collection[str]]
    durations: Mapping[str, float]
    found: Results
    held_out: Collection[str] = ()

    @cached_property
    def tagged(self) -> np.ndarray:
        return np.array([[name in tags for name in self.classes] for tags in self.tags.values()])

    @cached_property
    def held(self) -> np.ndarray:
        return np.isin([*self.tags], [*self.held_out])

    @cached_property
    def scores(self) -> np.ndarray:
        return best_scores([self.found[video] for video in self.tags], self.classes)

    @cached_property
    def typical(self) -> np.ndarray:
        return typical_scores(self.scores[~self.held], self.tagged[~self.held])

    @property
    def shares(self) -> np.ndarray:
        return self.scores / self.typical

    def curves(self) -> TagCurves:
        return TagCurves.fit(self.shares[self.held], self.tagged[self.held])

    def events(self, video: str, calibration: Calibration, short_list: ShortList) -> Segments:
        return short_list(calibration(self.found[video], self.durations[video]))

    def rules(self, curves: TagCurves, exclusive: bool) -> tuple[Calibration, ShortList]:
        """For this model. What an event is like is taken from the tagged classes of the videos that it learned from."""
        calibration, thresholds = curves.for_model(self.typical, self.tagged.mean(0))
        first = ShortList(dict(zip(self.classes, thresholds.tolist(), strict=True)))
        seen = [video for video in self.tags if video not in self.held_out]
        events = [self.events(video, calibration, first).with_labels(self.tags[video]) for video in seen]
        at_edge = edge_weights(zip(events, (self.durations[video] for video in seen), strict=True))
        shortest = shortest_lengths(Segments.join(events))
        return replace(calibration, at_edge=at_edge), replace(first, shortest=shortest, exclusive=exclusive)
