"""The wake policy: given a reading or an error, whether to wake, end, call the person or keep quiet."""

from copy import copy
from hashlib import blake2b

import msgspec
from msgspec import Struct

from kiro.rules.budgets import Usage, spent
from kiro.rules.deadlines import HOLD_SECS
from kiro.rules.memory import MonitorMemory
from kiro.rules.snapshot import Snapshot
from kiro.rules.specs import MonitorSpec
from kiro.rules.text import duration, one_line
from kiro.rules.verdict import History, Reason, Verdict, checks_running, classify

MAX_BEHIND_WAKES = 2
STALL_SECS = 1800
FORGE_LAG_SECS = 10  # for this long after a turn, the forge may not show what the agent pushed
PUSH_LAG_SECS = 4  # and for this long, that is likely enough to put off a wake for the head that it shows
_OVERTIME_SECS = 120
_EAGER_SECS = 120  # early looks go on for this long after a push or a turn
_EAGER_PENDING_SECS = 600  # and for this long while it is pending with no check running


class Situation(Struct, frozen=True, kw_only=True):
    spec: MonitorSpec
    memory: MonitorMemory
    at: float  # when the probe began
    ends_at: float
    settle_secs: int
    usage: Usage = Usage()
    past: History = History()
    in_turn: bool = False


class Need(Struct, frozen=True):
    """Something that the owner can do. One notice is sent for each key."""

    key: str
    text: str
    retry: bool = False  # whether another wake might help


class Decision(Struct, kw_only=True):
    memory: MonitorMemory  # its `news` holds the keys to wake for
    verdict: Verdict | None = None  # None after an error: the last one stays on show
    ending: str = ""
    note: str = ""  # detail for the ending
    ends_at: float | None = None  # a later end, when overtime begins
    need: Need | None = None
    keep_need: bool = False  # this probe cannot tell whether the present need has passed
    tell: tuple[Need, ...] = ()  # one-time notices that do not flag the monitor
    eager: bool = False  # worth an early look
    why: str = ""  # why it did or did not wake, for the timeline


def on_reading(case: Situation, snapshot: Snapshot) -> Decision:
    memory = _remember(case, snapshot)
    past = History(case.past.told, case.past.wakes, {who: changes for who, (_, changes) in memory.votes.items()})
    verdict = _settle(case, memory, classify(snapshot, case.spec.objective, case.spec.ignore_checks, past))
    decision = Decision(memory=memory, verdict=verdict, eager=_eager(case, memory, verdict))
    out_of_time = case.at >= case.ends_at or memory.overtime

    if verdict.status in ("ready", "blocked") and (out_of_time or not case.in_turn):
        decision.ending = verdict.reasons[0].code
    elif out_of_time:
        if case.in_turn or not verdict.has("settling") or not _grant_overtime(case, decision):
            decision.ending, decision.note = "runtime", _last_seen(verdict)
    elif case.in_turn:
        news = any(memory.retry or problem.key not in past.told for problem in verdict.problems)
        memory.withheld = news or verdict.status in ("ready", "blocked") or verdict.has("settling")
        decision.keep_need, decision.why = True, "No wake: a turn is running."
    else:
        memory.withheld = False
        _act(case, snapshot, verdict, decision)
        memory.asked = memory.lost = False
    return decision


def on_error(case: Situation, kind: str, message: str) -> Decision:
    memory = copy(case.memory)
    memory.green_since, memory.news = None, ()
    decision = Decision(memory=memory, keep_need=True, why="No wake for a forge's error.")
    if kind == "transient" and (memory.error_at is None or not 0 <= case.at - memory.error_at < case.spec.interval):
        memory.errors, memory.error_at = memory.errors + 1, case.at
    if kind == "offline":
        decision.tell = (Need("offline", f"{message} Still trying; nothing is counted against the monitor."),)

    ending = ""
    if kind in ("not_found", "authentication", "permission"):
        ending = kind
    elif memory.errors >= case.spec.max_provider_errors:
        ending = "provider_errors"
    if case.at >= case.ends_at or memory.overtime:
        if kind not in ("transient", "offline") or not _grant_overtime(case, decision):
            decision.ending = ending or "runtime"
    elif case.in_turn:
        memory.withheld |= bool(ending)
    else:
        decision.ending = ending
    decision.note = message
    return decision


