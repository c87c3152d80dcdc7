"""Listens for HL7 v2 messages over MLLP, and acknowledges each only once it is stored."""

import asyncio
import logging
import os
import re
import secrets
import socket
import time
from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network, ip_address

import msgspec

from vitalmend.agent.feeds.sink import Payload, Sink
from vitalmend.agent.host.clock import clock_ms
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.readings import MAX_MESSAGE_BYTES, Reading, UnusableError

log = logging.getLogger(__name__)

START_BLOCK, END_BLOCK = b"\x0b", b"\x1c"
STANDARD_PORT = 2575
MAX_CONNECTIONS = 512
MESSAGE_TIMEOUT_S = 60  # from a message's first byte to its last, and for its answer to be taken

_HEADER = re.compile(rb"(?:^|[\r\n]|\xef\xbb\xbf)(MSH[^\r\n]{5,4096})")
# What a sound message may hold. Its sender has nothing to mend.
_ORDINARY = frozenset({"not_a_reading", "no_value", "device_error", "withdrawn", "test_data"})

Network = IPv4Network | IPv6Network


class _TurnedAwayError(ConnectionError):
    pass


class Listener:
    def __init__(self, sink: Sink, decoder: Decoder, allowed: Sequence[Network] = ()) -> None:
        self._sink, self._decoder, self._allowed = sink, decoder, allowed
        self._connections: set[asyncio.StreamWriter] = set()

    async def serve(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._converse, sock=listener)
        host, port = listener.getsockname()[:2]
        log.info("listening for HL7", extra={"bind": host, "port": port})
        try:
            await asyncio.Event().wait()
        finally:
            server.close()
            for writer in self._connections:
                writer.close()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = (writer.get_extra_info("peername") or ("0.0.0.0",))[0]
        try:
            if not self.is_allowed(peer):
                raise _TurnedAwayError("the sender is not in --mllp-allow")
            if len(self._connections) >= MAX_CONNECTIONS:
                raise _TurnedAwayError(f"there are {MAX_CONNECTIONS} connections already")
            self._connections.add(writer)
            while (message := await _next_message(reader)) is not None:
                if not (header := _HEADER.search(message)):
                    raise _TurnedAwayError("the message has no MSH segment")
                if answer := _acknowledgement(header[1], await self._store(message)):
                    writer.write(START_BLOCK + answer + END_BLOCK + b"\r")
                    await asyncio.wait_for(writer.drain(), MESSAGE_TIMEOUT_S)
        except (OSError, asyncio.IncompleteReadError) as error:
            # Also when the message could not be stored. Every sender sends again what got no
            # answer, while many set aside for good what got a rejection.
            cause = "a message was cut short" if isinstance(error, EOFError) else str(error)
            log.warning("closed an HL7 connection", extra={"peer": peer, "cause": cause})
        finally:
            self._connections.discard(writer)
            writer.close()

    def is_allowed(self, peer: str) -> bool:
        address = ip_address(peer)
        return address.is_loopback or any(address in network for network in self._allowed)

    async def _store(self, message: bytes) -> UnusableError | None:
        """Returns the error that the sender should hear of, if there is one."""
        entries = self._decoder.decode(message, None, clock_ms())
        readings = [entry for entry in entries if isinstance(entry, Reading)]
        errors = [entry for entry in entries if isinstance(entry, UnusableError)]
        payloads = [Payload(msgspec.json.encode(one), one.subject.encode()) for one in readings]
        if any(error.reason != "not_a_reading" for error in errors):
            # The agent reads the message itself, to publish the rejection and raise the alert.
            owners = [error.fault.subject for error in errors if error.fault]
            owners += [reading.subject for reading in readings]
            payloads.append(Payload(message, owners[0].encode() if owners else None))
        if payloads:
            await self._sink.send(payloads)
        return next((error for error in errors if error.reason not in _ORDINARY), None)


async def _next_message(reader: asyncio.StreamReader) -> bytes | None:
    """None at the end. A message that is too large comes back cut, one byte over the limit."""
    while (first := await reader.read(1)) in (b"\r", b"\n"):
        pass
    if not first:
        return None
    # Nothing may come before the block. A web page could otherwise post one inside a request.
    if first != START_BLOCK:
        raise _TurnedAwayError("the sender does not speak MLLP")
    message = bytearray()
    async with asyncio.timeout(MESSAGE_TIMEOUT_S):
        while True:
            try:
                message += (await reader.readuntil(END_BLOCK))[:-1]
                return bytes(message[: MAX_MESSAGE_BYTES + 1])
            except asyncio.LimitOverrunError as overrun:
                message += await reader.readexactly(overrun.consumed)
                del message[MAX_MESSAGE_BYTES + 1 :]


def _acknowledgement(header: bytes, error: UnusableError | None) -> bytes | None:
    """None if the sender asks for none. It is built on bytes, and so keeps the character set."""
    separator, component = header[3:4], header[4:5]
    msh = dict(enumerate(header.split(separator), 1))  # MSH-1 is the separator itself

    def field(number: int) -> bytes:
        return msh.get(number, b"")

    # Enhanced mode: MSH-15 asks for an accept acknowledgement, MSH-16 for an application one.
    conditions = (b"AL", b"ER" if error else b"SU")
    if field(15) in conditions:
        code = b"CE" if error else b"CA"
    elif field(16) in conditions or not (field(15) or field(16)):
        code = b"AE" if error else b"AA"
    else:
        return None
    trigger = b"".join(field(9).split(component)[1:2])
    answer = [
        *(b"MSH", field(2), field(5), field(6), field(3), field(4)),
        *(time.strftime("%Y%m%d%H%M%S+0000", time.gmtime()).encode(), b""),
        *(component.join([b"ACK", trigger, b"ACK"]), secrets.token_hex(10).encode()),
        *(field(11), field(12)),
    ]
    result = [b"MSA", code, field(10), *([error.reason.encode()] if error else [])]
    return separator.join(answer) + b"\r" + separator.join(result) + b"\r"


def listen_on(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise OSError(
            f"cannot listen on {host} port {port} ({os.strerror(error.errno or 0)}): "
            "check --mllp-bind and --mllp-port"
        ) from None
    # Accepted connections inherit it, so that a monitor that was unplugged frees its place.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return listener
