"""Several processes."""

import atexit
import os
import subprocess
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
from mmengine import dist

from ..device import is_cuda_usable
from ..errors import UserError

# The variables in which each launcher gives a process its rank, and the number of processes.
RANKS = dict(
    pytorch=('RANK', 'WORLD_SIZE'),
    slurm=('SLURM_PROCID', 'SLURM_NTASKS'),
    mpi=('OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE'),
)
TIMEOUT = 24 * 3600  # Seconds. One process may finish its share of an extraction hours before another.


def start(launcher: str, timeout: float = TIMEOUT, **dist_cfg: Any) -> None:
    """Join the process group. mmengine's launchers assume CUDA, so on the CPU this starts gloo itself."""
    if launcher == 'none' or dist.is_distributed():
        return
    needed = (*RANKS[launcher], 'SLURM_NODELIST' if launcher == 'slurm' else 'MASTER_ADDR')
    if missing := [name for name in needed if name not in os.environ]:
        raise UserError(
            f'--launcher {launcher} needs {", ".join(missing)} in the environment. '
            'Start it with tools/dist_train.sh or tools/slurm_train.sh.'
        )
    if is_cuda_usable():
        dist.init_dist(launcher, timeout=timeout, **dist_cfg)
    else:
        rank, size = (int(os.environ[name]) for name in RANKS[launcher])
        _start_gloo(rank, size, dist_cfg.get('port', 29500), timedelta(seconds=timeout))
    atexit.register(_leave)


def _leave() -> None:
    """gloo's threads outlive the group while a model refers to it, and cannot be joined. One that frees its last
    tensor once Python has begun to exit aborts the process, so they get a moment. A barrier would hang after an error.
    """
    torch.distributed.destroy_process_group()
    time.sleep(1)


def _start_gloo(rank: int, size: int, port: int, timeout: timedelta) -> None:
    env = os.environ
    if 'MASTER_ADDR' not in env:
        hosts = subprocess.check_output(['scontrol', 'show', 'hostname', env['SLURM_NODELIST']], text=True)
        env['MASTER_ADDR'] = hosts.split()[0]
    env.setdefault('MASTER_PORT', str(port))
    # Each process would otherwise take every core, and they would all wait on each other's threads.
    neighbours = env.get('LOCAL_WORLD_SIZE') or env.get('OMPI_COMM_WORLD_LOCAL_SIZE')
    share = torch.get_num_threads() // int(neighbours or -(-size // int(env.get('SLURM_NNODES', 1))))
    if 'OMP_NUM_THREADS' not in env:
        env['OMP_NUM_THREADS'] = env.get('SLURM_CPUS_PER_TASK') or str(max(share, 1))
        torch.set_num_threads(int(env['OMP_NUM_THREADS']))
    env.setdefault('MKL_NUM_THREADS', env['OMP_NUM_THREADS'])
    torch.distributed.init_process_group('gloo', rank=rank, world_size=size, timeout=timeout)


def once[T](work: Callable[..., T], *args: Any) -> T:
    """Do ``work`` in the first process while the others wait. All get its result, or its plain error."""
    outcome: list[Any] = [None]
    if dist.is_main_process():
        try:
            outcome = [work(*args)]
        except (UserError, OSError) as error:
            outcome = [error]
    dist.broadcast_object_list(outcome)
    if isinstance(outcome[0], UserError | OSError):
        raise outcome[0]
    return outcome[0]


def mapped[T](work: Callable[[str], T], keys: list[str]) -> dict[str, T]:
    """``work`` on each key. Each process does its share, and all get the whole."""
    return merged({key: work(key) for key in keys[dist.get_rank() :: dist.get_world_size()]})


def merged[T](share: dict[str, T]) -> dict[str, T]:
    """Every process's share, in the order of the keys."""
    return dict(sorted((item for part in dist.all_gather_object(share) for item in part.items()), key=lambda i: i[0]))
