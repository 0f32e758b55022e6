import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from scripted import scripted

from mmverify_utils.errors import UserError, explain
from mmverify_utils.models.calls import Example, Request, Sampling
from mmverify_utils.models.spec import ModelSpec, Training
from mmverify_utils.models.store import Store
from mmverify_utils.problems.drawn.drawing import Drawing

WARM = Sampling(0.7)
EXAMPLES = [Example(("q", "a")), Example(("r", "b"))]


def samples(n, **changes):
    return [Request(**{"turns": ("q",), "sampling": WARM, "index": i} | changes) for i in range(n)]


def numbered(request):
    return str(request.index)


def test_raising_n_makes_only_the_new_samples_and_order_is_kept(tmp_path):
    scripted(tmp_path, numbered).generate(samples(8))
    model = scripted(tmp_path, numbered)
    assert [reply.text for reply in model.generate(samples(12))] == list(map(str, range(12)))
    assert [request.index for request in model.host.requests] == [8, 9, 10, 11]


@pytest.mark.parametrize(
    "change",
    [{"turns": ("r",)}, {"seed": 1}, {"picture": Drawing("blank", (), ())}]
    + [
        {"sampling": replace(WARM, **one)}
        for one in ({"temperature": 1}, {"top_k": 5}, {"top_p": 0.5}, {"max_tokens": 9})
    ],
)
def test_whatever_changes_a_reply_changes_its_key(change):
    assert samples(1)[0].key != samples(1, **change)[0].key


def test_keys_never_change(tmp_path):
    """Stored runs are found by these. A change here needs a migration."""
    model = scripted(tmp_path, numbered)
    model.generate(samples(1, picture=Drawing("table", ("a",), (1,))))
    model.train(EXAMPLES, Training())
    keys = [key for (key,) in sqlite3.connect(tmp_path / "calls.sqlite").execute("SELECT key FROM calls")]
    assert keys == ["8e2114faf00cacb8adb37e017c89abd0", "eec502e05ff5fbaeea4bcbf3d9951789"]


def test_another_model_revision_or_adapter_is_another_call(tmp_path):
    model = scripted(tmp_path, numbered)
    specs = [
        ModelSpec(name="scripted", **one)
        for one in ({"revision": "x"}, {"four_bit": True}, {"max_pixels": 99}, {"endpoint": "e"})
    ]
    for variant in model, model.train(EXAMPLES, Training()), *(replace(model, spec=spec) for spec in specs):
        variant.generate(samples(1))
    assert len(model.host.requests) == 6


def test_training_is_stored_by_its_ordered_examples_parent_and_settings(tmp_path):
    model = scripted(tmp_path, numbered)
    first = model.train(EXAMPLES, Training())
    assert model.train(list(EXAMPLES), Training()).adapter == first.adapter
    model.train(EXAMPLES[::-1], Training())
    model.train(EXAMPLES, Training(epochs=2))
    first.train(EXAMPLES, Training())
    assert [job.parent for job in model.host.jobs] == [None, None, None, first.weights()]


def test_a_live_call_neither_reads_nor_writes(tmp_path):
    model = scripted(tmp_path, numbered)
    for each in model.live(), model, model.live():
        each.generate(samples(1))
    assert len(model.host.requests) == 3


def test_the_first_writer_wins(tmp_path):
    Store(tmp_path)
    keys = [str(number) for number in range(50)]
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda writer: [Store(tmp_path).put({key: writer}) for key in keys], range(4)))
    assert seen[0] == seen[1] == seen[2] == seen[3]


def test_redo_replaces_each_call_once(tmp_path):
    scripted(tmp_path, lambda _: "old").generate(samples(2))
    again = scripted(tmp_path, lambda _: "new", redo=True)
    again.generate(samples(1))
    again.generate(samples(1))
    assert len(again.host.requests) == 1
    assert [reply.text for reply in scripted(tmp_path, None).generate(samples(2))] == ["new", "old"]


def test_a_record_is_only_read_and_a_missed_call_is_named(tmp_path):
    scripted(tmp_path / "record", numbered).generate(samples(2))
    before = (tmp_path / "record" / "calls.sqlite").read_bytes()
    replay = scripted(tmp_path / "run", None, others={tmp_path / "record": "recorded"}, complete=True)
    replay.generate(samples(2))
    assert +replay.store.found == {"recorded": 2}
    with pytest.raises(UserError, match="record lacks 1 calls.*'q'.*--fresh"):
        replay.generate(samples(3))
    assert (tmp_path / "record" / "calls.sqlite").read_bytes() == before


def test_replay_needs_only_a_digest_and_new_calls_retrain(tmp_path):
    model = scripted(tmp_path, numbered)
    model.train(EXAMPLES, Training()).generate(samples(1))
    shutil.rmtree(tmp_path / "adapters")
    trained = model.train(EXAMPLES, Training())
    trained.generate(samples(1))
    assert len(model.host.jobs) == 1
    trained.generate(samples(2))  # the new weights' samples are never mixed with the old ones'
    assert (len(model.host.jobs), len(model.host.requests)) == (2, 3)


def test_a_newer_format_is_refused(tmp_path):
    sqlite3.connect(tmp_path / "calls.sqlite").execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="newer release"):
        Store(tmp_path)


def test_a_full_database_is_explained(tmp_path):
    database = sqlite3.connect(tmp_path / "small.sqlite")
    database.execute("PRAGMA max_page_count = 1")
    with pytest.raises(sqlite3.OperationalError) as caught:
        database.execute("CREATE TABLE t (x)")
    assert "disk is full" in explain(caught.value)
    assert explain(ValueError("a bug")) is None


def test_a_replay_prefers_the_record_to_what_the_folder_has_made_since(tmp_path):
    for name in "record", "run":
        Store(tmp_path / name).put({"training": name})
    others = {tmp_path / "record": "recorded"}
    assert Store(tmp_path / "run", others, complete=True).get(["training"]) == {"training": "record"}
    assert Store(tmp_path / "run", others).get(["training"]) == {"training": "run"}
