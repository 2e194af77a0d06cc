"""The order in which videos are worth the user's time."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from ..errors import counted, examples

type Counts = Mapping[str, int]  # A video's actions, by class.
MOST_ACTIONS = 3  # Of a class in one video. More are much alike.
MOST_LENGTH = 1.5  # Times the usual length. Beyond it, a video costs the user more than it adds.
FEWEST, MOST = 5, 30  # The videos to time, and those with suspect tags, are each a tenth of all within these bounds.


@dataclass(frozen=True)
class Item:
    """``task`` is ``'time'``, ``'tags'`` for a suspect tag, or ``'later'``."""

    video: str
    task: str
    why: str


def by_teaching(untimed: Mapping[str, Counts], timed: Sequence[Counts], weights: Mapping[str, float]) -> Iterator[str]:
    """Each next video is the one that adds most to those before it.

    A class's first timed video outweighs all else. After that, the actions of a class with ``n`` timed ones are worth
    ``1 / (1 + n)`` each, and those of rare classes more. A class looks different in other company, so a video's worth
    is shared with the timed ones that have just its tags. It is multiplied by its entry in ``weights``.
    """
    if not untimed:
        return
    # Ties are many, and videos that are next to each other by name tend to show the same scene.
    names = sorted(untimed, key=lambda name: sha256(repr(name).encode()).digest())
    videos = Counter(label for counts in untimed.values() for label in counts)
    counts = np.array([[untimed[name].get(label, 0) for label in videos] for name in names])
    # More actions than three in four of a class's videos hold are mostly pieces of one.
    counts = counts.clip(0, [min(np.quantile(own[own > 0], 0.75), MOST_ACTIONS) for own in counts.T])
    known = sum(map(Counter, timed), Counter[str]())
    seen = np.array([known[label] for label in videos], dtype=float)
    rarity = np.array([(len(names) / count) ** 0.5 for count in videos.values()])
    has, amount = csr_array(counts > 0), csr_array(np.log2(1 + counts))
    company = np.unique([repr(sorted(each)) for each in [*(untimed[n] for n in names), *timed]], return_inverse=True)[1]
    company, alike = company[: len(names)], np.bincount(company[len(names) :], minlength=len(company))
    weight, taken = np.array([weights.get(name, 1.0) for name in names]), np.zeros(len(names), dtype=bool)
    for _ in names:
        new = has @ (rarity * (seen == 0))
        worth = weight * (2 * new + amount @ (rarity / (1 + seen))) / (1 + alike[company])
        best = int(np.where(taken, -1, worth * (new > 0) if new.any() else worth).argmax())
        taken[best], seen = True, seen + counts[best]
        alike[company[best]] += 1
        yield names[best]


def make_queue(
    actions: Mapping[str, Counts], timed: Collection[str], suspects: Mapping[str, str], lengths: Mapping[str, int]
) -> list[Item]:
    """First the videos to time, then the suspect tags, and then the other tagged videos, best first.

    Args:
        actions: how many each training video seems to hold, with at least one for each of its tags.
        timed: the videos that need no timing.
        suspects: why each one's tags are in doubt, the likeliest mistake first.
        lengths: in snippets, where they are known. A short video shows little of what comes before and after an action.
    """
    untimed = {name: counts for name, counts in actions.items() if counts and name not in timed}
    done = [counts for name, counts in actions.items() if name in timed]
    wanted = int(np.clip(round(len(actions) / 10), FEWEST, MOST))
    suspects = dict(islice(suspects.items(), wanted))  # Further down, the fault is mostly the model's.
    usual = np.median([*lengths.values()] or 1)
    weights = {name: min(length / usual, MOST_LENGTH) ** 0.5 for name, length in lengths.items()}
    weights |= {name: weights.get(name, 1) / 2 for name in suspects}  # They may be odd, and have their own turn.

    shown = {label for counts in done for label in counts}
    companies = set(map(frozenset, done))
    first: dict[str, Item] = {}
    later: dict[str, Item] = {}
    for name in by_teaching(untimed, done, weights):
        new = sorted(untimed[name].keys() - shown)
        why = _why(untimed[name], new, frozenset(untimed[name]) not in companies)
        shown.update(new)
        companies.add(frozenset(untimed[name]))
        if new or (len(first) < wanted and name not in suspects):
            first[name] = Item(name, 'time', f'{why} {suspects.get(name, "")}'.strip())
        elif name not in suspects:
            later[name] = Item(name, 'later', why)
    doubted = [Item(name, 'tags', why) for name, why in suspects.items() if name not in first]
    return [*first.values(), *doubted, *later.values()]


def _why(counts: Counts, new: list[str], new_company: bool) -> str:
    reasons = [
        f'It would be the first timed video of {examples(new)}.' if new else '',
        f'It seems to hold {counted(sum(counts.values()), "action")} of {counted(len(counts), "class")}.',
        'No timed video has just these tags.' if new_company and not new else '',
    ]
    return ' '.join(filter(None, reasons))
