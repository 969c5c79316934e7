"""Pages that need no other file, and in which users' text stays text."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from tivgan.base.errors import ConfigError
from tivgan.base.files import write_atomically
from tivgan.base.wording import shown
from tivgan.inference.media import Videos, encode_videos

_SIGNATURE, _HEAD_BYTES = b" - tivgan</title>", 4096


def is_our_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _SIGNATURE in file.read(_HEAD_BYTES)


def require_replaceable(path: Path) -> None:
    if path.is_file() and path.stat().st_size and not is_our_page(path):
        raise ConfigError(f"{path} exists, and is not a report of tivgan's. Choose a new --report, or delete it.")


def write_page(path: Path, template: str, /, **values: Any) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["shown"] = shown
    page = environment.get_template(template).render(values)
    write_atomically(path, page.encode(errors="backslashreplace").decode())  # A file's name need not be UTF-8.


def embedded(videos: Videos, fps: float) -> str:
    return uri("image/gif", encode_videos(videos, ".gif", fps))


def svg_uri(chart: str) -> str:
    return uri("image/svg+xml", chart.encode())


def uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
