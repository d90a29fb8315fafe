"""Posts on the streams of one connection. Debian 12's curl can hang on a multiplexed reply that it has read in full."""

import ssl
from dataclasses import dataclass
from pathlib import Path

from h2 import events  # type: ignore[import]
from h2.connection import H2Connection  # type: ignore[import]

from harness import connect


@dataclass
class Stream:
    unsent: bytes
    status: str = ""
    body: bytes = b""
    # The status of a whole reply, or what else ended it.
    outcome: str = ""


def send_bodies(session: H2Connection, streams: dict[int, Stream]) -> None:
    for number, stream in streams.items():
        while stream.unsent and not stream.outcome and (room := session.local_flow_control_window(number)) > 0:
            size = min(room, session.max_outbound_frame_size)
            piece, stream.unsent = stream.unsent[:size], stream.unsent[size:]
            session.send_data(number, piece, end_stream=not stream.unsent)


def receive(session: H2Connection, streams: dict[int, Stream], data: bytes) -> None:
    for event in session.receive_data(data):
        if isinstance(event, events.ConnectionTerminated):
            raise ConnectionError(f"GOAWAY with {event.error_code}")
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
        while not all(stream.outcome for stream in streams.values()):
            send_bodies(session, streams)
            connection.sendall(session.data_to_send())
            if not (data := connection.recv(65536)):
                raise ConnectionError("the gateway closed the connection")
            receive(session, streams, data)
    return list(streams.values())
