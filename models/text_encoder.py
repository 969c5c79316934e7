"""A pretrained sentence encoder from Hugging Face, in place of the paper's skip-thought vectors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from tivgan.errors import EncoderError

MAX_TOKENS = 512
_BATCH = 128


class TextEncoder:
    """The mean of a model's token states, at unit length. Loads safetensors only, and runs no code from the model."""

    def __init__(self, name: str, revision: str | None = None, device: str = "cpu") -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            if Path(name).is_dir():
                name, revision = str(Path(name).resolve()), None
            elif revision is None:
                revision = _newest_revision(name)
            source = {"revision": revision, "trust_remote_code": False}
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, **source)
            model = transformers.AutoModel.from_pretrained(name, use_safetensors=True, dtype=torch.float32, **source)
        except Exception as error:  # The hub, its HTTP client and each model class raise their own kinds.
            reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
            raise EncoderError(
                f"Cannot load the text encoder {name!r}: {reason} "
                "Name a Hugging Face model or a folder that holds one. "
                "For a machine with no network, fetch it elsewhere with `hf download`."
            ) from error
        # Of T5's kind only the encoder is wanted, and of CLIP's only the text tower.
        model = model.get_encoder() if model.config.is_encoder_decoder else getattr(model, "text_model", model)
        self._model = model.to(device).eval()
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self.name, self.revision = name, revision

    @torch.inference_mode()
    def __call__(self, captions: Sequence[str]) -> NDArray[np.float32]:
        """(len(captions), width)."""
        limit = min(MAX_TOKENS, self._tokenizer.model_max_length)
        vectors = []
        for start in range(0, len(captions), _BATCH):
            batch = list(captions[start : start + _BATCH])
            tokens = self._tokenizer(batch, padding=True, truncation=True, max_length=limit, return_tensors="pt")
            ids, mask = (tokens[key].to(self._model.device) for key in ("input_ids", "attention_mask"))
            states = self._model(input_ids=ids, attention_mask=mask).last_hidden_state
            vectors.append(F.normalize((states * mask[:, :, None]).sum(1), dim=1).cpu())
        return torch.cat(vectors).numpy()


def _newest_revision(name: str) -> str:
    """The commit of the model's main branch, so that sampling later embeds with the very same weights."""
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, "config.json")).parent.name  # The cache's layout: snapshots/COMMIT/FILE.
