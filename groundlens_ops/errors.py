"""Failures that a user can act on. No message holds row text or a password."""

from groundlens_ops.redaction import redact


class GroundlensError(Exception):
    """A failure whose message names its cause. Secrets in the message are masked."""

    exit_code = 3

    def __init__(self, message: str = "") -> None:
        super().__init__(redact(message))


class InputError(GroundlensError):
    """Bad settings or input. Running again will not help."""

    exit_code = 2

    @classmethod
    def missing_extra(cls, extra: str) -> "InputError":
        """Make the error that says how to install an optional dependency."""
        return cls(
            f"This needs the {extra} extra. In a checkout of groundlens-ops, run: "
            f"pip install '.[{extra}]'  (from a wheel: pip install 'WHEEL[{extra}]')"
        )

    @classmethod
    def unreadable_location(cls) -> "InputError":
        """Make the error for a location that is neither a path nor a usable URL.

        The message omits the location, since nobody can tell which part of it is the password.
        """
        return cls(
            "A location is neither a file's path nor a URL that can be read. It is not shown, as "
            "it may hold a password. Write a database as postgresql://USER@HOST:PORT/NAME, not as "
            "a libpq, JDBC or ODBC string. Put a password after USER and a colon, as ${NAME} or "
            "percent-encoded. Buckets take their credentials from the environment."
        )


class StorageError(GroundlensError):
    """A disk, bucket or database failed, or holds damaged data."""
