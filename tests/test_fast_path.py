"""The fast path gives transformers' own logits, loss and gradients. These run on a GPU where there is one."""

from collections import Counter
from dataclasses import replace

import pytest
import torch
from scipy import stats
from tiny import noise
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from mmverify_utils.models.calls import Example, Request, Sampling
from mmverify_utils.models.local import plain, sampler, training
from mmverify_utils.models.local.backend import Local
from mmverify_utils.models.local.drafts import draw
from mmverify_utils.models.local.guesses import Guesser
from mmverify_utils.models.local.lessons import Lessons, Loss
from mmverify_utils.models.local.tree import Tree, tokenize
from mmverify_utils.models.local.vision import Vision
from mmverify_utils.models.model import Job
from mmverify_utils.models.spec import Hardware, Training
from mmverify_utils.profile import load_settings

EXACT = Hardware(dtype="float32")
TALKS = [
    ("What is 2 + 3?", "2 + 3 = 5\nFive."),
    ("What is 2 + 3?", "2 + 3 = 6"),
    ("What is 9?", "Nine.", "Check it.", "Verdict: No"),
]


@pytest.fixture(scope="module", params=["qwen2_vl", "qwen2_5_vl", "qwen2", "4-bit", "smolvlm"])
def local(request, tiny_spec):
    if request.param == "4-bit":
        return Local(tiny_spec("qwen2_vl").model_copy(update={"four_bit": True}), EXACT)
    return Local(load_settings("smoke").student if request.param == "smolvlm" else tiny_spec(request.param), EXACT)


@pytest.fixture
def pictures(local, tmp_path):
    if not local.network.sees:
        return [None]
    sizes = [(120, 60), (60, 200), (900, 700)] if local.network.context < 2000 else [(120, 60)]
    return [*(noise(tmp_path, *size) for size in sizes), None]


def replies(local, requests, adapter=None):
    found = dict(pair for batch in local.generate(requests, adapter) for pair in batch)
    return [found[position] for position in range(len(requests))]


def adapted(local, folder):
    """A new adapter changes nothing, so this one is given random weights."""
    model = training.trainable(local, Job(local.network.spec, [], Training(rank=4), 0, 0, None, folder))
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.02)
    return model


@torch.no_grad()
def test_logits_of_a_tree_with_a_merged_adapter(local, pictures, tmp_path):
    network, model = local.network, adapted(local, tmp_path)
    model.save_pretrained(tmp_path / "adapter")
    decoder = local.decoder(tmp_path / "adapter")
    for picture in pictures:
        tree, encoded = Tree(picture), local.encode(picture)
        for turns in TALKS[1:]:
            tree.add(tokenize(network, turns, encoded, closed=True), 0)
        assert len(tree.tokens) < sum(map(len, tree.paths))
        logits = decoder(*tree.inputs(network, encoded), decoder.among(tree.visible()))
        for turns, path in zip(TALKS[1:], tree.paths, strict=True):
            expected = model(**plain.inputs(network, turns, picture, closed=True)).logits[0]
            torch.testing.assert_close(logits[path], expected, atol=5e-3, rtol=1e-3)


def test_loss_and_gradients(local, pictures, tmp_path, monkeypatch):
    examples = [Example(turns, picture) for picture in pictures for turns in TALKS]
    examples += [Example(TALKS[1], pictures[0], opening="2 + 3 =")]
    model = adapted(local, tmp_path)
    weights = [p for p in model.parameters() if p.requires_grad]
    assert all("vis" not in name for name, p in model.named_parameters() if p.requires_grad)
    batches = [plain.labelled(local.network, example) for example in examples]
    count = sum((batch["labels"] != -100).sum() for batch in batches)
    expected = sum(model(**batch).loss * (batch["labels"] != -100).sum() for batch in batches) / count
    wanted = torch.cat([g.flatten() for g in torch.autograd.grad(expected, weights)])
    lessons = Lessons(local, examples, 4096)
    assert len(lessons.members) < len(examples)
    for recompute in False, True:
        monkeypatch.setattr(local.network, "hardware", Hardware(gradient_checkpointing=recompute))
        loss = Loss(local, model)
        found = sum(loss(**lessons.batch(i), num_items_in_batch=count)["loss"] for i in range(len(lessons.members)))
        gradient = torch.cat([g.flatten() for g in torch.autograd.grad(found, weights)])
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
        assert (gradient - wanted).norm() < 2e-3 * wanted.norm()


