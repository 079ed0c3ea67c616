"""Database URLs: their secrets never go out in a message."""

import re
from dataclasses import dataclass, field

from groundlens_ops.errors import GroundlensError, InputError, StorageError
from groundlens_ops.redaction import SECRET_KEY, redact

_HOST = r"(?:\[[^\]]*\]|[^:/,;&]*)(?::\d*)?"
_ADDRESS = re.compile(rf"[\w+]+://{_HOST}(?:,{_HOST})*(?:/(?!.*://).*)?")
_QUERY = re.compile(r"\?[\w.-]+=.*", re.DOTALL)
_SECRET_PARAMETER = re.compile(rf"[?&;\s]{SECRET_KEY}\s*=", re.IGNORECASE)
_REFUSED_FOR_GOOD = re.compile(
    r"password|authenticat|access denied|does not exist|unknown database|pg_hba|invalid|"
    r"unable to open database",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Url:
    """Two URLs are equal if they name the same database, whoever logs in."""

    secret: str = field(repr=False, compare=False)
    shown: str

    @classmethod
    def of(cls, text: str) -> "Url":
        """Parse a URL, or refuse it without quoting it."""
        address = _QUERY.sub("", text)
        shown = _without_login(address)
        if not _ADDRESS.fullmatch(shown) or _SECRET_PARAMETER.search(address):
            raise InputError.unreadable_location()
        # Stored keys hash this name, and for `?user=me@corp` they hash what follows the @.
        # That name is kept unless it would show a secret parameter, or the end of one.
        last = re.search(r"[?&][\w.-]+=[^&]*@[^@]*$", text.removeprefix(address))
        if last and not _SECRET_PARAMETER.search(last[0]):
            shown = _without_login(text)
        return cls(text, shown)

    def failure(self, message: str, *, bad_input: bool) -> GroundlensError:
        """From a driver's message. Only its first line is kept, as the rest quotes rows."""
        text = redact(message.strip().split("\n")[0], self.secret)
        return (InputError if bad_input else StorageError)(f"{self.shown}: {text}")

    def refusal(self, message: str) -> GroundlensError:
        """A failure to connect: bad settings, unless the server may yet come back."""
        return self.failure(message, bad_input=bool(_REFUSED_FOR_GOOD.search(message)))


def _without_login(url: str) -> str:
    return re.sub(r"://.*@", "://", url, flags=re.DOTALL).split("?")[0]
