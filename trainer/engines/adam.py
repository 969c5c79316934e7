"""A network with torch's own Adam: alone, or on several ranks that sum their gradients."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from tivgan.trainer.engines.exchange import GradientExchange
from tivgan.trainer.engines.interface import ADAM_MOMENTS, AdamState, Learner, adam
from tivgan.trainer.engines.orthogonal import Rule


class AdamLearner[Module: nn.Module](Learner[Module]):
    def __init__(self, module: Module, rule: Rule, state: AdamState, rank: int = 0, ranks: int = 1) -> None:
        super().__init__(module, rule, rank, ranks)
        self._exchange = GradientExchange(list(self.parameters.values())) if ranks > 1 else None
        self._optimizer = adam(module, rule.rate)
        for name, parameter in self.parameters.items():
            own = {"step": state.get("step", torch.zeros(())).to(parameter.device, copy=True)}
            for moment in ADAM_MOMENTS:
                own[moment] = torch.zeros_like(parameter)  # Fused Adam needs them in the parameter's memory order.
                if f"{name}.{moment}" in state:
                    own[moment].copy_(state[f"{name}.{moment}"])
            self._optimizer.state[parameter] = own

    def accumulating(self, last: bool) -> AbstractContextManager[object]:
        return self._exchange.sending() if self._exchange and last else nullcontext()

    def _backward(self, loss: Tensor) -> None:
        loss.backward()

    def step(self) -> Tensor:
        if self._exchange:
            self._exchange.finish()
        gradients = []
        for parameter in self.parameters.values():
            if parameter.grad is None:  # Unused this time. As under ZeRO it counts as zero, so all share one `step`.
                parameter.grad = torch.zeros_like(parameter)
            gradients.append(parameter.grad)
        # 1 for a norm that is not finite, since only that gives NaN. `isfinite` would take three times the launches.
        skipped = (nn.utils.get_total_norm(gradients, foreach=True) * 0).nan_to_num(1).float()
        # Fused Adam reads this flag on the device, as it does for GradScaler, so the host does not wait here.
        self._optimizer.found_inf = skipped  # type: ignore[attr-defined]
        with self._owners.stepping():
            self._optimizer.step()
        self._optimizer.zero_grad()
        return skipped

    def adam_state(self) -> AdamState:
        state: dict[str, Tensor] = {}
        for name, parameter in self.parameters.items():
            own = self._optimizer.state[parameter]
            state |= {"step": own["step"]} | {f"{name}.{moment}": own[moment] for moment in ADAM_MOMENTS}
        return state

    def state(self) -> list[Tensor]:
        return super().state() + [own["step"] for own in self._optimizer.state.values()]

    def release(self) -> None:
        self._optimizer.state.clear()
        if self._exchange:
            self._exchange.close()
