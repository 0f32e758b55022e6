"""Two operations that torch is slow at on a CPU, written as loops that Numba compiles. No C compiler is needed.

NumPy has no bf16, so such a tensor is passed as its 16 bits, which are the upper half of a float32.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

Array = np.ndarray
Loop = Callable[..., Any]


def _compile(loop: Loop, parallel: bool = False) -> Loop:
    """The machine code is kept beside Python's own .pyc files, so only the first use waits for it."""
    jit = partial(numba.njit, parallel=parallel, fastmath=True, error_model="numpy")
    try:
        return jit(cache=True)(loop)
    except RuntimeError:  # there is no folder to write in
        return jit()(loop)


def _array(tensor: Tensor) -> Array:
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


@_compile
def _read(stored: Any) -> Any:
    """A stored number as a float32. Its type is known when this is compiled, so the test takes no time."""
    return stored if isinstance(stored, np.float32) else np.uint32(np.uint32(stored) << 16).view(np.float32)


@_compile
def _write(array: Array, index: tuple[int, ...], number: Any) -> None:
    if isinstance(array[index], np.float32):
        array[index] = number
    else:
        array[index] = (np.float32(number).view(np.uint32) + 0x8000) >> 16  # the nearest bf16


@_compile
def _norm(x: Array, weight: Array, epsilon: float, result: Array, scales: Array) -> None:
    rows, width = x.shape
    for row in range(rows):
        squares = np.float32(0)
        for i in range(width):
            squares += _read(x[row, i]) ** 2
        scales[row] = scale = np.float32(1 / np.sqrt(squares / width + epsilon))
        for i in range(width):
            _write(result, (row, i), _read(x[row, i]) * scale * _read(weight[i]))


@_compile
def _norm_gradient(x: Array, weight: Array, scales: Array, gradient: Array, result: Array) -> None:
    rows, width = x.shape
    for row in range(rows):
        scale, along = scales[row], np.float32(0)
        for i in range(width):
            along += _read(gradient[row, i]) * _read(weight[i]) * _read(x[row, i])
        along *= scale * scale / np.float32(width)
        for i in range(width):
            slope = _read(gradient[row, i]) * _read(weight[i]) - along * _read(x[row, i])
            _write(result, (row, i), scale * slope)


class RmsNorm(torch.autograd.Function):
    """Of `x` [token, width], with a weight that never learns. torch's own makes seven passes, most in float32."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        result, context.scales = x.new_empty(x.shape), np.empty(len(x), np.float32)
        _norm(_array(x), _array(weight), epsilon, _array(result), context.scales)
        context.save_for_backward(x, weight)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (x, weight), result = context.saved_tensors, gradient.new_empty(gradient.shape)
        _norm_gradient(_array(x), _array(weight), context.scales, _array(gradient), _array(result))
        return result, None, None


@_compile
def _softmax(scores: Array) -> None:
    """In place. exp(x) is taken as exp(x / 64) ** 64, by its series, since that can be done on many numbers at once."""
    top, total, one = scores[0], np.float32(0), np.float32(1)
    for i in range(len(scores)):
        top = max(top, scores[i])
    for i in range(len(scores)):
        x = max((scores[i] - top) / np.float32(64), -one / np.float32(2))
        scores[i] = (one + x * (one + x / np.float32(2) * (one + x / np.float32(3) * (one + x / np.float32(4))))) ** 64
        total += scores[i]
    for i in range(len(scores)):
        scores[i] /= total


@cache
def _attention(heads: int, key_heads: int, width: int) -> Loop:
    """The loop for one model. With these three sizes fixed, the compiler unrolls the inner loops."""
    group, scale = heads // key_heads, np.float32(width**-0.5)

    def loop(queries: Array, keys: Array, values: Array, slots: Array, starts: Array, result: Array) -> None:
        for row in numba.prange(len(queries)):
            own = slots[starts[row] : starts[row + 1]]
            query, mixed = np.empty((heads, width), np.float32), np.zeros((heads, width), np.float32)
            shares = np.empty((heads, len(own)), np.float32)
            for head in range(heads):
                for i in range(width):
                    query[head, i] = scale * _read(queries[row, head, i])
            for n in range(len(own)):
                slot = own[n]
                for head in range(heads):
                    score = np.float32(0)
                    for i in range(width):
                        score += query[head, i] * _read(keys[slot, head // group, i])
                    shares[head, n] = score
            for head in range(heads):
                _softmax(shares[head])
            for n in range(len(own)):
                slot = own[n]
                for head in range(heads):
                    share = shares[head, n]
                    for i in range(width):
                        mixed[head, i] += share * _read(values[slot, head // group, i])
            for head in range(heads):
                for i in range(width):
                    _write(result, (row, head, i), mixed[head, i])

    return _compile(loop, parallel=True)


class RowAttention:
    """Each row's query [row, head, width] on its own list of slots, out of keys and values [slot, key head, width].

    Nothing is padded, masked or copied, so a row costs only what it attends to.
    """

    def __init__(self, slots: list[Array]) -> None:
        self.slots, self.starts = np.concatenate(slots).astype(np.uint32), np.cumsum([0, *map(len, slots)])
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        torch.set_num_threads(threads)  # the two may share OpenMP, whose count Numba resets when it starts

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        loop, result = _attention(queries.shape[1], *keys.shape[1:]), queries.new_empty(queries.shape)
        loop(_array(queries), _array(keys), _array(values), self.slots, self.starts, _array(result))
        return result
