"""The four calls that we make to Webex."""

from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import requests

from kiro.channels.base import ChannelError
from kiro.channels.waits import wait_asked
from kiro.clock import Clock

_TIMEOUT_SECS = 20
_PAGE, _MAX_PAGES = 50, 40

T = TypeVar("T")
Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Person(msgspec.Struct, rename="camel"):
    id: str
    display_name: str = ""
    nick_name: str = ""


class Space(msgspec.Struct, rename="camel"):
    id: str
    type: str
    last_activity: Moment | None = None


class Message(msgspec.Struct, rename="camel"):
    id: str
    created: Moment
    person_id: str = ""
    person_email: str = ""
    parent_id: str = ""
    text: str = ""
    html: str = ""
    files: list[str] = []
    mentioned_people: list[str] = []
    mentioned_groups: list[str] = []


class _Items(msgspec.Struct, Generic[T]):
    items: list[T]


class Rejected(ChannelError):
    """An answer about one space or message, which says nothing of the others."""

    def __init__(self, status: int) -> None:
        super().__init__(f"Webex refused a request (HTTP {status}). Check webex.bot_token and webex.api_url.")
        self.status = status


class Api:
    def __init__(self, url: str, token: str, clock: Clock) -> None:
        self._url, self._token, self._clock = url, token, clock
        self._http = requests.Session()
        self._quiet_until = 0.0  # a 429 holds for the token, so for polling and sending alike

    def me(self) -> Person:
        return self._request("GET", "people/me", Person)

    def spaces(self) -> list[Space]:
        return self._request("GET", "rooms", _Items[Space], params={"sortBy": "lastactivity", "max": 1000}).items

    def messages(self, space: Space, after: datetime) -> list[Message]:
        """Oldest first. Webex lists from the newest and has no "after"."""
        query: dict[str, object] = {"roomId": space.id, "max": _PAGE}
        if space.type != "direct":
            query["mentionedPeople"] = "me"
        found: list[Message] = []
        for _ in range(_MAX_PAGES):
            reply = self._answer("GET", "messages", params=query)
            page = _decode(reply, _Items[Message]).items
            found += [message for message in page if message.created > after]
            if not page or page[-1].created <= after or "next" not in reply.links:
                break
            query["beforeMessage"] = page[-1].id  # the next-page link could send our token to another host
        return found[::-1]

    def post(self, space_id: str, field: str, text: str) -> Message:
        try:
            return self._request("POST", "messages", Message, json={"roomId": space_id, field: text})
        except Rejected as error:
            self.me()  # raises if it is the token, the address or a proxy that is at fault
            if error.status in (404, 410):
                raise ChannelError("The Webex space is gone, or the bot was removed from it.", gone=True) from None
            raise ChannelError(f"Webex refused it (HTTP {error.status}).", refused=True) from None

    def close(self) -> None:
        self._http.close()

    def _request(self, method: str, path: str, shape: type[T], **fields: Any) -> T:
        return _decode(self._answer(method, path, **fields), shape)

    def _answer(self, method: str, path: str, **fields: Any) -> requests.Response:
        if self._clock.awake() < self._quiet_until:
            raise self._slow_down()
        try:
            reply = self._http.request(
                method, f"{self._url}/{path}", auth=self._sign, timeout=_TIMEOUT_SECS, allow_redirects=False, **fields
            )
        except requests.RequestException:
            raise ChannelError("Webex cannot be reached. Messages wait until it can.") from None
        status = reply.status_code
        if status == 429:
            self._quiet_until = self._clock.awake() + wait_asked(reply.headers.get("Retry-After"))
            raise self._slow_down()
        if status == 401:
            raise ChannelError("Webex did not accept webex.bot_token. Regenerate the token, set it and restart.")
        if status in (400, 403, 404, 410, 413):
            raise Rejected(status)
        if status >= 300:
            raise ChannelError(f"Webex is failing (HTTP {status}). Messages wait until it is back.")
        return reply

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """As `auth`, since requests lets ~/.netrc overwrite a plain header."""
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _slow_down(self) -> ChannelError:
        wait = self._quiet_until - self._clock.awake()
        return ChannelError("Webex asked us to slow down. If it keeps on, raise webex.poll_secs.", retry_after=wait)


def _decode(reply: requests.Response, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(reply.content, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise ChannelError("The answer was not one from Webex. Check the network and webex.api_url.") from None
