"""GitHub, GitHub Enterprise Server and Enterprise Cloud with data residency."""

from kiro.forges.base import Access, Adapter, Forge
from kiro.forges.github.login import login_help
from kiro.forges.github.urls import PUBLIC_HOST, parse
from kiro.forges.github.webhooks import cues, verify


def _connect(access: Access) -> Adapter:
    from kiro.forges.github.adapter import GitHub  # reading a URL should not load the HTTP libraries

    return GitHub(access)


FORGE = Forge("github", "GitHub", parse, _connect, verify, cues, login_help(PUBLIC_HOST))
