"""The model spec: all that training and sampling know of an architecture."""

from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tivgan.base.errors import ConfigError
from tivgan.base.frame_size import FrameSize
from tivgan.formats.header import StoredSpec, spelt_out
from tivgan.models.architecture import Architecture
from tivgan.models.discriminator import Discriminator
from tivgan.models.feature_heads import WithFeatures
from tivgan.models.frames import FrameGenerator
from tivgan.models.generator import Noise, VideoGenerator
from tivgan.models.growth import widened
from tivgan.models.spectral import set_spectral_norms
from tivgan.models.text.projection import TextProjection
from tivgan.models.weights import load_weights, weights_of

_NORM_FOR_CHANGES = 1.5  # At the usual 2 such a discriminator wins outright, and clips freeze.


class ModelSpec(Architecture):
    """Builds the networks, grows a discriminator, and defines the noise and the text that they read.

    For another architecture, subclass it: override methods, and add fields, which become options of the run.
    Methods may draw from torch's global random state, which the trainer seeds.
    """

    version: ClassVar[int] = 1  # Raise it when stored weights or fields come to mean something else.

    def frame_generator(self) -> nn.Module:
        """The paper's G: latents (n, latent_size) -> frames (n, height, width, 3) in [-1, 1]."""
        return FrameGenerator(self)

    def generator(self) -> VideoGenerator:
        """R and G together."""
        return VideoGenerator(self, self.frame_generator)

    def discriminator(self, frames: int) -> nn.Module:
        """One that reads this many frames at once. It is called as `Discriminator` is, and returns `Scores`."""
        return Discriminator(self, frames)

    def image_discriminator(self, frames: int) -> nn.Module:
        """It reads a frame or, with pairing, two."""
        if not self.features:
            return self._narrowed().discriminator(frames)
        return WithFeatures(self, self._narrowed().model_copy(update={"caption_head": False}).discriminator(frames))

    def step_discriminator(self, frames: int) -> nn.Module:
        """The one for clips of this many frames."""
        narrowed = self._narrowed()
        if not self.step_frames:
            return narrowed.discriminator(frames)
        # It reads changes at half the size, which need no further magnifying, and starts at the second width.
        half, width = (
            FrameSize(self.size.width // 2, self.size.height // 2),
            min(2 * narrowed.width, narrowed.max_width),
        )
        changes = {"size": half, "width": width, "motion_gain": 1, "detail_gain": 1, "caption_head": False}
        discriminator = narrowed.model_copy(update=changes).discriminator(self.frames_seen(frames))
        set_spectral_norms(discriminator, _NORM_FOR_CHANGES)
        return discriminator

    def frames_seen(self, frames: int) -> int:
        """How many of a clip's frames its step discriminator reads."""
        return min(self.step_frames or frames, frames)

    def grow(self, predecessor: nn.Module, frames: int) -> nn.Module:
        """A discriminator for `frames` that starts where its predecessor stands. Frozen parts are built, not copied."""
        grown = self.step_discriminator(frames)
        load_weights(grown, widened(weights_of(predecessor), self.frames_seen(frames)))
        return grown

    def noise_draws(self, frames: int) -> int:
        """How many uniform draws one rollout takes."""
        return self.initial_size + frames * self.noise_size

    def noise(self, draws: NDArray[np.float64], device: torch.device) -> Noise:
        """Standard normal noise from (batch, noise_draws) draws. A longer rollout starts like a shorter one."""
        normal = torch.special.ndtri(torch.from_numpy(draws)).float().to(device, non_blocking=True)
        initial, frames = normal.tensor_split([self.initial_size], dim=1)
        return Noise(initial.contiguous(), frames.unflatten(1, (-1, self.noise_size)))

    def text_projection(self, vectors: Tensor) -> TextProjection:
        """From the encoder's vectors of the training captions, the map to the `text_size` that the networks read."""
        return TextProjection.fit(vectors, self.text_size)

    def stored(self) -> StoredSpec:
        return StoredSpec(name=self._stored_name(), version=self.version, options=self.model_dump(mode="json"))

    @classmethod
    def from_stored(cls, stored: StoredSpec, where: object) -> Self:
        if stored.name != cls._stored_name():
            raise ConfigError(
                f"{where} holds a model of the spec {stored.name}, not {cls._stored_name()}. Files never bring code: "
                "in Python, pass that class as `model=` to `tivgan.train` or `Pipeline.from_pretrained`."
            )
        if stored.version != cls.version:
            raise ConfigError(
                f"{where} holds version {stored.version} of {stored.name}, and this one is version {cls.version}."
                + (" Upgrade tivgan." if cls is ModelSpec else "")
            )
        return spelt_out(cls, stored.options, where)

    def _narrowed(self) -> Self:
        widths = {name: max(getattr(self, name) // self.discriminator_narrowing, 1) for name in ("width", "max_width")}
        return self.model_copy(update=widths)

    @classmethod
    def _stored_name(cls) -> str:
        """Without its module, which is `__main__` in one script and a name in the next."""
        return "tivgan.ModelSpec" if cls is ModelSpec else cls.__name__
