"""Support: which of an answer's claims its context backs, word by word.

Read `detector.py` first. It calls the other modules in this order:

    yes_or_no.py   turns a bare "Yes" or "No" into the claim that it makes
    features.py    describes each word of the answers by numbers
        texts.py       finds the words, values and negations of answers and contexts
        blocks.py      cuts the work into pieces of bounded size
        matching.py    compares one piece's claims with its source
    network.py     the shipped word model: from those numbers to a doubt for each word
    totals.py      adds up the doubts by claim and by answer: the signals
    causes.py      says what is wrong with a word, and finds the plain errors: the faults
    spans.py       points at the words to blame: the evidence
"""

from groundlens_ops.detectors.support.detector import Support

__all__ = ["Support"]
