"""The language model's layers, run on tokens that are packed side by side.

SmolVLM, SmolLM2, Qwen2-VL and Qwen2.5-VL share one layer design. The weights, norms and rotary embeddings are
transformers' own; only the order of work differs, and the tests hold it to transformers' logits and gradients.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from mmverify_utils.models.local import compiled, kernels
from mmverify_utils.models.local.network import QWEN_VL, Network

Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]  # layer; queries, keys, values [tokens, heads, width]
Projection = Callable[[Tensor], Tensor]
ACTIVATIONS = 3 << 30  # bytes that a CPU keeps for the backward pass, at most
BLOCK = 192  # queries that a CPU attends with at once
FUSED = (
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    ("self_attn.o_proj",),
    ("mlp.gate_proj", "mlp.up_proj"),
    ("mlp.down_proj",),
)


def copies_weights(four_bit: bool, device: torch.device) -> bool:
    """Merging into 4-bit weights would round the adapter away, and a GPU's memory is better spent on the KV cache."""
    return device.type == "cpu" and not four_bit


def slot_bytes(config: Any, dtype: torch.dtype) -> int:
    """What one token takes in the KV cache."""
    text = config.get_text_config()
    width = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    key_heads = getattr(text, "num_key_value_heads", text.num_attention_heads)
    return 2 * text.num_hidden_layers * key_heads * width * dtype.itemsize


def _side_by_side(layers: list[Any]) -> Projection:
    return layers[0] if len(layers) == 1 else lambda x: torch.cat([layer(x) for layer in layers], -1)


def _fuse(layers: list[Any], training: bool, network: Network) -> Projection:
    """One projection for layers that read the same input. For sampling, an adapter is merged into a copy of them."""
    adapted = hasattr(layers[0], "lora_A")
    if copies_weights(network.spec.four_bit, network.device):
        weight = torch.cat([layer.weight for layer in layers])
        if adapted and not training:
            weight = (weight + torch.cat([layer.get_delta_weight("default") for layer in layers])).to(weight.dtype)
        frozen = kernels.Frozen(weight, None if layers[0].bias is None else torch.cat([layer.bias for layer in layers]))
        return _with_adapter(frozen.forward, layers, network.dtype, training) if training else frozen.forward
    if not adapted or network.device.type == "cpu":
        return _side_by_side(layers)
    # peft would run each layer's adapter apart and in float32, which a GPU is slow at.
    return _with_adapter(_side_by_side([layer.base_layer for layer in layers]), layers, network.dtype, training)


def _with_adapter(frozen: Projection, layers: list[Any], dtype: torch.dtype, training: bool) -> Projection:
    def factors() -> tuple[Tensor, Tensor]:
        down = torch.cat([layer.lora_A.default.weight for layer in layers])
        return down.to(dtype), torch.block_diag(*[layer.lora_B.default.weight for layer in layers]).to(dtype)

    fixed, scaling = None if training else factors(), layers[0].scaling["default"]

    def project(x: Tensor) -> Tensor:
        down, up = fixed or factors()
        result = frozen(x)
        # bitsandbytes' result may not be changed in place.
        return (result.addmm_ if x.is_cpu else result.addmm)(x @ down.T * scaling, up.T)

    return project


