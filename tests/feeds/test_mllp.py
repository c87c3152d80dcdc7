"""The HL7 listener, with python-hl7's own MLLP client as the sender."""

import asyncio
from ipaddress import ip_network
from zoneinfo import ZoneInfo

import hl7
import pytest
from hl7.mllp import open_hl7_connection
from pydantic import ValidationError

from tests.inputs.examples import NAME, obx, oru
from vitalmend.agent.feeds.mllp import Listener, listen_on
from vitalmend.agent.feeds.settings import MllpSettings
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.readings import MAX_MESSAGE_BYTES


@pytest.fixture
async def connection(sink):
    socket = listen_on("127.0.0.1", 0)
    serving = asyncio.create_task(Listener(sink, Decoder(ZoneInfo("UTC"))).serve(socket))
    reader, writer = await open_hl7_connection(*socket.getsockname())
    async with asyncio.timeout(60):
        yield reader, writer
    writer.close()
    serving.cancel()
    await asyncio.wait([serving])


def message(*results, fields=None, **options):
    parsed = hl7.parse(oru(*results or [obx()], **options))
    for number, text in (fields or {}).items():
        parsed.segment("MSH").assign_field(text, number)
    return str(parsed).encode()


async def answer_to(connection, block):
    reader, writer = connection
    writer.writeblock(block)
    return [str(field) for field in (await reader.readmessage()).segment("MSA")[1:]]


async def test_the_answer_waits_until_the_message_is_stored(connection, sink):
    reader, writer = connection
    sink.gate.clear()
    writer.writeblock(message(fields={10: "first"}))
    answer = asyncio.create_task(reader.readmessage())
    await asyncio.wait([answer], timeout=0.3)
    assert not answer.done()
    sink.gate.set()
    ours, theirs = await answer, hl7.parse(message(fields={10: "first"}).decode()).create_ack()
    assert str(ours.segment("MSA")) == str(theirs.segment("MSA")) == "MSA|AA|first"
    for number in (3, 4, 5, 6, 9, 11, 12):
        assert str(ours[0][number]) == str(theirs[0][number])
    [(value, key)] = sink.payloads
    assert (key, sink.values) == (b"CITY|007", [72]) and NAME.encode() not in value


async def test_what_cannot_be_stored_gets_no_answer(connection, sink):
    reader, writer = connection
    sink.failures = 1
    writer.writeblock(message())
    assert await reader.read() == b""


async def test_messages_may_come_in_any_pieces(connection, sink):
    reader, writer = connection
    stream = b"".join(b"\x0b%s\x1c\r\n" % message(obx(value=str(v))) for v in (71, 72, 73))
    for start in range(0, len(stream), 97):
        writer.write(stream[start : start + 97])
        await asyncio.sleep(0)
    for _ in range(3):
        await reader.readmessage()
    assert sink.values == [71, 72, 73]


async def test_the_sender_hears_only_of_faults_that_it_can_mend(connection, sink):
    assert (await answer_to(connection, message(fields={9: "ADT"})))[0] == "AA"
    assert not sink.payloads
    assert (await answer_to(connection, message(obx(flags="INV"))))[0] == "AA"
    assert sink.payloads.pop() == (message(obx(flags="INV")), b"CITY|007")
    assert (await answer_to(connection, message(patient="")))[::2] == ["AE", "no_subject"]
    large = message() + b"NTE|1||" + b"x" * 3 * MAX_MESSAGE_BYTES
    assert (await answer_to(connection, large))[::2] == ["AE", "too_large"]
    assert (await answer_to(connection, message()))[0] == "AA"


async def test_enhanced_mode_answers_as_the_sender_asks(connection, sink):
    assert (await answer_to(connection, message(fields={15: "AL", 16: "NE"})))[0] == "CA"
    assert (await answer_to(connection, message(fields={15: "NE", 16: "AL"})))[0] == "AA"
    connection[1].writeblock(message(fields={15: "ER", 16: "NE"}))
    assert (await answer_to(connection, message(patient="", fields={15: "ER"})))[0] == "CE"
    assert len(sink.payloads) == 4


async def test_a_web_page_cannot_post_a_message(connection, sink):
    reader, writer = connection
    writer.write(b"POST / HTTP/1.1\r\nContent-Type: text/plain\r\n\r\n")
    writer.writeblock(message())
    assert await reader.read() == b"" and not sink.payloads


def test_a_network_needs_a_list_of_senders(sink):
    with pytest.raises(ValidationError, match="--mllp-allow"):
        MllpSettings(mllp_bind="0.0.0.0")
    senders = MllpSettings(mllp_bind="0.0.0.0", mllp_allow="192.0.2.0/28, 192.0.2.99").mllp_senders
    assert senders == [ip_network("192.0.2.0/28"), ip_network("192.0.2.99")]
    listener = Listener(sink, Decoder(), senders)
    assert [listener.is_allowed(f"192.0.2.{n}") for n in (15, 16, 99)] == [True, False, True]
