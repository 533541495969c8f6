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
    need: Need | None = None
    keep_need: bool = False  # this probe cannot tell whether the present need has passed
    tell: tuple[Need, ...] = ()  # one-time notices that do not flag the monitor
    eager: bool = False  # worth an early look
    why: str = ""  # why it did or did not wake, for the timeline


def on_reading(now: Situation, snapshot: Snapshot) -> Decision:
    memory = _remember(now, snapshot)
    past = History(now.past.told, now.past.wakes, {who: changes for who, (_, changes) in memory.votes.items()})
    verdict = _settle(now, memory, classify(snapshot, now.spec.objective, now.spec.ignore_checks, past))
    decision = Decision(memory=memory, verdict=verdict, eager=_eager(now, memory, verdict))
    out_of_time = now.at >= now.ends_at

    if verdict.status in ("ready", "blocked") and (out_of_time or not now.in_turn):
        decision.ending = verdict.reasons[0].code
    elif out_of_time:
        decision.ending, decision.note = "runtime", _last_seen(verdict)
    elif now.in_turn:
        news = any(problem.key not in past.told for problem in verdict.problems)
        memory.withheld = news or verdict.status in ("ready", "blocked") or verdict.has("settling")
        decision.keep_need, decision.why = True, "No wake: a turn is running."
    else:
        _act(now, snapshot, verdict, decision)
        memory.asked = memory.withheld = memory.lost = False
    return decision


def on_error(now: Situation, kind: str, message: str) -> Decision:
    memory = copy(now.memory)
    memory.green_since, memory.news = None, ()
    decision = Decision(memory=memory, keep_need=True, why="No wake for a forge's error.")
    if kind == "transient" and (memory.error_at is None or not 0 <= now.at - memory.error_at < now.spec.interval):
        memory.errors, memory.error_at = memory.errors + 1, now.at
    if kind == "offline":
        decision.tell = (Need("offline", f"{message} Still trying; nothing is counted against the monitor."),)

    ending = ""
    if kind in ("not_found", "authentication", "permission"):
        ending = kind
    elif memory.errors >= now.spec.max_provider_errors:
        ending = "provider_errors"
    if now.at >= now.ends_at:
        decision.ending = ending or "runtime"
    elif now.in_turn:
        memory.withheld |= bool(ending)
    else:
        decision.ending = ending
    decision.note = message
    return decision


def standing(memory: MonitorMemory, text: str) -> Need:
    """The need after a wake that did not clear its problems. However it went wrong, one wake makes one notice."""
    return Need(f"standing:{memory.wakes}", text, retry=True)


def _remember(now: Situation, snapshot: Snapshot) -> MonitorMemory:
    memory = copy(now.memory)
    memory.errors, memory.error_at, memory.news, memory.read_at = 0, None, (), now.at
    if "offline" in memory.noticed:
        memory.noticed = tuple(key for key in memory.noticed if key != "offline")
    digest = blake2b(msgspec.json.encode(snapshot), digest_size=8).hexdigest()
    if digest == memory.digest:
        return memory
    memory.digest, memory.changed_at = digest, now.at
    if snapshot.head != memory.head:
        memory.pushed_at = now.at if memory.head else 0
        memory.head, memory.green_since, memory.held_since = snapshot.head, None, None

    # A reading with gaps cannot show that a vote was withdrawn; counting it so would wake twice for one review.
    votes = {} if snapshot.incomplete else dict.fromkeys(memory.votes, "")
    votes |= {request.reviewer: request.vote or "changes" for request in snapshot.change_requests if not request.id}
    memory.votes = dict(memory.votes)
    for who, vote in votes.items():
        last, changes = memory.votes.get(who, ("", 0))
        memory.votes[who] = vote, changes + (vote != last)
    return memory


