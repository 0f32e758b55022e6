"""The GPU checks, on random weights, with no download. Without a GPU, a tiny model runs them on the CPU."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import torch

from mmverify_utils.models.calls import Example
from mmverify_utils.models.host import Machine, unload
from mmverify_utils.models.model import Model
from mmverify_utils.models.spec import Hardware, Training
from mmverify_utils.models.store import Store
from tests import tiny
from tests.benchmarks import ours, peers
from tests.benchmarks.ours import Size, timed

# The shape of Qwen2-VL-7B-Instruct.
SEVEN_B = {
    "text": {
        **{"hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28, "vocab_size": 152064},
        **{"num_attention_heads": 28, "num_key_value_heads": 4, "max_position_embeddings": 32768},
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]},
    },
    "vision": {"depth": 32, "embed_dim": 1280, "hidden_size": 3584, "num_heads": 16},
}
GPU = torch.cuda.is_available()
HARDWARE = Hardware(gradient_checkpointing=True)


def qlora_step(spec, folder):
    spec, limit = spec.model_copy(update={"four_bit": True}), 4096 if GPU else 1024
    model = Model(spec, Machine(folder, HARDWARE, {}, 0), Store(folder))
    model.host.local(spec)
    if GPU:
        torch.cuda.reset_peak_memory_stats()
    # A digit is one token, and the picture and the template take the rest.
    example = Example(("Count.", "7" * (limit - (370 if GPU else 100))), Size(1, 1).draw(0)[0].picture)
    tokens = model.train([example], Training(max_tokens=limit)).trained_tokens
    used = torch.cuda.max_memory_reserved() / 1e9 if GPU else 0
    print(f"A QLoRA step on {tokens:,} tokens" + (f" peaked at {used:.1f} GB." if GPU else " ran."))
    return used <= 24


def speed(spec, folder):
    local, size = Machine(folder, HARDWARE, {}, 0).local(spec), Size(8, 40)
    network, ends, lessons = local.network, local.network.ends, Size(8, 40, 4)
    races = {
        "sample, beside generate": (
            partial(ours.run, "sample", local, spec, size),
            partial(peers.generate, network, size),
            set(),
        ),
        "train, beside SFTTrainer": (
            partial(ours.train, spec, lessons, hardware=HARDWARE),
            partial(peers.sft, network, lessons, batch=4),
            ends,
        ),
    }
    for number, (name, (*sides, network.ends)) in enumerate(races.items()):
        for side in sides:
            side(size.draw(0)[:1])
        mine, theirs = (timed(partial(side, size.draw(1 + number)))[0] for side in sides)
        print(f"{name}: {mine:.1f} s against {theirs:.1f} s, {theirs / mine:.1f}x")


tests = ["tests/test_fast_path.py", "tests/test_training.py", "tests/test_paper_profile.py"]
passed = (
    "--no-tests" in sys.argv
    or not subprocess.run([sys.executable, "-m", "pytest", "-m", "", "-k", "not smolvlm", *tests]).returncode
)
print(
    f"{torch.cuda.get_device_name()}, random weights of Qwen2-VL-7B's shape"
    if GPU
    else "No GPU: a tiny model on the CPU"
)
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
    os.environ["MMVERIFY_CACHE"] = scratch
    with torch.device("cuda" if GPU else "cpu"):
        made = tiny.checkpoint("qwen2_vl", Path(scratch, "model"), torch.bfloat16, **(SEVEN_B if GPU else {}))
    made = made.model_copy(update={"max_pixels": 1280 * 28 * 28}) if GPU else made
    unload()
    passed &= qlora_step(made, Path(scratch))
    speed(made, Path(scratch))
sys.exit(not passed)
