"""Sums gradients over the ranks while the backward pass still runs.

The buckets and their order are fixed. DistributedDataParallel reorders its own after the first iteration, unless it
searches every graph for unused parameters, and from three ranks on a resumed run would then drift.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from tivgan.models.flat import flattened, pieces

_BUCKET_ELEMENTS = 2**22


class GradientExchange:
    def __init__(self, parameters: Sequence[nn.Parameter]) -> None:
        self._buckets: list[list[nn.Parameter]] = [[]]
        for parameter in reversed(parameters):  # About the order in which their gradients arrive.
            if sum(held.numel() for held in self._buckets[-1]) >= _BUCKET_ELEMENTS:
                self._buckets.append([])
            self._buckets[-1].append(parameter)
        self._awaited: list[int] = []  # By bucket, how many gradients. Empty outside the last micro-batch.
        self._sent: list[tuple[Tensor, Any]] = []
        self._hooks = [
            parameter.register_post_accumulate_grad_hook(partial(self._arrived, number))
            for number, bucket in enumerate(self._buckets)
            for parameter in bucket
        ]

    @contextmanager
    def sending(self) -> Iterator[None]:
        """Surrounds the backward pass of an update's last micro-batch."""
        self._awaited, self._sent = [len(bucket) for bucket in self._buckets], []
        yield
        self._awaited = []
        while len(self._sent) < len(self._buckets):  # Those with a parameter that was not used.
            self._send_next()

    def finish(self) -> None:
        """Wait, and leave the sums as the gradients."""
        for bucket, (flat, work) in zip(self._buckets, self._sent, strict=True):
            work.wait()
            for parameter, gradient in zip(bucket, pieces(flat, bucket), strict=True):
                parameter.grad = gradient

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()

    def _arrived(self, bucket: int, _: Tensor) -> None:
        if self._awaited:
            self._awaited[bucket] -= 1
            while len(self._sent) < len(self._buckets) and not self._awaited[len(self._sent)]:
                self._send_next()

    def _send_next(self) -> None:
        bucket = self._buckets[len(self._sent)]
        flat = flattened([torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in bucket])
        for parameter in bucket:
            parameter.grad = None
        self._sent.append((flat, torch.distributed.all_reduce(flat, async_op=True)))
