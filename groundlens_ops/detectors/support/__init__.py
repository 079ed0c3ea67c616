"""Support: how much of a response its context accounts for, word by word.

Read `detector.py` first. It calls the other modules in this order:

    alignment.py         match each word and sentence of the response with its source
        similarity.py        the arithmetic of that
        shortlist.py         for long texts, which source sentences are worth comparing
        long_rows.py         for very long texts, which word vectors are worth keeping
    customary_words.py   discount the words that verified answers use without a source too
    shortfall.py         add up what is missing, by sentence and by response: the signals
    spans.py             point at the words to blame: the evidence
"""

from groundlens_ops.detectors.support.detector import Support

__all__ = ["Support"]
