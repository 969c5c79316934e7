"""Whether sentences that were left out of training bring the right scene.

    python -m benchmarks.sentences split CAPTIONS.json FOLDER
    python -m benchmarks.sentences score RUN FOLDER

CAPTIONS.json lists an `id` and its `caption`s for each video, as MSVD's does. `split` writes FOLDER/captions.json to
prepare the videos with, and FOLDER/left-out.json. `score` draws a clip for each left-out sentence, and X-CLIP picks the
video whose training captions, on average, fit that clip best.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path

import torch
import torch.nn.functional as F

from tivgan import Pipeline
from tivgan.base.precision import DTYPES, native_precision
from tivgan.evaluation.features.matcher import Matcher
from tivgan.evaluation.options import Options
from tivgan.models.pretrained import find_pretrained

_LEFT_OUT = 2  # For each video.


def split(captions: str, folder: str) -> None:
    """Only sentences that occur once are left out."""
    videos, chance = json.loads(Path(captions).read_bytes()), random.Random(0)
    counts = Counter(_plain(sentence) for video in videos for sentence in video["caption"])
    left_out = {}
    for video in videos:
        single = [sentence for sentence in video["caption"] if counts[_plain(sentence)] == 1]
        left_out[video["id"]] = chance.sample(single, _LEFT_OUT) if len(single) >= 2 * _LEFT_OUT else []
        video["caption"] = [sentence for sentence in video["caption"] if sentence not in left_out[video["id"]]]
    Path(folder, "captions.json").write_text(json.dumps(videos))
    Path(folder, "left-out.json").write_text(json.dumps(left_out))


def score(run: str, folder: str) -> None:
    videos, left_out = (json.loads(Path(folder, name).read_bytes()) for name in ("captions.json", "left-out.json"))
    pipeline = Pipeline.from_pretrained(run)
    dtype = DTYPES[native_precision(pipeline.device)]
    matcher = Matcher(find_pretrained(Options.matcher, "caption matcher"), pipeline.device, dtype, frames=8)
    vectors = matcher.captions([sentence for video in videos for sentence in video["caption"]])
    means = F.normalize(
        torch.stack([own.mean(0) for own in vectors.split([len(video["caption"]) for video in videos])])
    )
    asked = [(number, sentence) for number, video in enumerate(videos) for sentence in left_out[video["id"]]]
    owners, sentences = zip(*asked, strict=True)
    picked = (matcher.videos(torch.from_numpy(pipeline(list(sentences)))) @ means.T).argmax(1)
    right = float((picked == torch.tensor(owners)).float().mean())
    print(json.dumps({"sentences": len(asked), "right": right, "chance": 1 / len(videos)}, indent=1))


def _plain(sentence: str) -> str:
    return sentence.lower().strip(" .")


if __name__ == "__main__":
    {"split": split, "score": score}[sys.argv[1]](*sys.argv[2:])
