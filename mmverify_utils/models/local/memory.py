"""Will a model fit? Answered from its configuration, with no weights downloaded."""

from typing import Any

import torch
import transformers

from mmverify_utils.errors import UserError
from mmverify_utils.models.local import devices, hub
from mmverify_utils.models.local.backend import TREE_SLOTS
from mmverify_utils.models.local.decoder import copies_weights, slot_bytes
from mmverify_utils.models.local.network import loader
from mmverify_utils.models.spec import Hardware, ModelSpec


def estimate(config: Any, four_bit: bool, device: torch.device, dtype: torch.dtype, trained: bool) -> float:
    """The least that a role needs, in GB: its weights, their copies, and the work on one long sequence."""
    with torch.device("meta"):
        model = loader(config).from_config(config)
    layers = sum(p.numel() for p in model.get_decoder().layers.parameters())
    weights = dtype.itemsize * model.num_parameters() - four_bit * (dtype.itemsize - 0.52) * layers
    copy = copies_weights(four_bit, device) * dtype.itemsize * (layers + model.get_output_embeddings().weight.numel())
    work = TREE_SLOTS * (slot_bytes(config, dtype) + 6 * config.get_text_config().intermediate_size * dtype.itemsize)
    # A trained model is sampled with two adapters in turn, and its backward pass doubles the work.
    return (weights + (2 if trained else 1) * (copy + work)) / 1e9


def check_fits(spec: ModelSpec, hardware: Hardware, trained: bool = True) -> str:
    device, dtype = devices.choose(hardware)
    with hub.explained(spec):
        config = transformers.AutoConfig.from_pretrained(spec.name, revision=spec.revision)
    need, have = estimate(config, spec.four_bit, device, dtype, trained), devices.free_bytes(device) / 1e9
    finding = f"{spec.name} needs about {need:.1f} GB on {device.type}, and {have:.1f} GB is free"
    if need > have:
        raise UserError(f"{finding}. Set four_bit=true, choose a smaller model, or serve it from an endpoint.")
    return finding
