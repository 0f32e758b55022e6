"""The GPU checks, on random weights, with no download. Without a GPU, a tiny model walks through them on the CPU."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import torch

from mmverify_utils.models.calls import Example, Request, Sampling
from mmverify_utils.models.host import Machine, unload
from mmverify_utils.models.local import backend, decoder, memory
from mmverify_utils.models.local.drafts import Draft
from mmverify_utils.models.local.kv_cache import KVCache
from mmverify_utils.models.local.sampler import Sampler
from mmverify_utils.models.local.tree import tokenize
from mmverify_utils.models.model import Model
from mmverify_utils.models.spec import Hardware, Training
from mmverify_utils.models.store import Store
from mmverify_utils.profile import load_settings
from tests import tiny
from tests.benchmarks import ours, peers
from tests.benchmarks.ours import Size, timed

GPU = torch.cuda.is_available()
HARDWARE = Hardware(gradient_checkpointing=True)
PAPER = load_settings("paper")
CARD, TAKEN = 24e9, 7.6e9  # bytes; taken by the 7B model in 4 bits, and by the driver
TESTS = ["tests/test_fast_path.py", "tests/test_training.py", "tests/test_devices.py", "tests/test_paper_profile.py"]


def speed(spec, folder, rounds):
    local = Machine(folder, HARDWARE, {}, 0).local(spec)
    network, ends = local.network, local.network.ends
    for tokens in (40, 400) if GPU else (40,):
        size, lessons = Size(8, tokens), Size(8, tokens, 4)
        races = {
            f"sample {size}, beside generate": (
                partial(ours.run, "sample", local, spec, size),
                partial(peers.generate, network, size),
                set(),
            ),
            f"train {lessons}, beside SFTTrainer": (
                partial(ours.train, spec, lessons, hardware=HARDWARE),
                partial(peers.sft, network, lessons, batch=4),
                ends,
            ),
        }
        for number, (name, (*sides, network.ends)) in enumerate(races.items()):
            for side in sides if tokens == 40 else []:
                side(size.draw(0)[:1])
            problems = [size.draw(tokens + 2 * i + number) for i in range(rounds)]
            mine, theirs = (median(timed(partial(side, each))[0] for each in problems) for side in sides)
            print(f"{name}: {mine:.1f} s against {theirs:.1f} s, {theirs / mine:.1f}x", flush=True)


@contextmanager
def small_card():
    """Take all but 24 GB of the GPU, so that going over it is a real out-of-memory error. Gives the peak in use."""
    unload()
    if not GPU:
        yield lambda: "memory not measured"
        return
    free, total = torch.cuda.mem_get_info()
    outside, excess = total - free - torch.cuda.memory_reserved(), max(0, total - int(CARD))  # the driver's is outside
    ballast = torch.empty(excess, dtype=torch.uint8, device="cuda")

    def peak():
        used = torch.cuda.max_memory_allocated() - excess + outside
        torch.cuda.reset_peak_memory_stats()
        return f"{used / 1e9:.1f} GB at the peak"

    peak()
    yield peak
    del ballast


def qlora_step(model, peak):
    local, limit = model.host.local(model.spec), PAPER.reasoner_training.max_tokens if GPU else 1024
    network, picture = local.network, Size(1, 1).draw(0)[0].picture
    rest = len(tokenize(network, ("Count.", ""), local.encode(picture), closed=True)) - 1
    example = Example(("Count.", "7" * (limit - rest)), picture)  # a digit is one token
    model.train([Example(("Count.", "7"), picture)], Training())  # imports and the like are not timed
    print(f"Loading in 4 bits: {peak()}")
    seconds, trained = timed(lambda: model.train([example], Training(max_tokens=limit, epochs=4)))
    assert trained.trained_tokens == 4 * limit
    need = memory.estimate(network.config, True, network.device, network.dtype, trained=True)
    print(f"QLoRA on {limit:,} tokens: {seconds / 4:.1f} s a step, {peak()}; the dry run says {need:.1f}", flush=True)
    return trained


def rows_in_flight(model, prompts, lengths, seed):
    """Sample as `paper` does. Random weights never end a reply, so each is ended at a length drawn from `lengths`."""
    rows, step, write = [], Sampler._step, Draft.write

    def counted(sampler):
        rows.append(len(sampler.rows))
        step(sampler)

    def ended(draft, token, p_yes, network):
        over = len(draft.tokens) + 1 >= random.Random(draft.owner).choice(lengths)
        write(draft, min(network.ends) if over else token, p_yes, network)

    sampling = Sampling(PAPER.solving.temperature, PAPER.solving.max_tokens)
    requests = [
        Request((text,), picture, sampling, seed, index)
        for text, picture in prompts
        for index in range(PAPER.rejection.solutions)
    ]
    with patch.object(Sampler, "_step", counted), patch.object(Draft, "write", ended):
        seconds, replies = timed(lambda: model.generate(requests))
    return rows, sum(reply.tokens for reply in replies) / seconds


@contextmanager
def simulated(local):
    """The real scheduler with the slots that a 24 GB card leaves the 7B model, and with the layers left out."""
    network, config = local.network, tiny.config("qwen2_vl", tiny.tokenizer(), **tiny.SEVEN_B)
    slots = backend.CACHE_SHARE * (CARD - TAKEN) // decoder.slot_bytes(config, torch.bfloat16)
    room = int(slots) * decoder.slot_bytes(network.config, network.dtype)

    def logits(_, x, positions, attend, keep=slice(None)):
        return torch.zeros(len(x[keep]), len(network.tokenizer))

    with (
        patch.multiple(local, max_rows=backend.ROWS, cache_bytes=lambda: room),
        patch.multiple(network, context=32768, ends={len(network.tokenizer)}),
        patch.multiple(decoder.Decoder, __call__=logits, among=lambda *_: None),
        patch.object(KVCache, "attending", lambda *_: None),
    ):
        yield


def sampling(model, folder, peak):
    # The largest picture that `paper` allows is 1,280 tokens, and a question is 150.
    prompts = [("7" * 150, tiny.noise(folder, 1000 + i, 1000)) if GPU else (f"{i:7>1430}", None) for i in range(40)]
    most = [max(rows_in_flight(model, prompts[:24], range(10, 30), seed)[0]) for seed in range(10)]
    print(f"The most rows in flight, over ten calls: {most}; {peak()}", flush=True)
    assert min(most) >= 0.9 * most[0], "later calls have less room than the first"
    rows, rate = rows_in_flight(model, prompts, range(100, 700), 10)
    print(f"Replies of 100 to 700 tokens: {mean(rows):.0f} rows in flight on average, and {max(rows)} at most")
    if GPU:
        print(f"That is {rate:,.0f} tokens a second, with {peak()}")
    assert model.host.local(model.spec).max_rows == backend.ROWS, "it ran out of memory, and halved its rows"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-tests", action="store_true")
    parser.add_argument("--rounds", type=int, default=1, help="timings of each side; 0 skips them")
    options = parser.parse_args()
    if not options.no_tests:
        subprocess.run([sys.executable, "-m", "pytest", "-m", "", "-k", "not smolvlm", *TESTS], check=True)
    print(
        f"{torch.cuda.get_device_name()}, random weights of Qwen2-VL-7B's shape"
        if GPU
        else "No GPU: a tiny model, and a simulated card"
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ["MMVERIFY_CACHE"], folder = scratch, Path(scratch)
        with torch.device("cuda" if GPU else "cpu"):
            spec = tiny.checkpoint("qwen2_vl", folder / "model", torch.bfloat16, **(tiny.SEVEN_B if GPU else {}))
        spec = spec.model_copy(update={"max_pixels": PAPER.student.max_pixels}) if GPU else spec
        with small_card() as peak:
            model = Model(spec.model_copy(update={"four_bit": True}), Machine(folder, HARDWARE, {}, 0), Store(folder))
            trained = qlora_step(model, peak)
            with nullcontext() if GPU else simulated(model.host.local(model.spec)):
                sampling(trained, folder, peak)
        if options.rounds:
            speed(spec, folder, options.rounds)


if __name__ == "__main__":
    main()
