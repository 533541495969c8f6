"""Azure DevOps' logins, and the ways in which its HTTP differs."""

import os
import re
from collections.abc import Mapping
from typing import TypeVar
from urllib.parse import urlencode

import requests

from kiro.forges.azure import FORGE
from kiro.forges.azure.replies import Listing
from kiro.forges.base import Access, ForgeError
from kiro.forges.http import Client
from kiro.forges.logins import Login, ask_tool, basic

_RESOURCE = "499b84ac-1321-427f-aa17-267ca6975798"  # Azure DevOps' id in Microsoft Entra
_AZ = ("az", "account", "get-access-token", "--resource", _RESOURCE, "--query", "accessToken", "--output", "tsv")
_LOGIN_HELP = "Run `az login`, or set azure.token to a personal access token with Code (Read) and Build (Read)."
_SIGN_IN = re.compile(r"/_signin|/_signedin|//login\.(microsoftonline|live)\.com/", re.IGNORECASE)

T = TypeVar("T")


def api(path: str, params: Mapping[str, str | int] = {}, version: str = "7.1") -> str:
    return f"{path}?{urlencode({**params, 'api-version': version}, safe='$')}"


def personal_token(access: Access) -> str:
    setting = access.settings.azure.token
    return (setting.get_secret_value() if setting else os.environ.get("AZURE_DEVOPS_EXT_PAT", "")).strip()


def _authorization(access: Access) -> str | None:
    if token := personal_token(access):
        access.secrets.add(token)
        return basic("", token)
    bearer = ask_tool(_AZ)  # it lasts about an hour; the refusal that follows has us ask again
    return f"Bearer {bearer}" if bearer else None


class AzureClient(Client):
    quota_window_secs = 300
    refusals = (*Client.refusals, "authentication")  # a missing scope is a 401

    def __init__(self, access: Access) -> None:
        login = Login(access, lambda: _authorization(access), _LOGIN_HELP)
        headers = {"X-TFS-FedAuthRedirect": "Suppress", "X-VSS-ForceMsaPassThrough": "true"}
        super().__init__(FORGE.title, access.settings.azure.api_url, access, login, headers)
        self._asked_to_wait_until = 0.0

    def begin_probe(self) -> None:
        """Obey a Retry-After that came on a good reply. Obeyed within a probe, it could keep any from finishing."""
        self.held_until = max(self.held_until, self._asked_to_wait_until)

    def observe(self, reply: requests.Response) -> None:
        self.quota = None  # it is reported only while it is nearly spent
        super().observe(reply)
        wait = reply.headers.get("Retry-After", "")
        if reply.status_code == 200 and wait.isdecimal():
            self._asked_to_wait_until = self.clock.now() + min(float(wait), 3600)

    def refusal(self, reply: requests.Response) -> ForgeError | None:
        if reply.status_code == 203 or (reply.is_redirect and _SIGN_IN.search(reply.headers["Location"])):
            text = f"{self.title} asked for a sign-in. {self.login.help}"
            return ForgeError("authentication", text, status=reply.status_code)
        return super().refusal(reply)

    def decode(self, reply: requests.Response, body: bytes, shape: type[T]) -> T:
        value = super().decode(reply, body, shape)
        if isinstance(value, Listing):
            value.continued = "x-ms-continuationtoken" in reply.headers
        return value
