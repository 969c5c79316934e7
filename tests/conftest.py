import importlib
import multiprocessing
import os
import pkgutil
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import tivgan as package
from tests.processes import TINY, overriding, tivgan
from tests.resnets import write_resnet
from tivgan.shards.writing import demo
from tivgan.shards.writing.prepare import prepare
from tivgan.shards.writing.vectors import StoredVectors

A_DAY = 24 * 3600

# Set-ups for a mirror of the hub often wait without end, and then httpcore2 overflows while it connects.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > A_DAY:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(A_DAY)

# Hypothesis draws on the constants of whichever of our modules are loaded, so a seed only repeats if all of them are.
for module in pkgutil.walk_packages(package.__path__, "tivgan."):
    if not module.name.endswith(("__main__", "gru.fused", "gru.kernels")):
        with suppress(ImportError):  # `make gpu-check` must run where only what training needs is installed.
            importlib.import_module(module.name)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def end_leftover_processes():
    """A test that fails midway must not leave its trainer running."""
    yield
    for process in multiprocessing.active_children():
        process.kill()


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["TIVGAN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """The demo set with two clips a caption, in one shard."""
    folder = tmp_path_factory.mktemp("shapes")
    prepare(demo.demo_plan(32, 16, clips_a_caption=2), folder, StoredVectors(demo.VECTORS))
    return folder


@pytest.fixture(scope="session")
def train(shapes):
    """The arguments that train a tiny model on `shapes`. Later flags override earlier ones."""
    return lambda out, *more: overriding("train", "--data", shapes, "--out", out, *TINY, "--iterations", 4, 4, 4, *more)


@pytest.fixture(scope="session")
def finished_run(train, tmp_path_factory):
    """Shared between tests: read it, or take `run_copy`."""
    folder = tmp_path_factory.mktemp("run")
    tivgan(*train(folder, "--log-every", 1)).ok()
    return folder


@pytest.fixture
def run_copy(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")


@pytest.fixture(scope="session")
def real_data():
    if "TIVGAN_TEST_DATA" not in os.environ:
        pytest.skip("TIVGAN_TEST_DATA does not name a folder of real footage")
    return Path(os.environ["TIVGAN_TEST_DATA"])


@pytest.fixture(scope="session")
def require():
    def programs(*names):
        if missing := [name for name in names if not shutil.which(name)]:
            (pytest.fail if os.environ.get("TIVGAN_TEST_EVERYTHING") else pytest.skip)(f"not installed: {missing}")

    return programs


@pytest.fixture(scope="session")
def resnet(tmp_path_factory):
    """A folder with a narrow, random ResNet in timm's layout."""
    return write_resnet(tmp_path_factory.mktemp("resnet"), seed=0)
