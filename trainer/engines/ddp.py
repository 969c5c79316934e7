"""One process, or several that each hold the whole model and a share of the batch."""

import torch
from torch import nn

from tivgan.models.flat import flattened, pieces
from tivgan.models.weights import trained
from tivgan.trainer.engines.accelerated import AcceleratedEngine
from tivgan.trainer.engines.adam import AdamLearner
from tivgan.trainer.engines.hardware import uses_cuda
from tivgan.trainer.engines.interface import AdamState, Learner
from tivgan.trainer.engines.orthogonal import Rule
from tivgan.trainer.settings.config import Launch


class DdpEngine(AcceleratedEngine):
    name = "ddp"

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch, cpu=not uses_cuda())

    def attach[Module: nn.Module](self, module: Module, rule: Rule, state: AdamState) -> Learner[Module]:
        module.to(self.device)
        if self.ranks > 1:  # Unlike processors could have rounded the first weights differently.
            weights = [parameter.detach() for parameter in trained(module).values()]
            torch._foreach_copy_(weights, pieces(self.from_first_rank(flattened(weights)), weights))
        return AdamLearner(module, rule, state, self.rank, self.ranks)
