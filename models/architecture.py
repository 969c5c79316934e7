"""The numbers that fix the networks. This imports no torch, since `--help` reads it."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from tivgan.base.frame_size import LARGEST, FrameSize

SLOPE = 0.2  # Of every leaky ReLU.
_SMALLEST_MAP = 4

Channels = Annotated[int, Field(ge=1, le=4096)]
Gain = Annotated[float, Field(gt=0, le=100)]
PretrainedName = Annotated[str | None, BeforeValidator(lambda name: None if name in (None, "none") else str(name))]


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    size: FrameSize
    """Of a frame, in pixels: 64 for a square, or 112x64 for width x height. The data's, halved up to three times."""
    width: Channels
    """Channels of the largest feature map. They double at each halving of its sides."""
    max_width: Channels
    """The most channels of any feature map."""
    residual: bool
    """Add a residual convolution at every resolution."""
    hidden_size: Channels
    """Size of the GRU's state, which is also a frame's latent."""
    noise_size: Channels
    """Size of the fresh noise that each frame gets."""
    text_size: Channels
    """The most principal components that are kept of the caption vectors."""
    content_size: Annotated[int, Field(ge=0, le=4096)] = 8
    """Size of the noise that is held through a clip and, with the text, modulates each generator block. 0 is off."""
    noise_gain: Gain = 0.15
    """Strength of all noise but the content code. The paper has 1."""
    mapping_layers: Annotated[int, Field(ge=0, le=16)] = 2
    """Residual layers between the GRU and the frame generator."""
    motion_gain: Gain = 4
    """How much the discriminators magnify the differences between the frames that they see. The paper has 1."""
    detail_gain: Gain = 6
    """How much the discriminators magnify the differences between neighbouring pixels. The paper has 1."""
    caption_head: bool = True
    """Whether each discriminator also guesses a clip's caption."""
    coarse_residuals: Annotated[int, Field(ge=0, le=8)] = 0
    """Add a residual convolution to this many of the generator's first blocks, where it costs least."""
    linear_output: bool = False
    """The generator ends with no tanh, whose flat ends leave white blots, and pads its last layer with the edge."""
    steady_scene: bool = False
    """Draw the scene from the content code and the text alone. The GRU's state only poses and bends it."""
    features: PretrainedName = None
    """A frozen ResNet whose features the image discriminator also judges: a timm name, a folder, or none."""
    feature_size: Annotated[int, Field(ge=16, le=LARGEST)] = 128
    """The short side, in pixels, to which frames are resized for that network."""
    step_frames: Literal[0, 2, 4, 8, 16] = 0
    """A step discriminator sees only what changes among this many frames, spread over the clip. With 0 it sees all."""
    discriminator_narrowing: Annotated[int, Field(ge=1, le=16)] = 1
    """The discriminators that read pixels have this many times fewer channels than the generator."""

    @model_validator(mode="after")
    def _a_scene_needs_a_code(self) -> Self:
        if self.steady_scene and not self.content_size:
            raise ValueError("--steady-scene needs a --content-size above 0")
        return self

    @property
    def initial_size(self) -> int:
        """Of the noise that a clip starts from. The content code is its first part."""
        return self.hidden_size + (self.content_size if self.steady_scene else 0)

    @property
    def latent_size(self) -> int:
        """What a frame is drawn from: the GRU's state and, with a content code, that code and the text."""
        if not self.content_size:
            return self.hidden_size
        return self.hidden_size + min(self.content_size, self.initial_size) + self.text_size

    @property
    def halvings(self) -> int:
        """From the frame down to the smallest feature map: as many as leave whole sides of at least 4."""
        count = 0
        while all(side % (2 << count) == 0 and side >= _SMALLEST_MAP * (2 << count) for side in self.size.shape):
            count += 1
        return count

    @property
    def bottom(self) -> tuple[int, int]:
        """Height and width of the generator's first feature map and the discriminator's last: (4, 7) for 112x64."""
        return self.size.height >> self.halvings, self.size.width >> self.halvings

    @property
    def widths(self) -> list[int]:
        """Channels after each halving: doubled each time, up to `max_width`."""
        return [min(self.width << level, self.max_width) for level in range(self.halvings)]
