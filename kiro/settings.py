"""Settings from `config.toml` and `KIRO_MONITOR_*` variables. All are optional; a variable outranks the file."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from kiro.arguments import DEFAULT_INSTRUCTIONS, MAX_INSTRUCTION_CHARS, Globs, Policy, Positive, Seconds, explain
from kiro.errors import Invalid
from kiro.rules.specs import Objective

ENV_PREFIX = "KIRO_MONITOR_"


def _base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be an address that starts with https:// or http://")
    return url.rstrip("/")


def _host(text: str) -> str:
    """A host as people write it, with or without https://, as `host` or `host:port`."""
    parts = urlsplit(text if "://" in text else f"https://{text}")
    if not parts.hostname or parts.path.strip("/") or parts.username or "*" in text or " " in text:
        raise ValueError('must be a host name, with its port if it has one, such as "git.example.com:8443"')
    return parts.hostname if parts.port in (None, 443) else f"{parts.hostname}:{parts.port}"


def _names(value: object) -> object:
    """A list, which a variable may spell as `a,b` or as `["a", "b"]`."""
    if isinstance(value, str):
        return [name for part in value.strip("[] ").split(",") if (name := part.strip("\"' "))]
    return [value] if isinstance(value, int) else value


BaseUrl = Annotated[str, AfterValidator(_base_url)]
Hosts = Annotated[list[Annotated[str, AfterValidator(_host)]], NoDecode, BeforeValidator(_names)]
Users = Annotated[list[str], NoDecode, BeforeValidator(_names)]
AgentName = Literal["kiro", "claude", "codex", "gemini", "opencode", "none"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True, defer_build=True)


class AgentSettings(Section):
    name: AgentName | None = None
    command: list[str] | None = Field(None, min_length=1)
    max_running: Positive = 4
    turn_timeout_secs: Seconds = 1800


class MonitorSettings(Section):
    settle_secs: int = Field(60, ge=0, le=86400)
    objective: Objective = "review_ready"
    interval_secs: Seconds | None = None
    max_runtime_secs: Seconds = 14_400
    max_agent_turns: Positive = 8
    max_tokens: Positive = 250_000
    max_provider_errors: Positive = 3
    wake_instructions: str = Field(DEFAULT_INSTRUCTIONS, min_length=1, max_length=MAX_INSTRUCTION_CHARS)
    ignore_checks: Globs = []


class LoopSettings(Section):
    interval_secs: Seconds = 300
    max_cycles: Positive = 24
    max_runtime_secs: Seconds | None = None
    gate_timeout_secs: Seconds = 60


class ApprovalSettings(Section):
    timeout_secs: Seconds = 600


class DashboardSettings(Section):
    gitlab_hosts: Hosts = []
    github_hosts: Hosts = []


class ForgeSettings(Section):
    api_url: BaseUrl
    webhook_secret: SecretStr | None = None


class GitHubSettings(ForgeSettings):
    api_url: BaseUrl = "https://api.github.com"


class GitLabSettings(ForgeSettings):
    api_url: BaseUrl = "https://gitlab.com/api/v4"


class AzureSettings(ForgeSettings):
    api_url: BaseUrl = "https://dev.azure.com"
    token: SecretStr | None = None


class BitbucketSettings(ForgeSettings):
    api_url: BaseUrl = "https://api.bitbucket.org/2.0"
    email: str | None = None
    token: SecretStr | None = None


class ChannelSettings(Section):
    bot_token: SecretStr | None = None
    allowed_users: Users = []
    agent: AgentName | None = None
    policy: Policy = "ask"


class SlackSettings(ChannelSettings):
    app_token: SecretStr | None = None
    signing_secret: SecretStr | None = None
    notify_user: str | None = None
    api_url: BaseUrl = "https://slack.com/api"


class DiscordSettings(ChannelSettings):
    notice_webhook_url: SecretStr | None = None


class WebexSettings(ChannelSettings):
    api_url: BaseUrl = "https://webexapis.com/v1"
    poll_secs: Seconds = 5


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX, env_nested_delimiter="__", env_ignore_empty=True, extra="forbid"
    )

    agent: AgentSettings = Field(default_factory=AgentSettings.model_construct)
    monitor: MonitorSettings = Field(default_factory=MonitorSettings.model_construct)
    loop: LoopSettings = Field(default_factory=LoopSettings.model_construct)
    approvals: ApprovalSettings = Field(default_factory=ApprovalSettings.model_construct)
    dashboard: DashboardSettings = Field(default_factory=DashboardSettings.model_construct)
    github: GitHubSettings = Field(default_factory=GitHubSettings.model_construct)
    gitlab: GitLabSettings = Field(default_factory=GitLabSettings.model_construct)
    azure: AzureSettings = Field(default_factory=AzureSettings.model_construct)
    bitbucket: BitbucketSettings = Field(default_factory=BitbucketSettings.model_construct)
    slack: SlackSettings = Field(default_factory=SlackSettings.model_construct)
    discord: DiscordSettings = Field(default_factory=DiscordSettings.model_construct)
    webex: WebexSettings = Field(default_factory=WebexSettings.model_construct)

    @classmethod
    def settings_customise_sources(cls, settings_cls: Any, init_settings: Any, *_: Any, **__: Any) -> tuple[Any, ...]:
        return EnvSettingsSource(settings_cls), init_settings

    def secrets(self) -> Iterator[str]:
        for _, section in self:
            for _, value in section:
                if isinstance(value, SecretStr) and value:
                    yield value.get_secret_value()


def load(path: Path) -> Settings:
    """Read the file, if there is one, and the variables. Raises Invalid, naming each setting at fault."""
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        return Settings(**written)
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8 and start again.") from None
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"{path} is not valid TOML: {error}. Correct it and start again.") from None
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}.") from None
    except SettingsError as error:
        raise Invalid(f"A {ENV_PREFIX}* variable cannot be read ({error}). Write a list as JSON.") from None
    except ValidationError as error:
        faults = "".join(
            f"\n  {'.'.join(map(str, fault['loc']))} {explain(fault, _names_beside(fault['loc']))}"
            for fault in error.errors()
        )
        raise Invalid(f"Correct these settings in {path} or the {ENV_PREFIX}* variables:{faults}") from None


def _names_beside(location: tuple[int | str, ...]) -> list[str]:
    """The names that could have stood where the faulty one does."""
    sections: dict[str, Any] = {name: field.annotation for name, field in Settings.model_fields.items()}
    if len(location) > 1:
        return list(sections[str(location[0])].model_fields)
    homes = [f"{name}.{location[0]}" for name, section in sections.items() if location[0] in section.model_fields]
    return homes or list(sections)
