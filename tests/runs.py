"""Reading what a run has left on disk, with stock libraries."""

import hashlib
import json

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file


def checkpoints(run):
    return sorted((run / "checkpoints").glob("*.safetensors"))


def last_metadata(run):
    with safe_open(checkpoints(run)[-1], "pt") as file:
        return file.metadata()


def last_tensors(run):
    return load_file(checkpoints(run)[-1])


def rewrite_metadata(path, changes):
    """With a checksum that fits, made as docs/formats.md says."""
    with safe_open(path, "pt") as file:
        metadata = file.metadata() | changes
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    del metadata["sha256"]
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, "float32", list(tensor.shape)]).encode() + tensor.numpy().tobytes())
    save_file(tensors, path, metadata | {"sha256": digest.hexdigest()})


def metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def assert_identical(run, reference):
    assert last_metadata(run)["iteration"] == last_metadata(reference)["iteration"]
    torch.testing.assert_close(last_tensors(run), last_tensors(reference), rtol=0, atol=0)


def assert_equal_to_rounding(run, reference, moments_slack=2e-4):
    """One sample or one noise vector out of place moves a loss by about 1e-2, and a weight by about 1e-3."""
    for row, expected in zip(metrics(run), metrics(reference), strict=True):
        losses = [name for name in expected if name.startswith(("d_", "g_"))]
        torch.testing.assert_close([row[n] for n in losses], [expected[n] for n in losses], rtol=1e-5, atol=2e-5)
    tensors = last_tensors(run)
    for name, expected in last_tensors(reference).items():
        # Adam's moments are on the scale of their own gradients.
        slack = max(3e-5, moments_slack * float(expected.abs().max()) * name.startswith("adam."))
        torch.testing.assert_close(
            tensors.pop(name), expected, rtol=1e-3, atol=slack, msg=lambda m, n=name: f"{n}: {m}"
        )
    assert not tensors
