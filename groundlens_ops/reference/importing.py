"""Import Great Expectations safely in any process."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def importing_great_expectations() -> Iterator[None]:
    """Put this around a module's imports of Great Expectations.

    Great Expectations imports `pyspark.sql.connect` if pyspark is installed. Where `__main__` has
    no `__file__`, as in a run that Dagster launched or under `python -c`, that module assumes it
    is running its doctests, and exits the process if their dependencies are missing. Giving
    `__main__` the attribute meanwhile makes pyspark load as it does in a script, so Spark stays
    usable. The value None still tells `multiprocessing` and `inspect` that there is no file.

    Warnings about the other back ends that Great Expectations probes for are silenced.
    """
    main = sys.modules["__main__"]
    with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"):
        has_file = hasattr(main, "__file__")
        if not has_file:
            main.__file__ = None
        try:
            yield
        finally:
            if not has_file:
                del main.__file__