def standing(memory: MonitorMemory, text: str) -> Need:
    """The need after a wake that did not clear its problems. However it went wrong, one wake makes one notice."""
    return Need(f"standing:{memory.wakes}", text, retry=True)


def _grant_overtime(case: Situation, decision: Decision) -> bool:
    """After sleep, one probe cannot tell: green has yet to settle, and the network may not be back.

    So a runtime that ran out unobserved gets a little longer, once, in which nothing wakes.
    """
    if decision.memory.overtime:
        return case.at < case.ends_at
    if case.at >= case.ends_at + _OVERTIME_SECS:
        decision.memory.overtime, decision.ends_at = True, case.at + case.settle_secs + _OVERTIME_SECS
    return decision.memory.overtime


def _remember(case: Situation, snapshot: Snapshot) -> MonitorMemory:
    memory = copy(case.memory)
    memory.errors, memory.error_at, memory.news, memory.read_at = 0, None, (), case.at
    if "offline" in memory.noticed:
        memory.noticed = tuple(key for key in memory.noticed if key != "offline")
    digest = blake2b(msgspec.json.encode(snapshot), digest_size=8).hexdigest()
    if digest == memory.digest:
        return memory
    memory.digest, memory.changed_at = digest, case.at
    if snapshot.head != memory.head:
        memory.pushed_at = case.at if memory.head else 0
        memory.head, memory.green_since, memory.held_since = snapshot.head, None, None

    # A reading with gaps cannot show that a vote was withdrawn; counting it so would wake twice for one review.
    votes = {} if snapshot.incomplete else dict.fromkeys(memory.votes, "")
    votes |= {request.reviewer: request.vote or "changes" for request in snapshot.change_requests if not request.id}
    memory.votes = dict(memory.votes)
    for who, vote in votes.items():
        last, changes = memory.votes.get(who, ("", 0))
        memory.votes[who] = vote, changes + (vote != last)
    return memory


def _settle(case: Situation, memory: MonitorMemory, verdict: Verdict) -> Verdict:
    """Ready takes two agreeing readings of one head, some time apart, with nothing else between them."""
    if verdict.status != "ready" or verdict.has("merged"):
        memory.green_since = None
        return verdict
    if case.in_turn:
        memory.green_since = None
    elif memory.green_since is None or memory.green_since > case.at:
        memory.green_since = case.at
    elif case.at >= memory.green_since + case.settle_secs:
        return verdict
    return Verdict("pending", (Reason("pending", "settling", "Green; settling, in case a check registers late"),))


def _eager(case: Situation, memory: MonitorMemory, verdict: Verdict) -> bool:
    return (
        verdict.has("running")
        or case.at - max(memory.pushed_at, memory.turn_ended_at) < _EAGER_SECS
        or (verdict.has("unreported", "mergeability") and case.at - memory.changed_at < _EAGER_PENDING_SECS)
    )


