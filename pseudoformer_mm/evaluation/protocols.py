"""The choices on which papers differ, under names that go with every result."""

import math
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

from ..errors import UserError


@dataclass(frozen=True)
class Protocol:
    """How detections are scored.

    Attributes:
        tious: the thresholds on temporal IoU.
        exclude: videos that are left out.
        videos: how many videos should then remain; None where any number may.
        drop_ambiguous: whether detections that overlap an ``Ambiguous`` span are dropped.
        as_listed: whether reversed, empty and duplicate true segments count, as in ActivityNet's evaluator. Otherwise
            the first two are left out and a duplicate counts once.
        snippets_per_second: if set, true segments and ``Ambiguous`` spans are rounded to this grid, and the plain
            score is reported too.
        ambiguous_file: THUMOS14's ``Ambiguous_test.txt``, which replaces the ground truth's own spans.
    """

    name: str = 'default'
    tious: tuple[float, ...] = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
    exclude: tuple[str, ...] = ()
    videos: int | None = None
    drop_ambiguous: bool = False
    as_listed: bool = False
    snippets_per_second: float | None = None
    ambiguous_file: str | None = None

    def __post_init__(self) -> None:
        listed = isinstance(self.tious, tuple | list) and all(isinstance(tiou, Real) for tiou in self.tious)
        if not listed or not self.tious or not all(0 < tiou <= 1 for tiou in self.tious):
            raise UserError(f'tIoU thresholds must be a list of numbers above 0 and at most 1, not {self.tious}.')
        rate = self.snippets_per_second
        if rate is not None and not (isinstance(rate, int | float) and 0 < rate < math.inf):
            raise UserError(f"A protocol's snippets_per_second must be a positive number, got {rate!r}.")
        if self.ambiguous_file is not None:
            if not self.drop_ambiguous:
                raise UserError(
                    f'The protocol {self.name} uses no Ambiguous spans, so {self.ambiguous_file} would be ignored. '
                    'Choose a protocol that does, such as thumos14-delu.'
                )
            object.__setattr__(self, 'ambiguous_file', str(self.ambiguous_file))
        object.__setattr__(self, 'exclude', (self.exclude,) if isinstance(self.exclude, str) else tuple(self.exclude))
        object.__setattr__(self, 'tious', tuple(sorted({round(float(tiou), 9) for tiou in self.tious})))

    @classmethod
    def of(cls, given: str | dict[str, Any] | Protocol) -> Protocol:
        """A protocol by name, or a named one with changes: ``dict(name='thumos14-210', tious=[0.5])``."""
        if isinstance(given, Protocol):
            return given
        changes = {'name': given} if isinstance(given, str) else dict(given)
        name, options = changes.pop('name', 'default'), [field.name for field in fields(cls)]
        if name not in PROTOCOLS:
            raise UserError(f'No protocol is named {name!r}. Choose from {", ".join(PROTOCOLS)}.')
        if unknown := set(changes) - set(options):
            raise UserError(f'A protocol has no option {min(unknown)!r}. Choose from {", ".join(options)}.')
        changed = replace(PROTOCOLS[name], **changes)
        if replace(changed, ambiguous_file=None) == PROTOCOLS[name]:  # The file is an input, not a rule.
            return changed
        return replace(changed, name=f'{name} (changed)')

    def __str__(self) -> str:
        ambiguous = 'detections on Ambiguous spans are dropped' if self.drop_ambiguous else 'Ambiguous plays no part'
        rules = [ambiguous, self.rule_for_flaws]
        if self.snippets_per_second:
            rules.append(f'the ground truth is rounded to snippets of {1 / self.snippets_per_second:g} s')
        return f'Protocol {self.name}: {"; ".join(rules)}.'

    @property
    def rule_for_flaws(self) -> str:
        if self.as_listed:
            return 'true segments count as listed'
        return 'reversed and empty true segments are left out, and duplicates count once'


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol(),
        Protocol('thumos14-212', videos=212),
        Protocol('thumos14-211', videos=211, exclude=('video_test_0000270',)),
        Protocol('thumos14-210', videos=210, exclude=('video_test_0000270', 'video_test_0001496')),
        Protocol('thumos14-212-ambiguous', videos=212, drop_ambiguous=True),
        Protocol('thumos14-delu', videos=212, drop_ambiguous=True, as_listed=True, snippets_per_second=25 / 16),
        Protocol('activitynet', tious=tuple(percent / 100 for percent in range(50, 100, 5)), as_listed=True),
    )
}
