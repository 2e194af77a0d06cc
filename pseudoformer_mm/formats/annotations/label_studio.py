"""Label Studio: choices and timeline labels, in its JSON, JSON-MIN and CSV exports."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from ...errors import UserError, examples, warn_of
from ..files import read_json
from ..ids import bare_id
from ..parsing import as_json, as_number, shaped
from .collector import Collector
from .tables import Table, plain
from .videos import Row
from .writing import FACTS

CONTROLS = {'choices': 'pseudoformer_tags', 'timelinelabels': 'pseudoformer_times'}  # Our names, by type.
DEFAULT_RATE = 24  # Of a Video tag without frameRate.
BOOKKEEPING = {'id', 'annotation_id', 'annotator', 'created_at', 'updated_at', 'lead_time', 'agreement', 'history'}
type Task = dict[str, Any]


def is_label_studio(titles: list[str]) -> bool:
    keys = {*map(key_of, titles)}
    return 'annotation_id' in keys and len(BOOKKEEPING & keys) > 2 and 'start' not in titles


def key_of(title: str) -> str:
    return next((key for key in (*BOOKKEEPING, *FACTS, 'framerate', 'video') if plain(key) == plain(title)), title)


def read_label_studio_json(collector: Collector) -> None:
    with shaped(collector.file, 'a Label Studio export, so it lists no videos'):
        tasks = read_json(collector.file)
        add_tasks(collector, [task_of(collector, each) if 'annotation_id' in each else each for each in tasks])


def read_label_studio_csv(collector: Collector, table: Table) -> None:
    tasks = []

    def add(entry: dict[str, str]) -> None:
        cells = {key: as_json(text) if re.match(r'\[?\s*[{"]|\[\]', text) else text for key, text in entry.items()}
        tasks.append(task_of(collector, cells))

    with shaped(collector.file, 'a Label Studio export'):
        table.read(collector, {key_of(title): index for index, title in enumerate(table.titles) if title}, add)
        add_tasks(collector, tasks)


def task_of(collector: Collector, flat: dict[str, Any]) -> Task:
    """The short exports have the task's data and each control's values side by side, and a single choice as text."""
    skipped = {*BOOKKEEPING, *FACTS, 'framerate', video_key(collector, flat)}
    result = [
        {'from_name': key, 'value': value if isinstance(value, dict) else {'choices': [value]}}
        for key, given in flat.items()
        if key not in skipped and given not in ('', None)
        for value in (given if isinstance(given, list) else [given])
    ]
    return {'data': flat, 'annotations': [] if flat['annotation_id'] in ('', None) else [{'result': result}]}


def video_key(collector: Collector, data: dict[str, Any]) -> str:
    files = [key for key, value in data.items() if isinstance(value, str) and bare_id(file := file_of(value)) != file]
    for key in collector.source.titles('video') or ['video', 'video_url', *files[: len(files) == 1]]:
        if key in data:
            return key
    raise UserError(f'{collector.file} has tasks with {examples(data, 20)}. Name the video with --columns video=NAME.')


def file_of(address: str) -> str:
    """Without the query of a URL, and without the eight digits that go before an upload's name."""
    if re.match(r'\w+://|/data/', address := address.strip()):
        parts = urlsplit(address)
        query = parse_qs(parts.query)
        address = (query.get('d') or query.get('filepath') or [unquote(parts.path)])[0]
    return re.sub(r'(upload/\d+/)[0-9a-f]{8}-', r'\1', address)


def add_tasks(collector: Collector, tasks: list[Task]) -> None:
    opinions, facts, unread = defaultdict(list), {}, set[str]()
    for number, task in enumerate(tasks, 1):
        with collector.at(f'task {task.get("id", number)}'):
            file = file_of(task['data'][video_key(collector, task['data'])])
            facts[file] = {fact: task['data'].get(fact) for fact in FACTS}
            for each in task.get('annotations') or task.get('completions') or ():
                if not each.get('was_cancelled'):
                    rows = [row for part in each['result'] for row in rows_of(collector, part, task['data'], unread)]
                    opinions[file].append((bool(each.get('ground_truth')), rows))
    for file, given in opinions.items():
        with collector.at(f'video {file!r}'):
            first, *others = [rows for starred, rows in given if starred] or [rows for _, rows in given]
            if any({*rows} != {*first} for rows in others):
                raise ValueError('its annotations disagree; star one as the ground truth and export JSON, or keep one')
            video = collector.video(file, folders=False)
            video.describe(**facts[file])
            for row in first:
                video.add(*row)
    warn_of('Tasks that were skipped or not annotated are left out', facts.keys() - opinions.keys())
    warn_of('Controls that give neither choices nor times are not read', unread)


def rows_of(collector: Collector, part: dict[str, Any], data: dict[str, Any], unread: set[str]) -> Iterator[Row]:
    value, control = part.get('value', {}), part.get('from_name') or part.get('type', '')
    timed = {'start', 'end', 'labels'} <= value.keys()  # Seconds, drawn on the sound.
    if not (timed or value.keys() & CONTROLS.keys()):
        unread.add(control)
    elif collector.wants(control, plain=control in CONTROLS.values()):
        yield from ((label, None, None) for label in value.get('choices', ()))
        yield from ((label, value['start'], value['end']) for label in (value['labels'] if timed else ()))
        for frames in value.get('ranges', ()):
            if not (rate := data.get('framerate') or data.get('fps') or collector.source.fps):
                raise UserError(
                    f'The timeline labels of {collector.file} count frames at the frameRate of the Video tag in the '
                    f"project's labeling interface, which is {DEFAULT_RATE} unless it is set. Give that with --fps."
                )
            if (rate := as_number(rate, 'the frame rate')) <= 0:
                raise ValueError('the frame rate must be positive')
            times = part.get('meta', {}).get('seconds')  # Ours, and exact, unless the region has been moved since.
            if not (times and frames_of(rate, *times) == frames):
                times = (frames['start'] - 1) / rate, frames['end'] / rate
            yield from ((label, *times) for label in value['timelinelabels'])


def frames_of(rate: float, start: float, end: float | None) -> dict[str, int]:
    """Frames count from 1, and the last is included."""
    first = round(start * rate) + 1
    return {'start': first, 'end': max(round((end or 0) * rate), first)}
