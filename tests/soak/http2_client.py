"""Posts on the streams of one connection. Debian 12's curl can hang on a multiplexed reply that it has read in full."""

import ssl
import struct
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path

from h2 import events  # type: ignore[import]
from h2.connection import H2Connection  # type: ignore[import]

from harness import connect
from http2_frames import GOAWAY


@dataclass
class Stream:
    unsent: bytes
    status: str = ""
    body: bytes = b""
    # The status of a whole reply, or what else ended it.
    outcome: str = ""
    # Whether its connection got a GOAWAY.
    warned: bool = False


def send_bodies(session: H2Connection, streams: dict[int, Stream]) -> None:
    for number, stream in streams.items():
        while stream.unsent and not stream.outcome and (room := session.local_flow_control_window(number)) > 0:
            size = min(room, session.max_outbound_frame_size)
            piece, stream.unsent = stream.unsent[:size], stream.unsent[size:]
            session.send_data(number, piece, end_stream=not stream.unsent)


def read_frame(reader: BufferedReader) -> bytes:
    head = reader.read(9)
    size = int.from_bytes(head[:3], "big")
    if len(frame := head + reader.read(size)) < 9 + size:
        raise ConnectionError("the gateway closed the connection")
    return frame


def go_away(streams: dict[int, Stream], frame: bytes) -> None:
    last, code = struct.unpack_from(">II", frame, 9)
    if code:
        raise ConnectionError(f"GOAWAY with {code}")
    for number, stream in streams.items():
        stream.warned = True
        if number > last:
            stream.outcome = "unprocessed"


def receive(session: H2Connection, streams: dict[int, Stream], frame: bytes) -> None:
    # The library would give up the streams that a drain lets finish.
    if frame[3] == GOAWAY:
        go_away(streams, frame)
        return
    for event in session.receive_data(frame):
        if isinstance(event, events.ResponseReceived):
            streams[event.stream_id].status = dict(event.headers)[b":status"].decode()
        elif isinstance(event, events.DataReceived):
            streams[event.stream_id].body += event.data
            session.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, (events.StreamEnded, events.StreamReset)):
            stream = streams[event.stream_id]
            stream.outcome = stream.outcome or (stream.status if isinstance(event, events.StreamEnded) else "reset")


def post_all(
    address: str, ca: Path, path: str, requests: list[tuple[dict[str, str], bytes]], timeout: float,
) -> list[Stream]:
    context = ssl.create_default_context(cafile=ca)
    context.set_alpn_protocols(["h2"])
    session = H2Connection()
    session.initiate_connection()
    streams = {}
    for headers, body in requests:
        number = session.get_next_available_stream_id()
        streams[number] = Stream(body)
        start = {":method": "POST", ":scheme": "https", ":authority": address, ":path": path}
        session.send_headers(number, [*start.items(), *headers.items(), ("content-length", str(len(body)))])
    with context.wrap_socket(connect(address), server_hostname=address.rpartition(":")[0]) as connection:
        connection.settimeout(timeout)
        with connection.makefile("rb") as reader:
            while not all(stream.outcome for stream in streams.values()):
                send_bodies(session, streams)
                connection.sendall(session.data_to_send())
                receive(session, streams, read_frame(reader))
    return list(streams.values())
