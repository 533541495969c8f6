"""The first format. Times are seconds since the epoch."""

from typing import Any

SCHEMA = """
CREATE TABLE conversation (
  id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL, channel TEXT NOT NULL, address TEXT,
  folder TEXT NOT NULL, folder_kind TEXT NOT NULL, clone TEXT NOT NULL, worktree TEXT NOT NULL,
  agent TEXT NOT NULL, policy TEXT NOT NULL, session_id TEXT, session_agent TEXT NOT NULL,
  unseen_ending INTEGER, created_at REAL NOT NULL, active_at REAL NOT NULL, closed_at REAL) STRICT;

CREATE UNIQUE INDEX conversation_address ON conversation (channel, address)
  WHERE address IS NOT NULL AND closed_at IS NULL;

CREATE INDEX conversation_recent ON conversation (active_at) WHERE closed_at IS NULL;

CREATE INDEX conversation_unseen ON conversation (unseen_ending) WHERE unseen_ending IS NOT NULL;

CREATE TABLE automation (
  id INTEGER PRIMARY KEY AUTOINCREMENT, conversation_id INTEGER NOT NULL REFERENCES conversation,
  kind TEXT NOT NULL, state TEXT NOT NULL CHECK (state IN ('pending', 'active', 'paused', 'ended')),
  generation INTEGER NOT NULL, baseline INTEGER NOT NULL, label TEXT NOT NULL, title TEXT NOT NULL,
  target TEXT COLLATE NOCASE, lane TEXT, project TEXT COLLATE NOCASE, number INTEGER, head TEXT NOT NULL,
  arming_turn_id INTEGER, created_at REAL NOT NULL, started_at REAL, paused_at REAL, ends_at REAL,
  next_at REAL, due_at REAL, cued_at REAL, gap INTEGER NOT NULL, early INTEGER NOT NULL, hurry INTEGER NOT NULL,
  wake_due INTEGER NOT NULL, probes INTEGER NOT NULL, status TEXT, error TEXT NOT NULL,
  need TEXT NOT NULL, can_retry INTEGER NOT NULL, outcome TEXT, reason TEXT, note TEXT NOT NULL, ended_at REAL,
  spec_json TEXT NOT NULL, memory_json TEXT NOT NULL, tally_json TEXT NOT NULL, reasons_json TEXT NOT NULL,
  CHECK (gap > 0), CHECK (coalesce(next_at, 0) < 1e11 AND coalesce(ends_at, 0) < 1e11),
  CHECK (state != 'active' OR due_at IS NOT NULL),
  CHECK ((state = 'ended') = (outcome IS NOT NULL AND reason IS NOT NULL))) STRICT;

CREATE UNIQUE INDEX automation_live ON automation (conversation_id) WHERE state != 'ended';

CREATE INDEX automation_history ON automation (conversation_id, id);

CREATE INDEX automation_due ON automation (lane, due_at) WHERE state = 'active';

CREATE INDEX automation_waking ON automation (conversation_id) WHERE wake_due;

CREATE INDEX automation_need ON automation (conversation_id) WHERE need != '';

CREATE INDEX automation_pending ON automation (arming_turn_id) WHERE state = 'pending';

CREATE INDEX automation_target ON automation (target) WHERE state != 'ended';

CREATE TRIGGER automation_frozen BEFORE UPDATE ON automation WHEN OLD.state = 'ended'
  BEGIN SELECT RAISE(ABORT, 'an ended record is read-only'); END;

CREATE TRIGGER automation_kept BEFORE DELETE ON automation WHEN OLD.state = 'ended'
  BEGIN SELECT RAISE(ABORT, 'an ended record is read-only'); END;

CREATE TABLE reading (
  automation_id INTEGER PRIMARY KEY REFERENCES automation, snapshot_json TEXT NOT NULL) STRICT;

CREATE TABLE event (
  id INTEGER PRIMARY KEY, automation_id INTEGER NOT NULL REFERENCES automation, at REAL NOT NULL,
  kind TEXT NOT NULL, text TEXT NOT NULL, why TEXT NOT NULL) STRICT;

CREATE INDEX event_timeline ON event (automation_id, id);

CREATE TABLE turn (
  id INTEGER PRIMARY KEY AUTOINCREMENT, conversation_id INTEGER NOT NULL REFERENCES conversation,
  automation_id INTEGER REFERENCES automation, state TEXT NOT NULL, prompt TEXT NOT NULL,
  result TEXT, error TEXT NOT NULL, tokens INTEGER, cached_tokens INTEGER NOT NULL, sent_at REAL,
  finished_at REAL) STRICT;

CREATE UNIQUE INDEX turn_running ON turn (conversation_id) WHERE state = 'sent';

CREATE INDEX turn_queued ON turn (conversation_id, id) WHERE state = 'queued';

CREATE INDEX turn_history ON turn (conversation_id, id);

CREATE INDEX turn_usage ON turn (automation_id, result, tokens, cached_tokens) WHERE automation_id IS NOT NULL;

CREATE TABLE accepted_key (
  id INTEGER PRIMARY KEY, automation_id INTEGER NOT NULL REFERENCES automation, baseline INTEGER NOT NULL,
  key TEXT NOT NULL, head TEXT NOT NULL, turn_id INTEGER REFERENCES turn) STRICT;

CREATE UNIQUE INDEX accepted_once ON accepted_key (automation_id, baseline, key);

CREATE TABLE message (
  id INTEGER PRIMARY KEY AUTOINCREMENT, conversation_id INTEGER NOT NULL REFERENCES conversation,
  turn_id INTEGER REFERENCES turn, automation_id INTEGER REFERENCES automation, revision INTEGER NOT NULL,
  role TEXT NOT NULL, kind TEXT NOT NULL, quiet INTEGER NOT NULL, at REAL NOT NULL, text TEXT NOT NULL,
  detail TEXT NOT NULL) STRICT;

CREATE INDEX message_transcript ON message (conversation_id, id);

CREATE INDEX message_changes ON message (conversation_id, revision);

CREATE INDEX message_quiet ON message (conversation_id, quiet, id, role);

CREATE INDEX message_turn ON message (turn_id) WHERE turn_id IS NOT NULL;

CREATE TABLE approval (
  id INTEGER PRIMARY KEY AUTOINCREMENT, conversation_id INTEGER NOT NULL REFERENCES conversation,
  turn_id INTEGER NOT NULL REFERENCES turn, state TEXT NOT NULL, kind TEXT NOT NULL, title TEXT NOT NULL,
  rule_key TEXT NOT NULL, rule_text TEXT NOT NULL, asked_at REAL NOT NULL, input TEXT NOT NULL) STRICT;

CREATE INDEX approval_open ON approval (conversation_id) WHERE state = 'open';

CREATE TABLE allow_rule (
  id INTEGER PRIMARY KEY AUTOINCREMENT, conversation_id INTEGER NOT NULL REFERENCES conversation,
  key TEXT NOT NULL, text TEXT NOT NULL, example TEXT NOT NULL, UNIQUE (conversation_id, key)) STRICT;

CREATE TABLE clone (remote TEXT PRIMARY KEY, path TEXT NOT NULL) STRICT;

CREATE TABLE timer (id INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT NOT NULL UNIQUE, due_at REAL NOT NULL) STRICT;

CREATE INDEX timer_due ON timer (due_at);

CREATE TABLE schedule (
  id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, cron TEXT NOT NULL, timezone TEXT NOT NULL,
  prompt TEXT NOT NULL, folder TEXT NOT NULL, agent TEXT NOT NULL, policy TEXT NOT NULL, next_at REAL,
  last_conversation_id INTEGER REFERENCES conversation, error TEXT NOT NULL) STRICT;

CREATE TABLE outgoing (
  id INTEGER PRIMARY KEY AUTOINCREMENT, channel TEXT NOT NULL, address TEXT NOT NULL,
  conversation_id INTEGER REFERENCES conversation, mirrored INTEGER NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL,
  buttons_json TEXT NOT NULL, parts_sent INTEGER NOT NULL, attempts INTEGER NOT NULL, retry_at REAL NOT NULL) STRICT;

CREATE INDEX outgoing_order ON outgoing (channel, address, id);

CREATE TABLE received (key TEXT PRIMARY KEY, at REAL NOT NULL) STRICT;

CREATE INDEX received_age ON received (at);

CREATE TABLE cursor (
  id INTEGER PRIMARY KEY, channel TEXT NOT NULL, address TEXT NOT NULL, position TEXT NOT NULL,
  UNIQUE (channel, address)) STRICT;

CREATE TABLE stranger (
  id INTEGER PRIMARY KEY, channel TEXT NOT NULL, user_id TEXT NOT NULL, at REAL NOT NULL, UNIQUE (channel,
  user_id)) STRICT;
"""


def up(migrator: Any, db: Any) -> None:
    for statement in SCHEMA.split("\n\n"):
        db.execute_sql(statement)
