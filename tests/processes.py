"""Runs the command line in real processes, forked from a server that has already paid for the imports."""

import gc
import multiprocessing
import os
import socket
import sys
import tempfile
import time
from dataclasses import dataclass
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

import torch

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
TINY = [
    "--width",
    "4",
    "--max-width",
    "8",
    "--hidden-size",
    "8",
    "--noise-size",
    "2",
    "--text-size",
    "4",
    "--content-size",
    "2",
    "--batch-size",
    "5",
]

_PRELOADED = "tivgan.api.training tivgan.trainer.engines.ddp torch._dynamo pytest webdataset torch.utils.tensorboard"
_PRELOADED += " transformers.models.auto.modeling_auto transformers.modeling_utils"
_PRELOADED += " deepspeed deepspeed.runtime.zero.muon.muon_optimizer"


def cpu_context():
    """Some of those imports start the CUDA driver, and after that it is too late to hide the GPUs."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED.split())
    with patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
        forkserver.ensure_running()
    return context


def overriding(*arguments):
    """A command in which a later option replaces an earlier one. `tivgan` itself refuses a repeat."""
    groups, name = {None: []}, None
    for word in arguments:
        if str(word).startswith("--"):
            name = word.replace("--no-", "--")
            groups[name] = []
        groups[name].append(word)
    return [word for group in groups.values() for word in group]


@dataclass
class Finished:
    codes: list[int]
    output: str

    def ok(self):
        assert self.codes == [0] * len(self.codes), self.output
        return self

    def refused(self, *words):
        """One clear message, a non-zero exit, and no traceback."""
        assert all(self.codes), self.output
        assert "Traceback" not in self.output, self.output
        for word in words:
            assert str(word) in self.output, self.output
        return self


class Running:
    def __init__(self, *arguments, ranks=1, before=None, env=None, gpu=False, verbatim=False):
        """`before` is called in each process before the command, to inject a fault."""
        arguments = arguments if verbatim else overriding(*arguments)
        context = multiprocessing.get_context("spawn") if gpu else cpu_context()
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        base = {"OMP_NUM_THREADS": "1"} | ({} if gpu else {"CUDA_VISIBLE_DEVICES": ""}) | (env or {})
        if ranks > 1:
            base |= {"WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks, "GLOO_SOCKET_IFNAME": loopback()}
            base |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
        self.processes = []
        for rank in range(ranks):
            variables = base | ({"RANK": rank, "LOCAL_RANK": rank} if ranks > 1 else {})
            job = ([str(argument) for argument in arguments], variables, self._log.name, before)
            self.processes.append(context.Process(target=_main, args=job))
            self.processes[-1].start()

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def wait_for(self, text):
        until(lambda: text in self.output or not any(process.is_alive() for process in self.processes))
        assert text in self.output, self.output
        return self

    def signal(self, number, rank=0):
        os.kill(self.processes[rank].pid, number)

    def finish(self, seconds=300):
        deadline = time.monotonic() + seconds
        for process in self.processes:
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
            process.join()
        return Finished([process.exitcode for process in self.processes], self.output)


def tivgan(*arguments, **options):
    return Running(*arguments, **options).finish()


def roughly():
    """A `before` for commands whose timings and scores may rest on few samples."""
    from tivgan.api import dry_run
    from tivgan.evaluation import evaluator
    from tivgan.evaluation.ablation import runner as ablation
    from tivgan.evaluation.scores import captions, summary

    dry_run._SECONDS_A_STEP = ablation._SECONDS_A_STEP = captions._LESSONS_A_CLASS = 0
    summary.BOOTSTRAPS, captions._FEWEST_LESSONS, evaluator._STILLS = 4, 8, 16


def briefly():
    """For those whose scores only have to exist. The scoring networks keep only their first layers."""
    from tivgan.evaluation.features import describer
    from tivgan.models.pretrained import Pretrained

    def shallow(source, *arguments, usual=Pretrained.model, **options):
        model = usual(source, *arguments, **options)
        if model.config.model_type == "dinov2":
            del model.encoder.layer[2:]
        elif model.config.model_type == "xclip":
            del model.vision_model.encoder.layers[1:]
        return model

    roughly()
    Pretrained.model = shallow
    describer.VERSION = -1  # So that their features are cached apart from those of whole networks.


def until(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def loopback():
    return "lo0" if sys.platform == "darwin" else "lo"


def shell_environment(**extra):
    """For commands that a test starts as a user would."""
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": loopback()} | extra


def _main(arguments, variables, log, before):
    gc.freeze()  # Or each collection would walk, and so copy, all that the server imported.
    from tivgan.cli import main

    os.environ.update({name: str(value) for name, value in variables.items()})
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    torch.set_num_threads(1)
    if before:
        before()
    main(arguments)
