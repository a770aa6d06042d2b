"""The ways in which a trial ends, other than by returning."""


class Ended(Exception):
    """Its message is the whole account, with no need for a type's name."""

    outcome = "failed"


class Skipped(Ended):
    outcome = "skipped"


class WrongResult(Ended):
    outcome = "wrong"


class RanOnCpu(Ended):
    outcome = "cpu"


def skip(why: str) -> None:
    """Stands in a plan for a trial that is known not to apply."""
    raise Skipped(why)
