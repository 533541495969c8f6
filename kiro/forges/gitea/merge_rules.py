"""What stands between a pull request and its merge besides checks, conflicts and reviewers' objections."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote

from msgspec.structs import replace

from kiro.forges.cache import Cache
from kiro.forges.gitea import globs
from kiro.forges.gitea.client import GiteaClient, pull_path, repository_path
from kiro.forges.gitea.replies import Branch, ChangedFile, Issue, Protection, PullRequest, Review
from kiro.rules.snapshot import Snapshot
from kiro.rules.specs import Target

_CACHE_SECS = 900


class BranchRules(NamedTuple):
    branch: Branch
    protection: Protection | None  # None if the branch has none, or this login is not shown it


NO_RULES = BranchRules(Branch(protected=False), None)


class MergeRules:
    def __init__(self, client: GiteaClient) -> None:
        self._client = client
        self._branches = Cache[BranchRules](client.clock, _CACHE_SECS)
        self._dependencies = Cache[list[Issue] | None](client.clock, _CACHE_SECS)
        self._protected_files = Cache[str](client.clock, _CACHE_SECS)

    def of_base(self, target: Target, pull: PullRequest, fresh: bool) -> BranchRules:
        key = target.project, pull.base.ref
        if fresh or not (rules := self._branches.get(key)):
            path = repository_path(target)
            branch = self._client.get(f"{path}/branches/{quote(pull.base.ref)}", Branch)
            rule = quote(branch.effective_branch_protection_name, safe="")
            protection = None
            if rule:
                protection = self._client.unless_refused(
                    lambda: self._client.get(f"{path}/branch_protections/{rule}", Protection)
                )
            self._branches.put(key, rules := BranchRules(branch, protection))
        return rules

    def apply(
        self,
        snapshot: Snapshot,
        target: Target,
        pull: PullRequest,
        rules: BranchRules,
        reviews: Sequence[Review],
        behind: bool,
    ) -> Snapshot:
        """The snapshot, with each rule that it does not meet and each that we are not shown."""
        branch, protection = rules
        approvals = [each for each in reviews if each.state == "APPROVED" and each.official and not each.dismissed]
        too_few = len(approvals) < branch.required_approvals
        too_few_current = sum(not each.stale for each in approvals) < branch.required_approvals
        requested = any(each.state == "REQUEST_REVIEW" and each.official for each in reviews)
        blocks = ["The repository is archived"] if pull.base.repo.archived else []
        unconfirmed: list[str] = []

        if protection:
            too_few |= protection.ignore_stale_approvals and too_few_current
            too_few |= protection.block_on_official_review_requests and requested
            if file := self._protected_file(target, pull, protection.protected_file_patterns):
                blocks.append(f"It changes a protected file: {file}")
        elif branch.protected:
            unconfirmed += _doubts(behind, requested, too_few_current and not too_few)

        if (dependencies := self._read_dependencies(target, pull)) is None:
            unconfirmed.append(self._client.hidden("what this pull request depends on"))
        blocks += [
            f"It depends on #{each.number}, which is open" for each in dependencies or () if each.state != "closed"
        ]
        return replace(
            snapshot,
            behind=bool(behind and protection and protection.block_on_outdated_branch),
            approval_missing=too_few,
            blocks=tuple(blocks),
            unconfirmed=tuple(unconfirmed),
        )

    def _read_dependencies(self, target: Target, pull: PullRequest) -> list[Issue] | None:
        """None if they are refused. Adding one moves `updated_at`, but closing or reopening one does not."""
        tracker = pull.base.repo.internal_tracker
        if not (tracker and tracker.enable_issue_dependencies):
            return []
        path = f"{repository_path(target)}/issues/{target.number}/dependencies"
        return self._dependencies.get_or_load(
            target.url,
            lambda: self._client.unless_refused(lambda: list(self._client.each(path, list[Issue]))),
            pull.updated_at,
            cacheable=lambda issues: not issues,
        )

    def _protected_file(self, target: Target, pull: PullRequest, patterns: str) -> str:
        """The first changed file that the patterns protect, if any."""
        protected = [pattern for each in patterns.lower().split(";") if (pattern := each.strip())]

        def find() -> str:
            for file in self._client.each(f"{pull_path(target)}/files", list[ChangedFile]):
                if any(globs.matches(pattern, file.filename.lower(), separators="./") for pattern in protected):
                    return file.filename
            return ""

        # The list of files follows a push a moment late, as `updated_at` and `merge_base` do.
        version = patterns, pull.head.sha, pull.updated_at, pull.merge_base
        return self._protected_files.get_or_load(target.url, find, version) if protected else ""


def _doubts(behind: bool, requested: bool, stale: bool) -> Iterator[str]:
    """For each fact that blocks the merge only under a rule that we are not shown."""
    for holds, fact, remedy in (
        (behind, "It is behind its base", "Update the branch"),
        (requested, "A requested review is outstanding", "Get that review"),
        (stale, "An approval that it needs predates the last push", "Have it approved again"),
    ):
        if holds:
            yield (
                f"{fact}, and Gitea tells only the repository's administrators whether that blocks the merge. "
                f"{remedy}, or watch it with an administrator's token."
            )
