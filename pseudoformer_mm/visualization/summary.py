"""A run's scores in plain words."""

from collections import Counter
from typing import Any

from ..errors import counted, format_missing

MISTAKES = {
    'false alarm': 'a false alarm',
    'missed': 'a missed action',
    'wrong class': 'the wrong class',
    'poor boundary': 'a poor boundary',
}


def tag_table(check: dict[str, Any], kind: str) -> dict[str, Any]:
    """With the worst class first, and in ``on`` the videos that were scored, which are of this ``kind``."""

    def rank(name: str) -> tuple:
        scores = check['classes'][name]
        known = [scores[key] for key in ('precision', 'recall') if scores[key] is not None]
        return not scores['weak'], min(known, default=2), name

    classes = {name: check['classes'][name] for name in sorted(check['classes'], key=rank)}
    return dict(check, classes=classes, on=counted(check['videos'], f'{kind} video'))


def opening(final: dict[str, Any], tables: list[dict[str, Any]]) -> str:
    """One sentence on the ``final`` stage: its score, its worst class and its commonest mistake."""
    if metrics := final['metrics']:
        score = f'scores {metrics["average"]:.1f} of 100 (mAP) on {counted(metrics["videos"], "test video")}'
        score += format_missing(metrics.get('missing_videos', ()))
        if plain := metrics.get('plain'):
            score += f' by the protocol {metrics["protocol"]["name"]}, and {plain["average"]:.1f} by the plain one'
        averages = {name: scores['average'] for name, scores in metrics['classes'].items()}
        classes, kinds = (
            sorted(averages, key=averages.__getitem__),
            Counter(final['errors'] and final['errors']['kinds']),
        )
        worst = f'{classes[0]} ({averages[classes[0]]:.1f})' if len(set(averages.values())) > 1 else ''
        mistake = ''.join(f'{MISTAKES[kind]} ({n} of {kinds.total()})' for kind, n in (+kinds).most_common(1))
    elif tables and tables[0]['recall'] is not None:
        table = tables[0]
        score, classes = f'finds {table["recall"]:.0%} of the tagged actions in {table["on"]}', list(table['classes'])
        precision, recall = 1 if table['precision'] is None else table['precision'], table['recall']
        mistake = MISTAKES['false alarm' if precision < recall else 'missed'] if min(precision, recall) < 1 else ''
        worst = classes[0] if mistake else ''
    else:
        return 'The final model has no score, since it was checked on no video that it had not learned from.'
    parts = [f'its worst class is {worst}'] if worst and len(classes) > 1 else []
    parts.append(f'its commonest mistake is {mistake}' if mistake else 'it makes no mistake there')
    return f'The final model {score}; {", and ".join(parts)}.'
