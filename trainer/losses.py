"""The paper's losses (III-E) in their non-saturating form, one value a sample."""

import torch.nn.functional as F
from torch import Tensor

from tivgan.models.discriminator import Scores


def discriminator_losses(scores: Scores, has_wrong: Tensor) -> dict[str, Tensor]:
    """`scores` are for the real samples followed by as many fakes."""
    real_patch, fake_patch = scores.patch.chunk(2)
    real_text, fake_text = scores.text.chunk(2)
    # As in Reed et al., the fake and the wrong pair share the weight that the real pair has alone.
    wrong_share = has_wrong / 2
    return {
        "patch": (F.softplus(-real_patch) + F.softplus(fake_patch)).mean(1),
        "text": F.softplus(-real_text) + (1 - wrong_share) * F.softplus(fake_text),
        "wrong": wrong_share * F.softplus(scores.wrong),
    }


def generator_losses(scores: Scores) -> dict[str, Tensor]:
    return {"patch": F.softplus(-scores.patch).mean(1), "text": F.softplus(-scores.text)}
