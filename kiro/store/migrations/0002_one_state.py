"""A record's settings, memory and flags become one state, and all loops share one timer.

It imports nothing of ours, since it must give the same result whatever the code becomes.
"""

import json
from contextlib import suppress
from typing import Any

TABLE = """
CREATE TABLE automation_2 (
  id INTEGER PRIMARY KEY AUTOINCREMENT, conversation_id INTEGER NOT NULL REFERENCES conversation,
  kind TEXT NOT NULL, arming_turn_id INTEGER, created_at REAL NOT NULL, generation INTEGER NOT NULL,
  due_at REAL, wake_due INTEGER NOT NULL, outcome TEXT, reason TEXT, note TEXT NOT NULL, ended_at REAL,
  state TEXT NOT NULL CHECK (state IN ('pending', 'active', 'paused', 'ended')), label TEXT NOT NULL, ends_at REAL,
  error TEXT NOT NULL, need TEXT NOT NULL, lane TEXT, baseline INTEGER NOT NULL, target TEXT COLLATE NOCASE,
  project TEXT COLLATE NOCASE, number INTEGER, title TEXT NOT NULL, head TEXT NOT NULL, status TEXT,
  probes INTEGER NOT NULL, early INTEGER NOT NULL, urgent INTEGER NOT NULL, interval_secs INTEGER,
  state_json TEXT NOT NULL,
  CHECK (lane IS NULL OR coalesce(interval_secs, 0) > 0),
  CHECK (coalesce(due_at, 0) < 1e11 AND coalesce(ends_at, 0) < 1e11),
  CHECK (state != 'active' OR due_at IS NOT NULL),
  CHECK ((state = 'ended') = (outcome IS NOT NULL AND reason IS NOT NULL))) STRICT
"""
COPY = """
INSERT INTO automation_2 SELECT id, conversation_id, kind, arming_turn_id, created_at, generation,
  due_at, wake_due, outcome, reason, note, ended_at, state, label, ends_at, error, need, lane, baseline, target,
  project, number, title, head, status, probes, early, hurry, iif(lane IS NULL, NULL, gap), ?
FROM automation WHERE id = ?
"""
Row = dict[str, Any]


def up(migrator: Any, db: Any) -> None:
    db.execute_sql(TABLE)
    cursor = db.execute_sql("SELECT * FROM automation")
    names = [column[0] for column in cursor.description]
    for values in cursor.fetchall():
        row = dict(zip(names, values, strict=True))
        db.execute_sql(COPY, (json.dumps(_state(row), separators=(",", ":")), row["id"]))

    indexes_and_triggers = "SELECT sql FROM sqlite_master WHERE tbl_name = 'automation' AND type != 'table'"
    kept = [sql for (sql,) in db.execute_sql(indexes_and_triggers)]
    for statement in (
        "DROP TABLE automation",
        "ALTER TABLE automation_2 RENAME TO automation",
        *kept,
        "INSERT INTO timer (subject, due_at) SELECT 'loops', due_at FROM timer WHERE subject GLOB 'loop *' "
        "ORDER BY due_at LIMIT 1",
        "DELETE FROM timer WHERE subject GLOB 'loop *'",
    ):
        db.execute_sql(statement)


def _state(row: Row) -> Row:
    spec = None
    try:
        spec = json.loads(row["spec_json"])
        memory = json.loads(row["memory_json"])
        return {
            "type": row["kind"],
            "spec": spec,
            **_pick(row, "label", "state", "started_at", "paused_at", "ends_at", "next_at", "error"),
            "failed_wakes": memory.get("failures", 0),
            "undelivered_wakes": memory.get("undelivered", 0),
            "need": _need(row, memory),
            **(_loop(row, memory) if row["kind"] == "loop" else _monitor(row, memory, spec["interval_secs"] or 300)),
        }
    except (ValueError, TypeError, AttributeError, KeyError):
        return {"type": "damaged", "spec": spec, "was": row}  # it could not be read before either; nothing is dropped


def _need(row: Row, memory: Row) -> Row | None:
    """Format 1 did not keep a need's key. Only a wake's matters, as it keeps the need's wording from being replaced."""
    key = f"standing:{memory.get('wakes', 0)}" if row["can_retry"] else ""
    return {"key": key, "text": row["need"], "retry": bool(row["can_retry"])} if row["need"] else None


def _loop(row: Row, memory: Row) -> Row:
    return {
        **_pick(memory, "anchor", "passed", "gate_skips"),
        "gate_digest": "" if memory.get("asked") else memory.get("gate_digest", ""),
        "wake": {"type": "Due" if row["wake_due"] else "Idle"},
    }


def _monitor(row: Row, memory: Row, interval: int) -> Row:
    turn_ended_at, tally = memory.get("turn_ended_at", 0), {}
    with suppress(ValueError, TypeError):  # it is only shown, so a monitor ran on with this damaged
        tally = {str(state): int(number) for state, number in dict(json.loads(row["tally_json"])).items()}
    return {
        **_pick(row, "lane", "baseline", "probes", "title", "head"),
        **_pick(memory, "overtime", "votes", "digest", "read_at", "changed_at", "green_since", "stretched_to"),
        "wake": _wake(row, memory),
        "wake_count": memory.get("wakes", 0),
        "webhook_probe_at": row["cued_at"],
        "notified": memory.get("noticed", []),
        "verdict": row["status"] and {"status": row["status"], "reasons": json.loads(row["reasons_json"])},
        "tally": tally,
        "forge_errors": memory.get("errors", 0),
        "error_counted_at": memory.get("error_at"),
        "no_wake_until": 0 if memory.get("asked") else memory.get("unsure_until", 0),
        "no_alarm_until": 0 if memory.get("asked") or memory.get("lost") else turn_ended_at + min(10, interval),
        "active_at": max(memory.get("pushed_at", 0), turn_ended_at),
        "early": bool(row["early"]),
        "urgent": bool(row["hurry"]),
    }


def _wake(row: Row, memory: Row) -> Row:
    waiting: Row = {"type": "Deferred" if memory.get("withheld") or row["wake_due"] else "Idle"}
    if memory.get("retry"):
        waiting = {"type": "Retrying"}
    elif memory.get("held_since") is not None:
        waiting = {"type": "Held", "since": memory["held_since"]}
    if row["wake_due"]:
        return {"type": "Due", "keys": memory.get("news", []), "fallback": waiting}
    return {"type": "Lost"} if memory.get("lost") else waiting


def _pick(source: Row, *names: str) -> Row:
    return {name: source[name] for name in names if name in source}
