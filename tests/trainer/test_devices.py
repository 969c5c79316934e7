"""What a CPU can see of the GPU's path. Each test has a stand-in for the device."""

import errno
import os
import signal
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tests.processes import Running, tivgan
from tests.runs import assert_identical, checkpoints
from tests.trainer.test_faults import BACKENDS

aten = torch.ops.aten


class CudaPooling(TorchDispatchMode):
    """torch up to 2.13 on CUDA: for channels-last input, avg_pool2d's backward kernel leaves the padding out."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if function is aten.avg_pool2d_backward.default:
            gradient, source, _, _, (padding, _) = arguments[:5]
            if padding and source.is_contiguous(memory_format=torch.channels_last):
                arguments = F.pad(gradient, (padding, -padding, padding, -padding)), *arguments[1:]
        return function(*arguments, **options or {})


def test_the_last_layers_gradient_is_right_under_cudas_pooling_kernel():
    from tivgan.models.convolutions import channels_last, upsample_then_conv_to_pixels

    torch.manual_seed(0)
    x, weight = torch.randn(2, 8, 6, 6), torch.randn(8, 3, 3, 3, requires_grad=True)

    def gradient():
        pixels = upsample_then_conv_to_pixels(x, channels_last(weight) / 8, torch.zeros(3))
        return torch.autograd.grad(pixels.square().sum(), weight)

    with CudaPooling():
        found = gradient()
    torch.testing.assert_close(found, gradient())


def on_a_device_with_cudas_pooling(planted):
    """The proof's second update plays the device. With `planted`, the last layer pools with padding."""
    from tivgan.models import convolutions
    from tivgan.trainer.iteration import proof

    def one_update(device, spec, experiment, expected=None, usual=proof.one_update):
        if expected is None:
            return usual(device, spec, experiment)
        with CudaPooling():
            return usual(device, spec, experiment, expected)

    def pool(padded, *arguments, usual=F.avg_pool2d, **options):
        weight = padded[..., 1:-1, 1:-1].contiguous(memory_format=torch.channels_last)
        return usual(weight, *arguments, padding=1, **options)

    proof.TRUSTED, proof.one_update = (), one_update
    if planted:
        convolutions.F.avg_pool2d = pool


@pytest.mark.parametrize(("recipe", "precision"), [("best", "bf16"), ("paper", "fp32")])
def test_a_device_proves_itself_and_a_faulty_one_is_stopped(recipe, precision, train, tmp_path):
    options = ["--recipe", recipe, "--precision", precision]
    faulty = tivgan(*train(tmp_path / "a", *options), before=partial(on_a_device_with_cudas_pooling, True))
    faulty.refused("wrong result", "gradient of generator.frame_generator.rgb differs")
    assert not checkpoints(tmp_path / "a")
    tivgan(*train(tmp_path / "a", *options), before=partial(on_a_device_with_cudas_pooling, False)).ok()
    tivgan(*train(tmp_path / "b", *options)).ok()
    assert_identical(tmp_path / "a", tmp_path / "b")


class OneDevice(TorchDispatchMode):
    """As on CUDA, an operator takes tensors of one device, and plain numbers from the host."""

    def __init__(self):
        super().__init__()
        self.on_device = set()

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        tensors = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, torch.Tensor)]
        devices = {tensor.device.type for tensor in tensors if tensor.ndim or tensor.is_meta}
        assert len(devices) <= 1 or function is aten.copy_.default, f"{function} mixes devices"
        if "meta" in devices:
            self.on_device.add(function.overloadpacket)
        return function(*arguments, **options or {})


def update_on_meta(monkeypatch, **given):
    from tivgan.trainer.iteration.proof import one_update
    from tivgan.trainer.settings.starting import new_settings

    # torch does not list `meta` among the devices that have these, though their operators run there.
    monkeypatch.setattr("torch.nn.utils.clip_grad._device_has_foreach_support", lambda _: True)
    monkeypatch.setattr(torch, "autocast", lambda _, *more, usual=torch.autocast, **keys: usual("cpu", *more, **keys))
    with OneDevice() as mode:
        results = one_update(torch.device("meta"), *new_settings({"precision": "fp32", "residual": True, **given}))
    assert {result.device.type for result in results.values()} == {"meta"}
    return mode.on_device


@pytest.mark.parametrize("recipe", ["best", "paper"])
def test_the_whole_update_stays_on_one_device_and_never_waits_for_it(recipe, monkeypatch):
    """A `meta` tensor has no values, so reading one on the host raises."""
    assert {aten.convolution_backward, aten._fused_adam_} <= update_on_meta(monkeypatch, recipe=recipe)


def test_so_does_the_update_for_varied_footage(resnet, monkeypatch):
    found = update_on_meta(monkeypatch, footage="varied", features=resnet, mirror=True, width=6, max_width=12)
    assert aten.max_pool2d_with_indices_backward in found


def test_a_tensor_left_on_the_host_is_found(monkeypatch):
    monkeypatch.setattr("tivgan.models.generator.pick_frames", lambda rows, at: rows * torch.ones(len(rows), 1, 1))
    with pytest.raises(AssertionError, match="mixes devices"):
        update_on_meta(monkeypatch)


