"""What every forge provides, and the errors that mean the same on all of them."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal
from urllib.parse import SplitResult

from msgspec import Struct

from kiro.clock import Clock
from kiro.redact import Secrets
from kiro.rules.snapshot import Check, Snapshot
from kiro.rules.specs import Target
from kiro.settings import Settings

if TYPE_CHECKING:
    from kiro.forges.http import Client

# Where each pull request takes its own requests, one at a time would leave a large lane intervals behind.
_SIDE_BY_SIDE = 4

Failure = Literal["transient", "offline", "rate_limited", "authentication", "permission", "not_found"]


class ForgeError(Exception):
    """A read that failed. The message is for the person: it names the cause and the remedy, and holds no secret."""

    def __init__(self, kind: Failure, message: str, *, retry_at: float = 0, status: int = 0, slow: bool = False):
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.retry_at = retry_at  # when a rate limit lifts
        self.status = status  # the HTTP status, if a reply came
        self.slow = slow  # it ran out of time or size, so asking for less may help


class Quota(Struct, frozen=True):
    """The allowance of one host and credential, in the forge's own units (requests, points)."""

    limit: int
    remaining: int
    reset_at: float
    window_secs: int
    reported: bool = True  # False for a documented figure, which paces automatic intervals only


class Discussion(Struct, frozen=True):
    """An open thread, task or change request with its text, as evidence."""

    place: str  # "path:line", "task", "review"
    url: str
    comments: tuple[tuple[str, str], ...]  # author and body, oldest first


@dataclass(frozen=True)
class Access:
    """Who reads which host."""

    host: str
    anonymous: bool  # the adapter must use no credential at all, even if one is at hand
    settings: Settings
    clock: Clock
    secrets: Secrets


class Adapter(ABC):
    """Reads one host with one credential. Its methods may be called from several threads."""

    client: "Client"

    @property
    def batch_size(self) -> int:
        """How many targets `read` should be given at once."""
        return _SIDE_BY_SIDE

    @property
    def quota(self) -> Quota | None:
        return self.client.quota

    @abstractmethod
    def cost(self, targets: int) -> float:
        """The quota that a quiet probe of this many targets uses."""

    def read(self, targets: Sequence[Target]) -> list[Snapshot | ForgeError]:
        """One result for each target, in order. A target's failure is its own result, never raised."""
        results = [Future[Snapshot | ForgeError]() for _ in targets]

        def fill(index: int) -> None:
            try:
                results[index].set_result(self.read_one(targets[index]))
            except ForgeError as error:
                results[index].set_result(error)
            except Exception as error:
                results[index].set_exception(error)

        # Not a ThreadPoolExecutor, whose threads would hold up Ctrl-C until a slow forge had answered.
        for index in range(1, len(targets)):
            threading.Thread(target=fill, args=(index,), name="read", daemon=True).start()
        if targets:
            fill(0)
        return [result.result() for result in results]

    @abstractmethod
    def read_one(self, target: Target) -> Snapshot: ...

    @abstractmethod
    def log(self, target: Target, check: Check) -> Iterator[bytes]:
        """Stream a check's raw log, or what the forge holds in its place. Raises ForgeError when there is none."""

    @abstractmethod
    def discussions(self, target: Target) -> list[Discussion]: ...

    @abstractmethod
    def diff(self, target: Target) -> Iterator[bytes]:
        """Stream the pull request's changes as a unified diff."""

    def diff_for(self, target: Target, path: str) -> Iterator[bytes]:
        """A diff that has at least the files whose path contains `path`."""
        return self.diff(target)

    def failing_on_base(self, target: Target, snapshot: Snapshot) -> frozenset[str]:
        """Names of checks that are red on the base branch, where a request or two can tell. Asked before a wake."""
        return frozenset()


class Cue(Struct, frozen=True):
    """What a webhook is about: a pull request by number, or else whichever has this head, or else the project."""

    project: str  # as in Target.project; compared without regard to case
    number: int | None = None
    head: str = ""


@dataclass(frozen=True)
class Forge:
    name: str
    title: str
    # The Target for a URL, or None if it is not this forge's. Raises Invalid if it is, but cannot be watched.
    parse: Callable[[SplitResult, Settings], Target | None]
    connect: Callable[[Access], Adapter]
    # Whether a webhook's headers (names in lower case) and raw body are signed with the secret. The float is the time.
    verify: Callable[[Mapping[str, str], bytes, str, float], bool]
    # What a verified webhook's body is about. Raises msgspec.DecodeError if it is not what this forge sends.
    cues: Callable[[bytes], list[Cue]]
    login_help: str  # the step that gives us a login, as one sentence
