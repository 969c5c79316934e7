"""Sample clips from fixed noise and fixed captions, so that a run's progress can be watched."""

from tivgan.files import write_atomically
from tivgan.media import write_videos
from tivgan.pipeline import generate
from tivgan.trainer.loop import Trainer
from tivgan.trainer.run_folder import RunFolder, label

_COUNT = 18  # Fills a grid of six by three.


def write_preview(trainer: Trainer) -> None:
    folder, text, progress = RunFolder(trainer.launch.out).samples, trainer.text, trainer.progress
    rows = sorted((number % len(text.captions) for number in range(_COUNT)), key=text.captions.__getitem__)
    videos = generate(trainer.networks.sampled, text.projected[rows], seed=0, frames=progress.frames)
    write_videos(videos, folder / f"{label(progress)}.gif", trainer.dataset.manifest.fps / trainer.experiment.stride)
    write_atomically(folder / "captions.txt", "".join(f"{text.captions[row]}\n" for row in rows))
