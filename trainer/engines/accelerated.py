"""What both backends share: joining the ranks through Accelerate."""

import os
from datetime import timedelta
from typing import Any, ClassVar

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from torch import Tensor

from tivgan.base.errors import ConfigError
from tivgan.formats.run_folder import RunFolder
from tivgan.trainer.engines.hardware import uses_cuda
from tivgan.trainer.engines.interface import Engine, Trackers
from tivgan.trainer.engines.trackers import AcceleratedTrackers, require_trackers
from tivgan.trainer.settings.config import Launch
from tivgan.trainer.watching.alarm import Alarm

_END_WITHOUT_A_WORD = ("nccl",)  # At a timeout its watchdog aborts the process, and Python sees no error.


class AcceleratedEngine(Engine):
    # Kept, or gloo's thread would free its tensor. That takes the GIL, and aborts a process that is already exiting.
    _last_sum: ClassVar[object] = None

    def __init__(self, launch: Launch, **options: Any) -> None:
        expected = int(os.environ.get("WORLD_SIZE", 1))
        backend = ("nccl" if uses_cuda() else "gloo") if "LOCAL_RANK" in os.environ else None
        self.timeout = timedelta(seconds=launch.rank_timeout)
        group = InitProcessGroupKwargs(backend=backend, timeout=self.timeout)
        require_trackers(launch.trackers)
        options |= {"log_with": list(launch.trackers) or None, "project_dir": RunFolder(launch.out).trackers}
        # Precision is the run's own setting. Accelerate's would cast DeepSpeed's weights, which breaks spectral norm.
        self.accelerator = Accelerator(mixed_precision="no", kwargs_handlers=[group], **options)
        self.device = self.accelerator.device
        self.rank, self.ranks = self.accelerator.process_index, self.accelerator.num_processes
        if self.ranks != expected:
            raise ConfigError(f"{expected} processes were launched, but only {self.ranks} joined. Check the launcher.")
        self._alarm = Alarm(launch.rank_timeout if self.ranks > 1 and backend in _END_WITHOUT_A_WORD else None)

    def prepare(self, module: torch.nn.Module, optimizer: torch.optim.Optimizer) -> Any:
        prepared = self.accelerator.prepare(module, optimizer)
        # Accelerate's private lists would keep every replaced discriminator alive.
        self.accelerator._models.clear()
        self.accelerator._optimizers.clear()
        self.accelerator.deepspeed_engine_wrapped = None
        return prepared

    def sum(self, values: Tensor) -> Tensor:
        if self.ranks > 1:
            self._alarm.put_off()
            AcceleratedEngine._last_sum = exchange = torch.distributed.all_reduce(values, async_op=True)
            exchange.wait()
        return values

    def from_first_rank(self, values: Tensor) -> Tensor:
        if self.ranks == 1:
            return values
        shared = values.to(self.device, copy=True)
        torch.distributed.broadcast(shared, 0)
        return shared.to(values.device)

    def trackers(self, resumed_at: int) -> Trackers:
        return AcceleratedTrackers(self.accelerator, resumed_at)

    def close(self) -> None:
        self._alarm.close()
