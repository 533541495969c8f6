"""What every route needs: the gateway, and a request's JSON."""

import msgspec
from flask import current_app, request

from kiro.errors import Invalid
from kiro.gateway import Gateway


def gateway() -> Gateway:
    found: Gateway = current_app.extensions["gateway"]
    return found


def json_body() -> object:
    """An empty body counts as no arguments."""
    try:
        return msgspec.json.decode(request.get_data().strip() or b"{}")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Invalid(f"The request's body is not JSON ({error}).") from None


def bearer() -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
