"""Builds the parts, wires them together, and starts and stops them."""

import threading
import time
from functools import partial
from pathlib import Path

from platformdirs import user_data_path

from kiro.agents.pool import Pool
from kiro.agents.processes import Children
from kiro.automations.arming import Arming
from kiro.automations.chat import Chat
from kiro.automations.controls import Controls
from kiro.automations.cycling import pass_deadlines
from kiro.automations.evidence import Evidence
from kiro.automations.gate import Gate
from kiro.automations.ledger import Ledger
from kiro.automations.probing import Prober
from kiro.automations.recording import Recorder
from kiro.automations.schedules import Schedules
from kiro.automations.tools import Tools
from kiro.automations.turn_hooks import TurnHooks
from kiro.channels.hub import Hub
from kiro.channels.inbox import Inbox
from kiro.clock import Clock
from kiro.conversations.approvals import Approvals
from kiro.conversations.folders import Folders
from kiro.conversations.operations import Conversations
from kiro.conversations.queue import TurnQueue
from kiro.conversations.transcript import Transcript
from kiro.conversations.turns import Turns
from kiro.errors import StorageError
from kiro.forges.registry import Forges
from kiro.instance import Instance
from kiro.redact import Secrets
from kiro.settings import Settings
from kiro.store.database import db
from kiro.store.timers import SWEEP_SECS, Timers, set_timer
from kiro.workers import Workers

_JUMP_SECS = 30  # the wall clock moving this far against the machine's own is sleep, or someone setting it
_STALLED_SWEEPS = 12

# Every subject that should have a timer, and when it is due. The outbox's retries are left to the sweep.
_SUBJECTS = """
SELECT 'lane ' || lane, min(due_at) FROM automation WHERE state = 'active' AND lane IS NOT NULL GROUP BY lane
UNION ALL SELECT 'loop ' || id, due_at FROM automation WHERE state = 'active' AND lane IS NULL
UNION ALL SELECT 'schedule ' || id, next_at FROM schedule WHERE next_at IS NOT NULL
"""


