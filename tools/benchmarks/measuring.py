"""Times and peak memory, each side's in a process of its own. The CPU's memory is read from Linux's /proc."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from importlib import import_module
from io import StringIO
from multiprocessing import get_context, set_start_method
from pathlib import Path
from statistics import median
from typing import Any, Self

import torch


def megabytes(status: str, key: str) -> float:
    """``VmRSS``, or its peak ``VmHWM``, from the text of /proc/self/status."""
    return int(re.findall(rf'{key}:\s*(\d+)', status)[0]) / 1024


def own_memory(key: str) -> float:
    return megabytes(Path('/proc/self/status').read_text(), key)


def hardware() -> str:
    names = re.findall(r'model name\s*: (.*)', Path('/proc/cpuinfo').read_text())[:1]
    names += [torch.cuda.get_device_name()] if torch.cuda.is_available() else []
    return ', '.join([*names, f'{torch.get_num_threads()} threads', f'torch {torch.__version__}'])


def now() -> float:
    """Seconds, once the device has finished."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


@dataclass
class Timing:
    """Rounds of the same work, of which the first is the warm-up.

    Attributes:
        memory: the peak in MB above that after imports; on a GPU, all that torch has reserved there.
        count: how much the work gave, such as detections, to show that both sides did about the same.
    """

    seconds: list[float] = field(default_factory=list)
    memory: float | None = None
    count: float | None = None

    @property
    def steady(self) -> float:
        return median(self.seconds[1:])

    def peak_since(self, baseline: float) -> Self:
        on_gpu = torch.cuda.is_available()
        self.memory = torch.cuda.max_memory_reserved() / 2**20 if on_gpu else own_memory('VmHWM') - baseline
        return self


def repeated(work: Callable[[], float | None], rounds: int) -> Timing:
    """A warm-up and then ``rounds`` more. ``work`` may return its count."""
    timing = Timing()
    for _ in range(rounds + 1):
        start = now()
        timing.count = work()
        timing.seconds.append(now() - start)
    return timing


def in_new_process(module: str, function: str, *args: Any) -> Any:
    """Call a function of this folder by name, so that a process imports its own side alone."""
    with ProcessPoolExecutor(1, get_context('spawn')) as pool:
        return pool.submit(_call, module, function, *args).result()


def _call(module: str, function: str, *args: Any) -> Any:
    set_start_method('fork', force=True)  # For the loaders' workers, as in a process that a user starts.
    with redirect_stdout(StringIO()):
        return getattr(import_module(f'{__package__}.{module}'), function)(*args)
