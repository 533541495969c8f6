"""From a merge request to a snapshot, asking only for what its own reply leaves open."""

from typing import Literal

from msgspec import UNSET
from msgspec.structs import replace

from kiro.forges.base import ForgeError
from kiro.forges.gitlab import threads
from kiro.forges.gitlab.api import Api, merge_request_path
from kiro.forges.gitlab.pipelines import Pipelines, summary
from kiro.forges.gitlab.replies import Approvals, MergeRef, MergeRequest, Pipeline
from kiro.rules.snapshot import ChangeRequest, Check, Snapshot
from kiro.rules.specs import Target
from kiro.rules.text import one_line

# `detailed_merge_status` names only the first rule that is unmet, and tries CI last. So these three say that every
# other rule is met, while any other value may hide a missing approval, a needed rebase or a required pipeline.
_CI_UNMET = ("ci_must_pass", "ci_still_running")
_HIDES_NOTHING = ("mergeable", *_CI_UNMET)
_UNAPPROVED = ("not_approved", "code_owners_approval")
_CHECKING = ("unchecked", "checking", "preparing")
# Values of `merge_status` after either branch has moved, until a new check for conflicts begins.
_CHECK_DUE = ("unchecked", "cannot_be_merged_recheck")
_SHOWN_BY_OTHER_FACTS = ("conflict", "need_rebase", "draft_status", "discussions_not_resolved", "requested_changes")
_BLOCKS = {
    status: text
    for statuses, text in {
        "commits_status broken_status": "The source branch is missing, or has no commits to merge",
        "merge_request_blocked blocked_status": "Another merge request must be merged first",
        "status_checks_must_pass external_status_checks": "An external status check has not passed",
        "security_policy_violations policies_denied": "A security policy forbids the merge",
        "security_policy_pipeline_check": "A security policy needs every pipeline of this commit to pass",
        "jira_association_missing": "The title or description must name a Jira issue",
        "title_regex": "The title does not match the pattern that the project requires",
        "locked_paths locked_lfs_files": "It changes a file that someone else has locked",
        "merge_time": "It may not be merged before a set time",
    }.items()
    for status in statuses.split()
}
_KNOWN = {"", *_HIDES_NOTHING, *_UNAPPROVED, *_CHECKING, *_SHOWN_BY_OTHER_FACTS, *_BLOCKS}
_REVIEW_STATES = ("requested_changes", "approved", "unreviewed", "review_started", "reviewed", "unapproved")


def read_snapshot(api: Api, target: Target) -> Snapshot:
    request = api.get(merge_request_path(target), MergeRequest, {"include_diverged_commits_count": "true"})
    basics = Snapshot(
        state="merged" if request.state == "merged" else "closed" if request.state == "closed" else "open",
        head=request.sha or "",
        title=request.title,
        branch=request.source_branch,
        base=request.target_branch,
        draft=request.draft or request.work_in_progress or request.detailed_merge_status == "draft_status",
    )
    return _Probe(api, target, request).complete(basics) if basics.state == "open" else basics


