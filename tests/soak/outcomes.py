"""The ways in which a check does not pass."""


class Violation(Exception):
    """Something that must not happen on any route, whatever the backends do."""


class Refused(Exception):
    """The client was told that its request failed, which may happen only while its backends are unwell."""


class Interrupted(Exception):
    """Something that only an upgrade may cause, such as a count that starts anew."""


class Inconclusive(Exception):
    """Nothing was wrong, but the feature had no chance to act. The check must still pass once in each phase."""


def expect(found: object, wanted: object, what: str, otherwise: type[Exception] = Violation) -> None:
    if found != wanted:
        raise otherwise(f"{what} is {found!r}, and not {wanted!r}")