def _settle(now: Situation, memory: MonitorMemory, verdict: Verdict) -> Verdict:
    """Ready takes two agreeing readings of one head, some time apart, with nothing else between them."""
    if verdict.status != "ready" or verdict.has("merged"):
        memory.green_since = None
        return verdict
    if now.in_turn:
        memory.green_since = None
    elif memory.green_since is None or memory.green_since > now.at:
        memory.green_since = now.at
    elif now.at >= memory.green_since + now.settle_secs:
        return verdict
    return Verdict("pending", (Reason("pending", "settling", "Green; settling, in case a check registers late"),))


def _eager(now: Situation, memory: MonitorMemory, verdict: Verdict) -> bool:
    return (
        verdict.has("running")
        or now.at - max(memory.pushed_at, memory.turn_ended_at) < _EAGER_SECS
        or (verdict.has("unreported", "mergeability") and now.at - memory.changed_at < _EAGER_PENDING_SECS)
    )


def _act(now: Situation, snapshot: Snapshot, verdict: Verdict, decision: Decision) -> None:
    memory, told = decision.memory, now.past.told
    problems = verdict.problems
    new = [problem for problem in problems if memory.retry or problem.key not in told]
    memory.retry &= bool(problems)
    caught_up = memory.asked or memory.lost or not 0 <= now.at - memory.turn_ended_at < _lag(now.spec)
    decision.tell = tuple(
        Need(f"outsider:{reason.url or reason.text}", f"{reason.text}. Strangers do not start turns. {reason.url}")
        for reason in verdict.reasons
        if reason.code == "outsider"
    )

    if memory.lost and problems and all(told.get(problem.key) == snapshot.head for problem in problems):
        decision.ending, decision.note = "completion_evidence_missing", _last_seen(verdict)
    elif (budget := spent(now.spec, now.usage)) and verdict.status != "pending" and (new or caught_up):
        decision.ending, decision.note = budget, _last_seen(verdict)
    elif news := _due_now(now, memory, snapshot, new):
        memory.news = tuple(problem.key for problem in news)
        decision.keep_need, decision.why = True, "New work: waking the agent."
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
        decision.need, decision.why = _held_up(now, memory, verdict), "No wake: nothing for the agent to do."


def _due_now(now: Situation, memory: MonitorMemory, snapshot: Snapshot, new: list[Reason]) -> list[Reason]:
    """Those of the new problems to wake for now. Held failures ride along with any wake that goes anyway."""
    if memory.retry:
        return new
    told, running = now.past.told, checks_running(snapshot)
    if running or sum(key.startswith("behind:") for key in told) >= MAX_BEHIND_WAKES:
        new = [problem for problem in new if problem.code != "behind"]
    only_checks = bool(new) and all(problem.code == "check" for problem in new)
    if not (only_checks and running and any(key.startswith(f"check:{snapshot.head}:") for key in told)):
        memory.held_since = None
        return new
    if memory.held_since is None or memory.held_since > now.at:
        memory.held_since = now.at
    return new if now.at >= memory.held_since + HOLD_SECS else []


def _held_up(now: Situation, memory: MonitorMemory, verdict: Verdict) -> Need | None:
    if verdict.status == "pending" and not verdict.has("settling") and now.at - memory.changed_at >= STALL_SECS:
        text = f"Nothing has changed in {duration(STALL_SECS)}: {_list(verdict.reasons)}."
        return Need(f"stalled:{memory.changed_at}", text)
    if verdict.status == "waiting":
        for reason in verdict.reasons:
            if reason.code == "draft":
                return Need("draft", "It is a draft. Mark it ready for review when it is.")
            if reason.code == "hidden":
                return Need(f"hidden:{reason.text}", reason.text)
    return None


def _lag(spec: MonitorSpec) -> int:
    return min(FORGE_LAG_SECS, spec.interval)


def _last_seen(verdict: Verdict) -> str:
    return f"Last seen: {_list(verdict.reasons)}."


def _list(reasons: list[Reason] | tuple[Reason, ...]) -> str:
    return one_line("; ".join(reason.text.rstrip(".") for reason in reasons), 400)
