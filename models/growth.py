"""A step discriminator starts as its predecessor, reading more frames (paper, III-C)."""

from einops import repeat
from torch import Tensor

from tivgan.models.discriminator import Discriminator


def grow(predecessor: Discriminator, frames: int) -> Discriminator:
    """A new discriminator whose scores, on a video with each frame repeated, are the predecessor's on the video."""
    copies = frames // predecessor.frames

    def widen(stem: Tensor) -> Tensor:
        return repeat(stem, "... (frame rgb) -> ... (frame copy rgb)", rgb=3, copy=copies)

    state = {name: tensor.cpu() for name, tensor in predecessor.state_dict().items()}
    state["stem.weight"] = widen(state["stem.weight"]) / copies
    # Widening shrinks the weight's spectral norm by sqrt(copies), which the normalisation would hand back.
    state["stem.right"] = widen(state["stem.right"]) / copies**0.5
    state["stem.gain"] = state["stem.gain"] / copies**0.5
    grown = Discriminator(predecessor.architecture, frames)
    grown.load_state_dict(state)
    return grown
