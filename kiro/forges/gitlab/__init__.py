"""GitLab merge requests, on gitlab.com and allowed self-managed hosts, over REST."""

from kiro.forges.base import Access, Adapter, Forge
from kiro.forges.gitlab import urls, webhooks


def _connect(access: Access) -> Adapter:
    from kiro.forges.gitlab.adapter import GitLab  # parsing a URL should not cost the import of an HTTP library

    return GitLab(access)


FORGE = Forge(
    name="gitlab",
    title="GitLab",
    parse=urls.parse,
    connect=_connect,
    verify=webhooks.verify,
    cues=webhooks.cues,
    login_help="Run `glab auth login`, or set GITLAB_TOKEN to a token with the read_api scope.",
)
