"""Whether a frame looks sound: a classifier tells real frames from the same frames ruined.

Precision and density ask only whether a frame lies near real ones. Blobs lie near the middle of the features, and so
near very many: they score higher than real frames do.
"""

import torch
from torch import Tensor

from tivgan.evaluation.cache import cached
from tivgan.evaluation.features.damage import RUINS, blurred, ruined
from tivgan.evaluation.features.describer import Describer, Features
from tivgan.evaluation.reference import Draw
from tivgan.evaluation.scores.ridge import fitted
from tivgan.evaluation.team import Team


class Fidelity:
    def __init__(self, stills: Draw, describer: Describer, team: Team) -> None:
        """Every rank calls this. `stills` are windows of one frame."""

        def describe(rows: range) -> Features:
            pictures = stills.read(rows)[0][:, 0]
            sound, damaged = describer.extractor(torch.stack([pictures, ruined(pictures, rows)]))[:, :, 0]
            return {"sound": sound, "ruined": damaged}

        key = ["ruins", stills.key, describer.looks_protocol(stills.shape.size)]
        features = cached(key, team, lambda: team.gather(len(stills), describe, "ruined frames"))
        points = torch.cat([features["ruined"], features["sound"]])
        self._classify = fitted(points, torch.arange(2).repeat_interleave(len(stills)))
        # The mildest of the ruins, as clips of one frame.
        self.blurred = features["ruined"][RUINS.index(blurred) :: len(RUINS), None]

    def __call__(self, frames: Tensor) -> Tensor:
        """(clips, rows, width) of features -> whether each of those frames is taken for a sound one."""
        return self._classify(frames.flatten(0, 1)).view(frames.shape[:2]).bool()
