"""The state machine. All of it follows from the schedule and one counter.

A stage is `image` or `evolution`; a step is the paper's m, with 2^m frames; an iteration is one update.
"""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Literal, Self

Stage = Literal["image", "evolution", "done"]
IMAGE = "image"


@dataclass(frozen=True)
class Progress:
    schedule: tuple[int, ...]  # Iterations of each step, step 0 first. 0 skips a step.
    iteration: int = 0  # Finished so far, over the whole run.

    @property
    def total(self) -> int:
        return sum(self.schedule)

    @property
    def done(self) -> bool:
        return self.iteration >= self.total

    @property
    def step(self) -> int:
        """The step of the latest iteration, or of the first if none has run.

        At a boundary this is the step that has just ended. The next discriminator is grown only when its first
        iteration begins, so a run that stops there can still be lengthened or branched.
        """
        return next(step for step, end in enumerate(accumulate(self.schedule)) if end >= max(self.iteration, 1))

    @property
    def stage(self) -> Stage:
        return "done" if self.done else "evolution" if self.step else "image"

    @property
    def frames(self) -> int:
        return 1 << self.step

    @property
    def discriminators(self) -> tuple[str, ...]:
        return (IMAGE, f"step_{self.step}") if self.step else (IMAGE,)

    @property
    def iteration_in_step(self) -> int:
        return self.iteration - sum(self.schedule[: self.step])

    @property
    def ends_step(self) -> bool:
        return self.iteration_in_step == self.schedule[self.step]

    @property
    def left_by_step(self) -> list[int]:
        ends = accumulate(self.schedule)
        return [min(max(end - self.iteration, 0), count) for end, count in zip(ends, self.schedule, strict=True)]

    def advanced(self) -> Self:
        return replace(self, iteration=self.iteration + 1)

    def can_become(self, schedule: tuple[int, ...]) -> bool:
        """Whether a run that has come this far is also the start of a run with a longer `schedule`."""
        past = self.step
        return (
            schedule[:past] == self.schedule[:past]
            and len(schedule) >= len(self.schedule)
            and all(new >= old for new, old in zip(schedule, self.schedule, strict=False))
        )
