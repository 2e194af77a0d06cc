"""Batch samplers. They read a data set through ``get_data_info``, so they serve mmengine's wrappers too."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import count, islice
from typing import Any

import numpy as np
from mmaction.registry import DATA_SAMPLERS

from .dataset import Draw, features_of, infos


class SeededBatchSampler(ABC):
    """Groups one process's share of the videos into batches, and seeds each draw, by the seed and the epoch alone."""

    def __init__(self, sampler: Any, batch_size: int) -> None:
        self.sampler, self.batch_size = sampler, batch_size

    @abstractmethod
    def batches(self, videos: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """``len(self)`` batches, from the shuffled indices ``videos``."""

    def __len__(self) -> int:
        return -(-len(self.sampler) // self.batch_size)

    def __iter__(self) -> Iterator[list[Draw]]:
        indices = iter(self.sampler)
        for epoch in count(getattr(self.sampler, 'epoch', 0)):  # An InfiniteSampler gives one pass after another.
            if not len(videos := np.fromiter(islice(indices, len(self.sampler)), int)):
                return
            rng = np.random.default_rng([self.sampler.seed, epoch, self.sampler.rank])
            for batch in self.batches(videos, rng):
                yield list(map(Draw, batch.tolist(), rng.integers(2**63, size=len(batch)).tolist(), strict=True))


@DATA_SAMPLERS.register_module()
class LengthBucketBatchSampler(SeededBatchSampler):
    """Batches videos of like length, so that little is padding.

    Args:
        pool: lengths are sorted within this many batches at a time. Fewer mix the videos more, and pad more.
    """

    def __init__(self, sampler: Any, batch_size: int, pool: int = 16) -> None:
        super().__init__(sampler, batch_size)
        self.pool = pool

    @cached_property
    def lengths(self) -> np.ndarray:
        """Each video's snippets, up to the longest crop."""
        videos = infos(self.sampler.dataset)
        return np.array([len(features_of(video).values[: video['max_length']]) for video in videos])

    def batches(self, videos: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        videos = videos[np.lexsort((self.lengths[videos], np.arange(len(videos)) // (self.pool * self.batch_size)))]
        return [videos[i * self.batch_size : (i + 1) * self.batch_size] for i in rng.permutation(len(self))]


@DATA_SAMPLERS.register_module()
class SnippetBatchSampler(LengthBucketBatchSampler):
    """Batches of about equal numbers of snippets, padding included: ``batch_size`` videos on average, fewer if they are
    long and more if they are short. One long video among short ones so costs no more memory than it needs itself.
    """

    def batches(self, videos: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        batches = []
        for numbers in np.array_split(np.arange(len(self)), max(len(self) // self.pool, 1)):
            pool = videos[numbers[0] * self.batch_size : (numbers[-1] + 1) * self.batch_size]
            pool = pool[np.argsort(-self.lengths[pool], kind='stable')]
            batches += np.split(pool, even_cuts(self.lengths[pool], len(numbers)))
        return [batches[i] for i in rng.permutation(len(self))]


def even_cuts(lengths: np.ndarray, count: int) -> list[int]:
    """Where to cut descending ``lengths`` into ``count`` batches, so that the largest, once padded, is smallest."""

    def ends(budget: int) -> list[int]:
        found = [0]
        for later in reversed(range(count)):  # Each later batch needs a video too.
            found.append(min(found[-1] + max(budget // lengths[found[-1]], 1), len(lengths) - later))
        return found[1:]

    budgets = range(len(lengths) * lengths[0] + 1)
    return ends(bisect_left(budgets, len(lengths), key=lambda budget: ends(budget)[-1]))[:-1]


@DATA_SAMPLERS.register_module()
class PairedClassBatchSampler(SeededBatchSampler):
    """A batch starts with ``pairs`` pairs of videos that share a class, or as many as fit, and is filled up at random.

    A pair's class is drawn evenly from those that have two videos. Where none has, batches hold no pairs.
    """

    def __init__(self, sampler: Any, batch_size: int, pairs: int = 3) -> None:
        super().__init__(sampler, batch_size)
        members: dict[str, list[int]] = {}
        for index, video in enumerate(infos(sampler.dataset)):
            for tag in video['tags']:
                members.setdefault(tag, []).append(index)
        self.groups = [np.array(group) for group in members.values() if len(group) > 1]
        self.pairs = min(pairs, batch_size // 2) if self.groups else 0

    def batches(self, videos: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        others = np.resize(videos, (len(self), self.batch_size - 2 * self.pairs))
        return [np.concatenate([*(self._pair(rng) for _ in range(self.pairs)), rest]) for rest in others]

    def _pair(self, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self.groups[rng.integers(len(self.groups))], 2, replace=False)
