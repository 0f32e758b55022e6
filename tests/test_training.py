"""Training, resuming and adapters, on tiny models of the real architectures and on the real SmolVLM."""

import json
import pickle
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file
from tiny import noise

from mmverify_utils.errors import UserError
from mmverify_utils.models.calls import Example, Request, Sampling
from mmverify_utils.models.host import Machine
from mmverify_utils.models.local import lessons
from mmverify_utils.models.model import Model
from mmverify_utils.models.spec import Hardware, Training
from mmverify_utils.models.store import Store
from mmverify_utils.problems.drawn.sets import draw_problems
from mmverify_utils.profile import load_settings

QUICK = Training(rank=4, learning_rate=0.01, epochs=4, batch=2)


def model_in(folder, spec, **hardware):
    return Model(spec, Machine(folder, Hardware(**{"dtype": "float32"} | hardware), {}, 0), Store(folder))


def flat(model):
    return torch.cat(
        [weight.float().flatten() for weight in load_file(model.weights() / "adapter_model.safetensors").values()]
    )


@pytest.fixture
def examples(tmp_path):
    """Replies of unequal length, which a mean of means would weigh wrongly."""
    return [
        Example((f"Question {i}", "The answer is 5. " * (1 + i)), noise(tmp_path, 60 + 30 * i, 60)) for i in range(5)
    ]


def test_smolvlm_samples_differ_and_training_lowers_the_loss(tmp_path):
    model = model_in(tmp_path, load_settings("smoke").student, dtype="auto")
    [problem] = draw_problems("dev", 1, 0, ["table"])
    samples = model.generate(
        [Request(("Describe the picture.",), problem.picture, Sampling(0.7, 16), index=i) for i in range(8)]
    )
    assert len({reply.text for reply in samples}) >= 4
    trained = model.train([Example(("Hello?", "Plums are blue.\nSo there."), problem.picture)], Training(epochs=12))
    assert trained.adapter.losses[-1] < trained.adapter.losses[0] / 4
    asked = [
        Request(("Hello?",), problem.picture, Sampling(one_line=True)),
        Request(("Hello?", "Plums are blue.\n"), problem.picture),
    ]
    assert [(r.text, r.finish) for r in trained.generate(asked)] == [
        ("Plums are blue.\n", "line"),
        ("So there.", "stop"),
    ]


@pytest.mark.parametrize(
    ("kind", "four_bit"), [("qwen2_vl", False), ("qwen2_vl", True), ("qwen2_5_vl", True), ("llava", False)]
)
def test_training_continues_from_an_adapter(kind, four_bit, tiny_spec, examples, tmp_path):
    spec = tiny_spec(kind).model_copy(update={"four_bit": four_bit})
    model = model_in(tmp_path, spec, gradient_checkpointing=True)
    ask = [Request(examples[0].turns[:1], examples[0].picture, Sampling(max_tokens=4))]
    untrained = model.generate(ask)  # first, since sampling must leave the weights fit for training
    first = model.train(examples, QUICK)
    second = first.train(examples, QUICK)
    assert second.adapter.losses[-1] < second.adapter.losses[0] < first.adapter.losses[0] - 0.5
    modules = model.host.local(spec).network.model.named_modules()
    quantised = [name for name, module in modules if type(module).__name__ == "Linear4bit"]
    assert bool(quantised) is four_bit and all("language_model" in name for name in quantised)
    assert second.generate(ask) != untrained


def test_plain_peft_loads_an_adapter(tiny_spec, examples, tmp_path):
    spec = tiny_spec("qwen2_vl")
    folder = model_in(tmp_path, spec).train(examples, QUICK).weights()
    base = transformers.AutoModelForImageTextToText.from_pretrained(spec.name)
    loaded = peft.PeftModel.from_pretrained(base, folder, strict_adapter_check="error")
    assert all(weight.any() for name, weight in loaded.named_parameters() if "lora_B" in name)
    assert f"base_model: {spec.name}" in (folder / "README.md").read_text()


def test_an_adapter_lists_its_layers_by_name_and_leaves_the_image_encoder_alone(tiny_spec, examples, tmp_path):
    """SGLang refuses a pattern, which is what older adapters have. LLaVA's image encoder has a q_proj too."""
    names = ["down_proj", "gate_proj", "k_proj", "o_proj", "q_proj", "up_proj", "v_proj"]
    model = model_in(tmp_path, tiny_spec("llava"))
    for _ in "new", "from a parent with a pattern":
        model = model.train(examples[:1], QUICK)
        config = json.loads((file := model.weights() / "adapter_config.json").read_text())
        assert config["target_modules"] == names
        loaded = model.host.local(model.spec).network.adapted(model.weights())
        assert all("language_model" in name for name, _ in loaded.named_parameters() if "lora_" in name)
        file.write_text(json.dumps(config | {"target_modules": r".*language_model.*_proj", "exclude_modules": None}))


