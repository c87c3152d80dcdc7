import random
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.box import kills
from benchmarks.box.rig import Server, glucose, history, until
from vitalmend.agent.feeds.sink import Position
from vitalmend.agent.store.erasure import forget
from vitalmend.agent.store.folder import DATABASE
from vitalmend.agent.store.writer import Draft, Writer
from vitalmend.stream.messages import Rejected
from vitalmend.stream.readings import InputError

FIXTURES = Path(__file__).parent / "fixtures"


def on_disk(store):
    return b"".join(path.read_bytes() for path in store.iterdir())


async def test_a_restart_keeps_the_history_and_repeats_nothing(home, hook):
    async with home.serving(notify=hook.url):
        await home.post(history("ann", home.now - 1500, 100))
        await home.post(glucose("bob", home.now, 42))
        await until(lambda: hook.first_with("bob"))
    before = home.stored("alerts")
    async with home.serving(notify=hook.url):
        assert home.stored("alerts") == before
        await home.post(glucose("ann", home.now - 600, 120))
        assert (await home.call("GET", "api/ward"))[1]["ward"]["subjects"] == 2
    assert "filled" in [point["status"] for point in home.stored("traces", "ann")[-3:]]


async def test_a_store_of_format_1_opens_whole(home, hook, monkeypatch):
    """It holds 28 readings that end in an urgent low, whose page had not yet been delivered."""
    low_at = 1_799_073_600
    monkeypatch.setattr("vitalmend.agent.host.host.clock_ms", lambda: (low_at + 310) * 1000)
    home.store.mkdir()
    shutil.copy(FIXTURES / "store-format-1.sqlite", home.store / DATABASE)
    async with home.serving(notify=hook.url) as box:
        assert len(home.values("ann")) == 28
        assert box.settings["ann"].profile == "older"
        assert await box.position("site", "ann") == {"a": b"1"}
        await until(lambda: hook.first_with("ann"))
        await home.post(glucose("ann", low_at + 300, 40))
        assert len(box.host.engine.streams["ann"]["glucose"].history.columns().times) == 32
    lows = [alert for alert in home.stored("alerts") if alert["kind"] == "urgent_low"]
    assert {alert["id"] for alert in lows} == {f"ann/glucose/urgent_low/{low_at}000"}
    revisions = [point["revision"] for point in home.stored("traces")]
    assert revisions[-1] > max(revisions[:-1])


async def test_kills_lose_no_reading_and_no_page(tmp_path):
    figures = await kills.trial(3, 1, tmp_path)
    assert figures["acknowledged readings"]
    assert [figures[name] for name in kills.MUST_BE_ZERO] == [0, 0, 0]


async def test_a_page_that_could_not_be_sent_is_sent_after_a_restart(home, hook):
    hook.is_down = True
    async with home.serving(notify=hook.url) as box:
        await home.post(glucose("ann", home.now, 42))
        await until(lambda: box.notifications.failing)
        assert "vitalmend_notifications_failing 1" in (await home.call("GET", "metrics"))[1]
    hook.is_down = False
    async with home.serving(notify=hook.url):
        await until(lambda: hook.first_with("ann"))


async def test_a_message_sent_again_after_a_crash_keeps_its_revision(home):
    for _ in range(2):
        async with home.serving():
            await home.post(glucose("ann", home.now - 300, 100))
    async with home.serving() as box:
        await home.post(glucose("ann", home.now, 101))
    assert (home.values("ann"), box.writer.next_offset) == ([100, 101], 2)


async def test_only_its_owner_can_read_it_and_only_one_process_can_write(home):
    home.store.mkdir(mode=0o755)
    async with home.serving():
        await home.post(glucose("ann", home.now, 100))
        assert stat.S_IMODE(home.store.stat().st_mode) == 0o700
        assert {stat.S_IMODE(path.stat().st_mode) for path in home.store.iterdir()} == {0o600}
        with pytest.raises(RuntimeError, match="another vitalmend is using the store"):
            await Server(home.store).start()


@pytest.mark.parametrize(
    ("change", "complaint"),
    [("PRAGMA user_version = 99", "format 99"), ("PRAGMA application_id = 1", "not vitalmend's")],
)
def test_a_newer_or_foreign_database_is_refused_unchanged(tmp_path, change, complaint):
    Writer(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / DATABASE)) as database:
        database.execute(change)
    before = on_disk(tmp_path)
    with pytest.raises(InputError, match=complaint):
        Writer(tmp_path)
    assert on_disk(tmp_path) == before


def test_a_file_that_is_no_database_is_refused_unchanged(tmp_path):
    (tmp_path / DATABASE).write_text("my notes " * 500)
    with pytest.raises(OSError, match="not a database"):
        Writer(tmp_path)
    assert on_disk(tmp_path) == b"my notes " * 500