class Gateway:
    def __init__(
        self, instance: Instance, settings: Settings, clock: Clock | None = None, workspaces: Path | None = None
    ) -> None:
        """Opens the database, but starts nothing. Raises StorageError if it cannot be used."""
        self.instance, self.settings, self.clock = instance, settings, clock or Clock()
        instance.create()
        db.open(instance.database)
        self.token, self.hook_token = instance.token(), instance.token("hook_token")
        self.secrets = Secrets()
        self.secrets.add(self.token, self.hook_token, *settings.secrets())

        self.workers = Workers()
        self.timers = Timers(self.clock, self._fire, partial(self.workers.kick, "sweep", self.sweep))
        self.forges = Forges(settings, self.clock, self.secrets)
        self._children = Children(instance.children)
        self._pool = Pool(self._children, self.clock, self.secrets, settings.agent.max_running)

        self.transcript = Transcript(self.clock, self.secrets)
        self.approvals = Approvals(self.clock, self.transcript)
        self.turns = Turns(settings, self.clock, self._pool, self.transcript, self.approvals)
        self.queue = TurnQueue(self.turns, settings.agent.max_running)
        places = Folders(workspaces or user_data_path("kiro-monitor-work", appauthor=False))
        self.conversations = Conversations(
            settings, self.clock, places, self.transcript, self.turns, self.queue, self._pool
        )

        self.ledger = Ledger(self.clock, self.timers, self.transcript, self.queue)
        self.arming = Arming(settings, self.ledger, self.conversations, self.turns, self.forges)
        self.controls = Controls(settings, self.ledger, self.arming, self.forges)
        recorder = Recorder(self.ledger, self.secrets, settings.monitor.settle_secs)
        self.prober = Prober(self.ledger, self.forges, recorder, lambda: self.workers.closed)
        self.chat = Chat(settings, self.ledger, self.conversations, self.arming, self.controls)
        self.schedules = Schedules(self.clock, self.timers, self.conversations)
        evidence = Evidence(self.forges, self.secrets)
        self.tools = Tools(settings, self.arming, self.controls, evidence, self.approvals, self.queue)
        gate = Gate(self._children, self.clock, settings.loop.gate_timeout_secs)
        self.turns.hooks = self._hooks = TurnHooks(self.ledger, self.arming, self.prober, self.forges, gate)
        self.hub = Hub(settings, self.ledger, self.timers, self.workers, self._inbox)

        self._swept_at = time.monotonic()  # the scheduler's thread waits in real time
        self._offset = self.clock.now() - self.clock.awake()
        self._offset_lock = threading.Lock()

    def start(self, base_url: str) -> None:
        """Clear up after the last run, then let timers and turns go. Agents reach our tools at `base_url`."""
        self.turns.tokens.url, self.turns.tokens.names = f"{base_url}/mcp", frozenset(self.tools.all)
        self._children.end_leftovers()
        self.queue.close_abandoned()
        self._repair_timers()
        self.hub.start()
        self.timers.start()
        self.queue.start()

    def close(self) -> None:
        self.queue.interrupt()
        self.timers.close()
        self.hub.close()
        self.queue.join(1)
        self._pool.close()
        self.queue.join(3)
        self.workers.close()
        self.forges.close()
        db.close()

    def trouble(self) -> str:
        """What keeps automations from running, if anything does."""
        if db.trouble:
            return f"{db.trouble} No turn starts until it can be written."
        if not self.timers.running or time.monotonic() - self._swept_at > _STALLED_SWEEPS * SWEEP_SECS:
            return "The scheduler has stopped, so nothing is being watched. Restart Kiro Monitor."
        return ""

    def sweep(self) -> None:
        """Hand on whatever the database says is due, in case a timer or a reminder was lost."""
        self._swept_at = time.monotonic()
        self._pool.close_idle()
        if db.trouble:
            try:
                db.try_writing()
            except StorageError:
                return
        self._notice_jump()
        now = self.clock.now()
        for subject in self._repair_timers(now):
            self._fire(subject)
        self._hooks.settle_requests()
        self.queue.recover()
        self.hub.sweep()

    def _fire(self, subject: str) -> None:
        kind, _, name = subject.partition(" ")
        self._notice_jump()
        if db.trouble:
            return  # the sweep picks it up once the database is back
        if kind == "lane":
            self.workers.kick(subject, partial(self.prober.drain, name))
        elif kind == "loop":
            self.workers.kick("loops", partial(pass_deadlines, self.ledger))
        elif kind == "schedule":
            self.workers.kick("schedules", self.schedules.run_due)
        elif kind == "outbox":
            self.hub.deliver(name)

    def _repair_timers(self, now: float = 0) -> list[str]:
        """Give a timer to each subject that lacks one. Returns the subjects that are due by `now`."""
        subjects = db.rows(_SUBJECTS)
        timed = {subject for (subject,) in db.rows("SELECT subject FROM timer")}
        if any(subject not in timed for subject, _ in subjects):
            with db.write():
                for subject, due_at in db.rows(_SUBJECTS):
                    set_timer(subject, due_at)
                db.then(self.timers.wakeup)
        return [subject for subject, due_at in subjects if due_at <= now]

    def _notice_jump(self) -> None:
        with self._offset_lock:
            offset = self.clock.now() - self.clock.awake()
            jump, self._offset = offset - self._offset, offset
        if jump > _JUMP_SECS:
            self.hub.catch_up()
        elif jump < -_JUMP_SECS:
            self.workers.kick("clock", partial(self.prober.clock_set_back, -jump))

    def _inbox(self, channel: str) -> Inbox:
        parts = (self.transcript, self.conversations, self.chat, self.controls, self.approvals)
        return Inbox(channel, self.settings, self.clock, *parts)
