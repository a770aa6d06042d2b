"""Keeps the score of an audit."""

import contextlib

from tests.audit.wheels import Unreadable


class Ledger:
    def __init__(self):
        self.agreed = 0
        self.differences = []
        self.unread = []
        self.newer = []

    def compare(self, subject, fact, listed, measured):
        if listed == measured:
            self.agreed += 1
        elif isinstance(listed, set):
            sides = {"only in compat/": listed - measured, "only measured": measured - listed}
            detail = "; ".join(f"{side}: {' '.join(sorted(each))}" for side, each in sides.items() if each)
            self.differences.append(f"{subject}, {fact}: {detail}")
        else:
            self.differences.append(f"{subject}, {fact}: compat/ says {listed}, measured {measured}")

    @contextlib.contextmanager
    def reading(self, subject):
        print(f"reading {subject}", flush=True)
        try:
            yield
        except Unreadable as error:
            self.unread.append(f"{subject}: {error}")

    @property
    def failed(self):
        return bool(self.differences or self.unread)

    def summary(self):
        groups = {"differs": self.differences, "not read": self.unread, "newer than the data": self.newer}
        lines = [f"{title}: {each}" for title, group in groups.items() for each in group]
        counts = ", ".join(f"{len(group)} {title}" for title, group in groups.items())
        return "\n".join([*lines, f"{self.agreed} facts agree, {counts}"])
