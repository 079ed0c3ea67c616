"""Failures that a user can act on. No message holds row text or a password."""


class GroundlensError(Exception):
    """A failure whose message names its cause."""

    exit_code = 3


class InputError(GroundlensError):
    """Bad settings or input. Running again will not help."""

    exit_code = 2

    @classmethod
    def missing_extra(cls, extra: str) -> "InputError":
        return cls(
            f"This needs the {extra} extra. In a checkout of groundlens-ops, run: "
            f"pip install '.[{extra}]'  (from a wheel: pip install 'WHEEL[{extra}]')"
        )


class StorageError(GroundlensError):
    """A disk, bucket or database failed, or holds damaged data."""
