"""What the chat channels must not forget: what is still to send, what has come in, and how far they have read."""

import msgspec
from peewee import AutoField, BooleanField, FloatField, IntegerField, TextField

from kiro.store.base import Model


class Button(msgspec.Struct, frozen=True):
    label: str
    action: str  # "approval:ID:DECISION" or "automation:ID:ACTION"


class Outgoing(Model):
    """A message for a chat service. The row is deleted once all its parts are sent."""

    id = AutoField()
    channel = TextField()
    address = TextField()
    conversation_id = IntegerField(null=True)
    mirrored = BooleanField(default=False)  # a copy for the owner, sent away from the conversation's own thread
    kind = TextField()  # reply (the agent's Markdown), approval, or a notice's kind (plain text)
    text = TextField()
    buttons_json = TextField(default="[]")
    parts_sent = IntegerField(default=0)
    attempts = IntegerField(default=0)
    retry_at = FloatField(default=0)

    @property
    def buttons(self) -> list[Button]:
        try:
            return msgspec.json.decode(self.buttons_json, type=list[Button])
        except msgspec.DecodeError:
            return []  # the text is still worth sending, and must not block what follows it


class Received(Model):
    key = TextField(primary_key=True)
    at = FloatField()


class Cursor(Model):
    id = AutoField()
    channel = TextField()
    address = TextField()
    position = TextField()


class Stranger(Model):
    """A sender who is not on the allowlist. Only the id is kept, for the set-up page."""

    id = AutoField()
    channel = TextField()
    user_id = TextField()
    at = FloatField()
