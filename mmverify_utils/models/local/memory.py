"""Will a model fit? Answered from its configuration, with no weights downloaded."""

import psutil
import torch
import transformers

from mmverify_utils.errors import UserError
from mmverify_utils.models.local import hub, kernels
from mmverify_utils.models.local.network import loader
from mmverify_utils.models.spec import Hardware, ModelSpec

WORKING_ROOM = 1.25  # activations and the cache, as a multiple of the weights; a rule of thumb


def check_fits(spec: ModelSpec, hardware: Hardware) -> str:
    device, dtype = kernels.choose(hardware)
    with hub.explained(spec):
        config = transformers.AutoConfig.from_pretrained(spec.name, revision=spec.revision)
    with torch.device("meta"):
        model = loader(config).from_config(config)
    quantised = spec.four_bit * sum(p.numel() for p in model.get_decoder().layers.parameters())
    need = WORKING_ROOM * (0.52 * quantised + dtype.itemsize * (model.num_parameters() - quantised)) / 1e9
    have = (torch.cuda.mem_get_info()[0] if device.type == "cuda" else psutil.virtual_memory().available) / 1e9
    finding = f"{spec.name} needs about {need:.1f} GB on {device.type}, and {have:.1f} GB is free"
    if need > have:
        raise UserError(f"{finding}. Set four_bit=true, choose a smaller model, or serve it from an endpoint.")
    return finding
