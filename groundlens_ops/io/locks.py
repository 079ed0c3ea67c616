"""One holder at a time, on a disk or in a bucket. A killed holder blocks nobody for long."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from groundlens_ops.io.storage import Place

_LEASE_SECONDS = 45.0


def locked(place: Place) -> AbstractContextManager[object]:
    if not place.is_local:
        return _leased(place)
    Path(place.path).parent.mkdir(parents=True, exist_ok=True)
    return FileLock(place.path)


@contextmanager
def _leased(folder: Place) -> Iterator[None]:
    """Numbered leases, each holding the time at which it runs out. The highest one counts."""
    while not (lease := _try_lease(folder)):
        time.sleep(0.5)
    done = threading.Event()

    def renew() -> None:
        while not done.wait(_LEASE_SECONDS / 5):
            # There are four more tries before it runs out. Cloud clients raise their own types.
            with suppress(Exception):
                lease.write(_deadline())

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        done.set()
        renewing.join()
        lease.write(b"0")


def _try_lease(folder: Place) -> Place | None:
    earlier = folder.children()
    try:
        if earlier and float(earlier[-1].read()) > time.time():
            return None
    except FileNotFoundError:
        return None
    lease = folder / f"{int(earlier[-1].name) + 1 if earlier else 1:012d}"
    # A slow contender can create a number that was used and cleared away meanwhile.
    if not lease.create(_deadline()) or folder.children()[-1] != lease:
        return None
    for old in earlier:
        old.remove()
    return lease


def _deadline() -> bytes:
    return str(time.time() + _LEASE_SECONDS).encode()
