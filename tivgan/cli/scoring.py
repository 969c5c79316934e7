"""What `evaluate` and `compare` share: the ranks, the device, the progress line, and loading a model on every rank."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tivgan.base.errors import ConfigError
from tivgan.cli.display import progress_display
from tivgan.evaluation.team import Team
from tivgan.formats.scores import best_checkpoint
from tivgan.inference.saved_model import SavedModel, default_device, load_model
from tivgan.trainer.engines import hardware
from tivgan.trainer.engines.start import started_engine
from tivgan.trainer.settings.config import Launch
from tivgan.trainer.watching import faults


@contextmanager
def scoring(best: bool, quiet: bool) -> Iterator[tuple[Team, Callable[[str], SavedModel]]]:
    launch = Launch(backend="ddp", trackers=())
    with faults.explained(launch.rank_timeout), ExitStack() as stack:
        engine = stack.enter_context(started_engine(launch)) if "LOCAL_RANK" in os.environ else None
        device = engine.device if engine else default_device()
        stack.enter_context(hardware.configured(device, "fp32", deterministic=False))
        show = stack.enter_context(progress_display(quiet))
        team = Team(engine, show=lambda done, total, what: show(done, total, f"{what}: {done}/{total}", False))

        def load(run: str) -> SavedModel:
            model = load_model(best_checkpoint(Path(run)) if best else run, device)
            if team.differ(model.header.iteration):
                raise ConfigError(f"{run} saved a checkpoint while the ranks were starting. Name one checkpoint file.")
            return model

        yield team, load
