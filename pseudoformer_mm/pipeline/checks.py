"""Finds, before any training, the faults that would otherwise show only when a stage gets to them."""

from itertools import combinations, product
from typing import Any

from ..datasets.checks import Findings, check, check_annotations
from ..datasets.data import Data
from ..datasets.proposals import find_late_proposals, of_tags
from ..errors import UserError, examples
from ..formats.features.values import in_order
from ..formats.files import PathLike
from ..formats.ids import match_ids
from ..formats.results import Results, labels_of, read_results
from ..formats.snippets import read_snippets
from ..stored import as_stored, check_stored
from . import work_dir
from .configs import fits
from .continuing import learned
from .extraction import check_folders
from .labels import tags_of
from .model_file import check_extractor, classes_of, read_trained, read_versioned
from .rehearsal import rehearse
from .self_check import self_check
from .settings import misspelt
from .stages import Stage


def check_stages(stages: list[Stage]) -> Findings:
    found = Findings()
    for stage in stages:
        with found.collecting(), stage.building():
            check(stage.data, found, check_annotations)
            for data in () if found.errors else stage.read('train', 'val', 'test')[1:]:
                found.errors += check(data, Findings()).errors
    readable = not found.errors
    if readable:
        with found.collecting():
            _check_weak_prior(stages, found)
    for stage in stages:
        found.errors += misspelt(stage.cfg, 'weak.' if stage.name == 'weak' else '')
        for step in (_check_fit, _check_datasets, _check_files) if readable else ():
            with found.collecting(), stage.building():
                step(stage, found)
    if not found.errors:
        with found.collecting():
            self_check(stages)
            _check_apart(stages)
            check_folders(stages)
            rehearse(stages)
            for stage in stages:
                check_stored(as_stored(stage.model), f"The config's {stage.name} model")
    return found


def check_trained(path: PathLike, checkpoint: dict[str, Any], data: Data) -> None:
    """Refuse a checkpoint that was not trained on such classes and features."""
    if set(classes := checkpoint['classes']) != set(data.class_names):
        raise UserError(
            f'{path} knows {len(classes)} classes ({examples(classes, 3)}), but the data has '
            f'{len(data.class_names)} ({examples(data.class_names, 3)}). Test it with its own config.'
        )
    _check_features(path, checkpoint, data)


def check_last(stages: list[Stage]) -> None:
    """Refuse to go on from last models that do not suit the config or the data."""
    final, cure = stages[-1], 'Train once without --from-last.'
    if not (final.path / work_dir.LAST_MODEL).exists():
        raise UserError(f'{final.path} holds no model to go on from. {cure}')
    for stage in (stage for stage in stages if (stage.path / work_dir.LAST_MODEL).exists()):
        _check_features(stage.path, last := read_trained(stage.path / work_dir.LAST_MODEL), stage.data)
        if last.get('videos') is None or not fits(stage, last):
            raise UserError(f'The model in {stage.path} is of another size, config or release. {cure}')
        if seen := sorted(learned(stage.path, [*stage.data.test.videos, *stage.data.val.videos])):
            raise UserError(f'The model in {stage.path} has learned from {examples(seen)}, now scored. {cure}')


def _check_features(path: PathLike, checkpoint: dict[str, Any], data: Data) -> None:
    _check_width(path, checkpoint, data)
    check_extractor(checkpoint.get('extractor'), data.survey.extractor, data.feature_set.path)


def _check_width(path: PathLike, checkpoint: dict[str, Any], data: Data) -> None:
    mean = checkpoint.get('state_dict', checkpoint).get('data_preprocessor.mean')
    if mean is not None and len(mean) != data.width:
        raise UserError(
            f'{path} takes features {len(mean)} wide, but those in {data.feature_set.path} are '
            f'{data.width} wide. Give it features like those that it was trained on.'
        )
    if (trained := checkpoint.get('channels')) and not data.videos and data.survey.lengths:
        example = next(iter(data.survey.examples.values()))
        if in_order(example, trained, data.feature_set.path) is not example:
            raise UserError(f'{path} takes the columns in the order {examples(trained, 10)}. Save the features so.')


def _check_fit(stage: Stage, found: Findings) -> None:
    data, model = stage.data, 'weak.model' if stage.name == 'weak' else 'model'
    if (configured := stage.model['in_channels']) != data.width:
        raise UserError(
            f'The {stage.name} model has in_channels={configured}, but the features in {data.feature_set.path} are '
            f'{data.width} wide. Set {model}.in_channels=None to follow the data.'
        )
    if (configured := stage.model['num_classes']) != len(data.class_names):
        raise UserError(
            f'The {stage.name} model has num_classes={configured}, but the training videos of '
            f'{data.listed.path} have {len(data.class_names)} classes. '
            f'Set {model}.num_classes=None to follow the data, or set data.classes.'
        )
    if stage.name == 'full' and not (stage.is_supervised or stage.proposals):
        raise UserError('The detector has nothing to learn from. Set `weak`, `proposals` or `pseudo_labels`.')


def _check_weak_prior(stages: list[Stage], found: Findings) -> None:
    """The detector passes its own input and class indices to the weak model that it holds."""
    weak, full = stages[0], stages[-1]
    if not full.cfg['model'].get('weak_prior'):
        return
    if weak is full:
        found.warnings.append('This run has no weak stage, so model.weak_prior is ignored.')
        return
    settings = {
        'data.features': [stage.cfg['data']['features'] for stage in stages],
        'data.classes': [stage.data.class_names for stage in stages],
        'test pipeline': [stage.plain_dataset['pipeline'] for stage in stages],
    }
    for name, (weak_value, full_value) in settings.items():
        if weak_value != full_value:
            raise UserError(f'model.weak_prior needs the same {name} in both stages. Or set model.weak_prior=None.')
    if any((stage.model.get('data_preprocessor') or {}).get('type') == 'FramePreprocessor' for stage in stages):
        raise UserError('model.weak_prior does not support a FramePreprocessor. Set model.weak_prior=None.')


