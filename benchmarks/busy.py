"""The share of an iteration in which the GPU works, with few clips a rank."""

import time
from itertools import islice

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

from benchmarks.train import trainer_at

_CLIPS, _WARM_UP, _ITERATIONS = 4, 5, 20


def busy_share(step: int, cuda_graphs: bool) -> float:
    """The profiler slows the host, so the kernels' time is set against as many iterations without it."""
    with trainer_at("base", step, _CLIPS, cuda_graphs=cuda_graphs) as trainer:
        iterations = trainer.iterations()

        def seconds_of(count: int) -> float:
            began = time.perf_counter()
            list(islice(iterations, count))
            torch.cuda.synchronize()
            return time.perf_counter() - began

        seconds_of(_WARM_UP)
        elapsed = seconds_of(_ITERATIONS)
        with profile(activities=[ProfilerActivity.CUDA]) as recorded:
            seconds_of(_ITERATIONS)
    kernels = [event for event in recorded.events() if event.device_type == DeviceType.CUDA]
    return sum(kernel.time_range.elapsed_us() for kernel in kernels) / 1e6 / elapsed
