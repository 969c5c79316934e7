"""The loss terms: the paper's (III-E) in their non-saturating form, those that `best` adds, and the user's own.

Each gives one value a sample, so that ranks and micro-batches only reorder a sum.
"""

from collections.abc import Callable, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from tivgan.base.errors import ConfigError
from tivgan.models.discriminator import Scores
from tivgan.trainer.iteration.inputs import MicroBatch

LEAST_SQUARE = 1e-8  # Keeps the gradient of a root finite where two samples are the same.

FEATURE_WEIGHT = 6  # Each of the three heads counts as much as the two heads on pixels together.
LEAST_CHANGE = 0.004  # Half a grey level. It also rounds the kink that a change's size has at 0.
MOTION_LEAD = 1.2  # Without it clips move too little, since logarithms weigh the quiet clips most.
_SAME_TEXT = 1e-2  # Texts have unit variance.

# Fake and real clips, as (batch, time, height, width, 3) in [-1, 1], and their projected captions -> (batch,).
LossTerm = Callable[[Tensor, Tensor, Tensor], Tensor]


def discriminator_losses(scores: Scores, batch: MicroBatch, known_texts: Tensor) -> dict[str, Tensor]:
    """`scores` are for the real samples followed by as many fakes."""
    real_patch, fake_patch = scores.patch.chunk(2)
    real_text, fake_text = scores.text.chunk(2)
    # As in Reed et al., the fake and the wrong pair share the weight that the real pair has alone.
    wrong_share = batch.has_wrong / 2
    terms = {
        "patch": (F.softplus(-real_patch) + F.softplus(fake_patch)).mean(1),
        "text": F.softplus(-real_text) + (1 - wrong_share) * F.softplus(fake_text),
        "wrong": wrong_share * F.softplus(scores.wrong),
    }
    if scores.features is not None:
        real_features, fake_features = scores.features.chunk(2)
        terms["features"] = FEATURE_WEIGHT * (F.softplus(-real_features) + F.softplus(fake_features)).mean(1)
    if scores.guess is not None:
        terms["caption"] = _caption_loss(scores.guess[: len(batch.text)], batch.text, known_texts)
    return terms


def generator_losses(scores: Scores, text: Tensor, known_texts: Tensor, caption_weight: float) -> dict[str, Tensor]:
    terms = {"patch": F.softplus(-scores.patch).mean(1), "text": F.softplus(-scores.text)}
    if scores.features is not None:
        terms["features"] = FEATURE_WEIGHT * F.softplus(-scores.features).mean(1)
    if scores.guess is not None:
        terms["caption"] = caption_weight * _caption_loss(scores.guess, text, known_texts)
    return terms


def own_losses(terms: Mapping[str, LossTerm], fake: Tensor, real: Tensor, text: Tensor) -> dict[str, Tensor]:
    values = {name: term(fake, real, text) for name, term in terms.items()}
    for name, value in values.items():
        if not isinstance(value, Tensor) or value.shape != (len(fake),):
            gave = f"the shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
            raise ConfigError(f"The loss {name} must give one value a clip, of shape ({len(fake)},). It gave {gave}.")
    return values


def _caption_loss(guess: Tensor, text: Tensor, known_texts: Tensor) -> Tensor:
    """Cross-entropy of picking a clip's own caption among the known ones.

    One random wrong caption is nearly always easy to tell. Here those that differ in one word always take part.
    """
    guess = guess.view(len(text), -1, text.shape[1])
    own = (guess * text[:, None]).sum(2, keepdim=True)
    alike = torch.cdist(text, known_texts, compute_mode="donot_use_mm_for_euclid_dist") < _SAME_TEXT
    others = (guess @ known_texts.T).masked_fill(alike[:, None], -torch.inf)
    return (torch.cat([own, others], dim=2).logsumexp(2) - own[..., 0]).mean(1)


def motion_loss(fake_clip: Tensor, real_clip: Tensor) -> Tensor:
    """By what factor a clip changes more or less than the real one. Clips are (batch, 3 * time, height, width).

    That is taken for the whole frame and for its typical pixel. The second keeps the background still.
    """
    changes = ((clip[:, 3:] - clip[:, :-3]).float() for clip in (fake_clip, real_clip))
    made, wanted = ((change.square() + LEAST_CHANGE**2).sqrt().mean(1).flatten(1) for change in changes)
    whole = (made.mean(1) / (MOTION_LEAD * wanted.mean(1))).log()
    typical = ((made + LEAST_CHANGE) / (wanted + LEAST_CHANGE)).log().mean(1)
    return whole.square() + typical.square()


def variety_loss(fake_pair: Tensor, real_pair: Tensor) -> Tensor:
    """By how much two samples of a caption differ less than the two real ones. Pairs are (batch, 6, height, width)."""
    # The root mean square, since a mean of sizes lets another tint stand in for another figure.
    gaps = (torch.sub(*pair.float().chunk(2, dim=1)) for pair in (fake_pair, real_pair))
    made, wanted = ((gap.square().mean((1, 2, 3)) + LEAST_SQUARE).sqrt() for gap in gaps)
    return F.relu(wanted - made)