def _act(case: Situation, snapshot: Snapshot, verdict: Verdict, decision: Decision) -> None:
    memory, told = decision.memory, case.past.told
    problems = verdict.problems
    new = [problem for problem in problems if memory.retry or problem.key not in told]
    memory.retry &= bool(problems)
    caught_up = memory.asked or memory.lost or not 0 <= case.at - memory.turn_ended_at < _lag(case.spec)
    if problems and checks_running(snapshot) and all(told.get(p.key, snapshot.head) != snapshot.head for p in problems):
        caught_up = False  # the agent has pushed for these; see its checks through before judging
    decision.tell = tuple(
        Need(f"outsider:{reason.url or reason.text}", f"{reason.text}. Strangers do not start turns. {reason.url}")
        for reason in verdict.reasons
        if reason.code == "outsider"
    )

    if memory.lost and problems and all(told.get(problem.key) == snapshot.head for problem in problems):
        decision.ending, decision.note = "completion_evidence_missing", _last_seen(verdict)
    elif new and not memory.asked and 0 < memory.unsure_until - case.at <= PUSH_LAG_SECS:
        memory.withheld = True
        decision.keep_need, decision.why = True, "No wake yet: the forge may not show the agent's push."
    elif (budget := spent(case.spec, case.usage)) and verdict.status != "pending" and (new or caught_up):
        decision.ending, decision.note = budget, _last_seen(verdict)
    elif news := _due_now(case, memory, snapshot, new):
        memory.news = tuple(problem.key for problem in news)
        decision.keep_need, decision.why = True, "New work: waking the agent."
    elif (
        checks_running(snapshot) and (new or (problems and not caught_up)) and (stall := _stall(case, memory, verdict))
    ):
        decision.need, decision.why = stall, "No wake: its checks have not finished."
    elif new and checks_running(snapshot):
        decision.keep_need, decision.why = True, "No wake yet: waiting for the running checks to finish."
    elif problems and not caught_up:
        decision.keep_need, decision.why = True, "No wake: the agent has been told of this."
    elif new:
        text = f"It has fallen behind its base again, after {MAX_BEHIND_WAKES} wakes for that."
        decision.need, decision.why = Need("behind", text, retry=True), f"No wake. {text}"
    elif problems:
        decision.need = standing(memory, f"The same problems stand after the agent's turn: {_list(problems)}.")
        decision.why = "No wake: the agent has been told of this."
    else:
        decision.need, decision.why = _held_up(case, memory, verdict), "No wake: nothing for the agent to do."


def _due_now(case: Situation, memory: MonitorMemory, snapshot: Snapshot, new: list[Reason]) -> list[Reason]:
    """Those of the new problems to wake for now. Held failures ride along with any wake that goes anyway."""
    if memory.retry:
        return new
    told, running = case.past.told, checks_running(snapshot)
    if running or sum(key.startswith("behind:") for key in told) >= MAX_BEHIND_WAKES:
        new = [problem for problem in new if problem.code != "behind"]
    only_checks = bool(new) and all(problem.code == "check" for problem in new)
    if not (only_checks and running and any(key.startswith(f"check:{snapshot.head}:") for key in told)):
        memory.held_since = None
        return new
    if memory.held_since is None or memory.held_since > case.at:
        memory.held_since = case.at
    return new if case.at >= memory.held_since + HOLD_SECS else []


def _held_up(case: Situation, memory: MonitorMemory, verdict: Verdict) -> Need | None:
    if verdict.status == "pending" and not verdict.has("settling"):
        return _stall(case, memory, verdict)
    if verdict.status == "waiting":
        for reason in verdict.reasons:
            if reason.code == "draft":
                return Need("draft", "It is a draft. Mark it ready for review when it is.")
            if reason.code == "hidden":
                return Need(f"hidden:{reason.text}", reason.text)
    return None


def _stall(case: Situation, memory: MonitorMemory, verdict: Verdict) -> Need | None:
    if case.at - memory.changed_at < STALL_SECS:
        return None
    text = f"Nothing has changed in {duration(STALL_SECS)}: {_list(verdict.reasons)}."
    return Need(f"stalled:{memory.changed_at}", text, retry=bool(verdict.problems))


def _lag(spec: MonitorSpec) -> int:
    return min(FORGE_LAG_SECS, spec.interval)


def _last_seen(verdict: Verdict) -> str:
    return f"Last seen: {_list(verdict.reasons)}."


def _list(reasons: list[Reason] | tuple[Reason, ...]) -> str:
    return one_line("; ".join(reason.text.rstrip(".") for reason in reasons), 400)
