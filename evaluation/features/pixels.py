"""What is measured on the pixels themselves. Videos are uint8 (n, time, height, width, 3); results are grey levels."""

import torch
import torch.nn.functional as F
from torch import Tensor

_SIDE = 64  # Displacements are measured with a short side of this at most.
_LAGS = (1, 2, 4)  # Frames.
_SHIFTS = (0, 1, 2, 3, 4, 6, 8, 12)  # Pixels.


def motion(videos: Tensor) -> Tensor:
    """A pixel's mean change from frame to frame."""
    return videos.float().diff(dim=1).abs().mean((1, 2, 3, 4))


def shuffled_motion(videos: Tensor) -> Tensor:
    """The same with the frames out of order: each is set beside the one half a clip away."""
    return (videos.float() - videos.roll(videos.shape[1] // 2, 1)).abs().mean((1, 2, 3, 4))


def flicker(videos: Tensor) -> Tensor:
    """The change of the whole frame's brightness from frame to frame, which things that move hardly alter."""
    return videos.float().mean((2, 3, 4)).diff(dim=1).abs().mean(1)


def difference(one: Tensor, other: Tensor) -> Tensor:
    """Root mean square, for each row."""
    return (one.float() - other.float()).square().flatten(1).mean(1).sqrt()


def reduced(frames: Tensor, height: int, width: int) -> Tensor:
    """(n, height, width, 3) -> (n, 3, height, width), by the mean of each area."""
    return F.adaptive_avg_pool2d(frames.movedim(-1, 1).float(), (height, width))


def displacements(videos: Tensor) -> Tensor:
    """(n, features): how well what changes in the clip matches itself a few frames later and a few pixels away.

    That tells direction and speed, whatever the place, colour and background of the thing that moves.
    """
    scale = min(_SIDE / min(videos.shape[2:4]), 1)
    height, width = (round(side * scale) for side in videos.shape[2:4])
    frames = reduced(videos.flatten(0, 1), height, width).unflatten(0, videos.shape[:2])
    change = frames.diff(dim=1)
    change = (change - change.mean((3, 4), keepdim=True)).square().sum(2)  # Flicker is not motion.
    change = F.normalize(change.flatten(2), dim=2).view_as(change)
    spectra = torch.fft.rfft2(change, s=(2 * height, 2 * width))
    shifts = torch.tensor([-shift for shift in _SHIFTS[:0:-1]] + list(_SHIFTS))
    matches = []
    for lag in (lag for lag in _LAGS if lag < change.shape[1]):
        match = torch.fft.irfft2((spectra[:, lag:] * spectra[:, :-lag].conj()).mean(1))
        matches += [match[:, 0, shifts], match[:, shifts, 0]]
    # Two frames have one change and nothing to match it with; there the frames' own gradient gives the direction.
    slopes, step = torch.gradient(frames[:, 1:] + frames[:, :-1], dim=(3, 4)), frames.diff(dim=1).flatten(1)
    flows = [F.cosine_similarity(step, slope.flatten(1)) for slope in slopes]
    return torch.cat([*matches, torch.stack(flows, dim=1)], dim=1)
