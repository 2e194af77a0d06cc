"""Cut the HAPT accelerometer download into 48 s clips of features (36 wide, 3.125 snippets a second) and annotations.

SOURCE holds activity_labels.txt and RawData/, with labels.txt and acc_expNN_userNN.txt.
The shipped configs expect OUT to be data/hapt. People 1 to 21 train and the others test.

The data was recorded and labelled by Reyes-Ortiz, Oneto, Sama, Parra and Anguita. Their terms forbid commercial use
and ask you to cite "Transition-Aware Human Activity Recognition Using Smartphones", Neurocomputing, 2015.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from conversion import Recording, convert, find, read_table
from numpy.lib.stride_tricks import sliding_window_view

FPS, STRIDE, WINDOW, CLIP = 50, 16, 64, 2400  # The last three count samples.
SHORTEST_SPAN = FPS  # A clip's edge can leave a sliver of an activity.
LAST_TRAINING_PERSON = 21


def snippet_features(signal: np.ndarray) -> np.ndarray:
    """(samples, 3) -> (samples / STRIDE, 36): for each axis its mean, spread, trend, covariance and eight bands."""
    margin = (WINDOW - STRIDE) // 2  # Centres each window on its stride.
    padded = np.pad(signal, [(margin, margin), (0, 0)], mode='edge')
    windows = sliding_window_view(padded, WINDOW, axis=0)[::STRIDE]
    mean = windows.mean(axis=2)
    deviation = windows - mean[:, :, None]
    early, late = np.split(windows, 2, axis=2)
    trend = late.mean(axis=2) - early.mean(axis=2)
    covariance = (deviation * np.roll(deviation, 1, axis=1)).mean(axis=2)
    spectrum = np.abs(np.fft.rfft(deviation * np.hanning(WINDOW)))
    bands = spectrum[:, :, 1:17].reshape(len(windows), -1, 2).mean(axis=2)
    return np.hstack([mean, windows.std(axis=2), trend, covariance, np.log1p(bands)]).astype(np.float32)


def recordings(source: Path) -> Iterator[Recording]:
    names = dict(read_table(find(source, 'activity_labels.txt'), 2, dtype=str).tolist())
    # Experiment, person, activity, first sample, last sample; samples are counted from 1.
    labels = read_table(find(source, 'RawData/labels.txt'), 5, dtype=int)
    for experiment, person in np.unique(labels[:, :2], axis=0).tolist():
        signal = read_table(find(source, f'RawData/acc_exp{experiment:02d}_user{person:02d}.txt'), 3)
        rows = labels[labels[:, 0] == experiment]
        activities = [names[str(activity)] for activity in rows[:, 2]]
        subset = 'train' if person <= LAST_TRAINING_PERSON else 'test'
        # All experiments follow one script. Cutting each at other places keeps the clips' sets of tags varied.
        first_cut = experiment * 397 % (CLIP // 2)
        for cut in range(first_cut, len(signal) - CLIP, CLIP):
            bounds = (rows[:, 3:] - [cut + 1, cut]).clip(0, CLIP).tolist()
            spans = [(name, a, b) for name, (a, b) in zip(activities, bounds, strict=True) if b - a >= SHORTEST_SPAN]
            yield Recording(
                f'exp{experiment:02d}_{cut:05d}', subset, CLIP, snippet_features(signal[cut:][:CLIP]), spans
            )


if __name__ == '__main__':
    convert(__doc__, recordings, FPS)
