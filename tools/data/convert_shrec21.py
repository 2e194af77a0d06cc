"""Turn the SHREC'21 hand gesture download into features (105 wide, 12.5 snippets a second) and annotations.

SOURCE holds training_set/ and test_set/, each with annotations_revised*.txt and sequences/NUMBER.txt.
The shipped configs expect OUT to be data/shrec21.

The data was recorded and labelled by the organisers of the SHREC 2021 track on skeleton-based hand gesture
recognition in the wild (arXiv 2106.10980). Please cite them. We found no licence: ask them before you pass it on.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from conversion import Recording, convert, find, read_table

from pseudoformer_mm.errors import UserError

FPS, STRIDE = 50, 4
JOINTS, VALUES = 20, 7  # Each joint has a position and then a quaternion.
PALM_AND_FINGERTIPS = [0, 3, 7, 11, 15, 19]
SUBSETS = {'train': 'training_set', 'test': 'test_set'}


def snippet_features(positions: np.ndarray) -> np.ndarray:
    """(frames, 20, 3) joint positions -> (frames // STRIDE, 105): 72 channels of pose, then 33 of motion."""
    points = positions[:, PALM_AND_FINGERTIPS]
    one, other = np.triu_indices(len(PALM_AND_FINGERTIPS), k=1)
    distances = np.linalg.norm(points[:, one] - points[:, other], axis=2)
    pose = [positions[:, 1:] - positions[:, :1], distances]
    motion = [np.gradient(points, axis=0), np.gradient(distances, axis=0)]
    per_frame = np.hstack([block.reshape(len(positions), -1) for block in pose + motion])
    length = len(positions) // STRIDE
    return per_frame[: length * STRIDE].reshape(length, STRIDE, -1).mean(axis=1).astype(np.float16)


def read_annotations(path: Path) -> Iterator[tuple[int, list[tuple[str, int, int]]]]:
    """Lines are ``NUMBER;LABEL;FIRST;LAST;LABEL;...``, with frames counted from 1 and the last one included."""
    for line in path.read_text('utf-8-sig').split():
        try:
            number, *cells = line.rstrip(';').split(';')
            triples = zip(cells[0::3], cells[1::3], cells[2::3], strict=True)
            yield int(number), [(label, int(first) - 1, int(last)) for label, first, last in triples]
        except ValueError as error:
            raise UserError(f'{path} has the line {line!r}, not NUMBER;LABEL;FIRST;LAST. Download it again.') from error


def recordings(source: Path) -> Iterator[Recording]:
    lists = {subset: find(source, f'{folder}/annotations_revised*.txt') for subset, folder in SUBSETS.items()}
    for subset, path in lists.items():
        for number, spans in read_annotations(path):
            table = read_table(find(path.parent, f'sequences/{number}.txt'), JOINTS * VALUES, delimiter=';')
            positions = table.reshape(-1, JOINTS, VALUES)[:, :, :3]
            yield Recording(f'{subset}_{number:03d}', subset, len(table), snippet_features(positions), spans)


if __name__ == '__main__':
    convert(__doc__, recordings, FPS)
