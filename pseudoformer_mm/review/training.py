"""Runs the training commands in a subprocess, and collects their output and progress records."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from threading import Thread
from typing import Any

from ..errors import UserError
from ..progress import JSON_PROGRESS_VARIABLE, parse_progress_record

ESCAPES = re.compile(r'\x1b\[[\d;]*[A-Za-z]')
SHOWN_LINES = 200


class Training:
    """Starts at once. ``commands`` are arguments of ``pseudoformer``; ``finish`` is called if all of them end well.

    Attributes:
        state: ``running``, ``done``, ``failed`` or ``stopped``.
        share: how much of the current step is done, if that is known.
        scores: what ``finish`` returned.
    """

    def __init__(self, commands: Sequence[Sequence[str]], finish: Callable[[], Any]) -> None:
        self.state, self.step, self.lines, self.stopping = 'running', 'Starting', list[str](), False
        self.share: float | None = None
        self.scores: Any = None
        self.process: subprocess.Popen | None = None
        self.thread = Thread(target=self._run_all, args=(commands, finish), daemon=True)
        self.thread.start()

    def status(self) -> dict[str, Any]:
        return dict(
            state=self.state, step=self.step, share=self.share, lines=self.lines[-SHOWN_LINES:], scores=self.scores
        )

    def stop(self) -> None:
        self.stopping = True
        while self.thread.is_alive():
            if self.process:
                self.process.terminate()
            self.thread.join(0.2)

    def _run_all(self, commands: Sequence[Sequence[str]], finish: Callable[[], Any]) -> None:
        outcome = 'failed'
        try:
            if all(not self.stopping and self._run(command) for command in commands):
                self.step, self.share = 'Choosing what to review next', None
                self.scores, outcome = finish(), 'done'
        except (UserError, OSError) as error:
            self.lines.append(f'error: {error}')
        finally:
            self.state = 'stopped' if self.stopping and outcome != 'done' else outcome

    def _run(self, command: Sequence[str]) -> bool:
        self.lines.append(f'$ pseudoformer {shlex.join(command)}')
        self.process = subprocess.Popen(
            [sys.executable, '-u', '-m', 'pseudoformer_mm', *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding='utf-8',
            errors='replace',
            env=os.environ | {JSON_PROGRESS_VARIABLE: '1', 'PYTHONIOENCODING': 'utf-8'},
        )
        with self.process:
            for line in self.process.stdout or ():
                self._follow(ESCAPES.sub('', line).rstrip())
        return self.process.returncode == 0

    def _follow(self, line: str) -> None:
        if record := parse_progress_record(line):
            step, self.share = record
            self.step = step or self.step
        elif line:
            self.lines.append(line)
            if stage := re.match(r'Training the \w+ branch|Checking: .*', line):
                self.step, self.share = stage[0], None
