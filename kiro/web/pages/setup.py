"""The set-up page. Its checks run login tools and can take seconds, so they are loaded after it."""

from flask import Blueprint, request

from kiro.doctor import Finding, examine
from kiro.web.context import gateway
from kiro.web.pages.live import Page, fragment, live

routes = Blueprint("setup", __name__, url_prefix="/setup")


@routes.get("")
@live
def show() -> Page:
    return Page("setup/page.html", "Set-up", ())


@routes.get("/findings")
def findings() -> str:
    areas: dict[str, list[Finding]] = {}
    for finding in examine(gateway().instance, gateway().settings, gateway(), "thorough" in request.args):
        areas.setdefault(finding.area, []).append(finding)
    return fragment("setup/findings", areas=areas)
