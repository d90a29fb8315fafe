"""Bodies that say whose they are and carry their own checksum: `SHA256 ID\\nPAYLOAD`."""

import hashlib
import random
import uuid

from outcomes import Violation

SIZES = {0: 5, 100: 50, 4_000: 25, 20_000: 10, 70_000: 7, 300_000: 3}


def checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def new_id() -> str:
    return uuid.uuid4().hex


def make_message(message_id: str = "", text: bool = False) -> bytes:
    """As text, it can be compressed to about half."""
    [size] = random.choices(list(SIZES), list(SIZES.values()))
    payload = random.randbytes(random.randint(size // 2, size))
    content = (message_id or new_id()).encode() + b"\n" + (payload[::2].hex().encode() if text else payload)
    return checksum(content) + b" " + content


def is_intact(message: bytes) -> bool:
    claimed, _, content = message.partition(b" ")
    return claimed == checksum(content)


def id_of(message: bytes) -> str:
    return message[65:97].decode(errors="replace")


def check_message(message_id: str, received: bytes) -> None:
    if not is_intact(received):
        raise Violation(f"corrupt reply of {len(received)} bytes to {message_id}")
    if id_of(received) != message_id:
        raise Violation(f"the reply to {id_of(received)} went to the sender of {message_id}")


def check_echo(sent: bytes, received: bytes) -> None:
    check_message(id_of(sent), received)
    if received != sent:
        raise Violation(f"the reply to {id_of(sent)} is not its echo")
