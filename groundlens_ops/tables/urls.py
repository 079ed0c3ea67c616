"""Database URLs: their secrets never go out in a message."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from groundlens_ops.errors import GroundlensError, InputError, StorageError

_PASSWORD = re.compile(r"://[^:/@]*:(.*)@|(?:password|pwd|token|secret)=([^&;]*)", re.IGNORECASE)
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
        return cls(text, re.sub(r"://.*@", "://", text).split("?")[0])

    def failure(self, message: str, *, bad_input: bool) -> GroundlensError:
        """From a driver's message. Only its first line is kept, as the rest quotes rows."""
        text = message.strip().split("\n")[0]
        for match in _PASSWORD.finditer(self.secret):
            password = match[1] or match[2] or ""
            # A password with an unescaped @ or / comes back in pieces, as a host or a port.
            for piece in filter(None, [password, unquote(password), *re.split("[@/:]", password)]):
                text = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "***", text)
        return (InputError if bad_input else StorageError)(f"{self.shown}: {text}")

    def refusal(self, message: str) -> GroundlensError:
        """A failure to connect: bad settings, unless the server may yet come back."""
        return self.failure(message, bad_input=bool(_REFUSED_FOR_GOOD.search(message)))
