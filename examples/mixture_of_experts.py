"""Trains a mixture-of-experts layer for a few steps, with one grouped product for all its experts.

    python mixture_of_experts.py --experts 64 --width 1024 --tokens 16384

Nothing waits for the GPU: the experts' numbers of tokens stay there. It needs PyTorch.
"""

import argparse

import torch
from torch import Tensor, nn

import matmill.torch


class MixtureOfExperts(nn.Module):  # type: ignore[misc, unused-ignore]
    """Each token goes to the `chosen` experts that its router scores highest."""

    def __init__(self, experts: int, width: int, hidden: int, chosen: int) -> None:
        super().__init__()
        self.chosen = chosen
        self.router = nn.Linear(width, experts, bias=False)
        self.up = nn.Parameter(torch.randn(experts, 2 * hidden, width) / width**0.5)
        self.down = nn.Parameter(torch.randn(experts, width, hidden) / hidden**0.5)

    def forward(self, x: Tensor) -> Tensor:
        scores, experts = self.router(x).topk(self.chosen)
        # Sorted by expert, each one's tokens are a group of rows.
        experts, order = experts.flatten().sort()
        ends = torch.searchsorted(experts, torch.arange(len(self.up), device=x.device), right=True)
        tokens = order // self.chosen
        gate, value = matmill.torch.linear(x[tokens], self.up, offsets=ends).chunk(2, -1)
        y = matmill.torch.linear(nn.functional.silu(gate) * value, self.down, offsets=ends)
        weights = scores.softmax(-1).flatten()[order].unsqueeze(1)
        return torch.zeros_like(x).index_add(0, tokens, (weights * y).to(x.dtype))


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a mixture-of-experts layer.")
    for name, default in ("experts", 8), ("width", 128), ("tokens", 1024), ("steps", 20):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    width, device = arguments.width, torch.device(arguments.device)
    layer = MixtureOfExperts(arguments.experts, width, width // 2, chosen=2).to(device)
    optimizer = torch.optim.Adam(layer.parameters(), 3e-3)
    x = torch.randn(arguments.tokens, width, device=device)
    target = x.roll(1, -1).tanh()
    for step in range(arguments.steps):
        with torch.autocast(device.type, torch.bfloat16):
            loss = nn.functional.mse_loss(layer(x), target)
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call, unused-ignore]
        optimizer.step()
        if step in (0, arguments.steps - 1):
            print(f"step {step}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
