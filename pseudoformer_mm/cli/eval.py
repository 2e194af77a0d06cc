"""Score detections against true segments: a ranking by its mAP, and a short list by its events."""

import argparse
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import UserError, counted, examples, format_missing, warn_of
from .options import add_reading, read_reviewed

if TYPE_CHECKING:
    from ..formats.annotations import Annotations
    from ..formats.results import Results

UNLABELED = 'unlabeled'  # The label of a class-agnostic proposal, until --class-scores replaces it.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('truth', help='annotations in any layout: a file or a folder')
    parser.add_argument(
        'predictions', help="ActivityNet's result JSON, a THUMOS14 submission (.txt), or a short list (.csv)"
    )
    parser.add_argument(
        '--subset', action='append', help='the subset to score; may be repeated (default: the one that was predicted)'
    )
    parser.add_argument(
        '--protocol',
        default='default',
        help='default, thumos14-210, thumos14-211, thumos14-212, thumos14-212-ambiguous, thumos14-delu or activitynet',
    )
    parser.add_argument(
        '--ambiguous', metavar='FILE', help="THUMOS14's Ambiguous_test.txt, if the protocol needs it and truth lacks it"
    )
    missing = parser.add_mutually_exclusive_group()
    missing.add_argument(
        '--features',
        action='append',
        metavar='PATH',
        help='score only the videos that have features here; repeat it for separate streams '
        '(default: leave out the missing_videos that the result file lists)',
    )
    missing.add_argument(
        '--score-missing', action='store_true', help="count the result file's missing_videos as misses"
    )
    parser.add_argument('--tiou', nargs='+', type=float, metavar='T', help="thresholds, in place of the protocol's")
    parser.add_argument(
        '--event-tiou', type=float, default=0.3, metavar='T', help='the tIoU at which an event is right'
    )
    parser.add_argument('--class-scores', metavar='FILE', help='relabel by these video-level scores (.json or .npy)')
    parser.add_argument('--json', metavar='FILE', help='also write the scores here, in percent')
    parser.add_argument(
        '--submission', metavar='FILE', help='also write the detections for THUMOS14 (.txt) or ActivityNet (.json)'
    )
    add_reading(parser)


def run(args: argparse.Namespace) -> None:
    from ..evaluation import Protocol, evaluate
    from ..evaluation.class_scores import apply_class_scores
    from ..evaluation.events import EventScores
    from ..formats import results as formats
    from ..formats.annotations.doubts import unreached_times
    from ..formats.files import read_json, write_json
    from ..formats.outputs import check_result_file

    settings = dict(name=args.protocol, ambiguous_file=args.ambiguous)
    protocol = Protocol.of(settings | ({'tious': args.tiou} if args.tiou else {}))
    for out in (args.json, args.submission):
        check_result_file(out, [args.truth, args.predictions, args.class_scores, args.ambiguous])
    if not 0 < args.event_tiou <= 1:
        raise UserError('--event-tiou must be above 0, and at most 1.')
    annotations = read_reviewed(args, [args.truth])
    listed = Path(args.predictions).suffix.lower() in ('.csv', '.tsv', '.xlsx')
    default_label = UNLABELED if args.class_scores else None
    results = read_events(args.predictions) if listed else formats.read_results(args.predictions, default_label)
    truth = annotations.subset(args.subset or predicted_subset(annotations, results))
    about = read_json(args.predictions) if Path(args.predictions).suffix.lower() == '.json' else {}
    if not args.score_missing:
        truth = truth.drop_missing(find_missing_videos(args, truth, results, about))
    for doubt in () if args.time_unit else unreached_times(truth, results):
        raise UserError(doubt)
    if args.class_scores:
        results = apply_class_scores(results, formats.read_class_scores(args.class_scores))
    labels = formats.labels_of(results)
    if labels and annotations.classes and labels.isdisjoint(annotations.classes):
        raise UserError(
            f'No label in {args.predictions} ({examples(sorted(labels), 3)}) is a class of {args.truth} '
            f'({examples(annotations.classes, 3)}). Use the same names in both.'
        )
    if args.submission:
        thumos = Path(args.submission).suffix.lower() == '.txt'
        (formats.write_thumos_submission if thumos else formats.write_activitynet_submission)(args.submission, results)
        print(f'Wrote {args.submission}.')
        if not truth.has_segments and not args.json:  # A test server keeps its truth to itself.
            return

    notes: dict[str, Any] = {'subsets': truth.subsets, 'class_scores': args.class_scores}
    tables = []
    if not listed:
        scores = evaluate(truth, results, protocol)
        notes |= scores.to_dict()
        tables.append(scores.table())
    if listed or ('short_list' in about and not args.class_scores):
        short_list = (lambda events: events) if listed else formats.read_short_list(args.predictions)
        warn_of('Videos that the short list lacks count as missed', missing(truth, results) if listed else ())
        events = EventScores.of(truth, {name: short_list(found) for name, found in results.items()}, args.event_tiou)
        notes['events'] = events.to_dict()
        tables.insert(0, events.table())
        if listed and truth.missing_videos:
            notes |= dict(missing_video_count=len(truth.missing_videos), missing_videos=list(truth.missing_videos))
            tables.append(f'Scored on {counted(len(truth.videos), "video")}{format_missing(truth.missing_videos)}.')
    if 'learned_from' in about:
        notes['learned_from'] = about['learned_from']
        print(f'The model learned from {about["learned_from"]}.')
    if truth.subsets:
        print(f'Subset: {", ".join(truth.subsets)}')
    if args.class_scores:
        print(f'External class scores: {args.class_scores}')
    print(*tables, sep='\n')
    if args.json:
        write_json(args.json, notes, indent=2)


def find_missing_videos(
    args: argparse.Namespace, truth: Annotations, results: Results, metadata: dict[str, Any]
) -> list[str]:
    """The videos of ``truth`` that have no features, according to ``--features`` or to the result file."""
    from ..formats.features import FeatureSet
    from ..formats.ids import match_ids

    if args.features:
        feature_set = FeatureSet(args.features)
        video_ids = [name for name in truth.videos if name not in feature_set]
        if len(video_ids) == len(truth.videos):
            raise UserError(f'{examples(args.features)} has features for none of {examples(truth.videos, 3)}.')
        return video_ids
    recorded = metadata.get('missing_videos', [])
    if not isinstance(recorded, list) or not all(isinstance(name, str) for name in recorded):
        raise UserError(f'"missing_videos" in {args.predictions} must be a list of video ids, got {recorded!r}.')
    # A video whose detections were added to the file later is no longer missing.
    return list(match_ids([name for name in recorded if name not in results], truth.videos).values())


def read_events(path: str) -> Results:
    """A short list is a sheet, so it may have been edited and saved again."""
    from ..formats.annotations import read_annotations

    return {name: video.distinct_segments() for name, video in read_annotations(path).videos.items()}


def missing(truth: Annotations, results: Results) -> set[str]:
    from ..formats.ids import match_ids

    return truth.videos.keys() - match_ids(results, truth.videos).values()


def predicted_subset(truth: Annotations, predicted: Iterable[str]) -> str | None:
    """The one subset that holds predicted videos. Scoring the others too would count their actions as missed."""
    from ..formats.ids import match_ids

    counts = Counter(truth.videos[video].subset for video in match_ids(predicted, truth.videos).values())
    if len(counts) > 1 or (None in counts and truth.subsets):
        found = ', '.join(f'{count} in {subset or "no subset"}' for subset, count in counts.items())
        raise UserError(f'Of the predicted videos, {truth.path} has {found}. Choose what to score with --subset.')
    return next(iter(counts), None)