class Decoder:
    """`model` is the network's own, or a peft twin of it."""

    def __init__(self, network: Network, model: Any, training: bool = False) -> None:
        self.network, self.text = network, model.get_decoder()
        config = network.config.get_text_config()
        self.heads, self.key_heads = config.num_attention_heads, config.num_key_value_heads
        self.width: int = self.text.layers[0].self_attn.head_dim
        self.training = training
        # Roughly what a layer keeps of a token for the backward pass, attention included.
        self.kept_bytes = 10 * config.intermediate_size * network.dtype.itemsize
        self.room = min(ACTIVATIONS, psutil.virtual_memory().available // 4)
        with torch.no_grad():
            self.projections = [
                [_fuse([layer.get_submodule(name) for name in names], training, network) for names in FUSED]
                for layer in self.text.layers
            ]
        self.head = kernels.Frozen(model.get_output_embeddings().weight)

    def attention(self, visible: Tensor) -> kernels.Attention:
        return kernels.Attention(visible, self.heads, self.key_heads, self.network.dtype)

    def among(self, visible: np.ndarray) -> Attend:
        """Attention among the tokens being run, with no cache."""
        device = self.network.device
        if device.type != "cpu":
            mask = None if visible[-1].all() else kernels.send(visible, device)  # a tree with no fork is causal
            return lambda _, queries, keys, values: kernels.attend_unfolded(mask, queries, keys, values)
        # A token sees only its own branch of the tree, so each block of queries needs few of the keys.
        blocks = []
        for rows in np.split(visible, range(BLOCK, len(visible), BLOCK)):
            seen = np.flatnonzero(rows.any(0))
            blocks.append((torch.from_numpy(seen), self.attention(torch.from_numpy(rows[None, :, seen]))))

        def attend(_: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            both = torch.stack([keys, values]).transpose(1, 2)[:, None]  # [keys or values, 1, key head, token, width]
            parts = zip(queries.split(BLOCK), blocks, strict=True)
            return torch.cat(
                [attention(part[None], *both.index_select(3, seen))[0] for part, (seen, attention) in parts]
            )

        return attend

    def __call__(self, x: Tensor, positions: Tensor, attend: Attend, keep: Tensor | slice = slice(None)) -> Tensor:
        """Logits for the `keep` rows of embeddings `x` [tokens, width]."""
        return self.head(self.hidden(x, positions, attend, keep))

    def hidden(self, x: Tensor, positions: Tensor, attend: Attend, keep: Tensor | slice) -> Tensor:
        """The same rows before the output layer, [rows, width]."""
        positions = kernels.send(positions, x.device)
        spatial = self.network.config.model_type in QWEN_VL
        cos, sin = (
            part[0, :, None] for part in self.text.rotary_emb(x, positions[:, None] if spatial else positions[:1])
        )
        sin = torch.cat([-sin[..., : self.width // 2], sin[..., self.width // 2 :]], -1)
        recomputed = self._recomputed(len(x))
        for number in range(len(self.projections)):
            last = number == len(self.projections) - 1
            layer = partial(self._layer, number, cos, sin, attend, keep if last else slice(None))
            x = checkpoint(layer, x, use_reentrant=False) if number < recomputed else layer(x)
        return _norm(x, self.text.norm)

    def _recomputed(self, tokens: int) -> int:
        """How many layers are run again in the backward pass. On a CPU, as many as keep the memory bounded."""
        layers = len(self.projections)
        if not self.training:
            return 0
        if self.network.hardware.gradient_checkpointing:
            return layers
        return layers - self.room // (tokens * self.kept_bytes) if self.network.device.type == "cpu" else 0

    def _layer(self, number: int, cos: Tensor, sin: Tensor, attend: Attend, keep: Tensor | slice, x: Tensor) -> Tensor:
        layer, (qkv, out, gate_up, down) = self.text.layers[number], self.projections[number]
        heads = qkv(_norm(x, layer.input_layernorm)).view(len(x), -1, self.width)
        turned, values = heads.split([self.heads + self.key_heads, self.key_heads], 1)
        turned = torch.addcmul(turned * cos, turned.roll(self.width // 2, -1), sin)
        queries, keys = turned.split([self.heads, self.key_heads], 1)
        x = x[keep] + out(attend(number, queries, keys, values)[keep].flatten(1))
        gate, up = gate_up(_norm(x, layer.post_attention_layernorm)).chunk(2, -1)
        return x + down(functional.silu(gate) * up)


def _norm(x: Tensor, norm: Any) -> Tensor:
    if x.is_cpu:
        return compiled.RmsNorm.apply(x, norm.weight, norm.variance_epsilon)
    return functional.rms_norm(x, x.shape[-1:], norm.weight, norm.variance_epsilon)
