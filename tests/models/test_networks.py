from dataclasses import replace

import pytest
import torch

from tivgan.models.architecture import Architecture
from tivgan.models.discriminator import Discriminator, stack_frames
from tivgan.models.generator import VideoGenerator
from tivgan.models.growth import grow
from tivgan.models.noise import Noise
from tivgan.models.spectral import SpectralKernel

SMALL = Architecture(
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
    caption_weight=1,
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("size", "frames"), [(32, 1), (64, 32), (128, 16), (256, 2)])
def test_every_size_and_length(size, frames):
    architecture, text = replace(SMALL, size=size), torch.randn(2, 4)
    video = VideoGenerator(architecture)(text, Noise(torch.randn(2, 8), torch.randn(2, frames, 2))).video
    assert video.shape == (2, frames, size, size, 3)
    assert video.abs().max() <= 1
    scores = Discriminator(architecture, frames)(stack_frames(video), text, text[:1])
    assert [tuple(score.shape) for score in scores] == [(2, 16), (2,), (1,), (2, 4)]


@pytest.mark.parametrize(("before", "after"), [(1, 2), (2, 2), (2, 4), (8, 16), (2, 16)])
def test_grown_discriminator_scores_repeated_frames_as_its_predecessor(before, after):
    old = Discriminator(SMALL, before)
    for _ in range(300):
        old.advance_spectral_norms()
    new = grow(old, after)
    video, text = torch.randn(3, before, 32, 32, 3), torch.randn(3, 4)
    repeated = stack_frames(video.repeat_interleave(after // before, dim=1))
    expected = old(stack_frames(video), text, -text)
    torch.testing.assert_close(new(repeated, text, -text), expected, rtol=1e-4, atol=1e-4)
    new.advance_spectral_norms()  # The norm must not undo the growth once training goes on.
    torch.testing.assert_close(new(repeated, text, -text), expected, rtol=1e-3, atol=1e-4)


def test_grown_discriminator_shares_no_memory_with_its_predecessor():
    old = Discriminator(SMALL, 2)
    pointers = {tensor.data_ptr() for tensor in old.state_dict().values()}
    assert not pointers & {tensor.data_ptr() for tensor in grow(old, 2).state_dict().values()}


def test_spectral_norm_reaches_the_gain_and_advances_only_on_request():
    kernel = SpectralKernel(5, 7, 3)
    assert torch.equal(kernel(), kernel())
    for _ in range(300):
        kernel.advance()
    torch.testing.assert_close(torch.linalg.matrix_norm(kernel().flatten(1), 2), kernel.gain)


def test_no_layer_couples_the_samples_of_a_batch():
    generator, discriminator = VideoGenerator(SMALL), Discriminator(SMALL, 2)
    text, initial, frames = torch.randn(4, 4), torch.randn(4, 8), torch.randn(4, 2, 2)

    def scores(rows):
        video = generator(text[rows], Noise(initial[rows], frames[rows])).video
        return discriminator(stack_frames(video), text[rows]).text

    torch.testing.assert_close(scores(slice(4))[:1], scores(slice(1)))
