"""What a GPU needs and a CPU does not. Most of it is switched on here without one."""

import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch
from test_fast_path import EXACT, TALKS, adapted, replies

from mmverify_utils.errors import UserError
from mmverify_utils.models.calls import Example, Request, Sampling
from mmverify_utils.models.host import Machine
from mmverify_utils.models.local import backend, decoder, devices, kernels, lessons, memory, network, sampler
from mmverify_utils.models.local.backend import Local
from mmverify_utils.models.local.kv_cache import KVCache, TreeSlots
from mmverify_utils.models.local.tree import Tree
from mmverify_utils.models.model import Job
from mmverify_utils.models.spec import Hardware, Training
from mmverify_utils.profile import load_settings

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def watch_steps(monkeypatch, note):
    """A list of what `note` says of the sampler after each step."""
    notes, step = [], sampler.Sampler._step
    monkeypatch.setattr(sampler.Sampler, "_step", lambda self: step(self) or notes.append(note(self)))
    return notes


def with_slots(local, monkeypatch, slots):
    size = slots * decoder.slot_bytes(local.network.config, local.network.dtype)
    monkeypatch.setattr(local, "cache_bytes", lambda: size)


def test_short_replies_do_not_pay_for_a_high_limit(tiny_spec, monkeypatch):
    local = Local(tiny_spec("qwen2"), EXACT)
    local.network.ends = set(range(0, 600, 8))
    with_slots(local, monkeypatch, 16_000)
    rows = watch_steps(monkeypatch, lambda self: len(self.rows))
    requests = [Request((f"q{i // 4}",), None, Sampling(1, 900), index=i) for i in range(200)]
    replies(local, requests)
    assert max(rows) > 3 * 16_000 // 900


def test_evicted_replies_resume_as_they_were_and_the_cache_stays_in_its_room(tiny_spec, tmp_path, monkeypatch):
    local = Local(tiny_spec("qwen2_vl"), EXACT)
    pictures = [tiny.noise(tmp_path, 60 + 30 * i, 60) for i in range(6)]
    requests = [Request(("Go.",), p, Sampling(1, 50, verdict=True), index=i) for p in pictures for i in range(3)]
    expected = replies(local, requests)
    monkeypatch.setattr(sampler, "FIRST_LENGTH", 1)
    monkeypatch.setattr(sampler, "PAGE", 8)
    monkeypatch.setattr(backend, "TREE_SLOTS", 250)
    with_slots(local, monkeypatch, 300)
    resumed, prefill = [], sampler.Sampler._prefill
    monkeypatch.setattr(sampler.Sampler, "_prefill", lambda *a: resumed.extend(a[3][0].tokens) or prefill(*a))
    held = watch_steps(monkeypatch, lambda self: self.cache.layers[0].shape[1])
    found = replies(local, requests)
    assert resumed and max(held) <= 300
    assert sum(a.text == b.text for a, b in zip(found, expected, strict=True)) >= len(requests) - 1  # rounding


def test_a_lone_problem_may_outgrow_the_cache(tiny_spec, monkeypatch):
    local = Local(tiny_spec("qwen2"), EXACT)
    requests = [Request((text,), None, Sampling(1, 30), index=i) for text in ("Go.", "Stop.") for i in range(3)]
    expected = replies(local, requests)
    with_slots(local, monkeypatch, 5)
    assert replies(local, requests) == expected


@pytest.mark.skipif(torch.backends.cuda.is_built() or sys.platform != "linux", reason="for a CPU build on Linux")
def test_a_stand_in_device_gets_the_cpus_results_with_one_read_in_a_step(tmp_path):
    subprocess.run([sys.executable, Path(__file__).with_name("stand_in.py"), tmp_path], check=True)


