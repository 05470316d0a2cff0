"""The whole models of the large suite, with random weights. Each function gives a model and its
input, on `device`. A small one has the same layers, and is quick enough for an emulator."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def convolution(channels: int, filters: int, size: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels, filters, size, stride, size // 2, bias=False), nn.BatchNorm2d(filters)
    )


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, filters: int) -> None:
        super().__init__()
        stride = filters // channels
        self.first = convolution(channels, filters, 3, stride)
        self.second = convolution(filters, filters, 3, 1)
        self.shortcut = nn.Identity() if stride == 1 else convolution(channels, filters, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.second(F.relu(self.first(x))) + self.shortcut(x))


def resnet18_f16(device: torch.device, small: bool = False) -> tuple[nn.Module, Tensor]:
    """ResNet-18 on 64 images of 224 by 224, with their channels last."""
    batch, side, width, classes = (1, 16, 2, 4) if small else (64, 224, 64, 1000)
    widths = [width * factor for factor in (1, 1, 1, 2, 2, 4, 4, 8, 8)]
    model = nn.Sequential(
        convolution(3, width, 7, 2),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        *map(ResidualBlock, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(widths[-1], classes),
    )
    for weight in model.parameters():
        if weight.dim() == 4:
            nn.init.kaiming_normal_(weight, nonlinearity="linear")
            weight.data = weight.data.contiguous(memory_format=torch.channels_last)
    images = torch.randn(batch, side, side, 3, dtype=torch.float16).permute(0, 3, 1, 2)
    return model.eval().to(device, torch.float16), images.to(device)


class DecoderLayer(nn.Module):
    turns: Tensor

    def __init__(self, tokens: int, width: int, heads: int, groups: int, hidden: int) -> None:
        super().__init__()
        self.features = width // heads
        self.attention_norm, self.feed_norm = nn.RMSNorm(width, 1e-5), nn.RMSNorm(width, 1e-5)
        self.query, self.out = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.key, self.value = (
            nn.Linear(width, groups * self.features, bias=False) for _ in range(2)
        )
        self.gate, self.up = (nn.Linear(width, hidden, bias=False) for _ in range(2))
        self.down = nn.Linear(hidden, width, bias=False)
        rates = 1e4 ** -(torch.arange(0, self.features, 2) / self.features)
        angles = torch.outer(torch.arange(tokens), rates).repeat(1, 2)
        self.register_buffer("turns", torch.stack([angles.cos(), angles.sin()]))

    def split_heads(self, x: Tensor) -> Tensor:
        return x.view(*x.shape[:2], -1, self.features).transpose(1, 2)

    def rotate(self, x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return x * self.turns[0] + torch.cat([-second, first], -1) * self.turns[1]

    def forward(self, x: Tensor) -> Tensor:
        normed = self.attention_norm(x)
        q, k, v = (self.split_heads(each(normed)) for each in (self.query, self.key, self.value))
        mixed = F.scaled_dot_product_attention(
            self.rotate(q), self.rotate(k), v, is_causal=True, enable_gqa=True
        )
        attended: Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        x = x + attended
        normed = self.feed_norm(x)
        fed: Tensor = self.down(F.silu(self.gate(normed)) * self.up(normed))
        return x + fed


def decoder_bf16(device: torch.device, small: bool = False) -> tuple[nn.Module, Tensor]:
    """Eight layers in the manner of Llama, 2,048 wide, reading a prompt of 256 tokens."""
    layers, tokens, words, width, heads, groups, hidden = (
        (1, 4, 16, 16, 2, 1, 24) if small else (8, 256, 32000, 2048, 16, 4, 5632)
    )
    with device:
        model = nn.Sequential(
            nn.Embedding(words, width),
            *(DecoderLayer(tokens, width, heads, groups, hidden) for _ in range(layers)),
            nn.RMSNorm(width, 1e-5),
            nn.Linear(width, words, bias=False),
        )
        return model.eval().to(torch.bfloat16), torch.randint(words, (1, tokens))


def resnet18_training(device: torch.device, small: bool = False) -> tuple[nn.Module, Tensor]:
    """That ResNet-18 in training mode, with weights of float32."""
    model, images = resnet18_f16(device, small)
    # A batch norm needs several pixels.
    return model.float().train(), torch.randn(2, 3, 64, 64) if small else images.float()


def decoder_training(device: torch.device, small: bool = False) -> tuple[nn.Module, Tensor]:
    """That decoder in training mode, with weights of float32, on eight such prompts."""
    model, prompt = decoder_bf16(device, small)
    return model.float().train(), torch.cat([prompt.roll(shift) for shift in range(8)])
