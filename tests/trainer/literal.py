"""The paper's iteration, written down as it reads, on plain torch operations and the networks' raw weights.

It shares no forward code with the product. Every rollout is drawn whole, every pair has its own pass through a
discriminator, and resampling and convolution are separate steps.
"""

import torch
import torch.nn.functional as F


def activation(x):
    return F.leaky_relu(x, 0.2)


def rollout(generator, text, initial, noise):
    state, frames = initial, []
    for z in noise.unbind(1):
        state = torch.gru_cell(torch.cat([text, z], 1), state, *generator.recurrence.gru.parameters())
        frames.append(draw(generator.frame_generator, state))
    return frames


def draw(g, latent):
    def up(x, stored, bias):
        return F.conv2d(F.interpolate(x, scale_factor=2), stored.permute(3, 0, 1, 2).flip(2, 3), bias, padding=1)

    x = activation(F.linear(latent, g.bottom.weight, g.bottom.bias)).view(len(latent), 4, 4, -1).permute(0, 3, 1, 2)
    for block in g.blocks:
        x = (x - x.mean(1, keepdim=True)) / (x.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
        x = activation(up(x, block.up, block.up_bias))
        if block.refine is not None:
            x = x + activation(F.conv2d(x, block.refine.permute(0, 3, 1, 2), block.refine_bias, padding=1))
    return up(x, g.rgb, g.rgb_bias).tanh()


def normalised(k):
    return (k.gain * k.weight / torch.einsum("o,ohwi,hwi->", k.left, k.weight, k.right)).permute(0, 3, 1, 2)


def score(d, frames, text):
    def conv(x, k, **options):
        return F.conv2d(x, normalised(k), k.bias, **options)

    mean = sum(frames) / len(frames)
    frames = [mean + d.architecture.motion_gain * (frame - mean) for frame in frames]
    x = activation(conv(torch.cat(frames, 1), d.stem, stride=2, padding=1))
    for block in d.blocks:
        if block.refine is not None:
            x = x + activation(conv(x, block.refine, padding=1))
        x = activation(F.avg_pool2d(conv(x, block.down, padding=1), 2))
    both = torch.cat([x, text[:, :, None, None].expand(-1, -1, 4, 4)], 1)
    weight = torch.cat([normalised(d.joint_features), d.joint_text.weight[:, :, None, None]], 1)
    return conv(x, d.patch, padding=1), conv(activation(F.conv2d(both, weight, d.joint_features.bias)), d.match)


def loss(logits, real):
    return F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, float(real)))


def iteration(generator, discriminators, batch, pairing, step):
    """`step(name, module)` is handed each network when its gradients are ready."""
    count = len(batch.text)

    def kth(frames):
        return torch.stack([frames[k][sample] for sample, k in enumerate(batch.frame)])

    def seen_by(name, video, partner):
        return video if name != "image" else [kth(video), partner] if pairing else [kth(video)]

    def fakes():
        first, *second = (
            rollout(generator, batch.text, *noise) for noise in zip(*(n.split(count) for n in batch.noise), strict=True)
        )
        return first, kth(second[0]) if pairing else None

    real = list((batch.video / 127.5 - 1).unbind(1)), batch.partner / 127.5 - 1
    with torch.no_grad():
        fake = fakes()
    for name, d in discriminators.items():
        real_patch, real_text = score(d, seen_by(name, *real), batch.text)
        fake_patch, fake_text = score(d, seen_by(name, *fake), batch.text)
        total = loss(real_patch, True) + loss(fake_patch, False) + loss(real_text, True)
        if batch.has_wrong.all():
            _, wrong = score(d, seen_by(name, *real), batch.wrong_text)
            total = total + (loss(fake_text, False) + loss(wrong, False)) / 2
        else:
            total = total + loss(fake_text, False)
        total.backward()
        step(name, d)
        d.advance_spectral_norms()

    fake = fakes()
    heads = [head for name, d in discriminators.items() for head in score(d, seen_by(name, *fake), batch.text)]
    sum(loss(head, True) for head in heads).backward()
    step("generator", generator)
