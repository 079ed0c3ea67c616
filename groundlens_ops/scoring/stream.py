"""Score a stream of batches in pieces of bounded time, with the encoder never left idle."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
from threadpoolctl import threadpool_limits

from groundlens_ops.config import Settings
from groundlens_ops.detectors.sizing import MOST_CHARACTERS, slices
from groundlens_ops.encoding import VectorCache
from groundlens_ops.scoring.catalogue import Catalogue
from groundlens_ops.scoring.scorer import Scorer

# A piece is the unit of saved progress, and a killed job loses two: one in each thread.
_SECONDS_A_PIECE = 12.0
# The speed is not known at first, so pieces start small. They grow by a bounded factor, so that one
# quick piece, such as one of cached texts, cannot make the next one very long.
_FIRST_CHARACTERS = 60_000.0
_MOST_GROWTH = 4
# Keeps the rate finite where the clock has not moved.
_LEAST_SECONDS = 1e-3


def score_stream(
    batches: Iterable[pa.Table], catalogue: Catalogue, settings: Settings
) -> Iterator[pa.Table]:
    """Score standard rows, and yield them in order. A text that recurs is encoded once."""
    pace = _Pace()
    pieces = (piece for batch in batches for piece in slices(batch, lambda: pace.characters))
    # The products in `finish` are small, and BLAS threads would only spin against the encoder.
    with (
        VectorCache(settings.encoder) as cache,
        ThreadPoolExecutor(1) as ahead,
        threadpool_limits(1, "blas"),
    ):
        scorer = Scorer(catalogue, settings, cache)
        pending = None
        for piece in pieces:
            following = ahead.submit(scorer.prepare, piece)
            if pending:
                yield scorer.finish(pending.result())
                pace.adjust()
            pending = following
        if pending:
            yield scorer.finish(pending.result())


class _Pace:
    """Sizes pieces by the clock, since models and machines differ a hundredfold in speed."""

    def __init__(self) -> None:
        self.characters = _FIRST_CHARACTERS
        self._sizes = [self.characters] * 2  # of the two pieces under way
        self._since = time.monotonic()

    def adjust(self) -> None:
        """Size the next piece by the speed of the piece that has just finished."""
        now = time.monotonic()
        rate = self._sizes.pop(0) / max(now - self._since, _LEAST_SECONDS)
        self.characters = min(
            rate * _SECONDS_A_PIECE, _MOST_GROWTH * self.characters, MOST_CHARACTERS
        )
        self._sizes.append(self.characters)
        self._since = now