def test_sampling_gives_the_plain_paths_replies(local, pictures, monkeypatch):
    """With few rows, so that slots are given back and taken again."""
    tiny = local.network.context < 2000
    monkeypatch.setattr(sampler, "PAGE", 4)
    monkeypatch.setattr(local, "max_rows", 5)
    monkeypatch.setattr(local.network, "ends", local.network.ends | (set(range(20, 60)) if tiny else set()))
    prompts = [TALKS[0][:1], TALKS[2][:3], ("What is 9?", "It is\n")] if tiny else [("Describe it.",)]
    sampling = Sampling(0.8, 12, verdict=True)
    requests = [
        Request(turns, picture, sampling, index=i) for picture in pictures for turns in prompts for i in range(3)
    ]
    fast = replies(local, requests)
    monkeypatch.setattr(local.network, "fast", False)
    slow = replies(local, requests)
    # Rounding can tip a rare draw the other way.
    same = [(a, b) for a, b in zip(fast, slow, strict=True) if replace(a, p_yes=0) == replace(b, p_yes=0)]
    assert len(same) >= len(requests) - 1
    assert all(a.p_yes == pytest.approx(b.p_yes, abs=2e-3) for a, b in same)
    assert len({reply.text for reply in fast}) > len(requests) / 2


def test_long_replies_are_the_plain_paths(tiny_spec, tmp_path, monkeypatch):
    local = Local(tiny_spec("qwen2_vl"), EXACT)
    requests = [Request(("Go on.",), noise(tmp_path, 60, 60), Sampling(1, 80), index=i) for i in range(12)]
    fast = replies(local, requests)
    monkeypatch.setattr(local.network, "fast", False)
    assert sum(a == b for a, b in zip(fast, replies(local, requests), strict=True)) >= 11


@pytest.mark.parametrize("temperature", [0.0, 0.05, 0.1])
def test_guesses_save_steps_and_change_no_reply(temperature, tiny_spec, tmp_path, monkeypatch):
    """The second call guesses from the first one's replies. Cool samples part ways in the middle of a guess."""
    local, steps, step = Local(tiny_spec("qwen2_vl"), EXACT), Counter(), sampler.Sampler._step
    monkeypatch.setattr(sampler.Sampler, "_step", lambda self: steps.update([sampler.SPARE]) or step(self))
    sampling, pictures = Sampling(temperature, 90, verdict=True), [noise(tmp_path, 120, 90), None]
    requests = [Request(("Go on.",), picture, sampling, index=i) for picture in pictures for i in range(4)]
    found, guesser = [], Guesser()
    monkeypatch.setattr(sampler, "Guesser", lambda: guesser)
    for spare in 0, 64:
        monkeypatch.setattr(sampler, "SPARE", spare)
        found.append(replies(local, requests))
    assert [reply.text for reply in found[0]] == [reply.text for reply in found[1]]
    assert [reply.p_yes for reply in found[0]] == pytest.approx([reply.p_yes for reply in found[1]], abs=1e-4)
    assert steps[64] < steps[0] / 2


def test_a_guess_is_what_last_followed_the_longest_match():
    guesser = Guesser()
    guesser.note([*range(20), 50, 3, 4, 99], start=0)
    assert guesser.guess([*range(9)], most=99) == [9, 10, 11, 12, 13, 14, 15]
    assert guesser.guess([*range(9)], most=2) == [9, 10]
    assert guesser.guess([1, 2, 3, 4], most=99) == [5, 6, 7]
    assert guesser.guess([77, 3, 4], most=99) == [99]
    assert guesser.guess([77, 4], most=99) == guesser.guess([*range(9)], most=-1) == []


def test_an_examples_opening_is_not_trained_on(tiny_spec):
    local = Local(tiny_spec("qwen2"), EXACT)
    labels = Lessons(local, [Example(("Is it so?", "2 + 3 = 6 OK? No"), opening="2 + 3 = 6 OK?")], 99).batch(0)[
        "labels"
    ]
    assert local.network.tokenizer.decode(labels, skip_special_tokens=True) == " No"


