"""The compiled loops give torch's results."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn import functional

from mmverify_utils.models.local import compiled

CLOSE = {torch.float32: {"atol": 2e-5, "rtol": 2e-5}, torch.bfloat16: {"atol": 1e-4, "rtol": 2**-8}}


def random(dtype, *shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator).to(dtype) for shape in shapes]


@pytest.mark.parametrize("dtype", CLOSE)
@pytest.mark.parametrize("size", [0.0, 1e-3, 1.0, 3e4])
def test_the_norm_and_its_gradient(dtype, size):
    x, weight, slope = random(dtype, (5, 70), (70,), (70, 5))
    x = (size * x).requires_grad_()
    exact = x.detach().double().requires_grad_()
    found, expected = compiled.RmsNorm.apply(x, weight, 1e-5), functional.rms_norm(exact, [70], weight.double(), 1e-5)
    found.backward(slope.T)
    expected.backward(slope.T.double())
    torch.testing.assert_close([found.double(), x.grad.double()], [expected, exact.grad], **CLOSE[dtype])


@pytest.mark.parametrize("dtype", CLOSE)
@pytest.mark.parametrize("sharpness", [0.0, 1.0, 8.0, 1000.0])
def test_each_row_attends_to_its_own_slots_alone(dtype, sharpness):
    queries, keys, values = random(dtype, (3, 9, 64), (900, 3, 64), (900, 3, 64))
    queries *= sharpness
    keys[800:] = values[800:] = torch.nan  # as an unused slot may be
    slots = [np.array([7]), np.array([5, 2, 799]), np.arange(800)]
    for query, own, found in zip(queries, slots, compiled.RowAttention(slots)(queries, keys, values), strict=True):
        parts = (part.transpose(0, 1).double() for part in (query[None], keys[own], values[own]))
        expected = functional.scaled_dot_product_attention(*parts, enable_gqa=True)[:, 0]
        torch.testing.assert_close(found.double(), expected, **CLOSE[dtype])


def test_it_keeps_to_torchs_threads_and_needs_no_folder_to_write_in():
    script = """
import numba, numpy, torch
from mmverify_utils.models.local import compiled
torch.set_num_threads(1)
compiled.RowAttention([numpy.arange(3)])
assert (torch.get_num_threads(), numba.get_num_threads()) == (1, 1)
assert compiled.RmsNorm.apply(torch.ones(1, 4), torch.ones(4), 0.0).tolist() == [[1.0] * 4]
assert compiled._norm.stats.cache_path is None
"""
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    subprocess.run([sys.executable, "-c", script], env=os.environ | nowhere, check=True)
