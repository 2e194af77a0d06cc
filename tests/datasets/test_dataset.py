"""The data set, its transforms and its batches."""

import numpy as np
import pytest
from mmengine.dataset import DefaultSampler

from pseudoformer_mm.datasets import (
    LengthBucketBatchSampler,
    LoadPseudoLabels,
    PackSnippets,
    RandomTemporalCrop,
    RandomTimeStretch,
    SnippetBatchSampler,
    SnippetDataset,
)
from pseudoformer_mm.datasets.samplers import even_cuts
from pseudoformer_mm.formats.results import write_results
from pseudoformer_mm.segments import Segments, SnippetPredictions, TimeGrid

GRID = TimeGrid.from_rate(2)


def dataset(project, **options):
    features = dict(path=project.features, snippets_per_second=4)
    return SnippetDataset(project.annotations, features, ['action_0', 'action_1', 'action_2'], [], 'train', **options)


def clock(length, seed=0, **fields):
    """A video whose one feature is the time."""
    features = GRID.to_seconds(np.arange(length))[:, None]
    return dict(video='v', classes=('a', 'b'), features=features, grid=GRID, rng=np.random.default_rng(seed), **fields)


@pytest.mark.parametrize(
    ('supervision', 'revealed'), [('none', set()), ('tags', {'tags'}), ('segments', {'tags', 'gt_segments'})]
)
def test_supervision_decides_what_is_revealed(project, supervision, revealed):
    videos = dataset(project, supervision=supervision)
    assert videos[0].keys() & {'tags', 'gt_segments'} == revealed
    assert all('gt_segments' not in video for video in videos.data_list) == (supervision != 'segments')


def test_packing_turns_seconds_and_names_into_snippets_and_indices():
    truth = Segments.of([(1, 2.5), (4, 9), (7, 8)], ['b', 'a', 'a'])
    sample = PackSnippets()(clock(10, tags=('b',), gt_segments=truth))['data_samples']
    assert sample.gt_segments.spans.tolist() == [[1.5, 4.5], [7.5, 9.5]]
    assert (sample.gt_segments.labels.tolist(), sample.tags.tolist(), sample.duration) == ([1, 0], [False, True], 5)


def test_snippet_predictions_move_to_the_videos_grid():
    z = SnippetPredictions(TimeGrid.from_rate(1), ('b',), np.float32([[0, 1], [1, 0]]))
    targets = PackSnippets()(clock(4, snippet_predictions=z))['data_samples'].snippet_targets
    assert targets.tolist() == [[0, 0, 1], [0, 0.25, 0.75], [0, 0.75, 0.25], [0, 1, 0]]


def test_a_crop_inside_one_long_action_clips_its_label():
    cropped = RandomTemporalCrop()(clock(100, max_length=8, gt_segments=Segments.of([(0, 50)], ['a'])))
    assert PackSnippets()(cropped)['data_samples'].gt_segments.spans.tolist() == [[-0.5, 7.5]]


@pytest.mark.parametrize('seed', range(5))
def test_a_crop_grows_to_hold_a_long_action_but_not_a_short_one(seed):
    def cropped(*spans):
        labels = Segments.of(spans, ['a'] * len(spans))
        crop = RandomTemporalCrop(whole_actions=True)
        return PackSnippets()(crop(clock(100, seed, max_length=20, pseudo_segments=labels)))['data_samples']

    assert cropped((5, 45)).pseudo_segments.lengths.tolist() == [80]
    assert cropped(*((start, start + 4) for start in range(0, 50, 4))).length == 20


@pytest.mark.parametrize('transform', [RandomTemporalCrop(0.3), RandomTimeStretch(2)])
@pytest.mark.parametrize('length', [1, 2, 37])
def test_transforms_keep_features_at_their_times(transform, length):
    for seed in range(10):
        moved = transform(clock(length, seed, max_length=20))
        times = moved['grid'].to_seconds(np.arange(len(moved['features'])))
        assert len(times) and np.allclose(moved['features'][:, 0], times)


def test_pseudo_labels_are_weighted_doubted_and_read_again_when_replaced(tmp_path):
    results = dict(video='v', tags=('a', 'b'), pseudo_label_file=str(tmp_path / 'labels.json'))
    write_results(results['pseudo_label_file'], dict(v=Segments.of([(0, 1), (2, 3), (4, 5)], ['a'] * 3, [4, 2, 1])))
    loaded = LoadPseudoLabels(weighted=True, unsure_below=0.5)(results)
    assert loaded['pseudo_segments'].scores.tolist() == [1, 0.5]
    rooted = LoadPseudoLabels(weighted=True, weight_power=0.5)(results)['pseudo_segments']
    assert rooted.scores == pytest.approx([1, 0.5**0.5, 0.5])
    unsure = loaded['unsure_segments']
    assert (unsure.labels.tolist(), unsure.spans.tolist()) == (['a', 'b'], [[4, 5], [-np.inf, np.inf]])
    write_results(results['pseudo_label_file'], dict(v=Segments.of()))
    assert LoadPseudoLabels()(results)['unsure_segments'].labels.tolist() == ['a', 'b']


def test_batches_hold_each_video_once_by_length_and_depend_on_seed_and_epoch_alone(project):
    videos = dataset(project)

    def batches(seed, epoch):
        sampler = DefaultSampler(videos, seed=seed)
        sampler.set_epoch(epoch)
        return list(LengthBucketBatchSampler(sampler, 3))

    groups = batches(0, 0)
    assert sorted(sum(groups, [])) == list(range(7)) and sorted(map(len, groups)) == [1, 3, 3]
    lengths = np.array([len(np.load(path)) for path in sorted(project.features.glob('train_*'))])
    assert sum(sorted(lengths[group].tolist() for group in groups), []) == sorted(lengths)
    assert batches(0, 1) != batches(0, 0) == batches(0, 0) != batches(1, 0)


def test_even_cuts_by_hand():
    assert even_cuts(np.array([2400] + [24] * 400), 7) == [1, 68, 135, 202, 269, 336]
    assert even_cuts(np.array([6, 5, 3, 3, 2, 2]), 2) == [2]


@pytest.mark.parametrize('pool', [2, 3, 16])
def test_batches_by_snippets_hold_each_video_once_and_a_long_one_alone(pool):
    sampler = SnippetBatchSampler(DefaultSampler(range(101), seed=0), 8, pool)
    sampler.lengths = np.array([2400] + [24] * 100)
    batches = list(sampler)
    assert len(batches) == len(sampler) == 13 and [0] in batches and sorted(sum(batches, [])) == list(range(101))
