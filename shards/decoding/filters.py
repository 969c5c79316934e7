"""A chain of FFmpeg's filters."""

from collections.abc import Iterator, Sequence

import av
import av.filter


def kind_of(frame: av.VideoFrame) -> tuple[object, ...]:
    """A chain takes frames of one kind."""
    return frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range


class Filters:
    def __init__(self, like: av.VideoFrame, chain: Sequence[str]) -> None:
        self._graph = av.filter.Graph()
        self._graph.threads = 1
        source = "buffer=video_size={}x{}:pix_fmt={}:colorspace={}:range={}:time_base=1/1".format(*kind_of(like))
        nodes = [self._graph.add(*step.split("=", 1)) for step in (source, *chain, "buffersink")]
        self._graph.link_nodes(*nodes).configure()

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        """For a chain that holds no frame back."""
        self._graph.vpush(frame)
        return self._graph.vpull()

    def feed(self, frame: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
        """The frames that are ready after this one. None ends the input."""
        self._graph.vpush(frame)
        while True:
            try:
                yield self._graph.vpull()
            except (av.BlockingIOError, av.EOFError):
                return
