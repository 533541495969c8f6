"""The stretch of a conversation that a page shows. A run of quiet cycles is one fold, however long it is."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from kiro.store.messages import END, Message, quiet_cycles, revision_of, spoken_around

PAGE = 24
_MOST_REVISIONS = 200  # in one refresh


class Fold(NamedTuple):
    """The quiet messages between two others. It is named for the one before it, which stays put as it grows."""

    after: int
    before: int
    cycles: int
    last_at: float


@dataclass
class Stretch:
    items: list[Message | Fold]
    first: int = 0  # where it starts, if there is more before it


def ending_at(conversation_id: int, before: int = END) -> Stretch:
    messages, first = _last(conversation_id, False, 0, before)
    items: list[Message | Fold] = list(messages)
    edges = [*([] if first else [0]), *(message.id for message in messages), before]
    for after, until in pairwise(edges):
        if until - after > 1 and (fold := _fold(conversation_id, after, until)):
            items.append(fold)
    return Stretch(sorted(items, key=lambda item: item.after + 0.5 if isinstance(item, Fold) else item.id), first)


def inside_fold(conversation_id: int, after: int, before: int) -> Stretch:
    messages, first = _last(conversation_id, True, after, before)
    return Stretch(list(messages), first)


def changes(conversation_id: int, since: int, first: int) -> tuple[list[Message | Fold], list[int], int]:
    """What to draw and what to take away after revision `since`, and the revision which that reaches."""
    revision = min(revision_of(conversation_id), since + _MOST_REVISIONS)
    changed = Message.changed(conversation_id, since, revision, first)
    items: list[Message | Fold] = [message for message in changed if not message.quiet]
    folded, covered = [message.id for message in changed if message.quiet], 0
    for message_id in folded:
        if message_id > covered:
            after, covered = spoken_around(conversation_id, message_id)
            items += filter(None, [_fold(conversation_id, after, covered)])
    return items, folded, revision


def _last(conversation_id: int, quiet: bool, after: int, before: int) -> tuple[list[Message], int]:
    found = Message.between(conversation_id, quiet, after, before, PAGE + 1)
    return found[:PAGE][::-1], found[PAGE - 1].id if len(found) > PAGE else 0


def _fold(conversation_id: int, after: int, before: int) -> Fold | None:
    found = quiet_cycles(conversation_id, after, before)
    return Fold(after, before, *found) if found else None
