"""A device that is not the CPU, for machines with no GPU. As on a GPU, mixing its tensors with the CPU's is an error.

Registering it changes torch for the whole process, so test_devices.py runs this file in a process of its own.
"""

import sys
from pathlib import Path

import tiny
import torch
from test_fast_path import TALKS, adapted, replies
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from mmverify_utils.models.calls import Example, Request, Sampling
from mmverify_utils.models.local import kernels, sampler
from mmverify_utils.models.local.backend import Local
from mmverify_utils.models.local.lessons import Lessons, Loss
from mmverify_utils.models.spec import Hardware

_setup_privateuseone_for_python_backend("standin")
torch.standin.get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]  # checkpointing asks
CPU, DEVICE, aten = torch.device("cpu"), torch.device("standin", 0), torch.ops.aten
READS = aten._local_scalar_dense.default, aten.item.default, aten.is_nonzero.default, aten.nonzero.default
reads = []  # the copies to the host


class Remote(torch.Tensor):
    """It says that it is on the device, and computes with the CPU tensor inside."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        with torch.inference_mode(False):
            made = cls._make_wrapper_subclass(cls, inner.shape, inner.stride(), dtype=inner.dtype, device=DEVICE)
        made.inner = inner
        return made

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        given = tree_leaves([args, kwargs])
        if operation != aten.copy_.default:
            strays = [x for x in given if type(x) in (torch.Tensor, torch.nn.Parameter) and x.dim()]
            assert not strays, f"{operation} was given a CPU tensor"
        inner_args, inner_kwargs = tree_map(on_cpu, (args, kwargs or {}))
        result = operation(*inner_args, **inner_kwargs)
        leaving = any(isinstance(x, torch.device) and x == CPU for x in given)
        if leaving or operation in READS:
            reads.append(operation)
        if leaving:
            return result
        if operation._schema.is_mutable:
            return args[0]
        return tree_map(lambda x: Remote(x) if isinstance(x, torch.Tensor) else x, result)


def on_cpu(value):
    return value.inner if isinstance(value, Remote) else CPU if isinstance(value, torch.device) else value


def factory(operation):
    return lambda *args, **kwargs: Remote(operation(*args, **kwargs | {"device": "cpu"}))


LIBRARY = torch.library.Library("aten", "IMPL")
for each in aten.empty.memory_format, aten.empty_strided.default, aten.arange.default, aten.zeros.default:
    LIBRARY.impl(each, factory(each), "PrivateUse1")


def outcome(spec, folder, remote):
    """Replies, reads from the device in each step, and gradients, all with an adapter."""
    local, picture = Local(spec, Hardware(device="cpu", dtype="float32")), tiny.noise(folder, 90, 60)
    local.encode(picture)
    model = adapted(local, folder)
    local.network.adapted = lambda _: model
    if remote:
        local.network.model = model.to(DEVICE).base_model.model
        local.network.device = DEVICE
    counts, step = [], sampler.Sampler._step
    sampler.Sampler._step = lambda self: step(self) or counts.append(len(reads))
    sampling = Sampling(0.2, 40, 0.9, verdict=True)
    found = replies(local, [Request(turns[:1], picture, sampling, index=i) for turns in TALKS[1:] for i in range(12)])
    sampler.Sampler._step = step
    loss = Loss(local, model)
    batch = Lessons(local, [Example(turns, picture) for turns in TALKS], 4096).batch(0)
    labels = kernels.send(batch["shift_labels"], local.network.device)
    gradients = torch.autograd.grad(loss(batch["inputs"], labels, len(labels))["loss"], list(loss.adapter))
    return [reply.text for reply in found], set(torch.tensor(counts).diff().tolist()), [g.cpu() for g in gradients]


if __name__ == "__main__":
    sides = [outcome(tiny.checkpoint("qwen2_vl", Path(sys.argv[1])), Path(sys.argv[1]), side) for side in (False, True)]
    (texts, _, gradients), (remote_texts, reads_in_a_step, remote_gradients) = sides
    assert sum(a != b for a, b in zip(texts, remote_texts, strict=True)) <= 1  # rounding can tip a draw
    assert reads_in_a_step == {1}, reads_in_a_step
    torch.testing.assert_close(remote_gradients, gradients, atol=1e-4, rtol=1e-3)
