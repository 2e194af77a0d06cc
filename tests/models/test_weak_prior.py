"""The weak branch inside the detector."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample

from pseudoformer_mm import Localizer
from pseudoformer_mm.datasets import PackSnippets
from pseudoformer_mm.errors import UserError
from pseudoformer_mm.models.weak_prior import MIN_OVERLAP, compute_overlaps
from pseudoformer_mm.segments import Segments, TimeGrid
from pseudoformer_mm.segments.parts import LONGEST

WEAK_MODEL = dict(
    type='WeakLocalizer',
    head=dict(type='MILHead', channels=4),
    proposals=dict(type='MultiThresholdProposals'),
    nms=dict(type='SoftNMS'),
)
PRIOR_SETTING = "model['weak_prior'] = dict(type='WeakPrior')"
PROPOSALS = Segments.of([[0, 4], [0, 2], [10, 12]], ['a', 'a', 'b'], [8, 2, 3])
CANDIDATES = Segments.of([[0, 4], [0, 1.5], [10, 12], [10, 11]], ['a', 'a', 'a', 'b'], [0.5] * 4)


def build_prior(**options):
    return MODELS.build(
        dict(type='WeakPrior', in_channels=5, num_classes=2, precision='fp32', weak_model=WEAK_MODEL, **options)
    )


def load_weights(path, prefix=''):
    weights = torch.load(path, weights_only=True)['state_dict']
    return {name.removeprefix(prefix): value for name, value in weights.items() if name.startswith(prefix)}


def assert_prior_holds_weak_stage(project):
    embedded_weights = load_weights(project.model, 'weak_prior.weak_model.')
    torch.testing.assert_close(embedded_weights, load_weights(project.work / 'weak/model.pth'), rtol=0, atol=0)


def test_overlaps_are_by_class_and_weighted_by_the_root_of_the_relative_score():
    assert compute_overlaps(CANDIDATES, PROPOSALS) == pytest.approx([1, 0.75 * 0.5, 0, 0.5])
    assert compute_overlaps(CANDIDATES, Segments.of()).tolist() == [0] * 4
    assert compute_overlaps(Segments.of(), PROPOSALS).shape == (0,)


def test_scores_are_multiplied_by_both_factors():
    sample = ActionDataSample(metainfo=dict(classes=('a', 'b')))
    sample.video_scores, sample.pred_segments = np.array([0.8, 0.2]), PROPOSALS
    rescored = build_prior(video_power=0.5, overlap_power=1).rescore_candidates(CANDIDATES, sample)
    assert rescored.scores == pytest.approx([0.5, 0.5 * 0.375, 0.5 * MIN_OVERLAP, 0.5 * 0.5 * 0.5])


def test_video_scores_of_zero_leave_the_scores_finite():
    sample = ActionDataSample(metainfo=dict(classes=('a', 'b')))
    sample.video_scores, sample.pred_segments = np.zeros(2, dtype=np.float32), PROPOSALS
    assert build_prior(overlap_power=0).rescore_candidates(CANDIDATES, sample).scores.tolist() == [0.5] * 4


def test_a_negative_power_is_refused():
    with pytest.raises(UserError, match='at least 0, got -1'):
        build_prior(video_power=-1)


@pytest.fixture(scope='module')
def prior_project(finished, tmp_path_factory):
    """The shared project, trained with a prior. Tests only read it."""
    project = replace(finished, folder=shutil.copytree(finished.folder, tmp_path_factory.mktemp('prior') / 'project'))
    project.configure(PRIOR_SETTING).train()
    return project


def test_the_model_file_holds_the_weak_branch_and_predicts_as_the_test_did(prior_project, finished):
    assert_prior_holds_weak_stage(prior_project)
    tested = prior_project.read('predictions.json')['results']['test_000']
    predicted = Localizer(prior_project.model)(prior_project.features / 'test_000.npy')
    assert [row['score'] for row in predicted] == pytest.approx([row['score'] for row in tested], rel=1e-3)
    assert tested != finished.read('predictions.json')['results']['test_000']


def test_powers_of_zero_give_the_detections_of_the_detector_alone(prior_project):
    localizer, features = Localizer(prior_project.model), prior_project.features / 'test_001.npy'
    localizer.model.weak_prior.video_power = localizer.model.weak_prior.overlap_power = 0
    detections = localizer(features)
    localizer.model.weak_prior = None
    assert detections == localizer(features)


def test_the_requested_precision_reaches_the_weak_model(prior_project):
    assert Localizer(prior_project.model, precision='bf16').model.weak_prior.weak_model.precision == 'bf16'


def test_a_long_video_gives_the_same_detections_whole_and_in_windows(prior_project):
    localizer, clip = Localizer(prior_project.model), np.load(prior_project.features / 'test_000.npy')
    features = np.resize(clip, (LONGEST + 2000, clip.shape[1]))
    features += np.random.default_rng(0).normal(0, 0.5, features.shape).astype(features.dtype)
    video = dict(video='long', classes=localizer.classes, features=features, grid=TimeGrid.from_rate(4))
    with torch.no_grad():
        (whole,) = localizer.model.test_step({key: [value] for key, value in PackSnippets()(video).items()})
    np.testing.assert_allclose(whole.pred_segments.scores, localizer.detect(features).scores, rtol=1e-5)


@pytest.mark.parametrize('option', ['weak=None', 'weak.model.proposals.margin=2'])
def test_testing_a_model_file_uses_its_own_weak_branch(prior_project, command, tmp_path, option):
    arguments = '--work-dir', tmp_path, '--dump', tmp_path / 'dump.json', '--cfg-options', option
    outcome = command('test', prior_project.config, prior_project.model, *arguments)
    assert outcome.status == 0, outcome.err
    assert (
        json.loads((tmp_path / 'dump.json').read_text())['results'] == prior_project.read('predictions.json')['results']
    )


def test_export_is_refused(prior_project, command, tmp_path):
    assert 'model.weak_prior=None' in command('export', prior_project.model, '--out', tmp_path / 'model.onnx').error


def test_training_from_the_last_model_takes_the_new_weak_branch(trained):
    trained.configure(PRIOR_SETTING).train()
    earlier_weights = load_weights(trained.work / 'weak/model.pth')['head.out.weight']
    trained.train('--from-last')
    assert not torch.equal(earlier_weights, load_weights(trained.work / 'weak/model.pth')['head.out.weight'])
    assert_prior_holds_weak_stage(trained)


def test_a_run_from_a_file_of_proposals_says_that_it_has_no_prior(project, finished):
    outcome = project.configure(PRIOR_SETTING).train(options=[f'proposals={finished.work / "weak/proposals.json"}'])
    assert 'model.weak_prior is ignored' in outcome.err
    assert not load_weights(project.model, 'weak_prior.')


def test_stages_with_different_features_are_refused(project):
    project.configure(PRIOR_SETTING, "weak['data'] = dict(features=dict(resample=2.0))")
    assert 'needs the same data.features' in project.run('check').error


def test_stages_with_different_class_orders_are_refused(project, finished):
    reversed_classes = Localizer(finished.model).classes[::-1]
    project.configure(PRIOR_SETTING, f"weak['data'] = dict(classes={list(reversed_classes)})")
    assert 'needs the same data.classes' in project.run('check').error
