"""What is known about a value that was found in a text."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

# Most values of a text have been seen before. The bound keeps a long job's memory flat.
CACHED_READINGS = 2**14
NO_KIND = -1
ANY_CURRENCY = 2**32 - 1


class Kind(IntEnum):
    """What a value measures. The kinds from PERCENT to POWER are numbers with a unit."""

    PLAIN = 0
    ORDINAL = 1
    PERCENT = 2
    MONEY = 3
    DURATION = 4
    LENGTH = 5
    AREA = 6
    VOLUME = 7
    MASS = 8
    TEMPERATURE = 9
    DATA = 10
    DATA_RATE = 11
    SPEED = 12
    FREQUENCY = 13
    ENERGY = 14
    POWER = 15
    YEAR = 16
    DATE = 17
    TIME = 18
    CODE = 19


class Reading(NamedTuple):
    """What a value means, wherever it stands. The examples are for "1.5 million km"."""

    kind: int
    # In the kind's base unit: 1.5e9 metres. A date is the number yyyymmdd, with zeros for the parts
    # that it leaves out. A time is minutes after midnight, and a code is a hash.
    amount: float
    # The number as written, 1.5, and what its scale word and its unit multiply it by, 1e6 and 1e3.
    digits: float = np.nan
    scale: float = 1.0
    unit: float = 1.0
    # How far rounding may have moved the amount, as a share of it: 0.05 / 1.5.
    rounding: float = 0.0
    # One bit for each currency that may be meant.
    currencies: int = ANY_CURRENCY
    # How many years a YEAR covers: 10 for "the 1990s".
    years: int = 1
    spelled: bool = False
    # A second meaning, where there is one: "5 pounds" is a mass or a price.
    second_kind: int = NO_KIND
    second_amount: float = np.nan

    def or_else(self, kind: int, amount: float) -> "Reading":
        """Return this reading with a second meaning."""
        return self._replace(second_kind=kind, second_amount=amount)


# A reading, and the offset at which its text ends.
Found = tuple[Reading, int]

# A value's place, its hedge, and then the fields of `Reading`. `bound` is 1 after a hedge such as
# "over", -1 after one such as "under", and otherwise 0.
VALUE = np.dtype(
    [("start", "i4"), ("end", "i4"), ("hedged", "?"), ("bound", "i1"), ("kind", "i1"),
     ("amount", "f8"), ("digits", "f8"), ("scale", "f8"), ("unit", "f8"), ("rounding", "f8"),
     ("currencies", "u4"), ("years", "i1"), ("spelled", "?"), ("second_kind", "i1"),
     ("second_amount", "f8")]
)  # fmt: skip
