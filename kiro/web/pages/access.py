"""Logging a browser in, and keeping out one that is not."""

import re

from flask import Blueprint, current_app, redirect, render_template, request, session
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError, generate_csrf

from kiro.errors import UserError
from kiro.instance import admits
from kiro.web.context import gateway

routes = Blueprint("access", __name__)

_OWN_PATH = re.compile(r"(/[a-z0-9]+)+")


def logged_in() -> bool:
    return bool(session.get("admitted"))


def guard() -> ResponseReturnValue | None:
    if request.path == "/" and "token" in request.args:
        return login()
    if request.path != "/login" and not logged_in():
        return _locked()
    try:
        current_app.extensions["csrf"].protect()
    except CSRFError:
        raise UserError("csrf", "That form is from another login. Reload the page and try again.") from None
    return None


@routes.route("/login", methods=["GET", "POST"])
def login() -> ResponseReturnValue:
    offered = request.values.get("token", "").strip()
    if admits(gateway().token, offered, gateway().clock.now()):
        session.permanent, session["admitted"] = True, True
        generate_csrf()  # now, or two tabs that open at once would each make one, and only the last would hold
    if logged_in():
        wanted = request.args.get("next", "")
        return redirect(wanted if _OWN_PATH.fullmatch(wanted) else "/", 303)
    return _locked("That token is wrong, or the link has expired." if offered else "")


def _locked(error: str = "") -> ResponseReturnValue:
    wanted = request.args.get("next", request.path if request.method == "GET" else "/")
    return render_template("login.html", error=error, wanted=wanted), 401