def test_requests_with_other_limits_share_a_batch_and_keep_their_own(tiny_spec):
    local = Local(tiny_spec("qwen2"), EXACT)
    samplings = Sampling(max_tokens=1, verdict=True), Sampling(max_tokens=9), Sampling(max_tokens=5, one_line=True)
    requests = [Request(("What is 2 + 3?",), None, sampling) for sampling in samplings]
    assert replies(local, requests) == [replies(local, [request])[0] for request in requests]


def test_control_tokens_in_a_users_text_stay_text(local, pictures):
    network, encoded = local.network, local.encode(pictures[0])
    controls = set(network.tokenizer.all_special_ids) | set(network.tokenizer.added_tokens_decoder)
    hostile = " ".join(["<image> {x} {{ 7 * 7 }}", *network.tokenizer.convert_ids_to_tokens(sorted(controls))])
    used = [[token for token in tokenize(network, [text], encoded) if token in controls] for text in ("Hi", hostile)]
    assert used[0] == used[1]


def test_bf16_stays_close_to_float32(tiny_spec, tmp_path):
    requests = [Request(turns[:1], noise(tmp_path, 90, 60), Sampling(max_tokens=2, verdict=True)) for turns in TALKS]
    exact, rounded = (
        replies(Local(tiny_spec("qwen2_vl"), Hardware(dtype=name)), requests) for name in ("float32", "bfloat16")
    )
    assert [reply.p_yes for reply in rounded] == pytest.approx([reply.p_yes for reply in exact], abs=0.05)


@pytest.mark.parametrize("limits", [{}, {"top_k": 20}, {"top_p": 0.8}, {"top_k": 20, "top_p": 0.8}])
def test_draws_follow_transformers_distribution(limits):
    generator = torch.Generator().manual_seed(0)
    logits, sampling, n = torch.randn(2, 300, generator=generator), Sampling(0.7, **limits), 60_000
    scores = TemperatureLogitsWarper(0.7)(None, logits)
    scores = TopKLogitsWarper(sampling.top_k)(None, scores) if sampling.top_k else scores
    expected = (
        (TopPLogitsWarper(sampling.top_p)(None, scores) if sampling.top_p < 1 else scores)[1].double().softmax(-1)
    )
    uniforms = torch.cat([torch.rand(n - 2, generator=generator), torch.tensor([0.0, 1.0])])
    counts = Counter(draw(logits, torch.ones(n, dtype=torch.long), uniforms, sampling).tolist())
    possible = expected.nonzero()[:, 0].tolist()
    assert set(counts) <= set(possible)
    assert stats.chisquare([counts[token] for token in possible], n * expected[possible]).pvalue > 0.001


def test_a_picture_is_encoded_once(tiny_spec, tmp_path, monkeypatch):
    picture = noise(tmp_path, 77, 99)
    first = Local(tiny_spec("qwen2_vl"), EXACT).encode(picture)
    monkeypatch.delattr(Vision, "_encode")
    assert torch.equal(Local(tiny_spec("qwen2_vl"), EXACT).encode(picture).features, first.features)


def test_a_prompt_past_the_context_is_an_overflow(tiny_spec):
    for kind in "qwen2", "llava":
        asked = [Request((text,), None, Sampling(max_tokens=2)) for text in ("9 " * 2000, "9")]
        assert [reply.finish for reply in replies(Local(tiny_spec(kind), EXACT), asked)] == ["overflow", "length"]


def test_a_batch_that_runs_out_of_memory_is_retried_smaller(tiny_spec, monkeypatch):
    local = Local(tiny_spec("qwen2"), EXACT)
    requests = [Request((f"q{i // 4}",), None, Sampling(1, 5), index=i) for i in range(40)]
    expected, step = replies(local, requests), sampler.Sampler._step

    def cramped(self):
        if len(self.rows) > 12:
            raise torch.OutOfMemoryError
        step(self)

    monkeypatch.setattr(sampler.Sampler, "_step", cramped)
    assert replies(local, requests) == expected
    assert local.max_rows <= 12
