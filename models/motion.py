"""How the GRU's state moves a steady scene: it changes poses in G's first feature map, and bends the finished frame."""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn
from torch._decomp.decompositions import grid_sampler_2d

from tivgan.models.convolutions import edge_padded

WIDTH = 128
GATE_GAIN = 0.3
FLOWS = 8  # Ways in which a scene can bend.
FLOW_GAIN = 0.5
CAMERA_GAIN = 0.06
_BICUBIC, _BORDER = 2, 1  # As torch numbers grid_sample's modes.


class Motion(nn.Module):
    def __init__(self, state_size: int, code_size: int, cells: int, channels: int, later_channels: int) -> None:
        """`cells` and `channels` are those of G's first feature map, and `later_channels` those of its second."""
        super().__init__()
        self.state = nn.Linear(state_size, WIDTH, bias=False)
        self.scene = nn.Linear(code_size, WIDTH)
        self.offset = nn.Linear(WIDTH, cells * channels, bias=False)
        self.gate = nn.Linear(code_size, cells)
        self.flows = nn.Linear(later_channels, 2 * FLOWS + 1)  # And their gate.
        self.amounts = nn.Linear(WIDTH, FLOWS, bias=False)
        self.camera = nn.Linear(WIDTH, 2, bias=False)
        # Only the camera moves at first, and too little to be seen. Frames that were all the same would put a new step
        # discriminator on the kink of every ReLU, where rounding decides its gradient.
        for parameter in (self.offset.weight, *self.flows.parameters()):
            nn.init.zeros_(parameter)

    def posed(self, cells: Tensor, state: Tensor, code: Tensor) -> tuple[Tensor, Tensor]:
        """cells: (n, cells, channels). The scene decides which of them move, and how. Also gives `bent` its `drive`."""
        code = F.layer_norm(code, code.shape[1:])
        drive = self.state(state) * (1 + self.scene(code).tanh() / 2)
        # Shares of a fixed total. Gates that can all close do so, and the clip freezes.
        shares = (GATE_GAIN * self.gate(code)).softmax(1) * cells.shape[1]
        size = cells.detach().square().mean((1, 2), keepdim=True).sqrt()
        offsets = self.offset(drive).view(cells.shape)
        return torch.addcmul(cells, offsets, (shares[:, :, None] * size).to(cells.dtype)), drive

    def bent(self, frames: Tensor, features: Tensor, drive: Tensor) -> Tensor:
        """frames: (n, height, width, 3). G's second feature map knows where the people are, so it shapes the flow."""
        cells = rearrange(features.detach(), "n c h w -> n (h w) c")
        flows, gate = self.flows(F.layer_norm(cells, cells.shape[2:])).float().split(2 * FLOWS, dim=2)
        flow = (flows.unflatten(2, (2, FLOWS)) * self.amounts(drive).float()[:, None, None]).sum(3)
        # One cell at most, so that the frame cannot fold over. With no limit, G draws whirls that pass for motion.
        flow = gate.sigmoid() * (FLOW_GAIN * flow).tanh()
        flow = flow.add(self.camera(drive).float()[:, None], alpha=CAMERA_GAIN)
        with torch.autocast(frames.device.type, enabled=False):
            moved = _displaced(frames.float(), rearrange(flow, "n (h w) xy -> n xy h w", h=features.shape[2]))
        return moved.to(frames.dtype)


def _displaced(frames: Tensor, flow: Tensor) -> Tensor:
    """flow: (n, 2, rows, columns), in cells. Bicubic, since a bilinear blend would blur what lies between pixels."""
    height, width = frames.shape[1:3]
    at_corners = F.avg_pool2d(edge_padded(flow), 2, stride=1)
    across, down = F.interpolate(at_corners, (height, width), mode="bilinear", align_corners=True).unbind(1)
    pixels = height // flow.shape[2]
    columns, rows = (torch.arange(side, device=flow.device, dtype=flow.dtype) + 0.5 for side in (width, height))
    x, y = columns.add(across, alpha=pixels) * (2 / width), rows[:, None].add(down, alpha=pixels) * (2 / height)
    planes, grid = frames.movedim(-1, 1), torch.stack([x, y], dim=3) - 1
    if torch.are_deterministic_algorithms_enabled() and not frames.is_cpu:
        # CUDA's own gradient adds in any order. torch takes this way out for interpolate, but not here.
        return grid_sampler_2d(planes, grid, _BICUBIC, _BORDER).movedim(1, -1)
    return F.grid_sample(planes, grid, "bicubic", "border", align_corners=False).movedim(1, -1)
