import pytest
import torch

from tivgan.models.discriminator import Discriminator, stack_frames
from tivgan.models.generator import Noise
from tivgan.models.spec import ModelSpec
from tivgan.models.spectral import SpectralKernel, SpectralNorms

SMALL = ModelSpec(
    size=32,
    width=4,
    max_width=8,
    residual=True,
    hidden_size=8,
    noise_size=2,
    text_size=4,
    content_size=3,
    noise_gain=0.5,
    mapping_layers=1,
    motion_gain=3,
    detail_gain=2,
    caption_head=True,
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("size", "frames", "patches"),
    [(16, 2, 16), (32, 1, 16), (64, 32, 16), (128, 16, 16), (256, 2, 16), ("112x64", 4, 28), ("32x48", 2, 24)],
)
def test_every_size_and_length(size, frames, patches):
    spec, text = ModelSpec(**dict(SMALL) | {"size": size}), torch.randn(2, 4)
    video = spec.generator()(text, Noise(torch.randn(2, 8), torch.randn(2, frames, 2))).video
    assert video.shape == (2, frames, spec.size.height, spec.size.width, 3)
    assert video.abs().max() <= 1
    scores = spec.discriminator(frames)(stack_frames(video), text, text[:1])
    assert [tuple(score.shape) for score in scores[:4]] == [(2, patches), (2,), (1,), (2, 4)]


@pytest.mark.parametrize(("before", "after"), [(1, 2), (2, 2), (2, 4), (8, 16), (2, 16)])
def test_grown_discriminator_scores_repeated_frames_as_its_predecessor(before, after):
    old = Discriminator(SMALL, before)
    for _ in range(300):
        SpectralNorms(old).advance()
    new = SMALL.grow(old, after)
    video, text = torch.randn(3, before, 32, 32, 3), torch.randn(3, 4)
    repeated = stack_frames(video.repeat_interleave(after // before, dim=1))
    expected = old(stack_frames(video), text, -text)
    torch.testing.assert_close(new(repeated, text, -text), expected, rtol=1e-4, atol=1e-4)
    SpectralNorms(new).advance()  # The norm must not undo the growth once training goes on.
    torch.testing.assert_close(new(repeated, text, -text), expected, rtol=1e-3, atol=1e-4)


def test_grown_discriminator_shares_no_memory_with_its_predecessor():
    old = Discriminator(SMALL, 2)
    pointers = {tensor.data_ptr() for tensor in old.state_dict().values()}
    assert not pointers & {tensor.data_ptr() for tensor in SMALL.grow(old, 2).state_dict().values()}


def test_spectral_norm_reaches_the_gain_and_advances_only_on_request():
    kernel = SpectralKernel(5, 7, 3)
    assert torch.equal(kernel(), kernel())
    for _ in range(300):
        SpectralNorms(kernel).advance()
    torch.testing.assert_close(torch.linalg.matrix_norm(kernel().flatten(1), 2), kernel.gain)


def test_no_layer_couples_the_samples_of_a_batch():
    generator, discriminator = SMALL.generator(), Discriminator(SMALL, 2)
    text, initial, frames = torch.randn(4, 4), torch.randn(4, 8), torch.randn(4, 2, 2)

    def scores(rows):
        video = generator(text[rows], Noise(initial[rows], frames[rows])).video
        return discriminator(stack_frames(video), text[rows]).text

    torch.testing.assert_close(scores(slice(4))[:1], scores(slice(1)))
