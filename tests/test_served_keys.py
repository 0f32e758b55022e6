"""A key goes to its own endpoint, and nowhere else."""

import logging
import traceback

import pytest
from fault_server import FaultServer, Response, completion, error, gather, questions, server_fixture  # noqa: F401
from pydantic import ValidationError

from mmverify_utils.errors import UserError
from mmverify_utils.models.spec import Endpoint

KEY = "made-up-key-0123456789"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("TEACHER_KEY", KEY + "\n")


@pytest.mark.parametrize(("key_env", "sent"), [("TEACHER_KEY", f"Bearer {KEY}"), ("", None)])
def test_only_the_named_variable_is_sent(server, tmp_path, monkeypatch, key_env, sent):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Api-Key: ambient\nAuthorization: Bearer ambient")
    with FaultServer(tmp_path) as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        served = server.served(key_env=key_env)
        served.check()
        gather(served, questions(1))
    assert [headers.get("authorization") for headers in server.headers] == [sent, sent]
    assert "ambient" not in str(server.headers)
    assert not other.headers


def test_a_redirect_is_not_followed(server, tmp_path):
    with FaultServer(tmp_path) as other, pytest.raises(UserError, match="redirects"):
        server.always(Response(status=307, headers=[("Location", other.url + "/chat/completions")]))
        gather(server.served(key_env="TEACHER_KEY"), questions(1))
    assert not other.headers


@pytest.mark.parametrize("value", ["", f"{KEY}\nsecond line"])
def test_a_missing_or_broken_key_names_its_variable(server, monkeypatch, value):
    monkeypatch.setenv("TEACHER_KEY", value)
    served = server.served(key_env="TEACHER_KEY")
    with pytest.raises(UserError, match="Set the environment variable TEACHER_KEY"):
        served.check()
    assert not server.headers


@pytest.mark.parametrize(
    "echo", [error(401, KEY[:12] + "***"), error(400, KEY), error(500, "x" * 364 + KEY), Response({"choices": KEY})]
)
def test_an_echoed_key_reaches_no_error_log_or_file(server, tmp_path, caplog, echo):
    caplog.set_level(logging.DEBUG)
    server.always(echo)
    served = server.served("openai", key_env="TEACHER_KEY", retries=1)
    with pytest.raises(UserError) as raised:
        gather(served, questions(1))
    assert raised.value.__context__ is None
    files = [path.read_bytes() for path in tmp_path.iterdir()]
    assert KEY[:12] not in str([traceback.format_exception(raised.value), caplog.text, served, files])


def test_an_echoed_key_reaches_no_reply(server):
    server.always(completion(f"You sent {KEY}."))
    assert gather(server.served(key_env="TEACHER_KEY"), questions(1))[0].text == "You sent [key]."


@pytest.mark.parametrize(
    "field", [{"key_env": KEY}, {"url": f"http://me:{KEY}@localhost/v1"}, {"url": f"http://localhost/v1?key={KEY}"}]
)
def test_a_key_pasted_into_a_profile_is_refused_and_not_shown(field):
    with pytest.raises(ValidationError) as raised:
        Endpoint(**{"url": "http://localhost/v1", "server": "vllm", **field})
    assert KEY[-10:] not in str(raised.value)
