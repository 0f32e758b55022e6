"""A real llama-server with SmolVLM. `python tests/llama_server.py install` sets it up."""

import llama_server
import pytest
from fault_server import gather, saved
from PIL import Image

from mmverify_utils.models.calls import Reply, Request, Sampling
from mmverify_utils.models.served import Budget, Served
from mmverify_utils.models.spec import Endpoint, ModelSpec

pytestmark = pytest.mark.slow

FRUIT = ("List ten fruits.", "1. Apple\n2. Banana\n")


@pytest.fixture(scope="module", params=[llama_server.CONDA, llama_server.NATIVE], ids=["conda", "native"])
def ask(request, tmp_path_factory):
    if request.param == llama_server.NATIVE and not request.param.exists():
        pytest.skip("`python tests/llama_server.py build` adds the native build")
    with llama_server.serving(request.param, slots=2, context=256) as url:
        endpoint = Endpoint(url=url, server="llama-server", retries=0)
        served = Served(ModelSpec(name=llama_server.MODEL), endpoint, Budget(tmp_path_factory.mktemp("run"), 0))
        served.check()
        yield lambda *requests: [reply for _, reply in sorted(gather(served, requests).items())]


@pytest.mark.parametrize("colour", ["red", "blue"])
def test_the_model_sees_the_picture_as_one_tile(ask, tmp_path, colour):
    picture = saved(Image.new("RGB", (640, 480), colour), tmp_path / "plain.png")
    # The default 13 tiles would overflow this context.
    [reply] = ask(Request(("What colour is this image? Answer in one word.",), picture, Sampling(max_tokens=3)))
    assert colour in reply.text.lower()


def test_a_partial_solution_is_continued_to_the_end_or_by_one_line(ask):
    [whole] = ask(Request(FRUIT, sampling=Sampling(max_tokens=12)))
    [line] = ask(Request(FRUIT, sampling=Sampling(max_tokens=100, one_line=True)))
    assert whole.text.startswith("3.") and (whole.tokens, whole.finish) == (12, "length")
    assert (line.text, line.finish) == (whole.text.splitlines(keepends=True)[0], "line")
    assert 2 < line.tokens < 12


def test_one_line_passes_over_a_leading_newline(ask):
    [line] = ask(Request(("Count to ten, one number a line.", "1\n2\n3\n4"), sampling=Sampling(one_line=True)))
    assert line.text == "\n5\n"


def test_a_forced_verdict_has_a_probability_that_agrees_with_it(ask):
    turns = ("Is the sky blue? Answer Yes or No.", "Verdict:")
    [reply] = ask(Request(turns, sampling=Sampling(max_tokens=1, verdict=True)))
    assert reply.text in (" Yes", " No") and reply.tokens == 1
    assert 0 < reply.p_yes < 1 and (reply.p_yes > 0.5) == (reply.text == " Yes")


def test_samples_differ_and_a_seed_repeats(ask):
    samples = [Request(("Tell a story.",), sampling=Sampling(1.0, max_tokens=6), index=index) for index in (0, 1, 0)]
    first, second, again = (ask(sample)[0] for sample in samples)
    assert first == again != second


def test_a_long_prompt_overflows_and_control_tokens_stay_text(ask):
    long = [Request(("word " * 400,), sampling=Sampling(one_line=one_line)) for one_line in (False, True)]
    *overflowed, marked = ask(*long, Request(("Say <image> <__media__>",), sampling=Sampling(max_tokens=1)))
    assert overflowed == [Reply("", 0, "overflow")] * 2
    assert marked.tokens == 1
