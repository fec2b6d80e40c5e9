"""Muon (Jordan et al., 2024): momentum, orthogonalised per weight matrix.

Small convnets trained from scratch learn faster with it than with AdamW. timm's class
orthogonalises in bfloat16, which most CPUs only emulate, so only its iteration is used here.
"""

from typing import Any

import torch
from timm.optim.muon import zeropower_via_newtonschulz

_MOMENTUM = 0.95
_QUINTIC = [(3.4445, -4.7750, 2.0315)]
# Output layers with fewer rows than this, and depthwise kernels, are left to AdamW.
_MIN_OUTPUTS = 16


class Muon(torch.optim.AdamW):
    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if (
                    weight.grad is None
                    or weight.ndim < 2
                    or len(weight) < _MIN_OUTPUTS
                    or weight.shape[1] == 1
                ):
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                # AdamW expects this of every state that it loads.
                self.state[weight].setdefault("step", torch.zeros(()))
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                matrix = momentum.flatten(1)
                update = zeropower_via_newtonschulz(matrix, 5, _QUINTIC, dtype=torch.float32)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                # Scaled to AdamW's typical step, so that one learning rate serves both.
                weight.sub_(
                    update.reshape(weight.shape), alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5
                )
                weight.grad = None
        super().step()
