"""From GitHub's account of a pull request to a Snapshot."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from kiro.forges.github.checks import current_checks
from kiro.forges.github.shapes import (
    Context,
    Problem,
    Pull,
    Ref,
    Remark,
    RequiredCheck,
    ReviewThread,
    Suite,
    present,
    whole,
)
from kiro.rules.snapshot import AGENT_MARKER, ChangeRequest, Check, Comment, Snapshot, Thread

A_FULLER_LOGIN = "The login from `gh auth login`, or a classic token with the repo scope, would show"

_ENDED: dict[str, Literal["merged", "closed"]] = {"MERGED": "merged", "CLOSED": "closed"}
_REQUIREMENTS: dict[str, Literal["met", "unmet", "silent"]] = {
    "CLEAN": "met",
    "HAS_HOOKS": "met",
    "UNSTABLE": "met",
    "BLOCKED": "unmet",
    "BEHIND": "unmet",
    "DIRTY": "unmet",
    "DRAFT": "silent",
    "UNKNOWN": "silent",
}
_REVIEW_STATES = ("APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED", "PENDING")
# A maintainer whose membership is private appears as a CONTRIBUTOR.
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR", "CONTRIBUTOR")
_LEFT_QUEUE_WELL = ("merge", "merged", "already_merged", "manual", "queue_cleared")
_PARTS = {
    "baseRef": "the base branch's rules",
    "latestOpinionatedReviews": "the reviews",
    "reviewThreads": "the review threads",
    "timelineItems": "the merge queue's history",
    "mergeQueueEntry": "the merge queue",
    "commits": "the checks",
}


class Runs(Struct):
    """What has run on the head."""

    contexts: list[Context] = []
    suites: list[Suite] = []
    # Where other apps' check runs are hidden from this login, GitHub's one word for all checks; "" if that is too.
    summary: str | None = None


class Reading(Struct):
    """All that was gathered about one pull request."""

    pull: Pull
    private: bool
    runs: Runs | None = None
    incomplete: list[str] = []
    hidden: list[str] = []

    def note(self, problem: Problem) -> None:
        """Record that GitHub refused, or failed to give, one part."""
        path = problem.path or []
        part = _PARTS.get(str(path[2]) if len(path) > 2 else "", "part of the pull request")
        if "baseRef" in path and self.pull.merge_state_status != "BLOCKED":
            return  # no rule is holding it back
        if problem.refused:
            self.hide(part)
        else:
            self.incomplete.append(f"GitHub failed to give {part}")

    def hide(self, part: str) -> None:
        self.hidden.append(f"This token may not read {part}. {A_FULLER_LOGIN} more.")


def snapshot(reading: Reading) -> Snapshot:
    pull = reading.pull
    head, title, branch, base = pull.head_ref_oid, pull.title, pull.head_ref_name, pull.base_ref_name
    if pull.state in _ENDED:
        return Snapshot(state=_ENDED[pull.state], head=head, title=title, branch=branch, base=base)

    required, approvals_needed = _demands(pull.base_ref or Ref())
    checks, unreported = _checks(reading, required)
    reviews = present(pull.latest_opinionated_reviews)
    requests = tuple(
        ChangeRequest(review.login, review.id, url=review.url, outsider=_is_outsider(review, reading.private))
        for review in sorted(reviews, key=lambda review: review.id)
        if review.state == "CHANGES_REQUESTED"
    )
    if pull.review_decision == "CHANGES_REQUESTED" and not requests and not reading.hidden:
        reading.incomplete.append("GitHub says that changes are requested, and lists no such review")
    # Where only a ruleset asks for approval, reviewDecision can be null.
    # Anyone may approve, but the rule counts only those who can push.
    too_few = sum(r.state == "APPROVED" and r.author_can_push_to_repository for r in reviews) < approvals_needed
    ejected_at, ejected_why = _ejection(reading)
    return Snapshot(
        state="open",
        head=head,
        title=title,
        branch=branch,
        base=base,
        draft=pull.is_draft,
        mergeable=_mergeable(pull),
        behind=pull.merge_state_status == "BEHIND",
        ejected_at=ejected_at,
        ejected_why=ejected_why,
        checks=checks,
        unreported=unreported,
        change_requests=requests,
        approval_missing=pull.review_decision == "REVIEW_REQUIRED"
        or (too_few and pull.merge_state_status == "BLOCKED"),
        requirements="met" if pull.merge_queue_entry else _REQUIREMENTS.get(pull.merge_state_status, "silent"),
        incomplete=tuple(sorted({*reading.incomplete, *_doubts(pull, reviews)})),
        hidden=tuple(sorted(set(reading.hidden))),
        blocks=("The repository is archived",) if pull.repository and pull.repository.is_archived else (),
    )


def sent_comments(thread: ReviewThread) -> list[Remark]:
    """GitHub shows people the comments of their own unsent review."""
    return [comment for comment in present(thread.comments) if comment.state != "PENDING"]


def open_threads(threads: Iterable[ReviewThread], private: bool) -> tuple[Thread, ...]:
    found = []
    for thread in threads:
        if not whole(thread.comments):
            found.append(Thread(thread.id, (), thread.path))
        elif sent := sent_comments(thread):
            comments = tuple(_comment(comment, private) for comment in sent)
            found.append(Thread(thread.id, comments, thread.path, thread.line or thread.original_line, sent[0].url))
    return tuple(found)


def _comment(comment: Remark, private: bool) -> Comment:
    try:
        created_at = datetime.fromisoformat(comment.created_at).timestamp()
    except ValueError:
        created_at = 0
    own, marked = comment.viewer_did_author, AGENT_MARKER in comment.body
    return Comment(comment.id, comment.login, created_at, own, marked, comment.by_bot, _is_outsider(comment, private))


def _is_outsider(remark: Remark, private: bool) -> bool:
    """A bot has no association, but someone installed it."""
    trusted = private or remark.viewer_did_author or remark.by_bot or remark.author_can_push_to_repository
    return not trusted and remark.author_association not in _INSIDERS


def _demands(base: Ref) -> tuple[list[RequiredCheck], int]:
    """The checks and the number of approvals that are required. Neither source of rules includes the other."""
    classic = base.ref_update_rule.required_status_check_contexts if base.ref_update_rule else None
    rules = [rule.parameters for rule in present(base.rules) if rule.parameters]
    required = [RequiredCheck(name) for name in classic or () if name]
    required += [check for rule in rules for check in rule.required_status_checks]
    return required, max((rule.required_approving_review_count for rule in rules), default=0)


def _checks(reading: Reading, required: Sequence[RequiredCheck]) -> tuple[tuple[Check, ...], tuple[str, ...]]:
    if not (runs := reading.runs):
        return (), ()
    checks, unreported = current_checks(runs.contexts, runs.suites, required)
    if (state := runs.summary) is not None and all(check.state != "running" for check in checks):
        clean = reading.pull.merge_state_status in ("CLEAN", "HAS_HOOKS")
        if state in ("PENDING", "EXPECTED"):
            reading.incomplete.append("A check that this token may not read is still running")
        elif not clean and (state != "SUCCESS" or unreported):
            reading.hide("the checks of apps other than GitHub Actions")
    return checks, unreported


def _mergeable(pull: Pull) -> Literal["yes", "conflict", "unknown"]:
    if pull.mergeable == "CONFLICTING":
        return "conflict"
    # The two fields are computed apart, and DIRTY alone has been seen to pass.
    return "yes" if pull.mergeable == "MERGEABLE" and pull.merge_state_status not in ("UNKNOWN", "DIRTY") else "unknown"


def _ejection(reading: Reading) -> tuple[str, str]:
    """The timeline's last item is a removal only if nothing was queued or pushed after it."""
    event = next(iter(present(reading.pull.timeline_items)), None)
    if not event or event.kind != "RemovedFromMergeQueueEvent" or reading.pull.merge_queue_entry:
        return "", ""
    why = (event.reason or "").lower()
    # A commit made before the removal and pushed after it is listed before it; its suites date the push.
    pushed_at = min((suite.created_at for suite in reading.runs.suites), default="") if reading.runs else ""
    if why in _LEFT_QUEUE_WELL or pushed_at > event.created_at:
        return "", ""
    return event.created_at, why.replace("_", " ")


def _doubts(pull: Pull, reviews: Sequence[Remark]) -> Iterable[str]:
    known = {
        "state": pull.state == "OPEN",
        "merge state": pull.merge_state_status in _REQUIREMENTS,
        "review decision": pull.review_decision in (None, "APPROVED", "CHANGES_REQUESTED", "REVIEW_REQUIRED"),
        "review state": all(review.state in _REVIEW_STATES for review in reviews),
    }
    yield from (f"GitHub gave a {what} that we do not know" for what, sure in known.items() if not sure)
    if pull.merge_queue_entry and pull.merge_queue_entry.state == "UNMERGEABLE":
        yield "The merge queue cannot merge it, and has not yet removed it"
