"""A served model behind the call store."""

import random

import pytest
from fault_server import DROP, completion, error, prompt, questions, server_fixture  # noqa: F401

from mmverify_utils.errors import UserError
from mmverify_utils.models.host import Machine
from mmverify_utils.models.model import Model
from mmverify_utils.models.spec import Endpoint, Hardware, ModelSpec
from mmverify_utils.models.store import Store


def test_no_stored_reply_is_requested_again_and_no_failure_is_stored(server):
    def model(run):
        folder, endpoints = server.folder / run, {"gpus": Endpoint(url=server.url, server="vllm")}
        return Model(ModelSpec(name="model", endpoint="gpus"), Machine(folder, Hardware(), endpoints, 0), Store(folder))

    def flaky(body, attempt):
        dice = random.Random(f"{body['seed']} {attempt}")
        if dice.random() < 0.3:
            return dice.choice([error(429), error(500), DROP, completion(None)])
        return answered.append(prompt(body))

    requests, answered = questions(40, temperature=0.7), []
    clean = model("clean").generate(requests)
    server.script = lambda body, attempt: completion(None) if prompt(body) == "q20" else flaky(body, attempt)
    with pytest.raises(UserError, match="null"):
        model("flaky").generate(requests)
    assert len(answered) >= 20
    server.script = flaky
    assert model("flaky").generate(requests) == clean
    assert sorted(answered) == sorted(request.turns[0] for request in requests)
