"""The spending cap. With the fault server's prices a call costs $0.005, and just over $0.01 at worst."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fault_server import DROP, HANG, completion, error, gather, in_another_process, questions, saved, server_fixture  # noqa: F401
from PIL import Image

from mmverify_utils.errors import UserError
from mmverify_utils.models.calls import Request, Sampling
from mmverify_utils.models.served import Budget

WORST = pytest.approx(0.01, abs=0.0005)


def test_calls_stop_at_the_cap_and_go_on_when_it_is_raised(server):
    requests, replies = questions(30), {}
    with pytest.raises(UserError, match=r"--set spending_cap=\.\.\."):
        gather(server.served("openai", cap=0.1), requests, into=replies)
    assert len(replies) == len(server.bodies) == 18  # a 19th could have cost more than the cent that is left
    assert Budget(server.folder, 0.1).spent == pytest.approx(0.09)
    gather(server.served("openai", cap=0.2), [each for number, each in enumerate(requests) if number not in replies])
    assert Budget(server.folder, 0.2).spent == pytest.approx(0.15)


def test_calls_in_flight_count_at_their_worst_case(server):
    together = threading.Barrier(3, timeout=30)
    server.script = lambda body, attempt: completion(str(together.wait()), tokens=10)
    served, replies = server.served("openai", cap=0.035, concurrency=8), {}
    with pytest.raises(UserError, match="spending_cap"):
        gather(served, questions(8), into=replies)
    assert len(replies) == len(server.bodies) == 3
    assert served.budget.spent == pytest.approx(0.03)


def test_a_picture_counts_towards_the_worst_case(server, tmp_path):
    request = Request(("q",), saved(Image.new("RGB", (8, 8)), tmp_path / "dot.png"), Sampling(max_tokens=10))
    with pytest.raises(UserError, match="spending_cap"):
        gather(server.served("openai", cap=0.011), [request])
    assert gather(server.served("openai", cap=0.011), questions(1))


@pytest.mark.parametrize(
    ("fault", "charged"),
    [(error(429), 0), (error(500), 0), (DROP, WORST), (error(504), WORST), (completion(None), 0.005)],
)
def test_a_failed_attempt_is_charged_if_it_may_have_been_billed(server, fault, charged):
    server.always(fault)
    served = server.served("openai", retries=0)
    with pytest.raises(UserError, match="No reply"):
        gather(served, questions(1))
    assert served.budget.spent == charged


def test_retries_cannot_pass_the_cap(server):
    server.always(DROP)
    with pytest.raises(UserError, match="spending_cap"):
        gather(server.served("openai", cap=0.025), questions(1))
    assert len(server.bodies) == 2


def test_a_reply_without_usage_is_charged_its_worst_case(server):
    response = completion("text")
    del response.payload["usage"]
    server.always(response)
    served = server.served("openai")
    gather(served, questions(1))
    assert served.budget.spent == WORST


def test_a_kill_does_not_hide_a_call_in_flight(server):
    arrived = threading.Event()
    server.script = lambda body, attempt: arrived.set() or HANG
    served = server.served("openai")
    with in_another_process(served, questions(1), "list(batches)") as run:
        in_flight = arrived.wait(60)
        run.kill()
    assert in_flight
    assert served.budget.spent == WORST


def test_budgets_on_one_folder_share_the_cap(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        granted = pool.map(lambda _: Budget(tmp_path, 1.0).reserve(0.1), range(20))
    assert sum(granted) == 10


@pytest.mark.parametrize("unpriced", ["input_price", "output_price"])
def test_openai_needs_prices(server, unpriced):
    served = server.served("openai", spec={unpriced: 0})
    for use in (served.check, lambda: gather(served, questions(1))):
        with pytest.raises(UserError, match="input_price and an output_price"):
            use()
    assert not server.headers


def test_free_calls_ignore_a_spent_budget(server):
    Budget(server.folder, 1).reserve(1)
    assert len(gather(server.served(cap=0), questions(3))) == 3
