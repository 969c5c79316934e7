"""DeepSpeed's ZeRO stages 1 and 2, with one DeepSpeed engine for each network."""

import logging
import os
import socket
import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from accelerate import DeepSpeedPlugin
from torch import Tensor, nn

from tivgan.base.errors import ConfigError
from tivgan.trainer.engines.accelerated import AcceleratedEngine
from tivgan.trainer.engines.interface import ADAM_MOMENTS, AdamState, Learner, adam
from tivgan.trainer.engines.orthogonal import Rule
from tivgan.trainer.settings.config import Launch

_BUCKET_ELEMENTS = 2**23  # DeepSpeed's default is 5e8, and every engine allocates its own.


class ZeroEngine(AcceleratedEngine):
    def __init__(self, launch: Launch) -> None:
        stage = launch.zero_stage or int(os.environ.get("ACCELERATE_DEEPSPEED_ZERO_STAGE", 2))
        _refuse_unsupported(stage)
        _import_deepspeed()
        for name in [name for name in os.environ if name.startswith("ACCELERATE_CONFIG_DS_FIELDS")]:
            del os.environ[name]  # Or Accelerate would refuse the config below as clashing with the launcher's.
        os.environ["ACCELERATE_USE_DEEPSPEED"] = "true"
        if "LOCAL_RANK" not in os.environ:  # DeepSpeed needs a process group, even of one.
            os.environ.update(
                RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT=_free_port()
            )
        config = {
            # The trainer deals out the batch and marks each last micro-batch itself.
            "train_micro_batch_size_per_gpu": 1,
            "gradient_accumulation_steps": 1,
            "gradient_clipping": 0.0,
            "zero_optimization": {
                "stage": stage,
                "reduce_bucket_size": _BUCKET_ELEMENTS,
                "allgather_bucket_size": _BUCKET_ELEMENTS,
            },
        }
        self.name = f"deepspeed (ZeRO-{stage})"
        super().__init__(launch, deepspeed_plugin=DeepSpeedPlugin(hf_ds_config=config))

    def attach[Module: nn.Module](self, module: Module, rule: Rule, state: AdamState) -> Learner[Module]:
        module.to(self.device)
        engine, _ = self.prepare(module, adam(module, rule.rate))
        engine.data_parallel_group.set_timeout(self.timeout)  # DeepSpeed's own group would wait for half an hour.
        return ZeroLearner(module, engine, rule, state, self.rank, self.ranks)


class ZeroLearner[Module: nn.Module](Learner[Module]):
    def __init__(self, module: Module, engine: Any, rule: Rule, state: AdamState, rank: int, ranks: int) -> None:
        from deepspeed.utils import safe_set_full_optimizer_state

        # The plain module is called: the engine hooks its outputs, and would take G's loss for a discriminator's.
        super().__init__(module, rule, rank, ranks)
        self._engine, self._ranks = engine, ranks
        self._device = next(module.parameters()).device
        [partition] = engine.optimizer.single_partition_of_fp32_groups
        self._own = {moment: torch.zeros_like(partition) for moment in ADAM_MOMENTS}
        self._own["step"] = state.get("step", torch.zeros(())).to(self._device, copy=True)
        engine.optimizer.optimizer.state[partition] = self._own
        engine.optimizer._lazy_init_hp_params_optimizer_state()
        for name, parameter in self.parameters.items():
            for moment in (moment for moment in ADAM_MOMENTS if f"{name}.{moment}" in state):
                safe_set_full_optimizer_state(parameter, state[f"{name}.{moment}"].to(self._device), moment)

    def accumulating(self, last: bool) -> AbstractContextManager[object]:
        self._engine.set_gradient_accumulation_boundary(last)
        return nullcontext()

    def _backward(self, loss: Tensor) -> None:
        self._engine.backward(loss * self._ranks)  # It averages over the ranks.

    def step(self) -> Tensor:
        with self._owners.stepping():
            self._engine.step()
        self._engine.optimizer.refresh_fp32_params()  # Its own copy of this rank's part would undo the evening out.
        return torch.tensor(float(self._engine.optimizer.overflow), device=self._device)

    def adam_state(self) -> AdamState:
        from deepspeed.utils import safe_get_full_optimizer_state

        return {"step": self._own["step"]} | {
            f"{name}.{moment}": safe_get_full_optimizer_state(parameter, moment)
            for name, parameter in self.parameters.items()
            for moment in ADAM_MOMENTS
        }

    def release(self) -> None:
        self._engine.destroy()


def _refuse_unsupported(stage: int) -> None:
    def asked(name: str) -> bool:
        return os.environ.get(f"ACCELERATE_{name}", "none").lower() not in ("none", "auto", "false")

    unsupported = {
        f"ZeRO stage {stage}": stage not in (1, 2),
        "offloading": asked("DEEPSPEED_OFFLOAD_OPTIMIZER_DEVICE") or asked("DEEPSPEED_OFFLOAD_PARAM_DEVICE"),
        "a DeepSpeed config file": asked("DEEPSPEED_CONFIG_FILE"),
        "gradient clipping": asked("GRADIENT_CLIPPING") and float(os.environ["ACCELERATE_GRADIENT_CLIPPING"]) > 0,
        "running with --cpu, which turns DeepSpeed off": asked("USE_CPU"),
    }
    for feature in (feature for feature, wanted in unsupported.items() if wanted):
        raise ConfigError(
            f"The DeepSpeed backend does not support {feature}. It runs plain ZeRO stages 1 and 2: "
            "change the Accelerate config, or pass --backend ddp."
        )


def _import_deepspeed() -> None:
    try:
        import deepspeed
    except ImportError as error:
        raise ConfigError(f"DeepSpeed cannot be imported ({error}). It needs Linux; use --backend ddp.") from error
    warnings.filterwarnings("ignore", "`torch.distributed.all_gather_into_tensor` is deprecated")  # Its own calls.
    deepspeed.utils.logger.setLevel(logging.ERROR)
    # On a CPU it would spend a minute compiling a shared-memory all-reduce that only inference uses.
    deepspeed.ops.__compatible_ops__ = {}


def _free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])
