"""`tivgan prepare` against parallel ffmpeg, on copies of one video: `python -m benchmarks.prepare_speed VIDEO`."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tyro

from tivgan.machine import usable_cores

# The same centre crop and size, as 4:4:4 Motion JPEG; -q:v 2 gives about the bytes of JPEG quality 90.
_FILTER = "crop='min(iw,ih/sar)':'min(ih,iw*sar)',scale=128:128:flags=bicubic"
_ENCODING = ["-an", "-vf", _FILTER, "-pix_fmt", "yuvj444p", "-q:v", "2", "-threads", "1", "-f", "mjpeg"]


def ours(raw: Path, out: Path) -> None:
    subprocess.run([sys.executable, "-m", "tivgan", "prepare", raw, "--out", out], check=True, capture_output=True)


def ffmpeg(raw: Path, out: Path) -> None:
    def convert(video: Path) -> None:
        reading = ["ffmpeg", "-nostdin", "-v", "error", "-threads", "1", "-filter_threads", "1", "-i", str(video)]
        subprocess.run([*reading, *_ENCODING, out / f"{video.stem}.mjpeg"], check=True)

    out.mkdir()
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(convert, raw.glob("*/*")))


def compare(video: Path, /, copies: int = 300, rounds: int = 3) -> None:
    """Whole commands are timed, so ours includes start-up, the text encoder, the tars and the index."""
    times: dict[str, list[float]] = {"ours": [], "ffmpeg": []}
    with tempfile.TemporaryDirectory() as folder:
        raw, out = Path(folder, "raw"), Path(folder, "out")
        (raw / "clips").mkdir(parents=True)
        for number in range(copies):
            shutil.copy(video, raw / f"clips/{number}{video.suffix}")
        for side in [ours, ffmpeg] * rounds:
            began = time.perf_counter()
            side(raw, out)
            times[side.__name__].append(time.perf_counter() - began)
            written = sum(path.stat().st_size for path in out.rglob("*"))
            print(f"{side.__name__}: {times[side.__name__][-1]:.1f} s, {written / 1e6:.0f} MB", flush=True)
            shutil.rmtree(out)
    print(f"speed-up: {statistics.median(times['ffmpeg']) / statistics.median(times['ours']):.2f}")


if __name__ == "__main__":
    tyro.cli(compare)
