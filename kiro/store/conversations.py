"""Conversations, and what is said, run and approved in them."""

from peewee import AutoField, BooleanField, FloatField, IntegerField, TextField

from kiro.errors import NotFound
from kiro.store.base import Model

CHAT_CHANNELS = ("slack", "discord", "webex")
ONE_OFF_CHANNELS = ("schedule", "webhook", "subagent")


class Conversation(Model):
    id = AutoField()
    title = TextField(default="")
    channel = TextField()  # dashboard, or one of CHAT_CHANNELS or ONE_OFF_CHANNELS
    address = TextField(null=True)  # the thread, DM or space, in its channel's own terms
    folder = TextField()
    folder_kind = TextField()  # given, worktree or empty
    clone = TextField(default="")  # for a worktree: the clone that it belongs to
    worktree = TextField(default="")  # and its root, which `folder` is or lies in
    agent = TextField(default="")  # a preset's name; empty follows the settings
    policy = TextField(default="ask")
    session_id = TextField(null=True)
    session_agent = TextField(default="")  # the preset that `session_id` belongs to
    unseen_ending = IntegerField(null=True)  # an automation whose ending the person has not looked at
    created_at = FloatField()
    active_at = FloatField()
    closed_at = FloatField(null=True)

    @classmethod
    def open_at(cls, channel: str, address: str) -> "Conversation | None":
        return cls.first("channel = ? AND address = ? AND closed_at IS NULL", channel, address)

    @classmethod
    def fetch(cls, conversation_id: int) -> "Conversation":
        if found := cls.first("id = ?", conversation_id):
            return found
        raise NotFound(f"There is no conversation {conversation_id}.")


class Turn(Model):
    """Queued, sent (committed before the prompt is written), then finished. A wake is never queued."""

    id = AutoField()
    conversation_id = IntegerField()
    automation_id = IntegerField(null=True)  # set for a wake
    state = TextField()
    prompt = TextField(default="")
    # completed, cancelled, failed, timed_out, unapproved, lost (to a crash or shutdown), or undelivered (uncharged)
    result = TextField(null=True)
    error = TextField(default="")
    tokens = IntegerField(null=True)
    cached_tokens = IntegerField(default=0)
    sent_at = FloatField(null=True)
    finished_at = FloatField(null=True)

    @classmethod
    def running(cls, conversation_id: int) -> "Turn | None":
        return cls.first("conversation_id = ? AND state = 'sent'", conversation_id)

    @classmethod
    def next_queued(cls, conversation_id: int) -> "Turn | None":
        return cls.first("conversation_id = ? AND state = 'queued' ORDER BY id", conversation_id)


class Message(Model):
    id = AutoField()
    conversation_id = IntegerField()
    turn_id = IntegerField(null=True)
    automation_id = IntegerField(null=True)
    revision = IntegerField()  # rises within the conversation whenever a message is added or changed
    role = TextField()  # user, agent, wake, notice or tool
    kind = TextField(default="")  # a notice's: info, error, needs_you, ended or local. A tool call's: its status
    quiet = BooleanField(default=False)  # part of a cycle that had nothing to say
    at = FloatField()
    text = TextField()
    detail = TextField(default="")  # a tool call's input and output


class Approval(Model):
    id = AutoField()
    conversation_id = IntegerField()
    turn_id = IntegerField()
    state = TextField(default="open")  # then allow_once, allow_always, reject, expired or void
    kind = TextField()
    title = TextField()
    rule_key = TextField(default="")  # empty when "always" is not on offer
    rule_text = TextField(default="")
    asked_at = FloatField()
    input = TextField()


class AllowRule(Model):
    id = AutoField()
    conversation_id = IntegerField()
    key = TextField()
    text = TextField()
    example = TextField()  # the request that made it


class Clone(Model):
    remote = TextField(primary_key=True)  # "host/project", in lower case
    path = TextField()


class Schedule(Model):
    id = AutoField()
    name = TextField()
    cron = TextField()
    timezone = TextField()
    prompt = TextField()
    folder = TextField(default="")
    agent = TextField(default="")
    policy = TextField(default="ask")
    next_at = FloatField(null=True)  # None while paused
    last_conversation_id = IntegerField(null=True)
    error = TextField(default="")  # why the last run did not start
