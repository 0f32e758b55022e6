"""Failures, concurrency and interruption."""

import _thread
import asyncio
import random
import threading
from collections.abc import Sequence

import pytest
from fault_server import (
    DROP,
    HANG,
    TORN,
    FaultServer,
    Response,
    completion,
    error,
    gather,
    in_another_process,
    prompt,
    questions,
    server_fixture,  # noqa: F401
    stream,
)

from mmverify_utils.errors import UserError
from mmverify_utils.models.calls import Reply, Request
from mmverify_utils.problems.images import ImageFile

TRANSIENT = {
    "rate limit": error(429, code="rate_limit_exceeded"),
    "server error": error(500),
    "time-out": HANG,
    "dropped": DROP,
    "torn": TORN,
    "null": completion(None),
    "aborted": completion("Verdict: No", finish="abort"),
    "no choices": Response({"choices": []}),
    "not JSON": Response("<html>Bad gateway</html>"),
}


def flaky(body, attempt):
    dice = random.Random(f"{body['seed']} {attempt}")
    return dice.choice(list(TRANSIENT.values())) if dice.random() < 0.3 else None


@pytest.mark.parametrize("one_line", [False, True])
def test_thirty_percent_failures_give_a_clean_runs_replies(server, one_line):
    requests = questions(100, temperature=0.7, one_line=one_line)
    clean = gather(server.served(), requests)
    server.attempts.clear()
    server.script = flaky
    assert gather(server.served(timeout=1), requests) == clean
    assert len({reply.text for reply in clean.values()}) == 100
    assert server.attempts.total() > 125


@pytest.mark.parametrize("fault", TRANSIENT)
def test_a_call_that_keeps_failing_is_raised_after_the_others_are_yielded(server, fault):
    server.script = lambda body, attempt: TRANSIENT[fault] if prompt(body) == "q1" else None
    requests, replies = questions(4), {}
    with pytest.raises(UserError, match="No reply from"):
        gather(server.served(retries=1, timeout=1 if fault == "time-out" else 60), requests, into=replies)
    assert set(replies) == {0, 2, 3}
    assert server.attempts[requests[1].random_seed] == 2


@pytest.mark.parametrize("broken", [stream("half a li", finish=None), Response([{"error": {"code": 500}}])])
def test_a_broken_stream_is_asked_for_again(server, broken):
    server.script = lambda body, attempt: stream("whole\n") if attempt else broken
    assert gather(server.served(), questions(1, one_line=True))[0].text == "whole\n"


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(429, code="insufficient_quota"), "no credit left"),
        (error(401), "Set key_env"),
        (error(400, "bad image"), "bad image"),
        (error(400, code="unsupported_value"), "fixed_sampling"),
    ],
)
def test_a_lasting_failure_stops_the_run_without_a_retry(server, response, message):
    server.always(response)
    with pytest.raises(UserError, match=message):
        gather(server.served("openai", concurrency=1), questions(5))
    assert len(server.bodies) == 1


def test_retry_after_is_obeyed(server, monkeypatch):
    pauses, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: pauses.append(seconds) or sleep(0))
    server.script = lambda body, attempt: None if attempt else error(429, headers=[("Retry-After", "17")])
    gather(server.served(), questions(1))
    assert 17 in pauses


@pytest.mark.parametrize(
    ("response", "reply"),
    [
        (completion(None, refusal="No, I cannot help."), Reply("", 5, "refused")),
        (completion("No", finish="content_filter"), Reply("", 5, "refused")),
        (error(400, code="content_policy_violation"), Reply("", 0, "refused")),
        (completion("Step 1", finish="length"), Reply("Step 1", 5, "length")),
        (completion(None, finish="length"), Reply("", 5, "length")),
        (error(400, "max_tokens or model output limit was reached"), Reply("", 10, "length")),
        (completion(None, tokens=1), Reply("", 1, "stop")),
    ],
)
def test_refused_cut_off_and_empty_replies_hold_no_verdict(server, response, reply):
    server.always(response)
    assert gather(server.served(), questions(1, verdict=True)) == {0: reply}


def test_an_unreadable_picture_loses_no_reply(server, tmp_path):
    replies = {}
    with pytest.raises(UserError, match="gone"):
        gather(server.served(), [*questions(2), Request(("q",), ImageFile(str(tmp_path / "gone"), "k"))], into=replies)
    assert set(replies) == {0, 1}


def test_requests_overlap_inside_a_running_event_loop(server):
    together = threading.Barrier(4, timeout=30)
    server.script = lambda body, attempt: completion(str(together.wait()))

    async def cell():
        return gather(server.served(concurrency=4, retries=0), questions(8))

    assert sorted(reply.text for reply in asyncio.run(cell()).values()) == list("00112233")


def test_a_million_requests_are_taken_a_few_at_a_time(server):
    class Million(Sequence):
        taken = 0

        def __len__(self):
            return 10**6

        def __getitem__(self, position):
            self.taken += 1
            assert self.taken < 100
            return Request((f"q{position}",))

    requests = Million()
    batches = server.served(concurrency=4).generate(requests, None)
    finished = sum(len(next(batches)) for _ in range(5))
    batches.close()
    assert requests.taken <= finished + 4


def test_ctrl_c_abandons_calls_in_flight(server):
    server.script = lambda body, attempt: _thread.interrupt_main() or HANG
    with pytest.raises(KeyboardInterrupt):
        gather(server.served(concurrency=1, timeout=20), questions(50))
    assert len(server.bodies) == 1  # waiting would have ended in a time-out, and a retry
    assert not [thread for thread in threading.enumerate() if "portal" in thread.name]


def test_python_exits_when_the_caller_stops_between_batches(server):
    server.script = lambda body, attempt: None if prompt(body) == "q0" else HANG
    with in_another_process(server.served(), questions(4), "next(batches); raise SystemExit(7)") as run:
        try:
            assert run.wait(60) == 7
        finally:
            run.kill()


def test_check_finds_a_missing_model_or_server_without_a_chat(server, tmp_path):
    server.models = ["model:latest", "other"]
    server.served("ollama").check()
    with pytest.raises(UserError, match="no model named typo.*other"):
        server.served(spec={"name": "typo"}).check()
    assert not server.bodies
    with FaultServer(tmp_path) as stopped:
        pass
    with pytest.raises(UserError, match="No reply from"):
        stopped.served().check()
