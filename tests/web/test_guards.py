import asyncio
import logging
import socket

import pytest
from click.testing import CliRunner
from yarl import URL

from vitalmend.agent.cli import main

TOKEN = "a-token-for-the-tests"
DATA = ("api/ward", "api/subject?subject=annabel", "api/embedding?subject=annabel")
PROBES = ("health", "ready", "metrics")


async def status(site, app, path, **headers):
    return (await site.get(app, path, headers)).status


async def test_on_loopback_only_its_own_names_are_served(site):
    async with site.worker(web_hosts="Ward.example.org") as app:
        url = URL(app.http.url)
        assert url.host == "127.0.0.1"
        for host in ("localhost", f"LOCALHOST:{url.port}", "[::1]:80", "ward.example.org:443"):
            assert await status(site, app, "api/ward", Host=host) == 200
        strangers = ("other.example", "localhost.other.example", "127.0.0.1.other.example")
        for host in (*strangers, "192.0.2.1", "localhost:x", "[", ""):
            for path in ("", "api/ward", "metrics"):
                assert await status(site, app, path, Host=host) in (400, 403), (host, path)


async def test_on_a_network_data_need_the_token_and_probes_do_not(site):
    async with site.worker(web_bind="0.0.0.0", web_token=f"{TOKEN}\n") as app:
        await site.feed(site.readings("annabel", [100, 101]), app)
        for path in DATA:
            assert await status(site, app, path) == 401
            for wrong in ("Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é", TOKEN):
                assert await status(site, app, path, Authorization=wrong) == 401
            right = {"Authorization": f"Bearer {TOKEN}"}
            assert await status(site, app, path, **right) == 200
            assert await status(site, app, path, Host="192.0.2.1:6066", **right) == 200
            assert await status(site, app, path, Host="other.example", **right) == 403
        for path in PROBES:
            response = await site.get(app, path, {"Host": "agent:6066"})
            assert response.status == 200
            assert "annabel" not in await response.text()


async def test_without_the_page_only_the_probes_are_served(site):
    async with site.worker(web_bind="0.0.0.0", page=False) as app:
        assert [await status(site, app, path) for path in ("", *DATA)] == [404] * 4
        assert [await status(site, app, path) for path in PROBES] == [200] * 3


async def test_nothing_is_cached_framed_or_shared_and_faust_shows_nothing(site):
    async with site.worker() as app:
        for path in ("", "static/main.js", "api/ward", "metrics", "absent"):
            headers = (await site.get(app, path, {"Origin": "https://other.example"})).headers
            assert headers["Cache-Control"] == "no-store"
            assert "default-src 'none'" in headers["Content-Security-Policy"]
            assert "unsafe" not in headers["Content-Security-Policy"]
            assert not [name for name in headers if name.lower().startswith("access-control")]
        for path in ("table/", "router/", "graph/", "assignment/", "static/", "static/../views.py"):
            assert await status(site, app, path) == 404


async def test_no_log_holds_the_token_or_a_subject(site, caplog):
    async with site.worker(web_token=TOKEN) as app:
        caplog.set_level(logging.DEBUG, "aiohttp")
        caplog.set_level(logging.DEBUG, "vitalmend")
        await site.get(app, "api/subject?subject=annabel", {"Authorization": f"Bearer {TOKEN}"})
        reader, writer = await asyncio.open_connection("127.0.0.1", URL(app.http.url).port)
        writer.write(f"GET / HTTP/1.1\r\nAuthorization Bearer {TOKEN}\r\n\r\n".encode())
        assert b" 400 " in await reader.readline()
        writer.close()
    assert TOKEN not in caplog.text
    assert "annabel" not in caplog.text


@pytest.mark.parametrize(
    ("flags", "token", "complaint"),
    [
        (["--web-bind", "0.0.0.0"], "", "VITALMEND_WEB_TOKEN"),
        (["--web-bind", "::"], "", "VITALMEND_WEB_TOKEN"),
        (["--web-bind", "0.0.0.0"], "hunter2", "16 or more"),
        (["--web-bind", "0.0.0.0:80"], TOKEN, "IP address"),
        (["--web-hosts", "https://ward.example.org"], "", "no scheme"),
        (["--web-port", "70000"], "", "web_port"),
    ],
)
def test_an_unsafe_or_bad_setting_gets_one_line(flags, token, complaint):
    result = CliRunner().invoke(
        main, ["demo", "--once", *flags], env={"VITALMEND_WEB_TOKEN": token}
    )
    [line] = result.output.splitlines()
    assert result.exit_code == 1
    assert complaint in line
    assert not token or token not in line


async def test_a_port_that_was_asked_for_and_is_taken_is_an_error(site, caplog):
    taken = socket.create_server(("127.0.0.1", 0))
    with taken, pytest.raises(OSError, match=r"in use.*--web-port"):
        async with site.worker(web_port=taken.getsockname()[1]):
            pass
    assert not caplog.text
