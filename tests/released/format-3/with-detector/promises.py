import re

from groundlens_ops.detectors import Batch, Detector


class Promises(Detector):
    """Doubts a promise, such as a guarantee, that the context does not make."""

    name = "promises"
    needs_context = True

    def __init__(self, words: tuple[str, ...] = ("guaranteed", "risk-free")) -> None:
        self.pattern = re.compile("|".join(map(re.escape, words)), re.IGNORECASE)

    def measure(self, batch: Batch) -> dict[str, list]:
        spans = []
        for response, passages in zip(batch.responses, batch.contexts, strict=True):
            source = " ".join(passages).lower()
            found = self.pattern.finditer(response)
            spans.append([match.span() for match in found if match[0].lower() not in source])
        return {
            "backed_promises": [-len(of_row) for of_row in spans],  # higher must be better
            "evidence": spans,
        }
