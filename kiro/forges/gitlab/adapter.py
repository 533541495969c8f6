"""Reads merge requests from one GitLab host."""

from collections.abc import Iterator

from kiro.forges.base import Access, Adapter, Discussion, ForgeError
from kiro.forges.gitlab import threads
from kiro.forges.gitlab.api import Api, merge_request_path
from kiro.forges.gitlab.pipelines import REASON, Pipelines
from kiro.forges.gitlab.probe import read_snapshot
from kiro.forges.gitlab.replies import FileDiff
from kiro.rules.snapshot import Check, Snapshot
from kiro.rules.specs import Target


class GitLab(Adapter):
    client: Api

    def __init__(self, access: Access) -> None:
        self.client = Api(access)

    def cost(self, targets: int) -> float:
        return 4 * targets

    def read_one(self, target: Target) -> Snapshot:
        return read_snapshot(self.client, target)

    def log(self, target: Target, check: Check) -> Iterator[bytes]:
        if not check.ref:
            raise ForgeError("not_found", "GitLab holds no log for this check. Follow its link.")
        if check.ref.startswith(REASON):
            return iter([check.ref.removeprefix(REASON).encode()])
        return self.client.stream(check.ref)

    def discussions(self, target: Target) -> list[Discussion]:
        talks = threads.with_text(target, threads.read_discussions(self.client, target))
        names = threads.objectors(threads.read_reviewers(self.client, target) or [])
        return [*(Discussion("review", target.url, ((name, "Requested changes"),)) for name in names), *talks]

    def diff(self, target: Target) -> Iterator[bytes]:
        path = merge_request_path(target)
        try:
            yield from self.client.stream(f"{path}/raw_diffs")
        except ForgeError as error:
            if error.kind != "not_found":
                raise
            yield from map(_unified, self.client.each(f"{path}/diffs", list[FileDiff]))  # before GitLab 17.9

    def failing_on_base(self, target: Target, snapshot: Snapshot) -> frozenset[str]:
        pipelines = Pipelines(self.client, target)
        return self.client.unless_refused(lambda: pipelines.failing_on(snapshot.base)) or frozenset()


def _unified(file: FileDiff) -> bytes:
    old = "/dev/null" if file.new_file else f"a/{file.old_path}"
    new = "/dev/null" if file.deleted_file else f"b/{file.new_path}"
    return f"diff --git a/{file.old_path} b/{file.new_path}\n--- {old}\n+++ {new}\n{file.diff}".encode()
