"""What `preflight` read in files that describe a machine yet to be built."""

from gpudoctor.snapshot.record import Record


class Recipe(Record, frozen=True):
    file: str