class _Probe:
    """One reading of an open merge request. Each step notes what it could not learn."""

    def __init__(self, api: Api, target: Target, request: MergeRequest) -> None:
        self.api, self.target, self.request = api, target, request
        self.pipelines = Pipelines(api, target)
        self.status = request.detailed_merge_status or ""  # absent before GitLab 15.6
        self.incomplete: list[str] = []
        self.hidden: list[str] = []
        self.blocks: list[str] = []

    def complete(self, basics: Snapshot) -> Snapshot:
        self._note_status()
        if self.api.project(self.target).archived:  # no merge status says so
            self.blocks.append("The project is archived")
        pipeline = self._current_pipeline()
        snapshot = replace(
            self._with_discussions(basics, pipeline),
            mergeable=self._mergeable(),
            behind=self._behind(),
            checks=tuple(self._checks(pipeline)) if pipeline else (),
            unreported=("a pipeline",) if self.request.head_pipeline is None and self._needs_pipeline() else (),
            change_requests=tuple(self._change_requests()),
            approval_missing=self._approval_missing(),
            requirements="met" if self.status == "mergeable" else "unmet" if self.status else "silent",
        )
        return replace(
            snapshot,
            incomplete=tuple(self.incomplete),
            hidden=tuple(self.api.hidden(what) for what in self.hidden),
            blocks=tuple(self.blocks),
        )

    def _note_status(self) -> None:
        if self.request.state == "locked":
            self.incomplete.append("GitLab is merging it")
        elif self.request.state != "opened":
            self.incomplete.append(f"GitLab gives a state that we do not know: {one_line(self.request.state, 60)}")
        elif self.status == "approvals_syncing":
            self.incomplete.append("GitLab is still updating the approvals")
        elif self.status not in _KNOWN:
            self.incomplete.append(f"GitLab gives a merge status that we do not know: {one_line(self.status, 60)}")
        elif self.status in _BLOCKS or self._is_empty():
            self.blocks.append(_BLOCKS.get(self.status) or _BLOCKS["commits_status"])

    def _is_empty(self) -> bool:
        refs = self.request.diff_refs
        return self.status == "commits_status" or bool(refs and refs.base_sha and refs.base_sha == self.request.sha)

    def _mergeable(self) -> Literal["yes", "conflict", "unknown"]:
        request = self.request
        if not request.sha:
            return "unknown"
        if self.status == "unchecked" or request.merge_status in _CHECK_DUE:
            self._start_conflict_check()
            return "unknown"
        # Until a check ends, `detailed_merge_status` can still say "conflict" of the last head.
        if self.status in _CHECKING or request.merge_status == "checking":
            return "unknown"
        if self._is_empty():
            return "yes"  # GitLab reports a conflict whenever there is nothing to merge
        if request.has_conflicts or request.merge_status == "cannot_be_merged" or self.status == "conflict":
            return "conflict"
        return "yes" if request.merge_status == "can_be_merged" or self.status in _HIDES_NOTHING else "unknown"

    def _start_conflict_check(self) -> None:
        """Reading a merge request starts the check only for those who may edit it. Reading its merge ref always does.

        The next probe sees the result.
        """
        path = f"{merge_request_path(self.target)}/merge_ref"
        try:
            started = self.api.unless_refused(lambda: self.api.get(path, MergeRef)) if self.api.signed_in else None
        except ForgeError as error:
            if error.status != 400:  # its answer when the check finds a conflict
                raise
            return
        if not started:
            self.hidden.append("a fresh check for conflicts")

    def _behind(self) -> bool:
        if self.status in (*_HIDES_NOTHING, "need_rebase") or not self.request.diverged_commits_count:
            return self.status == "need_rebase"
        project = self.api.project(self.target)
        if not project.merge_method:
            self.hidden.append("whether the branch must be rebased")
        rebases_itself = project.merge_trains_enabled or project.automatic_rebase_enabled
        return project.merge_method in ("ff", "rebase_merge") and not rebases_itself

    def _needs_pipeline(self) -> bool:
        if self.status in _HIDES_NOTHING:
            return self.status in _CI_UNMET
        return bool(self.api.project(self.target).only_allow_merge_if_pipeline_succeeds)

    def _current_pipeline(self) -> Pipeline | None:
        pipeline = self.request.head_pipeline
        if pipeline is UNSET:
            # With CI turned off in the project nobody may read pipelines, and there are none to wait for.
            if self.api.project(self.target).builds_access_level != "disabled":
                self.hidden.append("the pipeline")
        elif pipeline:
            current = self.pipelines.is_for(pipeline, self.request.sha or "")
            if current:
                return pipeline
            if current is None:
                self.hidden.append("which commit the pipeline tested")
            else:
                self.incomplete.append("No pipeline has started for the latest commit")
        return None

    def _checks(self, pipeline: Pipeline) -> list[Check]:
        required = pipeline.status != "success" and self._needs_pipeline()
        if required and pipeline.status == "skipped":
            project = self.api.project(self.target)
            if self.status in _CI_UNMET or not project.allow_merge_on_skipped_pipeline:
                self.blocks.append("The pipeline was skipped, and the project requires one that succeeds")
        checks = self.pipelines.checks(pipeline, required)
        if checks is None:
            self.hidden.append("the pipeline's jobs")
            return [summary(pipeline, required)]
        return checks

    def _with_discussions(self, snapshot: Snapshot, pipeline: Pipeline | None) -> Snapshot:
        unresolved = self.status == "discussions_not_resolved" or self.request.blocking_discussions_resolved is False
        commented = unresolved or self.request.user_notes_count != 0
        may_ride_a_train = bool(pipeline and self.pipelines.tests_a_merge(pipeline))
        may_be_ready = not pipeline or pipeline.status in ("success", "skipped")  # so trust no count
        discussions = None
        if (commented or may_ride_a_train or may_be_ready) and self.api.signed_in:  # public ones need a login too
            discussions = self.api.unless_refused(lambda: threads.read_discussions(self.api, self.target))
        if discussions is None:
            if commented:
                self.hidden.append("review threads")
            return snapshot
        found = tuple(threads.open_threads(self.api, self.target, discussions))
        if unresolved and not found:
            self.incomplete.append("GitLab reports an unresolved thread that it has not listed")
        when, why = threads.ejection(discussions) if may_ride_a_train else ("", "")
        return replace(snapshot, threads=found, ejected_at=when, ejected_why=why)

    def _change_requests(self) -> list[ChangeRequest]:
        reviewers = threads.read_reviewers(self.api, self.target) if self.request.reviewers else []
        if reviewers is None:
            self.hidden.append("what the reviewers decided")
            return []
        if any(reviewer.state not in _REVIEW_STATES for reviewer in reviewers):
            self.incomplete.append("A review is in a state that we do not know")
        names = threads.objectors(reviewers)
        if self.status == "requested_changes" and not names:
            # Asking for another review resets the reviewer's state, and leaves the block.
            self.blocks.append("A request for changes stands until its reviewer approves")
        return [ChangeRequest(name, vote="requested_changes", url=self.target.url) for name in names]

    def _approval_missing(self) -> bool:
        if self.status in (*_HIDES_NOTHING, *_UNAPPROVED):
            return self.status in _UNAPPROVED
        path = f"{merge_request_path(self.target)}/approvals"
        # While GitLab names another unmet rule it cannot be ready, so an old answer cannot change the status.
        approvals = self.api.cached(
            (path, self.status, self.request.sha, self.request.updated_at),
            lambda: self.api.unless_refused(lambda: self.api.get(path, Approvals)),
            lambda found: bool(found and self.status),
        )
        if approvals is None:
            self.hidden.append("approvals")
        return bool(approvals and approvals.approvals_left)
