import time

from kiro.clock import Clock


class FakeClock(Clock):
    """Stands still until it is moved."""

    def __init__(self, start=None):
        self.wall = float(int(time.time())) if start is None else start
        self.uptime = 0.0

    def now(self):
        return self.wall

    def awake(self):
        return self.uptime

    def advance(self, secs):
        self.wall += secs
        self.uptime += secs

    def jump(self, secs):
        """The machine sleeps, or someone sets its clock."""
        self.wall += secs