@needs_gpu
@pytest.mark.parametrize("four_bit", [False, True])
def test_a_step_waits_for_the_gpu_once(four_bit, tiny_spec, tmp_path, monkeypatch):
    local = Local(tiny_spec("qwen2_vl").model_copy(update={"four_bit": four_bit}), Hardware())
    adapted(local, tmp_path).save_pretrained(tmp_path / "adapter")
    requests = [Request(("Go.",), None, Sampling(1, 40, 0.9, 20, verdict=True), index=i) for i in range(12)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        counts = watch_steps(monkeypatch, lambda _: sum("synchronizing" in str(each.message) for each in caught))
        torch.cuda.set_sync_debug_mode("warn")
        try:
            replies(local, requests, tmp_path / "adapter")
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert {after - before for before, after in zip(counts, counts[1:], strict=False)} == {1}


def test_a_gpus_attention_equals_a_cpus():
    tree = Tree(None)
    for ids in [1, 2, 3, 4], [1, 2, 5]:
        tree.add(ids, 0)
    queries, keys, values = (torch.randn(5, heads, 8) for heads in (6, 2, 2))
    forked = torch.from_numpy(tree.visible())
    for visible, mask in (forked, forked), (torch.ones(5, 5, dtype=torch.bool).tril(), None):
        folded = kernels.Attention(visible[None], 6, 2, torch.float32)
        expected = folded(queries[None], keys.transpose(0, 1)[None], values.transpose(0, 1)[None])[0]
        torch.testing.assert_close(kernels.attend_unfolded(mask, queries, keys, values), expected)


def test_a_gpus_attention_on_the_cache_equals_a_cpus(tiny_spec):
    """One tree has forked, and is running a guess. The other is shorter, and so is padded."""
    cache = KVCache(Local(tiny_spec("qwen2"), EXACT).decoder(None), 20)
    cache.layers[0].normal_()
    trees = [
        TreeSlots(np.array([9, 8, 7, 3, 4, 5]), np.array([3, 3, 1, 1, 2, 2]), tokens=3),
        TreeSlots(np.array([0, 11]), np.array([1, 1]), tokens=1),
    ]
    queries = torch.randn(4, cache.decoder.heads, cache.decoder.width)
    torch.testing.assert_close(cache._attending_by_tree(trees)(0, queries), cache.attending(trees)(0, queries))


def test_small_chunks_and_blocks_give_the_same_loss_and_keep_no_logits(tiny_spec, tmp_path, monkeypatch):
    local = Local(tiny_spec("qwen2"), EXACT)
    loss, words = lessons.Loss(local, adapted(local, tmp_path)), local.network.config.vocab_size
    batch = lessons.Lessons(local, [Example(turns) for turns in TALKS[:2]], 4096).batch(0)
    results, kept = [], []
    for size in 999, 4:
        monkeypatch.setattr(lessons, "CHUNK", size)
        monkeypatch.setattr(decoder, "BLOCK", size)
        with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x) or x, lambda x: x):
            total = loss(**batch, num_items_in_batch=1)["loss"]
        results.append((total, *torch.autograd.grad(total, list(loss.adapter))))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    assert kept and not any(x.shape[-1:] == (words,) for x in kept)


def test_blocks_that_torch_keeps_for_reuse_count_as_free(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (2, 24))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 21)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 7)
    assert devices.free_bytes(CUDA) == 16


def test_the_estimate_counts_merged_copies_where_they_are_made():
    config = tiny.config("qwen2_vl", tiny.tokenizer(), **tiny.SEVEN_B)
    on_cpu, on_gpu = (memory.estimate(config, False, device, torch.bfloat16, trained=True) for device in (CPU, CUDA))
    assert on_cpu - on_gpu == pytest.approx(2 * 2 * 7.07, abs=0.1)  # two copies of 7.07 billion weights, in 2 bytes
    assert 11 < memory.estimate(config, True, CUDA, torch.bfloat16, trained=True) < 14


@pytest.mark.parametrize("profile", ["gpu", "paper"])
@pytest.mark.parametrize(
    ("built", "error", "message"),
    [
        (False, "", "has no CUDA. Install"),
        (True, "The NVIDIA driver on your system is too old (found version 12040).", "too old.*Update the driver"),
        (True, "No CUDA GPUs are available", "finds no GPU.*nvidia-smi"),
    ],
)
def test_a_gpu_profile_stops_at_once_without_its_gpu(profile, built, error, message, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    monkeypatch.setattr(torch.cuda, "init", raising(RuntimeError(error)))
    with pytest.raises(UserError, match=message):
        Machine(tmp_path, load_settings(profile).hardware, {}, 0)


def test_auto_can_be_kept_off_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setenv("MMVERIFY_NO_GPU", "")
    assert devices.choose(Hardware())[0].type == "mps"
    monkeypatch.setenv("MMVERIFY_NO_GPU", "1")
    assert devices.choose(Hardware())[0] == CPU


def test_running_out_of_memory_names_the_fix(tiny_spec, tmp_path, monkeypatch):
    spec, full = tiny_spec("qwen2"), raising(torch.OutOfMemoryError())
    machine = Machine(tmp_path, EXACT, {}, 0)
    monkeypatch.setattr(Local, "encode", full)
    with pytest.raises(UserError, match="Training ran out of memory.*max_tokens"):
        machine.train(Job(spec, [Example(TALKS[0])], Training(), 0, 0, None, tmp_path / "job"), tmp_path)
    with pytest.raises(UserError, match="out of memory on a single reply"):
        replies(Local(spec, EXACT), [Request(("Go.",))])
    monkeypatch.setattr(network, "loader", lambda _: SimpleNamespace(from_pretrained=full))
    with pytest.raises(UserError, match="does not fit.*four_bit"):
        Local(spec, EXACT)
