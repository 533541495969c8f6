"""APScheduler over timers kept in our own database.

A timer is only a reminder to look at records, whose due times are the truth. Its row is written in the same
transaction as the record, and nothing but `wakeup` is called on the scheduler, which takes no lock.
"""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from apscheduler.executors.debug import DebugExecutor
from apscheduler.job import Job
from apscheduler.jobstores.base import BaseJobStore
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.date import DateTrigger

from kiro.clock import Clock
from kiro.store.database import DATABASE_ERRORS, db

SWEEP_SECS = 10


def set_timer(subject: str, due_at: float | None) -> None:
    """Set or clear a subject's timer, inside a write. Each setting gets a new id, so a late firing cannot eat it."""
    if due_at is None:
        db.rows("DELETE FROM timer WHERE subject = ?", subject)
    else:
        db.rows("REPLACE INTO timer (subject, due_at) VALUES (?, ?)", subject, due_at)


class Timers:
    """Calls `fire(subject)` when a timer is due and `sweep()` every few seconds. Both must only hand work on."""

    def __init__(self, clock: Clock, fire: Callable[[str], None], sweep: Callable[[], None]) -> None:
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        self._clock = clock
        self._scheduler = BackgroundScheduler(
            jobstores={"default": _TimerStore(clock, fire, sweep)},
            executors={"default": DebugExecutor()},
            timezone=UTC,
        )

    def start(self) -> None:
        self._scheduler.start()

    def set(self, subject: str, due_at: float | None) -> None:
        set_timer(subject, due_at)
        if due_at is not None and due_at <= self._clock.now() + SWEEP_SECS:  # a later one is seen after the next sweep
            db.then(self.wakeup)

    def wakeup(self) -> None:
        if self._scheduler.running:
            self._scheduler.wakeup()

    @property
    def running(self) -> bool:
        """`scheduler.running` stays true after its thread has died, so ask the thread."""
        return bool(self._scheduler.running and self._scheduler._thread.is_alive())

    def close(self) -> None:
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)


class _TimerStore(BaseJobStore):  # type: ignore[misc]
    """Shows timer rows to the scheduler as one-off jobs, on our clock.

    It never writes or raises: an error here would kill the scheduler's thread. A timer that has fired is only
    remembered as such, and its row stays until the work replaces it, so a crash in between loses nothing.

    The sweep is not a job, because a job's time is the wall clock's, and setting that back would put it off. It also
    bounds the scheduler's wait, which does not count the machine's sleep.
    """

    def __init__(self, clock: Clock, fire: Callable[[str], None], sweep: Callable[[], None]) -> None:
        super().__init__()
        self._clock, self._fire, self._sweep = clock, fire, sweep
        self._sweep_at = time.monotonic() + SWEEP_SECS
        self._fired: set[int] = set()

    def get_due_jobs(self, now: datetime) -> list[Job]:
        if time.monotonic() >= self._sweep_at:
            self._sweep_at = time.monotonic() + SWEEP_SECS
            self._sweep()
        due = self._rows("SELECT id, subject FROM timer WHERE due_at <= ? ORDER BY due_at", self._clock.now())
        self._fired &= {timer_id for timer_id, _ in due}
        return [self._job(timer_id, subject, now) for timer_id, subject in due if timer_id not in self._fired]

    def get_next_run_time(self) -> datetime:
        soonest = self._rows("SELECT id, due_at FROM timer ORDER BY due_at LIMIT ?", len(self._fired) + 1)
        waits = [due_at - self._clock.now() for timer_id, due_at in soonest if timer_id not in self._fired]
        return datetime.now(UTC) + timedelta(seconds=max(0, min([self._sweep_at - time.monotonic(), *waits])))

    def remove_job(self, job_id: str) -> None:
        self._fired.add(int(job_id))

    def get_all_jobs(self) -> list[Job]:
        rows = self._rows("SELECT id, subject, due_at FROM timer ORDER BY due_at")
        return [self._job(timer_id, subject, datetime.fromtimestamp(due, UTC)) for timer_id, subject, due in rows]

    def lookup_job(self, job_id: str) -> Job | None:
        return next((job for job in self.get_all_jobs() if job.id == job_id), None)

    def add_job(self, job: Job | None = None) -> None:
        raise TypeError("timers are written with set_timer, in the transaction that makes them due")

    update_job = remove_all_jobs = add_job

    def _job(self, timer_id: int, subject: str, at: datetime) -> Job:
        # Job's constructor inspects the callable's signature each time, which costs more than a probe's bookkeeping.
        job = Job.__new__(Job)
        job._scheduler, job._jobstore_alias, job.executor = self._scheduler, self._alias, "default"
        job.id, job.name, job.func, job.args, job.kwargs = str(timer_id), subject, self._fire, (subject,), {}
        job.trigger, job.next_run_time = DateTrigger(at, UTC), at
        job.misfire_grace_time, job.coalesce, job.max_instances = None, True, 1
        return job

    def _rows(self, sql: str, *values: object) -> list[Any]:
        try:
            return db.rows(sql, *values)
        except DATABASE_ERRORS:
            return []  # the sweep reports it, and asks again