def test_a_long_example_is_dropped_and_counted(tiny_spec, examples, tmp_path):
    model, long = model_in(tmp_path, tiny_spec("qwen2_vl")), Example(("Q", "9 " * 2000))
    adapter = model.train([*examples, long], QUICK).adapter
    assert (adapter.examples, adapter.dropped) == (5, 1)
    with pytest.raises(UserError, match="over 1024 tokens"):
        model.train([long], QUICK)


def test_a_token_budget_is_met(tiny_spec, examples, tmp_path):
    assert 1500 <= model_in(tmp_path, tiny_spec("qwen2_vl")).train(examples, QUICK, tokens=1500).trained_tokens < 1700


@pytest.mark.parametrize("order", [1, -1])
def test_one_epoch_is_one_request_whether_it_is_set_or_left_out(order, tiny_spec, examples, tmp_path):
    model, (first, second) = model_in(tmp_path, tiny_spec("qwen2_vl")), [Training(), Training(epochs=1.0)][::order]
    adapter = model.train(examples[:1], first).adapter
    model.host = None  # so that it cannot train
    assert model.train(examples[:1], second).adapter == adapter


def test_a_nan_loss_stops_training(tiny_spec, examples, tmp_path):
    with pytest.raises(UserError, match="loss became"):
        model_in(tmp_path, tiny_spec("qwen2_vl")).train(examples, Training(learning_rate=1e30, epochs=3))


def test_an_interrupt_leaves_the_loaded_model_as_it_was(tiny_spec, examples, tmp_path, monkeypatch):
    model = model_in(tmp_path, tiny_spec("qwen2_vl"))
    loaded, batch = model.host.local(model.spec).network.model, lessons.Lessons.batch
    before = {name: weight.clone() for name, weight in loaded.state_dict().items()}
    calls = iter(range(99))

    def interrupted(self, lesson):
        if next(calls) == 9:
            raise KeyboardInterrupt
        return batch(self, lesson)

    monkeypatch.setattr(lessons.Lessons, "batch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.train(examples, QUICK)
    torch.testing.assert_close(dict(loaded.state_dict()), before, atol=0, rtol=0)
    assert not loaded.training and not any(weight.requires_grad for weight in loaded.parameters())


def kill_when(ready, call, *arguments):
    code = "import pickle, sys; call, arguments = pickle.load(sys.stdin.buffer); call(*arguments)"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as process:
        process.stdin.write(pickle.dumps((call, arguments)))
        process.stdin.close()
        while not ready():
            assert process.poll() is None, "it ended before it could be killed"
            time.sleep(0.02)
        process.kill()


@pytest.mark.slow
def test_killed_training_resumes_to_the_same_adapter(tiny_spec, examples, tmp_path, monkeypatch):
    long = QUICK.model_copy(update={"epochs": 24})
    whole = model_in(tmp_path / "whole", tiny_spec("qwen2_vl")).train(examples, long)
    model = model_in(tmp_path / "run", tiny_spec("qwen2_vl"), checkpoint_seconds=0)
    kill_when(lambda: any((tmp_path / "run").glob("training/*/checkpoint-[1-5]?")), model.train, examples, long)
    steps, forward = [], lessons.Loss.forward
    monkeypatch.setattr(lessons.Loss, "forward", lambda *a, **k: steps.append(1) or forward(*a, **k))
    resumed = model_in(tmp_path / "run", model.spec).train(examples, long)
    torch.testing.assert_close(flat(resumed), flat(whole), atol=1e-2, rtol=0)
    assert resumed.adapter.losses == pytest.approx(whole.adapter.losses, abs=1e-3)
    assert 0 < len(steps) <= 2 * (len(whole.adapter.losses) - 9)


@pytest.mark.slow
def test_killed_sampling_redoes_only_what_was_in_flight(tiny_spec, tmp_path):
    model = model_in(tmp_path, tiny_spec("qwen2"))
    requests = [Request((f"q{i // 4}",), None, Sampling(1, 30), index=i) for i in range(2000)]

    def stored():
        with closing(sqlite3.connect(tmp_path / "calls.sqlite", timeout=60)) as database:
            return database.execute("SELECT count(*) FROM calls").fetchone()[0]

    kill_when(lambda: stored() >= 100, model.generate, requests)
    kept = stored()
    replies = model.generate(requests)
    assert 0 < model.store.made == 2000 - kept
    assert replies[:8] == replace(model, stored=False).generate(requests[:8])


@pytest.mark.skipif(sys.platform != "linux", reason="torch's launcher is tested on Linux")
@pytest.mark.slow
def test_two_processes_reach_the_adapter_of_one(tiny_spec, examples, tmp_path):
    one, two = (
        model_in(tmp_path / str(n), tiny_spec("qwen2_vl"), device="cpu", processes=n).train(examples, QUICK)
        for n in (1, 2)
    )
    assert two.adapter.losses == pytest.approx(one.adapter.losses, abs=1e-3)
    assert (flat(two) - flat(one)).norm() < 0.005 * flat(one).norm()
