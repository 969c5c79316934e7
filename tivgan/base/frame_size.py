"""The width and height of a frame."""

import re
from dataclasses import dataclass
from typing import Any, Self

STEP, LARGEST = 16, 512
_REDUCTIONS = (1, 2, 4, 8)  # What a JPEG decoder does by itself.


@dataclass(frozen=True)
class FrameSize:
    """Typed, shown and stored alike: `64` for a square, and `112x64` for width x height."""

    width: int
    height: int

    @classmethod
    def parse(cls, value: object) -> Self:
        """From 64, "64", "112x64" or (112, 64). Raises ValueError."""
        text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
        if match := re.fullmatch(r"(\d{1,4})(?:x(\d{1,4}))?", text.lower()):
            size = cls(int(match[1]), int(match[2] or match[1]))
            if size._allowed():
                return size
        raise ValueError(f"write it like 64 or 112x64 (width x height), in multiples of {STEP} up to {LARGEST}")

    def __str__(self) -> str:
        return str(self.stored())

    def stored(self) -> int | str:
        return self.width if self.width == self.height else f"{self.width}x{self.height}"

    @property
    def shape(self) -> tuple[int, int]:
        """In the order of an array's axes."""
        return self.height, self.width

    @property
    def pixels(self) -> int:
        return self.width * self.height

    def doubled(self) -> "FrameSize":
        return FrameSize(2 * self.width, 2 * self.height)

    def reductions(self) -> list["FrameSize"]:
        """The sizes at which frames of this size can be read, largest first."""
        exact = (factor for factor in _REDUCTIONS if self.width % factor == self.height % factor == 0)
        sizes = (FrameSize(self.width // factor, self.height // factor) for factor in exact)
        return [size for size in sizes if size._allowed()]

    def _allowed(self) -> bool:
        return all(side % STEP == 0 and STEP <= side <= LARGEST for side in self.shape)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> Any:
        from pydantic_core import core_schema

        as_stored = core_schema.plain_serializer_function_ser_schema(cls.stored)
        return core_schema.no_info_plain_validator_function(cls.parse, serialization=as_stored)
