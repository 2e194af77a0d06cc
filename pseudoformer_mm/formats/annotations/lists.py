"""Text files without a header: published points, mmaction2's lists, and a label for each frame."""

import re
from itertools import groupby
from statistics import median

from ...errors import UserError
from ..ids import bare_id
from ..parsing import as_number
from .collector import Collector
from .columns import TITLES, doubtful_no
from .tables import Table, plain

HR_PRO = ('class', 'video_id', 'point')
SF_NET = re.compile(r'[^,]+, *\d+(\.\d*)?, *[^,\d][^,]*')
MMACTION = re.compile(r'[^\s,;]+([ \t]+-?\d+)*')
FEWEST_FRAMES = 16  # A smaller number after a folder's name may as well be a class.

type Lines = list[tuple[int, str]]


def is_hr_pro(titles: list[str]) -> bool:
    return {*map(plain, HR_PRO)} <= {*map(plain, titles)}


def read_hr_pro(collector: Collector, table: Table) -> None:
    """Its points are frames. The true segments beside them are not read."""
    number = table.numbers(table.column('point'), whole=True)

    def add(entry: dict[str, str]) -> None:
        moment = as_number(number(entry['point'], 'point'), 'the point') / collector.frame_rate(entry['video_id'])
        collector.video(entry['video_id']).add(entry['class'], moment)

    table.read(collector, {title: table.column(title) for title in HR_PRO}, add)


def read_sf_net(collector: Collector, lines: Lines) -> None:
    for number, line in lines:
        with collector.at(f'line {number}'):
            name, moment, label = line.split(',')
            collector.video(name).add(label, moment)


def read_mmaction(collector: Collector, lines: Lines) -> None:
    """``FILE CLASS...``, or ``FOLDER FRAMES CLASS...`` for frames that were extracted."""
    rows = {number: line.split() for number, line in lines}
    folders = all(bare_id(name) == name for name, *_ in rows.values()) and max(map(len, rows.values())) > 2
    if folders and median(int(row[1]) if row[1:] else 0 for row in rows.values()) < FEWEST_FRAMES:
        raise UserError(
            f'In {collector.file}, the number after a name could be a class or a count of frames. '
            'List each video with its extension, such as .mp4, and then only its classes.'
        )
    for number, (name, *classes) in rows.items():
        with collector.at(f'line {number}'):
            video = collector.video(name)
            for label in map(int, classes[folders:]):
                if label != -1:
                    video.add(label)


def read_frame_labels(collector: Collector, lines: Lines) -> None:
    """One video's file, as MS-TCN has them."""
    name, labels = collector.file.stem, [label for _, label in lines]
    with collector.at(f'video {name!r}'):
        if gap := next((place for place, (number, _) in enumerate(lines, 1) if number != place), None):
            raise ValueError(f'line {gap} is empty; give every frame a label, with "background" for none')
        if labels.count(labels[0]) == 1 and re.fullmatch(TITLES['labels'], plain(labels[0])):  # A header.
            del labels[0]
        if not collector.class_names and (no := doubtful_no(labels)):
            raise ValueError(f'{no} could be a class; name the labels with --label-map, with "background" for none')
        video, rate, start = collector.video(name), collector.frame_rate(name), 0
        for label, run in groupby(map(video.named, labels)):
            end = start + len(list(run))
            if label.casefold() != 'background':
                video.rows.append((label, start / rate, end / rate))
            start = end
