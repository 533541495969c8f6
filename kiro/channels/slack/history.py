"""Reading what was said in a thread or DM while we were not listening."""

from collections.abc import Iterator
from decimal import Decimal

import msgspec

from kiro.channels.slack.api import Api
from kiro.channels.slack.payloads import Said, place_of

_PAGE = 200
_MAX_PAGES = 10


def said_after(api: Api, address: str, after: Decimal) -> list[Said]:
    """Oldest first."""
    channel, thread = place_of(address)
    found = _thread(api, channel, thread, after) if thread else _dm(api, channel, after)
    new = {Decimal(said.ts): msgspec.structs.replace(said, channel=channel) for said in found}
    return [new[at] for at in sorted(new) if at > after]


def _thread(api: Api, channel: str, thread: str, after: Decimal) -> Iterator[Said]:
    for page in _pages(api, "conversations.replies", channel=channel, ts=thread, oldest=f"{after:.6f}"):
        yield from page


def _dm(api: Api, channel: str, after: Decimal) -> Iterator[Said]:
    """History leaves out replies. It is read without `oldest`, so that an older message shows its new ones."""
    for page in _pages(api, "conversations.history", channel=channel):
        for said in page:
            yield said
            if said.latest_reply and Decimal(said.latest_reply) > after:
                yield from _thread(api, channel, said.ts, after)
        if any(Decimal(said.ts) <= after for said in page):
            return


def _pages(api: Api, method: str, **arguments: str) -> Iterator[list[Said]]:
    cursor = None
    for _ in range(_MAX_PAGES):
        reply = api.call(method, **arguments, limit=_PAGE, cursor=cursor)
        yield msgspec.convert(reply["messages"], list[Said])
        if not (cursor := reply.get("response_metadata", {}).get("next_cursor")):
            return