def limit_pages(box, pages):
    box.writer._database.execute(f"PRAGMA max_page_count = {pages}").fetchall()


async def test_a_full_disk_refuses_and_alarms_and_still_pages(home, hook):
    async with home.serving(notify=hook.url) as box:
        await home.post(glucose("ann", home.now - 600, 100))
        await box.host.on_thread(limit_pages, box, 1)
        refused = [history("bob", home.now, 50), glucose("ann", home.now - 300, 42)]
        for message in refused:
            assert (await home.call("POST", "readings", message))[0] == 507
        with pytest.raises(OSError, match="full"):
            await box.send([], Position("site", "ann", {"a": b"1"}))
        await until(lambda: hook.first_with("disk") and hook.first_with("ann"))
        assert (await home.call("GET", "ready"))[0] == 503
        assert not box.is_healthy()
        assert "disk" in (await home.call("GET", "api/ward"))[1]["notice"]
        assert home.values("ann") == [100]

        await box.host.on_thread(limit_pages, box, 1_000_000)
        await until(box.is_healthy)
        for message in refused:
            await home.post(message)
    assert home.values("ann") == [100, 42]
    assert len(home.values("bob")) == len(refused[0])


async def test_a_disk_that_stays_full_does_not_fill_the_memory(home, monkeypatch):
    monkeypatch.setattr("vitalmend.agent.serve.store_sink.MOST_UNSAVED_BYTES", 5000)
    async with home.serving() as box:
        await box.host.on_thread(limit_pages, box, 1)
        for subject in ("ann", "bob"):
            assert (await home.call("POST", "readings", history(subject, home.now, 50)))[0] == 507
        assert list(box.host.engine.streams) == ["ann"]


async def test_old_messages_expire_and_their_ids_are_not_used_again(home, monkeypatch):
    monkeypatch.setattr("vitalmend.agent.store.writer.ROWS_AT_ONCE", 7)
    async with home.serving():
        await home.post(history("ann", home.now - 300, 30))
    with closing(sqlite3.connect(home.store / DATABASE)) as database, database:
        database.execute("UPDATE messages SET stored_s = stored_s - 3 * 86400")
    async with home.serving(retention_days=4) as box:
        await home.post(glucose("bob", home.now, 100))
    assert home.values("ann")
    newest = box.writer.next_message
    async with home.serving(retention_days=2) as box:
        await until(lambda: not home.values("ann"))
        assert (home.values("bob"), box.writer.next_message) == ([100], newest)
        assert "ann" in box.host.engine.streams


@pytest.mark.parametrize("running", [True, False])
async def test_forget_leaves_no_trace_of_the_subject(home, hook, running, monkeypatch):
    monkeypatch.setattr("vitalmend.agent.store.writer.ROWS_AT_ONCE", 50)
    async with home.serving(notify=hook.url) as box:
        for subject in ("annabel", "robert"):
            await home.call("PUT", f"subjects/{subject}", {"profile": "older"})
            await home.post(history(subject, home.now - 300, 200))
            await home.post([glucose(subject, home.now, 42), glucose(subject, home.now + 1, 5000)])
            await box.send([], Position("site", subject, {"a": b"1"}))
        await until(lambda: hook.first_with("annabel"))
        kept = home.stored("traces", "robert")
        if running:
            assert (await home.command("forget", "annabel")).exit_code == 0
            assert list(box.host.engine.streams) == list(box.settings) == ["robert"]
            assert b"annabel" not in on_disk(home.store)
    if not running:
        assert (await home.command("forget", "annabel")).exit_code == 0
    assert b"annabel" not in on_disk(home.store)
    assert home.stored("traces") == kept
    async with home.serving() as box:
        await home.post(glucose("annabel", home.now, 100))
        assert home.values("annabel") == [100]


@pytest.mark.parametrize("seed", range(3))
def test_no_page_of_a_well_used_file_keeps_a_forgotten_name(tmp_path, seed):
    chance, names = random.Random(seed), [f"<name {number:02}>" for number in range(30)]
    with closing(Writer(tmp_path)) as writer:
        for _ in range(30):
            draft = Draft()
            for name in chance.choices(names, k=100):
                text = "x" * chance.randrange(400)
                message = Rejected(reason="", detail=text, origin="", offset=0, subject=name)
                draft.publish({"rejected": [message]})
                draft.save("engine", name, {str(chance.randrange(40)): text.encode() or None})
            writer.commit(draft, 0, 0, None)
    for name in names[:10]:
        assert forget(tmp_path, name, 0)
        assert name.encode() not in on_disk(tmp_path)
