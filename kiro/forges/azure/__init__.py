"""Azure DevOps Services."""

from kiro.forges.azure import urls, webhooks
from kiro.forges.base import Access, Adapter, Forge


def _connect(access: Access) -> Adapter:
    from kiro.forges.azure.adapter import AzureAdapter  # reading a URL must not cost the HTTP library's import

    return AzureAdapter(access)


FORGE = Forge(
    name="azure",
    title="Azure DevOps",
    parse=urls.parse,
    connect=_connect,
    verify=webhooks.verify,
    cues=webhooks.cues,
    login_help="Run `az login`, or set azure.token to a personal access token with Code (Read) and Build (Read).",
)
