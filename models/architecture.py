"""What fixes the networks: every weight's shape, and the function that it is part of."""

from dataclasses import dataclass

BOTTOM = 4  # Side of the generator's first feature map and of the discriminator's last.
SLOPE = 0.2  # Of every leaky ReLU.


@dataclass(frozen=True)
class Architecture:
    size: int
    width: int
    max_width: int
    residual: bool
    hidden_size: int
    noise_size: int
    text_size: int
    content_size: int
    noise_gain: float
    mapping_layers: int
    motion_gain: float
    detail_gain: float
    caption_weight: float

    @property
    def latent_size(self) -> int:
        """What a frame is drawn from: the GRU's state and, with a content code, that code and the text."""
        return self.hidden_size + (min(self.content_size, self.hidden_size) + self.text_size) * bool(self.content_size)

    @property
    def widths(self) -> list[int]:
        """Channels at side size/2, size/4, ... 4: doubled at each halving, up to `max_width`."""
        levels = (self.size // BOTTOM).bit_length() - 1
        return [min(self.width << level, self.max_width) for level in range(levels)]
