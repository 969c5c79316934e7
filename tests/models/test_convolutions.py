import pytest
import torch
import torch.nn.functional as F

from tivgan.models.convolutions import conv_then_pool, edge_padded, upsample_then_conv, upsample_then_conv_to_pixels


@pytest.fixture
def operands():
    torch.manual_seed(0)
    return torch.randn(2, 3, 6, 8).double(), torch.randn(3, 3, 3, 3).double(), torch.randn(3).double()


def test_conv_then_pool_is_one_strided_convolution(operands):
    x, weight, bias = operands
    expected = F.avg_pool2d(F.conv2d(x, weight, bias, padding=1), 2)
    torch.testing.assert_close(conv_then_pool(x, weight, bias), expected)


def test_upsampling_then_conv_is_one_convolution(operands):
    x, weight, bias = operands
    expected = F.conv2d(F.interpolate(x, scale_factor=2), weight.transpose(0, 1).flip(2, 3), bias, padding=1)
    torch.testing.assert_close(upsample_then_conv(x, weight, bias), expected)
    torch.testing.assert_close(upsample_then_conv_to_pixels(x, weight, bias), expected.tanh().movedim(1, -1))


def test_the_compilers_edge_padding_is_the_usual_one(monkeypatch):
    x = torch.randn(2, 3, 4, 5)
    expected = edge_padded(x)
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: True)
    assert torch.equal(edge_padded(x), expected)
