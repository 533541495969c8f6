"""Reads pull requests from Azure DevOps Services."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

from kiro.forges.azure import diff, reading, urls
from kiro.forges.azure.client import AzureClient, api, personal_token
from kiro.forges.azure.policies import Head, Policies, rejected_builds
from kiro.forges.azure.replies import (
    Build,
    Connection,
    Evaluation,
    Iteration,
    Listing,
    PullRequest,
    Status,
    Talk,
    Timeline,
)
from kiro.forges.base import Access, Adapter, Discussion, ForgeError
from kiro.forges.http import MAX_PAGES
from kiro.forges.logins import ask_tool
from kiro.forges.partial import Unseen, Viewer
from kiro.rules.snapshot import Check, Snapshot
from kiro.rules.specs import Target

_PAGE = 100
_MAX_LOGS = 5
_UNITS_A_PROBE = 0.2  # an estimate: Microsoft does not say what a request costs in throughput units


@dataclass
class _Cached:
    """What a probe of one pull request need not ask again."""

    head: tuple[object, Head] | None = None  # with the signs that any push changes
    results: dict[int, str | None] = field(default_factory=dict)  # of the builds now rejected


class AzureAdapter(Adapter):
    client: AzureClient

    def __init__(self, access: Access) -> None:
        self.client, self._access = AzureClient(access), access
        self._cached: Callable[[Target], _Cached] = lru_cache(4000)(lambda _: _Cached())
        self._viewers: dict[str, Viewer] = {}  # a person has another id in each organisation

    def has_login(self) -> bool:
        if personal_token(self._access):
            return super().has_login()
        return ask_tool(["az", "account", "show"]) is not None  # asking az for a token would use the network

    def cost(self, targets: int) -> float:
        return _UNITS_A_PROBE * targets

    def read_one(self, target: Target) -> Snapshot:
        self.client.begin_probe()
        pull = self._pull(target)
        if (outline := reading.outline(pull)).state != "open":
            return outline
        unseen = Unseen(self.client)
        evaluations = unseen.shown("policies and builds", lambda: self._evaluations(target, pull)) or []
        statuses = unseen.shown("statuses", lambda: self._statuses(target)) or []
        talks = unseen.shown("threads", lambda: self._talks(target)) or []

        # Only the list of pushes gives the head reliably. It costs a fifth request, so is read on any sign of a push.
        cached, push = self._cached(target), reading.last_push(talks)
        built = {each.context.last_merge_source_commit_id for each in evaluations if each.context}
        posted = {status.iteration_id for status in statuses}
        signs = (pull.tried_head, pull.merge_status, pull.target_ref_name, push, built, posted)
        if cached.head and cached.head[0] == signs and not unseen.sentences:
            head = cached.head[1]
        else:
            iterations = unseen.shown("pushes", lambda: self._iterations(target)) if pull.supports_iterations else []
            head = reading.head_of(pull, iterations or [], push[1])
            cached.head = (signs, head) if head.iteration and head.commit == pull.tried_head else None

        policies = Policies(target, pull, head, self._cancelled(target, evaluations))
        policies.read(evaluations, statuses)
        return reading.snapshot(policies, talks, unseen.sentences, self._viewer(target).owns)

    def log(self, target: Target, check: Check) -> Iterator[bytes]:
        kind, _, rest = check.ref.partition(":")
        if kind == "text":
            yield rest.encode()
        elif kind == "build":
            yield from self._build_log(target, int(rest.partition(":")[0]))
        else:
            raise ForgeError("not_found", "Azure DevOps holds no log for this check. Follow its link.")

    def discussions(self, target: Target) -> list[Discussion]:
        return reading.discussions(target, self._pull(target), self._talks(target))

    def diff(self, target: Target) -> Iterator[bytes]:
        return self.diff_for(target, "")

    def diff_for(self, target: Target, path: str) -> Iterator[bytes]:
        if newest := max((each.id for each in self._iterations(target)), default=None):
            iteration = f"{_path(target)}/iterations/{newest}"
            yield from diff.unified(self.client, urls.repository_path(target), iteration, path)

    def failing_on_base(self, target: Target, snapshot: Snapshot) -> frozenset[str]:
        failed = [
            (check.ref.rpartition(":")[2], check.name)
            for check in snapshot.checks
            if check.state == "failed" and check.ref.startswith("build:")
        ]
        if not failed:
            return frozenset()
        params: dict[str, str | int] = {
            "definitions": ",".join(definition for definition, _ in failed),
            "branchName": f"refs/heads/{snapshot.base}",
            "statusFilter": "completed",
            "queryOrder": "finishTimeDescending",
            "maxBuildsPerDefinition": 1,
        }
        builds = self.client.unless_refused(lambda: self.client.get(api(_builds(target), params), Listing[Build]).value)
        red = {str(build.definition.id) for build in builds or () if build.result == "failed"}
        return frozenset(name for definition, name in failed if definition in red)

    def _pull(self, target: Target) -> PullRequest:
        return self.client.get(api(_path(target)), PullRequest)

    def _statuses(self, target: Target) -> list[Status]:
        return self.client.get(api(f"{_path(target)}/statuses"), Listing[Status]).value

    def _talks(self, target: Target) -> list[Talk]:
        return self.client.get(api(f"{_path(target)}/threads"), Listing[Talk]).value

    def _iterations(self, target: Target) -> list[Iteration]:
        return self.client.get(api(f"{_path(target)}/iterations"), Listing[Iteration]).value

    def _build(self, target: Target, build_id: int) -> Build:
        return self.client.get(api(f"{_builds(target)}/{build_id}"), Build)

    def _evaluations(self, target: Target, pull: PullRequest) -> list[Evaluation]:
        path = f"{urls.project_path(target)}/_apis/policy/evaluations"
        # Not the pull request's own `artifactId`, for which the answer is an empty list.
        artifact = f"vstfs:///CodeReview/CodeReviewId/{pull.repository.project.id}/{target.number}"
        found: list[Evaluation] = []
        for _ in range(MAX_PAGES):
            params: dict[str, str | int] = {"artifactId": artifact, "$top": _PAGE, "$skip": len(found)}
            page = self.client.get(api(path, params, "7.1-preview.1"), Listing[Evaluation])
            found += page.value
            if len(page.value) < _PAGE and not page.continued:
                return found
        raise ForgeError("transient", f"{self.client.title} sent a list of more than {MAX_PAGES} pages.")

    def _cancelled(self, target: Target, evaluations: Sequence[Evaluation]) -> set[int]:
        """An evaluation calls both a failed build and a cancelled one `rejected`."""
        cached, rejected = self._cached(target), rejected_builds(evaluations)
        results = cached.results = {each: result for each, result in cached.results.items() if each in rejected}
        for build_id in rejected:
            if build_id not in results:
                build = self.client.unless_refused(partial(self._build, target, build_id))
                results[build_id] = build.result if build else None
        return {build_id for build_id in rejected if results[build_id] == "canceled"}

    def _viewer(self, target: Target) -> Viewer:
        org = target.project.partition("/")[0]
        if org not in self._viewers:
            path = api(f"/{org}/_apis/connectionData", version="7.1-preview.1")
            self._viewers[org] = Viewer(self.client, lambda: self.client.get(path, Connection).authenticated_user.id)
        return self._viewers[org]

    def _build_log(self, target: Target, build_id: int) -> Iterator[bytes]:
        path, build = f"{_builds(target)}/{build_id}", self._build(target, build_id)
        faults = "".join(f"{each.message}\n" for each in build.validation_results if each.message)
        try:
            records = self.client.get(api(f"{path}/timeline"), Timeline).records
        except ForgeError as error:
            if error.status != 204:  # a pipeline whose YAML is invalid never gets a timeline
                raise
            records = []
        failed = [record for record in records if record.result in ("failed", "canceled")]
        # A job's log repeats its tasks', but is all there is when the job itself timed out or lost its agent.
        chosen = [record for record in failed if record.type == "Task"] or failed or records
        chosen = sorted((r for r in chosen if r.log or r.issues), key=lambda record: record.result != "failed")
        if not (faults or chosen):
            raise ForgeError("not_found", "That build has no log yet.")
        yield faults.encode()
        for record in chosen[:_MAX_LOGS]:
            yield f"== {record.name} ==\n".encode()
            if record.log:
                yield from self.client.stream(api(f"{path}/logs/{record.log.id}"), accept="text/plain")
            else:
                yield "\n".join(issue.message or "" for issue in record.issues or ()).encode()
            yield b"\n"


def _path(target: Target) -> str:
    return f"{urls.repository_path(target)}/pullRequests/{target.number}"


def _builds(target: Target) -> str:
    return f"{urls.project_path(target)}/_apis/build/builds"
