"""GitLab's webhooks: whether one is genuine, and which merge request it is about."""

import base64
import hmac
import re
from collections.abc import Mapping

import msgspec
from msgspec import Struct

from kiro.forges.base import Cue

_MAX_SKEW_SECS = 300


class _Project(Struct):
    path_with_namespace: str = ""


class _Subject(Struct):
    iid: int | None = None
    sha: str | None = None


class _Event(Struct):
    object_kind: str
    project: _Project | None = None
    object_attributes: _Subject | None = None
    merge_request: _Subject | None = None
    sha: str | None = None
    ref: str | None = None


def verify(headers: Mapping[str, str], body: bytes, secret: str, now: float) -> bool:
    """The secret is either the hook's secret token, which is sent as it is, or its signing token."""
    return bool(secret) and (_same(headers.get("x-gitlab-token", ""), secret) or _signed(headers, body, secret, now))


def cues(body: bytes) -> list[Cue]:
    event = msgspec.json.decode(body, type=_Event)
    project = event.project.path_with_namespace if event.project else ""
    subject = event.object_attributes or _Subject()
    # A pipeline has an `iid` too, which is not a merge request's.
    merge_request = subject if event.object_kind == "merge_request" else event.merge_request
    if not project:
        return []
    if merge_request and merge_request.iid:
        return [Cue(project, merge_request.iid)]
    # A job names no merge request, and in a merged-results pipeline its commit is not the head.
    if found := re.match(r"refs/merge-requests/([0-9]{1,9})/", event.ref or ""):
        return [Cue(project, int(found[1]))]
    head = {"pipeline": subject.sha, "build": event.sha}.get(event.object_kind)
    if head:
        return [Cue(project, head=head)]
    # A push to the base can bring a conflict, and no merge request event says so.
    return [Cue(project)] if event.object_kind == "push" else []


def _signed(headers: Mapping[str, str], body: bytes, secret: str, now: float) -> bool:
    sent_at = headers.get("webhook-timestamp", "")
    try:
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        if not key or abs(now - int(sent_at)) > _MAX_SKEW_SECS:
            return False
    except (ValueError, OverflowError):
        return False
    message = _bytes(f"{headers.get('webhook-id', '')}.{sent_at}.") + body
    expected = "v1," + base64.b64encode(hmac.digest(key, message, "sha256")).decode()
    return any(_same(signature, expected) for signature in headers.get("webhook-signature", "").split())


def _same(sent: str, expected: str) -> bool:
    return hmac.compare_digest(_bytes(sent), _bytes(expected))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
