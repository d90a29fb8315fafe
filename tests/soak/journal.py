"""What the backends received, in a file that outlives them."""

from collections import Counter
from pathlib import Path

from messages import id_of, is_intact


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()

    def record(self, event: str, message_id: str) -> None:
        # One short append is atomic, so all backends share the file.
        with self.path.open("ab", buffering=0) as file:
            file.write(f"{event} {message_id!r}\n".encode())

    def inspect(self, message: bytes) -> bytes:
        if not is_intact(message):
            self.record("corrupt body", id_of(message))
        return message

    def violations(self) -> list[str]:
        entries = Counter(self.path.read_text().splitlines())
        return [
            f"a backend got a {entry}" if entry.startswith("corrupt") else f"{entry} was delivered {count} times"
            for entry, count in entries.items() if count > 1 or entry.startswith("corrupt")
        ]
