"""Small blocks at sizes that divide by no vector width. Each entry makes `(module, *inputs)`."""

import torch
import torch.nn.functional as F
from torch import nn, randint, randn

from tests.workloads.blocks import Fn


def conv1d_glu():
    """The convolution module of a speech encoder."""
    module = nn.Sequential(
        nn.Conv1d(13, 38, 5, stride=2, padding=2),
        nn.GLU(dim=1),
        nn.Conv1d(19, 19, 7, padding=9, dilation=3, groups=19),
        nn.SiLU(),
    )
    return module, randn(3, 13, 101)


def conv3d_pool():
    conv = nn.Conv3d(3, 11, (3, 3, 2), stride=(1, 2, 1), padding=(1, 1, 0))
    return nn.Sequential(conv, nn.LeakyReLU(0.1), nn.MaxPool3d(2)), randn(2, 3, 7, 19, 14)


def grouped_dilated_conv():
    module = nn.Sequential(
        nn.Conv2d(15, 21, 3, stride=(2, 1), padding=2, dilation=2, groups=3),
        nn.BatchNorm2d(21),
        nn.Hardswish(),
        nn.Conv2d(21, 10, (1, 5), stride=(1, 3), padding=(0, 1)),
    )
    return module, randn(2, 15, 23, 29)


def squeeze_excite():
    def forward(m, x):
        x = F.avg_pool2d(x, 3, stride=2, padding=1)
        x = x * torch.sigmoid(m.up(F.relu(m.down(F.adaptive_avg_pool2d(x, 1)))))
        return F.adaptive_avg_pool2d(x, (3, 5))

    return Fn(forward, down=nn.Conv2d(22, 5, 1), up=nn.Conv2d(5, 22, 1)), randn(3, 22, 17, 29)


def rotary_concat():
    """Rotary embedding, and a step of a key cache: slices and concatenations."""

    def forward(_, x, angle, cache):
        turned = torch.cat([-x[..., 9:], x[..., :9]], -1)
        keys = torch.cat([cache[:, :, 1:], x * angle.cos() + turned * angle.sin()], 2)
        return keys, keys[:, 1:, ::3, 1::2]

    return Fn(forward), randn(2, 3, 5, 18), 3 * randn(5, 18), randn(2, 3, 12, 18)


def causal_attention():
    def forward(m, x):
        q, k, v = m.qkv(x).view(3, 37, 3, 5, 14).permute(2, 0, 3, 1, 4)
        future = torch.ones(37, 37, dtype=torch.bool).triu(1)
        scores = (q @ k.transpose(-1, -2) * 14**-0.5).masked_fill(future, float("-inf"))
        return m.project((scores.softmax(-1) @ v).transpose(1, 2).reshape(3, 37, 70))

    return Fn(forward, qkv=nn.Linear(70, 210), project=nn.Linear(70, 70)), randn(3, 37, 70)


def group_norm_upsample():
    """A step of a diffusion decoder."""
    module = nn.Sequential(
        nn.GroupNorm(3, 18), nn.SiLU(), nn.Upsample(scale_factor=2), nn.Conv2d(18, 7, 3, padding=1)
    )
    return module, randn(2, 18, 11, 13) + 1


def classifier_head():
    """Column reductions, then log-softmax and argmax."""

    def forward(m, x):
        standard = (x - x.mean(0)) / (x.var(0) + 1e-5).sqrt()
        scores = F.log_softmax(m.linear(standard), -1)
        return scores, scores.argmax(-1), scores.amax(0)

    return Fn(forward, linear=nn.Linear(45, 131)), 2 * randn(67, 45) + 1


def dynamic_encoder():
    """Attention and a feed-forward layer, for any batch and any length of sequence."""

    def linear(layer, x):  # torch-mlir casts the length to 1 when it flattens x for `layer(x)`
        return torch.bmm(x, layer.weight.T.expand(x.shape[0], -1, -1)) + layer.bias

    def forward(m, x):
        weights = (linear(m.query, x) @ x.transpose(1, 2) * 26**-0.5).softmax(-1)
        x = m.norm(x + weights @ x)
        return (x + linear(m.down, F.gelu(linear(m.up, x)))).mean(1)

    parts = {"query": nn.Linear(26, 26), "up": nn.Linear(26, 75), "down": nn.Linear(75, 26)}
    return Fn(forward, norm=nn.LayerNorm(26), **parts), randn(3, 21, 26)


def integer_masks():
    def forward(_, a, b, keep):
        bucket = torch.div(a, 7, rounding_mode="floor") + torch.remainder(b, 5)
        chosen = ((a > b) & keep) | ((a ^ b) & 3 == 0)
        value = torch.where(chosen, bucket, (a * b).clamp(-999, 999))
        return value, chosen.sum(1), (~chosen).any(0), value.to(torch.int8)

    a, b = (randint(-300, 300, shape, dtype=torch.int32) for shape in [(29, 53), (53,)])
    return Fn(forward), a, b, randn(29, 1) > 0


AWKWARD_BLOCKS = {
    make.__name__: make
    for make in (
        conv1d_glu,
        conv3d_pool,
        grouped_dilated_conv,
        squeeze_excite,
        rotary_concat,
        causal_attention,
        group_norm_upsample,
        classifier_head,
        dynamic_encoder,
        integer_masks,
    )
}
