"""What an automation remembers between probes or cycles. It is stored as JSON, so every field needs a default."""

from msgspec import Struct


class Memory(Struct, omit_defaults=True, kw_only=True):
    failures: int = 0  # wakes in a row that failed
    undelivered: int = 0  # wakes in a row that never reached the agent
    asked: bool = False  # a person pressed "check now"
    noticed: tuple[str, ...] = ()  # keys of the notices that are sent only once


class MonitorMemory(Memory, tag="monitor"):
    head: str = ""
    digest: str = ""  # of the last snapshot
    read_at: float = 0  # when the last probe began
    changed_at: float = 0  # when the snapshot last differed
    pushed_at: float = 0
    green_since: float | None = None
    held_since: float | None = None  # further failures on this head are waiting for its checks to finish
    votes: dict[str, tuple[str, int]] = {}  # each reviewer's vote, and how often it has changed
    errors: int = 0
    error_at: float | None = None  # when an error last counted
    turn_ended_at: float = 0
    unsure_until: float = 0  # the last turn ran tools, and before this time the forge may not show what it pushed
    overtime: bool = False  # the runtime ran out during sleep or downtime; it only waits to see whether it is ready
    wakes: int = 0
    news: tuple[str, ...] = ()  # the keys that the last reading wants a wake for
    withheld: bool = False  # a reading could not act because of a turn, so probe as soon as the turn ends
    lost: bool = False  # the last wake was cut off, and nobody knows what came of it
    retry: bool = False  # a person asked for the standing problems to be sent again
    stretched_to: int | None = None  # the gap that the quota allows, when it is longer than the wanted one


class LoopMemory(Memory, tag="loop"):
    anchor: float = 0  # deadlines fall at anchor + n × interval
    passed: float = 0  # every deadline up to here is dealt with, even if the clock is set back
    gate_digest: str = ""  # of the gate's result at the last delivered cycle
    gate_skips: int = 0
