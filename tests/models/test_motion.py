import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tivgan.models import motion
from tivgan.models.motion import Motion


def bent(frames, strength):
    torch.manual_seed(0)
    network = Motion(state_size=4, code_size=4, cells=4, channels=4, later_channels=6)
    torch.nn.init.zeros_(network.camera.weight)
    if strength:
        for parameter in (network.flows.weight, network.amounts.weight):
            torch.nn.init.normal_(parameter, std=strength)
    features = torch.randn(len(frames), 6, frames.shape[1] // 8, frames.shape[2] // 8)
    drive = torch.randn(len(frames), motion.WIDTH)
    return network.to(frames.device).bent(frames, features.to(frames.device), drive.to(frames.device))


def test_no_flow_leaves_the_frame_as_it_is():
    frames = torch.rand(2, 32, 48, 3, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(bent(frames, strength=0), frames, atol=1e-4, rtol=0)


@pytest.mark.parametrize("axis", [1, 2])
def test_no_weights_can_fold_the_frame_over(axis):
    places = torch.stack(torch.meshgrid(torch.arange(64.0), torch.arange(112.0), indexing="ij"), 2)[..., axis - 1]
    ramps = places[None, :, :, None].expand(16, -1, -1, 3)
    sources = bent(ramps, strength=100)
    assert 7 < (sources - ramps).abs().max() < 8.1
    assert sources.diff(dim=axis).min() > -0.2  # Bicubic weights overshoot by a ninth of a pixel at the edge.


def test_a_deterministic_gpu_resamples_alike_without_the_kernel_that_is_not(monkeypatch):
    frames, seen = torch.rand(2, 32, 48, 3, generator=torch.Generator().manual_seed(0)), set()

    class Watcher(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            seen.add(function.name())
            return function(*arguments, **options or {})

    expected = bent(frames, strength=1)
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    with Watcher():
        found = bent(frames, strength=1)
        found.sum().backward()
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    assert not [name for name in seen if "grid_sampler" in name]
