"""Runs what the manual shows, in the manual's order and in one folder. Only the model is made tiny."""

import re
import shlex
import subprocess
import sys
from functools import wraps
from glob import glob

import numpy as np
import pytest

from benchmarks.footage import class_folders, write_mp4
from tests import options_page
from tests.processes import ROOT, TINY, briefly, free_port, shell_environment, tivgan
from tests.tivgan.test_serving import served

PAGES = ["README.md", *re.findall(r"^\| \[.*\]\((docs/[\w-]+\.md)\)", (ROOT / "README.md").read_text(), re.MULTILINE)]
BRIEF = [*TINY, "--size", "32", "--iterations", "1", "0", "0", "0", "1", "--evaluate-count", "16"]
TINY_IN_PYTHON = """
import tivgan
tiny = {"size": 32, "width": 4, "max_width": 8, "batch_size": 2, "iterations": (1, 1)}
tivgan.train = lambda usual=tivgan.train, **options: usual(**options | tiny)
"""
APPENDED = {
    "train": BRIEF,
    "ablate": [*BRIEF, "--studies", "growth", "--seeds", "0"],
    "evaluate": ["--count", "16"],
    "compare": ["--count", "16"],
}


def test_the_readme_lists_every_page_and_every_link_leads_somewhere():
    assert sorted(PAGES[1:]) == sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))
    for page in (ROOT / name for name in PAGES):
        for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (page, anchor)


def test_the_options_page_is_current():
    assert (ROOT / "docs/options.md").read_text() == options_page.page(), "run `make options`"


def run(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, env=shell_environment(), **options)
    assert finished.returncode == 0, (command, finished.stdout, finished.stderr)


def only_parse():
    import tyro

    def parse(target, usual=tyro.cli, **options):
        usual(target if isinstance(target, type) else wraps(target)(lambda *_, **__: None), **options)
        sys.exit(0)

    tyro.cli = parse


def test_a_command_that_is_only_parsed_can_still_fail():
    for page, words in [("results.md", "tivgan train --seeed 1"), ("", "sbatch launch/slurm_one_node.sh --seeed 1")]:
        with pytest.raises(AssertionError, match="--seeed"):
            carry_out(words.split(), page)


def carry_out(words, page):
    match words:
        case ["tivgan", "serve", model]:
            with served(model):
                pass
        case ["tivgan", command, *arguments] if page.endswith(("results.md", "performance.md")):
            tivgan(
                command, *arguments, before=only_parse, verbatim=True
            ).ok()  # These need data that is not ours, or take hours.
        case ["tivgan", command, *arguments]:
            arguments = [glob(word)[0] if "*" in word else word for word in arguments]
            if "--budget" in arguments:
                arguments += ["--budget", "5s"]
            tivgan(command, *arguments, *APPENDED.get(command, []), before=briefly).ok()
        case ["accelerate", "launch", *arguments]:
            run("accelerate", "launch", "--main_process_port", str(free_port()), *arguments, *BRIEF)
        case ["sbatch", *arguments]:  # The scripts run on a real cluster in tests/launch. Here, what they are given.
            script, *options = (word for word in arguments if not re.match("--[a-z-]+=", word))
            assert (ROOT / script).is_file()
            command = "prepare" if "prepare" in script else "train"
            tivgan(command, *options, before=only_parse, verbatim=True).ok()
        case ["make", target]:
            run("make", "--dry-run", target, cwd=ROOT)
        case ["python", "-m", module, *_]:
            assert (ROOT / module.replace(".", "/")).with_suffix(".py" * ("." in module)).exists()
        case ["hf", *_]:
            run(*words)
        case _:
            assert words[:2] in (["source", ".venv/bin/activate"], ["pip", "install"]), f"no way to run {words}"


def test_every_command_and_snippet_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    video = write_mp4(tmp_path / "video.mp4", 64, 64, seconds=1)
    for name in ("my-videos", "more-videos"):
        class_folders(video, tmp_path / name, copies=4 + name.startswith("more"))
    for name in ("launch", "accelerate_config.yaml"):
        (tmp_path / name).symlink_to(ROOT / name)
    for page in PAGES:
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL):
            if language == "python":
                run(sys.executable, "-c", TINY_IN_PYTHON * ("tivgan.train(" in block) + block)
            elif language == "sh":
                for line in block.replace("\\\n", "").splitlines():
                    carry_out(shlex.split(line, comments=True), page)
            else:
                assert language == "text", page
    assert (tmp_path / "walk.mp4").stat().st_size > 0
    assert np.load(tmp_path / "vectors.npz")["vectors"].shape == (2, 4800)