def with_gpus(count, driver_is_too_old):
    """What torch's CUDA build answers."""

    def init():
        if driver_is_too_old:
            raise RuntimeError("The NVIDIA driver on your system is too old (found version 12040).")

    del os.environ["CUDA_VISIBLE_DEVICES"]
    torch.cuda.is_available, torch.cuda.device_count, torch.cuda.init = (
        lambda: not driver_is_too_old,
        lambda: count,
        init,
    )


def test_a_job_with_gpus_that_it_cannot_use_is_refused(train, tmp_path):
    arguments = train(tmp_path / "run", "--requeue-file", tmp_path / "again")
    tivgan(*arguments, before=partial(with_gpus, 4, True)).refused("driver on your system is too old")
    crowded = tivgan(*arguments, env={"LOCAL_WORLD_SIZE": 4}, before=partial(with_gpus, 2, False))
    crowded.refused("4 ranks", "2 GPUs")
    assert not list(tmp_path.iterdir())


def report_tf32():
    backends = torch.backends

    def forward(*arguments, usual=torch.nn.GRU.forward):
        parts = (backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul)
        print("TF32:", backends.cudnn.allow_tf32 or any(part.fp32_precision == "tf32" for part in parts))
        return usual(*arguments)

    torch.nn.GRU.forward = forward


def test_fp32_is_not_tf32_in_training_or_in_sampling(train, tmp_path):
    sample = ["sample", tmp_path, "a red circle moves left", "--out", tmp_path / "a.gif"]
    for arguments in (train(tmp_path, "--precision", "fp32", "--iterations", 1), sample):
        output = tivgan(*arguments, before=report_tf32).ok().output
        assert "TF32: False" in output
        assert "TF32: True" not in output


def round_differently_on_the_second_rank():
    """And tell each rank's weights after every iteration."""
    from tivgan.trainer.engines import orthogonal
    from tivgan.trainer.iteration.networks import Networks

    def tell(self, iteration, usual=Networks.update_average):
        usual(self, iteration)
        learners = (self.generator, *self.discriminators.values())
        total = sum(weight.double().abs().sum().item() for one in learners for weight in one.module.parameters())
        os.write(1, f"weights {iteration} {total!r}\n".encode())

    Networks.update_average = tell
    if os.environ["RANK"] == "1":
        orthogonal.orthogonalised = lambda *steps, usual=orthogonal.orthogonalised: usual(*steps) * 1.01


@pytest.mark.parametrize("backend", BACKENDS)
def test_ranks_on_unlike_processors_hold_the_same_weights(backend, train, tmp_path):
    finished = tivgan(*train(tmp_path, "--backend", backend), ranks=2, before=round_differently_on_the_second_rank)
    told = [line for line in finished.ok().output.splitlines() if line.startswith("weights")]
    assert (len(told), len(set(told))) == (24, 12)


def flip_a_bit_on_the_second_rank():
    from tivgan.trainer.iteration.networks import Networks

    def update_average(self, iteration, usual=Networks.update_average):
        usual(self, iteration)
        if os.environ["RANK"] == "1" and iteration == 8:
            self.discriminators["image"].module.stem.weight.data.view(torch.int32)[0, 0, 0, 0] ^= 1

    Networks.update_average = update_average


def test_each_checkpoint_checks_that_the_ranks_agree(train, tmp_path):
    tivgan(*train(tmp_path), ranks=2, before=flip_a_bit_on_the_second_rank).refused("different weights at iteration 8")
    assert [path.stem for path in checkpoints(tmp_path)] == ["000000004-step0"]


def abort_at_a_timeout_as_nccl_does():
    from tivgan.trainer.engines import accelerated
    from tivgan.trainer.watching import faults

    accelerated._END_WITHOUT_A_WORD = ("gloo",)
    faults._LOST_RANK = type("Watchdog", (), {"search": lambda *_: os._exit(6)})()


def test_a_timeout_that_aborts_the_process_is_explained_first(train, tmp_path):
    arguments = train(tmp_path, "--iterations", 10**6, "--log-every", 5, "--rank-timeout", 8)
    job = Running(*arguments, ranks=2, before=abort_at_a_timeout_as_nccl_does).wait_for("step 0")
    job.signal(signal.SIGSTOP, rank=0)
    job.processes[1].join(60)
    assert job.processes[1].exitcode == 6
    job.finish(0).refused("has not answered for 8 s")


def test_nccls_own_cause_is_kept():
    from tivgan import TivganError
    from tivgan.trainer.watching.faults import explained

    said = "NCCL error in: NCCLUtils.cpp:77, unhandled system error\nLast error:\nNo space left on device in /dev/shm"
    with pytest.raises(TivganError, match="No space left on device in /dev/shm") as raised, explained(600):
        raise torch.distributed.DistBackendError(said)
    assert "has died" not in str(raised.value)


def have_no_flock():
    import fcntl

    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    fcntl.flock = flock


def test_a_file_system_without_locks_is_named_and_can_still_be_inspected(finished_run, train, tmp_path):
    tivgan(*train(tmp_path), before=have_no_flock).refused("has no locks", tmp_path)
    assert ": done;" in tivgan("inspect", finished_run, before=have_no_flock).ok().output
