"""Tracks as features that say what an animal does, wherever it is in the picture and however large."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import numpy as np
from numpy.linalg import norm

from ...errors import UserError, examples
from ...segments.resampling import bridged
from .tracks import Tracks
from .values import Features

HIDDEN = 'Hidden points of tracks are bridged'
MERGED = 'Tracks that never share a frame are taken for one animal'
MOMENT = 1 / 15  # Seconds over which speeds are taken. From frame to frame, jitter would grow with the frame rate.
MOST_PAIRED = 16  # Distances are taken between at most this many body parts.
type Channels = Iterator[tuple[str, np.ndarray]]


def pose_features(tracks: Tracks, fps: float, animals: Sequence[str] | None, parts: Sequence[str] | None) -> Features:
    """A row for each frame. By default of the file's only animal, and of all its body parts."""
    parts = list(parts or tracks.parts)
    if missing := [part for part in parts if part not in tracks.parts]:
        raise UserError(
            f'{tracks.path} lacks the body parts {examples(missing)}: it has {examples(tracks.parts, 30)}. Track all '
            'videos alike, or give `init` the --body-parts that they share.'
        )
    chosen = [points[:, list(map(tracks.parts.index, parts))] for points in _chosen(tracks, animals)]
    if any(np.isnan(points).all() for points in chosen):
        raise UserError(f'{tracks.path} never shows {examples(parts)}. Choose other --body-parts.')
    bodies = [Body(points, parts, fps) for points in chosen]
    channels = {f'{n}: {name}': row for n, body in enumerate(bodies, 1) for name, row in body.channels()}
    for (n, body), (m, other) in permutations(enumerate(bodies, 1), 2):
        channels |= {f'{n} to {m}: {name}': row for name, row in body.towards(other)}
    hidden = 1 - np.mean([body.seen for body in bodies])
    notes = {HIDDEN: f'{100 * hidden:.2g}%'} if hidden else {}
    if not animals and len(tracks.animals) > 1:
        notes[MERGED] = examples(tracks.animals, 3)
    return Features(
        np.stack(list(channels.values()), axis=1, dtype=np.float32),
        channels=tuple(channels),
        pose=dict(animals=animals and list(animals), body_parts=parts, fps=fps),
        notes=notes,
    )


def _chosen(tracks: Tracks, names: Sequence[str] | None) -> list[np.ndarray]:
    found = tracks.animals
    if names and found.keys() >= set(names):
        return [found[name] for name in names]
    if names and (len(names) > 1 or '' not in found):
        have = f'its animals are {examples(found, 10)}' if '' not in found else 'it has one animal'
        raise UserError(f'{tracks.path} does not show {" and ".join(names)}: {have}. Choose with --animal.')
    # A tracker that loses its only animal starts a new track when it finds it again.
    if np.sum([~np.isnan(points).all(axis=(1, 2)) for points in found.values()], axis=0).max() > 1:
        raise UserError(
            f'{tracks.path} has several animals: {examples(found, 10)}. Give --animal with the one whose actions '
            'count, or with several for what they do together. In a config, set data.features.animals.'
        )
    return [np.fmax.reduce(list(found.values()))]


class Body:
    """One animal. Its unit of length is its usual spread about its centre, and it faces its first body part."""

    def __init__(self, points: np.ndarray, parts: Sequence[str], fps: float) -> None:
        """``points`` is (T, parts, 2 or 3), with NaN where hidden."""
        self.parts, self.fps, self.seen = parts, fps, ~np.isnan(points[..., 0])
        points = bridged(points.reshape(len(points), -1)).reshape(points.shape)
        self.centre = np.nanmean(points, axis=1, keepdims=True)
        self.points = np.where(np.isnan(points), self.centre, points)  # A part that is never seen.
        spreads = np.sqrt(((self.points - self.centre) ** 2).sum(-1).mean(1))
        self.size = float(np.median(spreads[self.seen.any(axis=1)])) or 1.0
        self.shape = (self.points - self.centre) / self.size
        self.heading = np.arctan2(self.shape[:, :1, 1], self.shape[:, :1, 0])

    def channels(self) -> Channels:
        posture, motion = self._as_it_faces(self.shape), self._as_it_faces(self._change(self.centre) / self.size)
        facing = np.concatenate([np.cos(self.heading), np.sin(self.heading)], axis=1)
        speeds, own_speeds = (norm(self._change(each), axis=-1) for each in (self.points / self.size, posture))
        for at, part in enumerate(self.parts):
            yield from ((f'{part} {axis}', row) for axis, row in zip('xyz', posture[:, at].T, strict=False))
            yield f'{part} speed', np.log1p(speeds[:, at])
            yield f'{part} speed on the body', np.log1p(own_speeds[:, at])
            yield f'{part} seen', self.seen[:, at]
        for one, other in combinations(self._paired, 2):
            yield f'{self.parts[one]} to {self.parts[other]}', norm(self.shape[:, one] - self.shape[:, other], axis=-1)
        yield 'forward speed', np.arcsinh(motion[:, 0, 0])
        yield 'sideways speed', np.log1p(abs(motion[:, 0, 1]))
        yield 'turning speed', np.log1p(norm(self._change(facing), axis=-1))
        yield from zip(('facing x', 'facing y'), facing.T, strict=True)  # Seen from the side, it shows what is upright.

    def towards(self, other: Body) -> Channels:
        offset = self._as_it_faces(other.centre - self.centre)[:, 0] / self.size
        distance = norm(offset, axis=-1)
        yield 'distance', np.log1p(distance)
        yield 'ahead', offset[:, 0] / np.maximum(distance, 1e-6)
        yield 'parting speed', np.arcsinh(self._change(distance))
        for at in self._paired:
            reach = norm(other.points[:, at] - self.points[:, 0], axis=-1) / self.size
            yield f'{self.parts[0]} to {self.parts[at]}', np.log1p(reach)

    @property
    def _paired(self) -> list[int]:
        return np.linspace(0, len(self.parts) - 1, min(len(self.parts), MOST_PAIRED)).round().astype(int).tolist()

    def _as_it_faces(self, vectors: np.ndarray) -> np.ndarray:
        """(T, N, 2 or 3), turned so that x points ahead."""
        turned = (vectors[..., 0] + 1j * vectors[..., 1]) * np.exp(-1j * self.heading)
        return np.dstack([turned.real, turned.imag, vectors[..., 2:]])

    def _change(self, rows: np.ndarray) -> np.ndarray:
        """For each second, over the moment around each frame."""
        frames, lag = np.arange(len(rows)), max(round(MOMENT * self.fps), 1)
        before = (frames - lag // 2).clip(0, max(len(rows) - 1 - lag, 0))
        return (rows[np.minimum(before + lag, len(rows) - 1)] - rows[before]) * (self.fps / lag)
