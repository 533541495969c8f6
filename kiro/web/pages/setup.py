"""The set-up page. Its checks run login tools and can take seconds, so they are loaded after it."""

from flask import Blueprint

from kiro.web.context import gateway
from kiro.web.pages.live import Page, fragment, live

routes = Blueprint("setup", __name__, url_prefix="/setup")


@routes.get("")
@live
def show() -> Page:
    return Page("setup/page.html", "Set-up", ())


@routes.get("/findings")
def findings() -> str:
    from kiro.doctor import Finding, examine  # it imports every forge and channel

    areas: dict[str, list[Finding]] = {}
    for finding in examine(gateway().instance, gateway().settings, gateway()):
        areas.setdefault(finding.area, []).append(finding)
    return fragment("setup/findings", areas=areas)
