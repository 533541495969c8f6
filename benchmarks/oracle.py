"""Judges a pull request's wakes from what really happened to it and from the words that the agent was sent.

It knows nothing of the product's keys, records or verdicts. A problem is a subject (a job, a file, a reviewer, the
conflict) and an occasion (the revision, the comment, the review).
"""

import re
from collections import Counter

# The longest that a problem may stand untold with no turn running: the five minutes promised, and two early looks.
_PATIENCE_SECS = 324
_SUBJECT = re.compile(r"src/\w+\.py|job-\w+|reviewer|Conflict")


class Oracle:
    def __init__(self):
        self.counts = Counter()
        self.turns = []  # when each began and ended
        self.standing = {}  # by subject: its occasion, and since when
        self._told = set()

    def arose(self, subject, occasion, at):
        self.went(subject, at)
        self.standing[subject] = occasion, at

    def went(self, subject, at):
        if subject in self.standing:
            occasion, since = self.standing.pop(subject)
            if (subject, occasion) not in self._told:
                self.counts["missed" if self._overdue(since, at) else "passed_by"] += 1

    def woken(self, text, at, until):
        """Returns the subjects that the wake calls new."""
        subjects = [_SUBJECT.search(line)[0] for line in text.splitlines() if line.startswith("new: ")]
        self.counts["for_nothing"] += not subjects
        for subject in subjects:
            occasion, since = self.standing.get(subject, (None, None))
            if occasion is None:
                self.counts["for_nothing"] += 1
            elif (subject, occasion) in self._told:
                self.counts["twice"] += 1
            else:
                self._told.add((subject, occasion))
                self.counts["missed" if self._overdue(since, at) else "told"] += 1
        self.turns.append((at, until))
        return subjects

    def _overdue(self, since, now):
        for began, ended in self.turns:
            if began - since > _PATIENCE_SECS:
                return True
            since = max(since, ended)
        return now - since > _PATIENCE_SECS
