"""A person's message, from any channel: a command that needs no model, or a turn."""

import re

from kiro.arguments import MessageArguments, WatchArguments, parse
from kiro.automations import drafts
from kiro.automations.arming import Arming, latest_of
from kiro.automations.controls import Controls
from kiro.automations.views import summary
from kiro.clock import Clock
from kiro.conversations.operations import Conversations
from kiro.conversations.transcript import Transcript
from kiro.errors import Invalid, Refused
from kiro.forges.registry import parse_target
from kiro.settings import Settings
from kiro.store.database import db

_COMMAND = re.compile(r"[/!](watch|status|stop)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)


def command_in(text: str) -> tuple[str, str] | None:
    """The command's name and the rest of the message, if it is one."""
    found = _COMMAND.fullmatch(text.strip())
    return (found[1].lower(), found[2] or "") if found else None


class Chat:
    def __init__(
        self,
        settings: Settings,
        clock: Clock,
        transcript: Transcript,
        conversations: Conversations,
        arming: Arming,
        controls: Controls,
    ) -> None:
        self._settings, self._clock, self._transcript = settings, clock, transcript
        self._conversations, self._arming, self._controls = conversations, arming, controls

    def receive(self, conversation_id: int, text: str) -> None:
        """Store the message and act on it, in one write. A command's refusal is its answer, not an error."""
        text = parse(MessageArguments, {"text": text}).text
        command = command_in(text)
        with db.write():
            self._conversations.say(conversation_id, text, to_agent=command is None)
            if command:
                try:
                    self._run(conversation_id, *command)
                except (Invalid, Refused) as error:
                    self._transcript.notify(conversation_id, error.message, "error")

    def _run(self, conversation_id: int, name: str, rest: str) -> None:
        if name == "stop":
            if "://" in rest and parse_target(rest, self._settings).url != latest_of(conversation_id).target:
                raise Refused(
                    "other_target", "This conversation does not watch that pull request. Nothing was stopped."
                )
            self._controls.stop(conversation_id)
        elif name == "status":
            text = summary(latest_of(conversation_id), self._clock.now())
            self._transcript.notify(conversation_id, text)
        elif not rest:
            raise Invalid("Give the pull request's address, as in: /watch https://github.com/OWNER/REPO/pull/123")
        else:
            given = parse(WatchArguments, {"target": rest})
            self._arming.arm(conversation_id, drafts.monitor_spec(given, self._settings))
