"""Errors meant for a person. Each message names the cause and, where there is one, the remedy."""


class UserError(Exception):
    status = 400

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Invalid(UserError):
    """Bad input. `fields` maps each argument at fault to its own message, for forms."""

    status = 422

    def __init__(self, message: str, fields: dict[str, str] | None = None) -> None:
        super().__init__("invalid", message)
        self.fields = fields or {}

    @classmethod
    def field(cls, name: str, message: str) -> "Invalid":
        return cls(message, {name: message})


class Refused(UserError):
    """A well-formed request that the present state does not allow."""

    status = 409


class NotFound(UserError):
    status = 404

    def __init__(self, message: str) -> None:
        super().__init__("not_found", message)


class StorageError(UserError):
    """The database cannot be read or written just now. Nothing of the request was kept."""

    status = 503

    def __init__(self, message: str) -> None:
        super().__init__("storage", message)


class Unauthorised(UserError):
    status = 401

    def __init__(self, message: str) -> None:
        super().__init__("unauthorised", message)
