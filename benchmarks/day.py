"""One seeded day in the life of a pull request, with its CI, its author, its reviewer and its agent.

CI is a lint job, a build and a matrix of 2 to 8 test jobs that take 5 to 25 minutes. Three pushes in ten break the lint
or part of the matrix, and each test job flakes one time in 50. The author pushes up to three more times, and one pull
request in four meets a conflict. The reviewer comes by every half hour to four hours: for up to three rounds of
threads and change requests, then to approve, and to merge if all is well. A turn takes 2 to 10 minutes. Three times in
four the agent reruns a flake, or pushes a fix and answers the threads; otherwise the author steps in later.
"""

import heapq
import itertools
import random

from benchmarks.oracle import Oracle
from kiro.rules.snapshot import ChangeRequest, Check, Comment, Snapshot, Thread

MINUTE, HOUR = 60, 3600


class Day:
    def __init__(self, seed, start):
        self.oracle, self.now, self.merged_at = Oracle(), start, None
        self.unsettled_secs = 0  # while checks ran or a problem stood
        self._chance, self._events, self._serial = random.Random(seed), [], itertools.count(1)
        self._matrix = [f"job-{letter}" for letter in "abcdefgh"[: self._chance.randint(2, 8)]]
        self._test_secs = self._chance.uniform(5, 25) * MINUTE
        self._rounds_left = self._chance.randint(0, 3)
        self._jobs, self._threads, self._review, self._conflict = {}, {}, None, False
        self._push()
        for _ in range(self._chance.randint(0, 3)):
            self._within(0, 8 * HOUR, self._push)
        if self._chance.random() < 0.25:
            self._within(0, 8 * HOUR, self._base_moves)
        self._within(HOUR / 2, 4 * HOUR, self._reviewer_visits)

    def live_until(self, moment):
        while not self.merged_at and self.now < moment:
            due = self._events and self._events[0][0] <= moment
            at = self._events[0][0] if due else moment
            if self.oracle.standing or "running" in self._jobs.values():
                self.unsettled_secs += at - self.now
            self.now = at
            if due:
                _, _, action, details = heapq.heappop(self._events)
                action(*details)

    def snapshot(self):
        return Snapshot(
            state="merged" if self.merged_at else "open",
            head=self._head,
            base="main",
            mergeable="conflict" if self._conflict else "yes",
            checks=tuple(Check(name, state) for name, state in self._jobs.items()),
            change_requests=(ChangeRequest("reviewer", self._review),) if self._review else (),
            threads=tuple(Thread(path, comments, path) for path, comments in self._threads.items()),
        )

    def wake(self, text):
        """The agent's turn begins. Returns when it will end."""
        until = self.now + self._chance.uniform(2, 10) * MINUTE
        subjects = self.oracle.woken(text, self.now, until)
        if self._chance.random() < 0.75:
            self._within(until - self.now - 5, until - self.now - 1, self._fix, subjects, self._review, True)
        else:
            self._within(20 * MINUTE, 90 * MINUTE, self._fix, subjects, self._review, False)
        return until

    def _within(self, least_secs, most_secs, action, *details):
        at = self.now + self._chance.uniform(least_secs, most_secs)
        heapq.heappush(self._events, (at, next(self._serial), action, details))

    def _push(self):
        self._head, self._broken = f"{next(self._serial):040x}", []
        if self._chance.random() < 0.3:
            part = self._chance.sample(self._matrix, self._chance.randint(1, len(self._matrix)))
            self._broken = self._chance.choice([["job-lint"], part, part])
        for name in ("job-lint", "job-build", *self._matrix):
            self._start(name, 0.02 if name in self._matrix else 0)
        if self._conflict:
            self.oracle.arose("Conflict", self._head, self.now)

    def _start(self, name, flakiness):
        self._jobs[name] = "running"
        self.oracle.went(name, self.now)
        secs = {"job-lint": 1.5 * MINUTE, "job-build": 4 * MINUTE}.get(name, self._test_secs)
        fails = name in self._broken or self._chance.random() < flakiness
        self._within(0.6 * secs, 1.4 * secs, self._finish, self._head, name, fails)

    def _finish(self, head, name, fails):
        if head == self._head:
            self._jobs[name] = "failed" if fails else "passed"
            if fails:
                self.oracle.arose(name, head, self.now)

    def _base_moves(self):
        self._conflict = True
        self.oracle.arose("Conflict", self._head, self.now)

    def _fix(self, subjects, review, by_agent):
        subjects = [subject for subject in subjects if subject in self.oracle.standing]
        if review != self._review and "reviewer" in subjects:
            subjects.remove("reviewer")  # a newer change request is not what is being answered
        if all(subject in self._jobs and subject not in self._broken for subject in subjects):
            for name in subjects:
                self._start(name, 0.25)
            return
        self._conflict &= "Conflict" not in subjects
        for subject in subjects:
            self.oracle.went(subject, self.now)
            if subject in self._threads and by_agent:
                self._comment(subject, "owner", own=True, marked=True)
            elif subject in self._threads:
                del self._threads[subject]
        self._push()

    def _reviewer_visits(self):
        for path in [path for path in self._threads if path not in self.oracle.standing]:
            if self._chance.random() < 0.25:
                self.oracle.arose(path, self._comment(path, "reviewer"), self.now)
            else:
                del self._threads[path]
        if self._rounds_left:
            self._rounds_left -= 1
            self._review_round()
        elif not (self.oracle.standing or self._threads):
            self._review = None
            if set(self._jobs.values()) == {"passed"}:
                self.merged_at = self.now
        self._within(HOUR / 2, 4 * HOUR, self._reviewer_visits)

    def _review_round(self):
        for _ in range(self._chance.randint(1, 3)):
            path = f"src/file{next(self._serial)}.py"
            self.oracle.arose(path, self._comment(path, "reviewer"), self.now)
        if self._chance.random() < 0.5:
            self._review = str(next(self._serial))
            self.oracle.arose("reviewer", self._review, self.now)

    def _comment(self, path, author, **who):
        comment = Comment(str(next(self._serial)), author, self.now, **who)
        self._threads[path] = (*self._threads.get(path, ()), comment)
        return comment.id
