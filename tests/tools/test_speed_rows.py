"""speed.py prints each comparison as it ends."""

import sys
from pathlib import Path

import pytest


def test_interrupted_run_keeps_finished_rows(monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from tools.benchmarks import speed
    from tools.benchmarks.measuring import Timing

    def create_sides(args, directory):
        return {speed.PEER: (6.0,), speed.FP32: (2.0,)}

    def interrupt(args, directory):
        raise KeyboardInterrupt

    comparisons = dict(a=('A', create_sides, []), b=('B', create_sides, []), c=('C', interrupt, []))
    monkeypatch.setattr(speed, 'COMPARISONS', comparisons)
    monkeypatch.setattr(speed, 'in_new_process', lambda seconds, rounds: dict(step=Timing([9.0, seconds])))
    monkeypatch.setattr(sys, 'argv', ['speed.py', '--thumos', 'unused.json'])
    with pytest.raises(KeyboardInterrupt):
        speed.main()
    rows = [[cell.strip() for cell in line.split('|')[1:-1]] for line in capsys.readouterr().out.splitlines()[3:]]
    assert [(row[0], row[4]) for row in rows] == [('A: step', '1.0'), ('', '3.0'), ('B: step', '1.0'), ('', '3.0')]
