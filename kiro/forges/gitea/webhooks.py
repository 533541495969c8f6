"""Gitea's and Forgejo's webhooks: whether one is signed, and what it is about."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from kiro.forges.base import Cue, signed_with
from kiro.forges.gitea.replies import RepositoryName


class _Numbered(Struct):
    number: int


class _Run(Struct):
    repository: RepositoryName | None = None
    commit_sha: str = ""


class _Event(Struct):
    repository: RepositoryName | None = None
    pull_request: _Numbered | None = None
    issue: _Numbered | None = None  # a comment's event names its pull request as an issue
    sha: str = ""  # of a status
    after: str = ""  # of a push
    run: _Run | None = None  # Forgejo's event for a finished Actions run


def verify(headers: Mapping[str, str], body: bytes, secret: str, now: float) -> bool:
    return signed_with(secret, body, headers.get("x-forgejo-signature") or headers.get("x-gitea-signature", ""))


def cues(body: bytes) -> list[Cue]:
    event = msgspec.json.decode(body, type=_Event)
    if event.run and event.run.repository:
        return [Cue(event.run.repository.full_name.lower(), head=event.run.commit_sha)]
    if not event.repository:
        return []
    project = event.repository.full_name.lower()
    if subject := event.pull_request or event.issue:
        return [Cue(project, subject.number)]
    if event.after:  # a push to a base can cause a conflict, and no pull request event is sent for it
        return [Cue(project)]
    return [Cue(project, head=event.sha)] if event.sha else []
