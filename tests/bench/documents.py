"""JSON like an API's: keys and words recur, while identifiers, times and amounts do not."""

import json
from datetime import datetime, timedelta
from random import Random
from uuid import UUID

NAMES = "Ada Bruno Chen Dalia Emeka Freya Goran Hana Ivan Jonas Keiko Lena Mateo Nadia Omar Priya Rosa Sven".split()
CITIES = "Berlin Lisbon Oslo Kraków Lyon Turin Ghent Leeds Porto Graz Malmö Brno Cork Bilbao Tartu Utrecht".split()
WORDS = (
    "steel oak linen wool glass ceramic leather bamboo black white green amber small large folding wireless "
    "lamp chair kettle blanket shelf speaker backpack notebook charger bottle mirror basket clock cable pan rug"
).split()


def _order(random: Random) -> dict[str, object]:
    name = random.choice(NAMES)
    return {
        "id": str(UUID(int=random.getrandbits(128), version=4)),
        "created": f"{(datetime(2025, 1, 1) + timedelta(seconds=random.randrange(30_000_000))).isoformat()}Z",
        "status": random.choice(["open", "paid", "shipped", "delivered", "returned"]),
        "customer": {
            "name": name, "email": f"{name.lower()}{random.randrange(10_000)}@example.com",
            "city": random.choice(CITIES), "postcode": f"{random.randrange(100_000):05}",
        },
        "items": [
            {
                "sku": f"SKU-{random.randrange(1_000_000):06}", "title": " ".join(random.sample(WORDS, 3)),
                "quantity": random.randint(1, 5), "price": random.randrange(100, 50_000) / 100,
            }
            for _ in range(random.randint(1, 4))
        ],
        "gift": random.random() < 0.1,
    }


def orders(size: int) -> bytes:
    """As many orders as fit, padded to the size. Every run gets the same bytes."""
    random = Random(size)
    text = b""
    while True:
        longer = (text + b"," if text else b"") + json.dumps(_order(random), separators=(",", ":")).encode()
        if len(longer) + len(b"[]") > size:
            return (b"[" + text + b"]").ljust(size)
        text = longer
