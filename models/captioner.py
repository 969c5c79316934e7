"""A pretrained video-language model that writes captions: any of the SmolVLM2 family.

Its prompt and pictures are put together here, since the library's own processor needs torchvision.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from einops import rearrange
from numpy.typing import NDArray
from PIL import Image

from tivgan.base.errors import EncoderError
from tivgan.base.precision import native_precision
from tivgan.models.pretrained import find_pretrained

_FAMILIES = ("smolvlm", "idefics3")
_QUESTION = "Describe what happens in this video in one short sentence."
_OPENING = "The video shows"  # The model goes on from here, which keeps it from musing about frames.
_MAX_NEW_TOKENS = 40
_GPU_BATCH = 8


class VideoCaptioner:
    """Nothing is fetched or loaded until there is a clip to describe."""

    def __init__(self, name: str, device: str = "cpu") -> None:
        self.name, self._device = name, device
        self.batch = 1 if device == "cpu" else _GPU_BATCH

    @torch.inference_mode()
    def __call__(self, clips: Sequence[Sequence[NDArray[np.uint8]]]) -> list[str]:
        """Each clip is the same number of (height, width, 3) frames. The likeliest words are taken, so it repeats."""
        tokenizer, model = self._loaded
        side = model.config.vision_config.image_size
        resized = [
            [Image.fromarray(frame).resize((side, side), Image.Resampling.LANCZOS) for frame in c] for c in clips
        ]
        pixels = rearrange(torch.from_numpy(np.array(resized)), "clip frame h w rgb -> clip frame rgb h w")
        prompts = [self._prompt(len(clip)) for clip in clips]
        tokens = tokenizer(prompts, add_special_tokens=False, return_tensors="pt").to(self._device)
        written = model.generate(
            input_ids=tokens["input_ids"],
            attention_mask=tokens["attention_mask"],
            pixel_values=(pixels.to(self._device) / 127.5 - 1).to(model.dtype),
            do_sample=False,
            max_new_tokens=_MAX_NEW_TOKENS,
        )
        answers = tokenizer.batch_decode(written[:, tokens["input_ids"].shape[1] :], skip_special_tokens=True)
        return list(map(first_sentence, answers))

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        source = find_pretrained(self.name, "captioner")
        family = source.settings("config.json").get("model_type")
        if family not in _FAMILIES:
            raise EncoderError(
                f"The captioner {self.name!r} is of the kind {family!r}, and only SmolVLM2 models can be used. "
                "Captions from any other model can be given as a table."
            )
        half = self._device != "cpu" and native_precision(torch.device(self._device)) == "bf16"
        model = source.model("AutoModelForImageTextToText", torch.bfloat16 if half else torch.float32)
        return source.tokenizer(), model.to(self._device)

    def _prompt(self, frames: int) -> str:
        """As the model saw videos in training: at one frame a second."""
        config = self._loaded[1].config
        vision = config.vision_config
        tokens = (vision.image_size // vision.patch_size // config.scale_factor) ** 2
        picture = f"<fake_token_around_image><global-img>{'<image>' * tokens}<fake_token_around_image>"
        shown = "".join(f"\nFrame from 00:{second:02}:{picture}" for second in range(frames))
        intro = f"You are provided the following series of {frames} frames from a 0:00:{frames:02} [H:MM:SS] video.\n"
        return f"<|im_start|>User: {intro}{shown}\n\n{_QUESTION}<end_of_utterance>\nAssistant: {_OPENING}"


def first_sentence(answer: str) -> str:
    """Without its full stop. One that was cut off ends at its last whole clause."""
    sentence, *rest = re.split(r"[.!?](?:\s|$)|\n", answer.strip(), maxsplit=1)
    return (sentence if rest else sentence.rpartition(",")[0] or sentence).strip()
