"""Bitbucket Cloud."""

from kiro.forges.base import Access, Adapter, Forge
from kiro.forges.bitbucket import urls, webhooks


def _connect(access: Access) -> Adapter:
    from kiro.forges.bitbucket.adapter import BitbucketAdapter  # reading a URL must not cost the HTTP library's import

    return BitbucketAdapter(access)


FORGE = Forge(
    name="bitbucket",
    title="Bitbucket",
    parse=urls.parse,
    connect=_connect,
    verify=webhooks.verify,
    cues=webhooks.cues,
    login_help=(
        "Set bitbucket.email and bitbucket.token to your Atlassian address and an API token that can read "
        "repositories, pull requests and pipelines (or bitbucket.token alone to an access token), and restart."
    ),
)
