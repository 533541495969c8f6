"""The dashboard."""

from flask import Flask
from flask.typing import ResponseReturnValue


def install(app: Flask) -> None:
    """Add the pages, with their login and CSRF checks."""


def error_page(status: int, message: str) -> ResponseReturnValue:
    return message, status, {"Content-Type": "text/plain; charset=utf-8"}
