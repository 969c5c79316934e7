"""The features of standard FID and FVD, from the TorchScript files that the field shares.

Such a file is a program, and the only kind that tivgan ever runs. It is loaded only when the user names it.
"""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from einops import rearrange
from torch import Tensor

from tivgan.base.errors import EncoderError, first_line

FVD_FRAMES = 16


class Scripted:
    def __init__(self, path: Path, device: torch.device) -> None:
        from torch.jit._serialization import load  # Private, so only those who name such a file depend on it.

        self._path, self._device = path, device
        with path.open("rb") as file, self._explained(), warnings.catch_warnings():
            self.identity = {"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
            warnings.filterwarnings("ignore", ".*torch.jit")  # Deprecated, and still the only way to read these.
            file.seek(0)
            self._network = load(file, map_location=device).eval()

    @torch.no_grad()
    def inception(self, videos: Tensor) -> Tensor:
        """(n, time, 2048), called as StyleGAN2-ADA calls it: uint8 in, and the file does its own resizing."""
        with self._explained():
            clips = rearrange(videos, "n t h w rgb -> n t rgb h w").contiguous().to(self._device)
            return torch.stack([self._network(frames, return_features=True) for frames in clips]).float().cpu()

    @torch.no_grad()
    def i3d(self, videos: Tensor) -> Tensor:
        """(n, 1, 400), called as StyleGAN-V calls it."""
        with self._explained():
            clips = rearrange(videos, "n t h w rgb -> n rgb t h w").contiguous().to(self._device)
            return self._network(clips, rescale=True, resize=True, return_features=True)[:, None].float().cpu()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, ValueError, torch.jit.Error) as error:
            reason = first_line(error)
            raise EncoderError(
                f"{self._path} is not the TorchScript network that this option takes: {reason}"
            ) from error