def _check_apart(stages: list[Stage]) -> None:
    """No stage may learn from a video on which any is scored, however its id is spelt; nor may two share an id."""
    splits = dict(
        test=[stage.data.test for stage in stages],
        validation=[stage.source(each, 'val').train for stage in stages for each in stage.datasets('val')],
        training=[data.train for stage in stages for data in stage.labelled],
    )
    for (first, scored), (second, others) in combinations(splits.items(), 2):
        for one, other in product(scored, others):
            if both := match_ids(other.videos, one.videos):
                raise UserError(f'A {second} data set holds {first} videos: {examples(both)}. Keep them apart.')
    for one, other in (pair for stage in stages for pair in combinations((d.train for d in stage.labelled), 2)):
        if one.path != other.path and (both := match_ids(one.videos, other.videos)):
            raise UserError(f'{one.path} and {other.path} both list {examples(both)}. Give each video its own id.')


def _check_datasets(stage: Stage, found: Findings) -> None:
    """What a data set's own settings can get wrong."""
    data, validating = stage.data, [stage.source(each, 'val') for each in stage.datasets('val')]
    if len({repr(source.annotations) for source in validating}) > 1:
        raise UserError('Validation is scored against one file. Give its data sets the same annotations.')
    if any(source.train_subset is None and source.annotations == data.annotations for source in validating):
        raise UserError('The config has a val_dataloader, but no videos for it. Set data.val_subset.')
    if any(dataset.get('annotations', data.annotations) != data.annotations for dataset in stage.datasets('test')):
        raise UserError('The test is scored against data.annotations. Set those, and not those of test_dataloader.')
    if unknown := sorted({tag for tags in tags_of(stage).values() for tag in tags} - set(data.class_names)):
        raise UserError(f'{data.listed.path} has tags that data.classes lacks: {examples(unknown)}. Add them there.')
    for dataset in (each for each in stage.datasets('train') if each.get('supervision') == 'segments'):
        source = stage.source(dataset, 'train')
        if unmarked := [video.name for video in source.present(source.train) if video.segments is None]:
            raise UserError(
                f'This config trains on true segments, but {source.listed.path} gives tags only for '
                f'{examples(unmarked)}.'
            )
        if 'LoadPseudoLabels' in [step['type'] for step in dataset['pipeline']]:
            raise UserError('This config trains on true segments, so take LoadPseudoLabels out of its pipeline.')


def _check_proposal_times(stage: Stage, path: PathLike, proposals: Results, found: Findings) -> None:
    """Refuse times in snippets or frames, which put proposals after the end of most videos."""
    durations = {}
    for data in stage.labelled:
        for video in data.present(data.train):
            if proposals[video.name] and (duration := data.get_duration(video)):
                durations[video.name] = duration
    if late := find_late_proposals(proposals, durations):
        message = (
            f'In {len(late)} of {len(durations)} videos, {path} has segments that start after the video ends: '
            f'{examples(late, 3)}. Its times must be in seconds, not in snippets or frames.'
        )
        if 2 * len(late) > len(durations):
            raise UserError(message)
        found.warnings.append(message)


def _check_files(stage: Stage, found: Findings) -> None:
    """The files that come from outside the run."""
    cfg, classes, tags = stage.cfg, set(stage.data.class_names), tags_of(stage)
    if path := cfg.get('load_from'):
        _check_width(path, checkpoint := read_versioned(path), stage.data)
        if (known := classes_of(checkpoint)) and checkpoint['stage'] != stage.name:
            raise UserError(f'{path} is from the {checkpoint["stage"]} stage, so the {stage.name} one cannot load it.')
        if known and (new := classes - set(known)):
            found.warnings.append(f'{path} does not know these classes, which start afresh: {examples(sorted(new))}.')
    for path in filter(None, (cfg.get('proposals'), cfg.get('pseudo_labels'))):
        if not match_ids(proposals := read_results(path), tags):
            raise UserError(
                f'{path} has none of the training videos: it has {examples(proposals, 3)}, not {examples(tags, 3)}.'
            )
        if not any(of_tags(proposals, tags).values()):
            labels = examples(sorted(labels_of(proposals))) or 'none'
            raise UserError(f"No proposal in {path} has one of its video's tags. Its labels: {labels}.")
        _check_proposal_times(stage, path, of_tags(proposals, tags), found)
        if unknown := sorted(labels_of(proposals) - classes):
            found.warnings.append(
                f'Labels in {path} that are not classes are left out ({len(unknown)}): {examples(unknown)}.'
            )
    if path := cfg.get('snippets'):
        if path != stage.snippets:
            raise UserError('`snippets` goes with `proposals` or `pseudo_labels`. Set one of those, or leave it out.')
        snippets = read_snippets(path)
        if missing := [name for name in tags if name not in snippets]:
            raise UserError(f'{path} lacks the training videos {examples(missing)}. Run its weak stage on this data.')
        if unknown := sorted({label for name in tags for label in snippets[name].labels} - classes):
            raise UserError(f'{path} has classes that the data lacks: {examples(unknown)}. Run its weak stage again.')
