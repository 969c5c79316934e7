"""What is made for people to watch while a run trains. None of it changes the run."""

import logging
from contextlib import suppress

from tivgan.base.files import write_atomically
from tivgan.base.wording import printable
from tivgan.evaluation.evaluator import evaluate_model, require_networks
from tivgan.evaluation.options import Options
from tivgan.evaluation.reference import Data
from tivgan.evaluation.report.words import progress_lines
from tivgan.evaluation.team import InterruptedEvaluation, Team
from tivgan.evaluation.warning_signs import WarningSigns
from tivgan.formats.run_folder import RunFolder
from tivgan.formats.scores import keep_scores, kept_scores
from tivgan.inference.media import rows_of_frames, write_videos
from tivgan.inference.renderer import Renderer
from tivgan.inference.saved_model import SavedModel
from tivgan.trainer.engines.interface import Trackers
from tivgan.trainer.loop import Result, Trainer

log = logging.getLogger(__name__)

_PREVIEWS = 18  # Fills a grid of six by three.


class Monitor:
    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._job = trainer, trainer.job
        launch, engine = trainer.job.launch, trainer.job.engine
        self._run, self._signs, self._options = RunFolder(launch.out), WarningSigns(), Options.during(launch)
        if launch.evaluate_every:
            require_networks(self._options, engine.device)
        self._trackers = engine.trackers(trainer.progress.iteration) if engine.rank == 0 else None

    def after(self, result: Result) -> None:
        """Every rank calls this after every iteration."""
        launch, progress = self._job.launch, result.progress
        if self._trackers:
            self._signs.watch_losses(result)
            if result.row:
                scalars = {name: value for name, value in result.row.items() if name != "iteration"}
                self._trackers.scalars(scalars, progress.iteration)
            if progress.ends_step or progress.iteration % launch.sample_every == 0:
                model = self._model()
                self._preview(model, self._trackers)
                self._signs.watch_variety(model, self._job.clips, result)
        if launch.evaluate_every and (progress.done or progress.iteration % launch.evaluate_every == 0):
            with suppress(InterruptedEvaluation):
                self._evaluate()

    def close(self) -> None:
        if self._trackers:
            self._trackers.close()

    def _model(self) -> SavedModel:
        return SavedModel(self._trainer.header(), self._job.spec, self._trainer.networks.sampled, self._job.text)

    def _preview(self, model: SavedModel, trackers: Trackers) -> None:
        """From fixed noise and fixed captions."""
        header, text = model.header, model.text
        rows = sorted(text.first_rows(_PREVIEWS), key=text.captions.__getitem__)
        videos = Renderer(model)(text.projected[rows], seed=0, frames=header.frames)
        path = self._run.samples / f"{header.label}.gif"
        write_videos(videos, path, header.fps)
        write_atomically(
            self._run.samples / "captions.txt", "".join(f"{printable(text.captions[row])}\n" for row in rows)
        )
        trackers.clips(path.read_bytes(), rows_of_frames(videos), header.iteration)

    def _evaluate(self) -> None:
        job, model = self._job, self._model()
        data = Data.of_training(job.clips, model.header.frames, job.experiment.stride)
        result = evaluate_model(model, data, self._options, Team(job.engine, job.requests.pending))
        if result and self._trackers and job.lock:
            job.lock.require()
            keep_scores(self._run, result.facts)
            # Clips of each length have curves of their own.
            group, scores = f"scores-step{model.header.step}", result.facts["scores"]
            values = {f"{group}/{name}": value for name, value in scores.items() if value is not None}
            self._trackers.scalars(values, model.header.iteration)
            for line in progress_lines(result.facts, kept_scores(self._run)):
                log.info("%s", line)
