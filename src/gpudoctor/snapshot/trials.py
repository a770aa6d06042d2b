"""What `verify` ran on the GPUs."""

from gpudoctor.snapshot.record import Record


class Trial(Record, frozen=True):
    name: str
