"""The comment by which a sampled file says where it came from. Only a file that has one is ever replaced."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import ExifTags, Image

from tivgan.base.errors import ConfigError

_MAKER = {"made_by": "tivgan sample"}


def provenance(
    model_sha256: str, prompts: Sequence[str], seed: int, truncation: float, direction: Mapping[str, object]
) -> str:
    facts = {"model_sha256": model_sha256, "seed": seed, "truncation": truncation, "prompts": prompts, **direction}
    return json.dumps(_MAKER | facts)


def require_replaceable(path: Path) -> None:
    if path.is_file() and path.stat().st_size and not comment_of(path).startswith(json.dumps(_MAKER)[:-1]):
        raise ConfigError(f"{path} exists, and `tivgan sample` did not write it. Choose a new --out, or delete it.")


def comment_of(path: Path) -> str:
    """Empty for a file that has none, or is not what its name says."""
    if path.suffix.lower() == ".mp4":
        import av

        try:
            with path.open("rb") as file, av.open(file, "r", format="mp4") as container:
                return container.metadata.get("comment", "")
        except av.FFmpegError:
            return ""
    try:
        with Image.open(path, formats=["GIF", "PNG", "WEBP"]) as picture:
            comment = picture.info.get("comment") or picture.getexif().get(ExifTags.Base.ImageDescription, "")
    except (OSError, ValueError, Image.DecompressionBombError):
        return ""
    return comment.decode(errors="replace") if isinstance(comment, bytes) else comment
