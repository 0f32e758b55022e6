"""Matrix products and attention, in the form that each kind of hardware is fast at."""

import ctypes
import os
import platform
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def send(values: Any, device: torch.device) -> Tensor:
    """A list, an array or a tensor on the device. A plain copy would first wait for all of a GPU's queued work."""
    return torch.as_tensor(values).to(device, non_blocking=device.type == "cuda")


def tune() -> None:
    # cuDNN's attention makes a plan for each new shape, and our shapes change with almost every call.
    torch.backends.cuda.enable_cudnn_sdp(False)
    # oneDNN compiles a kernel of about a megabyte for each new shape, and by default keeps a thousand of them.
    for cache in "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY":
        os.environ.setdefault(cache, "128")
    # glibc hands every large tensor back to the system, and pays a page fault for each 4 KB of the next one.
    if GLIBC:
        trim_threshold, mmap_max = -1, -4
        GLIBC.mallopt(trim_threshold, 2**31 - 1)
        GLIBC.mallopt(mmap_max, 0)


def free_memory() -> None:
    """Between large jobs, give back what the last one has freed."""
    if GLIBC:
        GLIBC.malloc_trim(0)
    if torch.cuda.is_available():
        torch.cuda.empty_cache()


def can_pack(weight: Tensor) -> bool:
    if weight.device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    if not torch.cpu.get_capabilities().get("avx2"):
        return False
    return weight.dtype == torch.float32 or (
        weight.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


class Frozen(nn.Module):
    """A linear layer that never learns. On x86 its weight is laid out for oneDNN once, not on every call."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, gelu: bool = False) -> None:
        """`gelu` adds the tanh GELU in the same pass. It is for the image encoder, which needs no gradient."""
        super().__init__()
        self.gelu = gelu
        self.packed, self.offset = can_pack(weight), bias
        self.matrix = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 128) if self.packed else weight

    @cached_property
    def transposed(self) -> "Frozen":
        return Frozen(self.matrix.to_dense().T if self.packed else self.matrix.T)

    def forward(self, x: Tensor) -> Tensor:
        if not self.packed:
            x = functional.linear(x, self.matrix, self.offset)
            return functional.gelu(x, approximate="tanh") if self.gelu else x
        if x.requires_grad and torch.is_grad_enabled():
            return _Product.apply(x, self)
        then, form = ("gelu", "tanh") if self.gelu else ("none", "")
        return torch.ops.mkldnn._linear_pointwise(x, self.matrix, self.offset, then, [], form)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, layer: Frozen) -> Tensor:
        context.layer = layer
        return layer(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.layer.transposed(gradient), None


class Attention:
    """Queries [tree, row, head, width] on keys [tree, key head, slot, width], as `visible` [tree, row, slot] allows.

    The query heads that share a key head are folded into its rows, so each key is read once.
    """

    def __init__(self, visible: Tensor, heads: int, key_heads: int, dtype: torch.dtype) -> None:
        mask = torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)
        self.mask = mask.repeat_interleave(heads // key_heads, 1)[:, None]
        self.by_products = visible.device.type == "cpu"  # there they are twice as fast as the fused kernel, or more
        if self.by_products:
            self.mask = self.mask.expand(-1, key_heads, -1, -1).flatten(0, 1)

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        (trees, rows, _, width), key_heads = queries.shape, keys.shape[1]
        folded = queries.unflatten(2, (key_heads, -1)).transpose(1, 2).flatten(2, 3)
        if self.by_products:
            scores = torch.baddbmm(self.mask, folded.flatten(0, 1), keys.flatten(0, 1).mT, alpha=width**-0.5)
            result = scores.softmax(-1) @ values.flatten(0, 1)
        else:
            result = functional.scaled_dot_product_attention(folded, keys, values, self.mask)
        return result.reshape(trees, key_heads, rows, -1, width).transpose(1, 2).flatten(2, 3)


def attend_unfolded(visible: Tensor | None, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """For many rows on a GPU, which runs heads in parallel. All are [token, head, width]; no mask means causal."""
    keys, values = (part.repeat_interleave(queries.shape[1] // part.shape[1], 1) for part in (keys, values))
    queries, keys, values = (part.transpose(0, 1)[None] for part in (queries, keys, values))
    result = functional.scaled_dot_product_attention(queries, keys, values, visible, is_causal=visible is None)
    return result[0].transpose(0, 1)


def attend_by_head(
    _: nn.Module, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scaling: float, **__: Any
) -> tuple[Tensor, None]:
    """The image encoder's attention as plain products, a head at a time so that its scores stay in cache."""
    heads = []
    for q, k, v in zip((queries * scaling).unbind(1), keys.unbind(1), values.unbind(1), strict=True):
        scores = q @ k.mT
        heads.append((scores if mask is None else scores + mask[:, 0]).softmax(-1) @ v)
    return torch.stack(heads, 2), None
