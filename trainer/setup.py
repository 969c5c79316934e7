"""From options to a trainer that stands at the start of a new run, or where the run in its folder left off."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch

from tivgan.base.errors import InUseError, TrainingError
from tivgan.base.locks import locked
from tivgan.base.precision import native_precision
from tivgan.formats.checkpoint import TEXT
from tivgan.formats.run_folder import RunFolder
from tivgan.formats.tensors import within
from tivgan.models.spec import ModelSpec
from tivgan.models.text.conditioning import MAX_KNOWN_CAPTIONS, Text
from tivgan.models.text.fine_tuning import carried_over, reads_alike
from tivgan.shards.reading.clip_set import ClipSet
from tivgan.shards.reading.dataset import Dataset
from tivgan.trainer import data
from tivgan.trainer.budget import within_budget
from tivgan.trainer.engines import hardware
from tivgan.trainer.engines.interface import Engine
from tivgan.trainer.engines.start import started_engine
from tivgan.trainer.enlarging import enlarged
from tivgan.trainer.iteration import proof
from tivgan.trainer.iteration.networks import Origin
from tivgan.trainer.loop import Job, Trainer
from tivgan.trainer.progress import Progress
from tivgan.trainer.settings.options import launch_from, seconds
from tivgan.trainer.settings.starting import RunSettings
from tivgan.trainer.start import BUILT_IN, OwnCode, Start, read_start
from tivgan.trainer.storage.ownership import write_options
from tivgan.trainer.watching import faults
from tivgan.trainer.watching.stopping import StopRequests


@contextmanager
def open_trainer(given: Mapping[str, Any], requests: StopRequests, own: OwnCode = BUILT_IN) -> Iterator[Trainer]:
    with open_job(given, requests, own) as (job, origin):
        trainer = Trainer(job, origin)
        origin.tensors.clear()  # They are in the networks now.
        if job.lock and not job.start.done:
            options = RunSettings(job.spec, job.experiment).stored() | job.launch.kept()
            write_options(RunFolder(job.launch.out), options | {"data": job.data.locations})
        yield trainer
        trainer.close()


@contextmanager
def open_job(
    given: Mapping[str, Any], requests: StopRequests, own: OwnCode = BUILT_IN, write_to: Path | None = None
) -> Iterator[tuple[Job, Origin]]:
    """Holds the run's lock and the ranks' engine. With `write_to`, the run's own folder is only read."""
    run = RunFolder(launch_from(given).out)
    seen = run.checkpoints()
    start = read_start(run, given, own)
    experiment, launch = start.settings.experiment, start.launch
    if write_to:
        launch = launch.model_copy(update={"out": write_to, "trackers": ()})
    requests.time_limit = seconds(launch.time_limit or "0")
    progress = Progress(experiment.iterations, start.saved.header.iteration if start.saved else 0)

    with faults.explained(launch.rank_timeout), ExitStack() as held:
        engine, lock = held.enter_context(started_engine(launch)), None
        engine.barrier()  # Every rank has read the folder before the first changes it.
        if engine.rank == 0:
            refusal = f"Another trainer is running in {launch.out}. Stop that one, or choose a new --out."
            lock = held.enter_context(locked(RunFolder(launch.out).lock, refusal))
            if not write_to and run.checkpoints() != seen:
                raise InUseError(f"Another trainer saved in {run.path} while this one was starting. Try again.")
        if not engine.agree(torch.tensor(progress.iteration)):
            raise TrainingError(f"The ranks see different checkpoints in {run.path}. It must be on a shared disk.")

        precision = experiment.precision
        if precision == "auto":
            precision = "fp32" if engine.anyone(native_precision(engine.device) != "bf16") else "bf16"
        held.enter_context(hardware.configured(engine.device, precision, launch.deterministic))
        clips = start.clips or _demo_set(start, run.path, launch.out, engine)
        identity = data.identify(clips, is_demo=not start.clips)

        def job_of(settings: RunSettings) -> Job:
            spec, experiment = settings.spec, settings.experiment.model_copy(update={"precision": precision})
            text, begin = _text(start, spec, clips, engine), Progress(experiment.iterations, progress.iteration)
            return Job(spec, experiment, launch, own.losses, clips, identity, text, begin, engine, lock, requests)

        if experiment.budget and (settings_with := start.settings_with):
            job = within_budget(lambda defaults: job_of(settings_with(defaults)), start.ladder)
        else:
            job = job_of(start.settings)
        if engine.device.type not in proof.TRUSTED and not progress.done:
            proof.prove(engine.device, job.spec, job.experiment)
        yield job, _origin(start, job)
        engine.barrier()  # No rank leaves, and so lets the launcher end the job, while the first is still saving.


def _demo_set(start: Start, run: Path, write_to: Path, engine: Engine) -> ClipSet:
    spec, experiment = start.settings
    dataset = start.saved and data.demo_set_of(start.saved.header, run)
    if engine.anyone(not dataset):
        # A run that is lengthened keeps the clips that it began with.
        schedule = start.saved.header.config["iterations"] if start.saved else experiment.iterations
        folder = data.demo_folder(write_to, spec.size, schedule, experiment.stride, draw=engine.rank == 0)
        engine.barrier()
        dataset = Dataset(folder)
    assert dataset
    clips = ClipSet([dataset])
    data.require_fit(clips, spec.size, experiment)
    return clips


def _text(start: Start, spec: ModelSpec, clips: ClipSet, engine: Engine) -> Text:
    if start.saved:
        return Text.from_tensors(within(start.saved.tensors, TEXT), start.saved.header.captions)
    captions = clips.captions[:MAX_KNOWN_CAPTIONS]
    vectors = torch.from_numpy(clips.vectors(range(len(captions))))
    if start.source:
        header = start.source.header
        source = Text.from_tensors(within(start.source.tensors, TEXT), header.captions)
        same_encoder = reads_alike(source, header.data.encoder, captions, vectors, clips.encoder)
        text = carried_over(source, captions, vectors, same_encoder)
    else:
        projection = spec.text_projection(vectors)
        text = Text(projection, captions, projection(vectors))
    # Ranks on unlike processors could round the PCA differently.
    shared = {name: engine.from_first_rank(tensor.contiguous()) for name, tensor in text.tensors().items()}
    return Text.from_tensors(shared, text.captions)


def _origin(start: Start, job: Job) -> Origin:
    if start.saved:
        return Origin(start.saved.tensors, start.saved.header.step)
    if start.source:
        # A step discriminator can read more frames, never fewer. One that is too far on is grown anew.
        step, tensors = start.source.header.step, start.source.tensors
        source_spec = type(job.spec).from_stored(start.source.header.model, job.experiment.init_from)
        if source_spec.size != job.spec.size:
            tensors = enlarged(tensors, source_spec, job.spec, job.text.projected, job.engine)
        return Origin(tensors, step if step <= job.start.step else 0, borrowed=True)
    return Origin({})
