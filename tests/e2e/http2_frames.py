"""HTTP/2 frames by hand, for peers that a library would make too slow or too polite."""

import struct
from collections.abc import Iterator

DATA, HEADERS, RST_STREAM, SETTINGS, GOAWAY = 0, 1, 3, 4, 7
END_STREAM, ACK, END_HEADERS = 1, 1, 4
MAX_CONCURRENT_STREAMS, INITIAL_WINDOW_SIZE = 3, 4


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def frames(received: bytes) -> Iterator[tuple[int, bytes]]:
    """The kind and payload of each."""
    while len(received) >= 9:
        end = 9 + int.from_bytes(received[:3], "big")
        yield received[3], received[9:end]
        received = received[end:]
