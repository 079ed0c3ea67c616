"""The public rows that the word model learns from, with their errors marked where that is known."""

import difflib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

# In an example's response, these enclose each error. They survive any edit of the text around them.
OPEN, CLOSE = "⟦", "⟧"
LABELLED = ("ragtruth", "begin", "summedits")
# Their texts only serve as contexts of made-up answers.
UNLABELLED = ("medquad", "expertqa", "halueval_qa")


@dataclass(frozen=True)
class Example:
    """One row. An ungrounded one without marks has errors in unknown places.

    `origin` is the data set that it comes or was made from, and `kind` its domain there, or how it
    was made. Rows of a `group` share their source.
    """

    origin: str
    kind: str
    group: str
    question: str
    context: str
    marked: str
    grounded: bool

    @property
    def response(self) -> str:
        return self.marked.replace(OPEN, "").replace(CLOSE, "")

    @property
    def errors(self) -> list[tuple[int, int]]:
        """The start and end of each error in `response`."""
        found = re.finditer(f"{OPEN}.*?{CLOSE}", self.marked, re.DOTALL)
        return [(m.start() - 2 * i, m.end() - 2 * i - 2) for i, m in enumerate(found)]


def read_table(data: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(data / f"{name}.csv.gz", dtype=str, keep_default_na=False)


def labelled_examples(data: Path) -> Iterator[Example]:
    for name in LABELLED:
        for _, group in read_table(data, name).groupby(["domain", "group"]):
            sound = group["response"][group["grounded"] == "1"].tolist()
            for row in group.itertuples():
                grounded, spans = row.grounded == "1", json.loads(getattr(row, "spans", "[]"))
                if name == "summedits" and not grounded:
                    spans = _edits(row.response, sound)
                kind, marked = row.domain if name == "ragtruth" else name, mark(row.response, spans)
                yield Example(name, kind, row.group, row.question, row.context, marked, grounded)


def unlabelled_texts(data: Path) -> Iterator[Example]:
    """Yield prose on many subjects, as contexts without an answer."""
    for name in UNLABELLED:
        rows = read_table(data, name).drop_duplicates("group")[:1500]
        for row in rows.itertuples():
            text = getattr(row, "context", row.response)
            yield Example(name, name, row.group, row.question, text, "", True)


def written_examples() -> Iterator[Example]:
    """Yield the model-written rows in `written/`: two sound answers and a wrong one a context."""
    for file in sorted((Path(__file__).parent / "written").glob("*.jsonl")):
        for number, row in enumerate(map(json.loads, file.read_text().splitlines())):
            context = row["context"]
            context = context if isinstance(context, str) else json.dumps(context)
            source = ("written", "written", f"{file.stem} {number}", row["question"], context)
            yield from (Example(*source, answer, True) for answer in row["sound"])
            yield Example(*source, row["wrong"], False)


def all_prose(data: Path) -> list[str]:
    """Return the distinct texts of all sets that shipped arrays may be made from."""
    tables = [read_table(data, name) for name in (*LABELLED, *UNLABELLED, "halueval_general")]
    columns = (t[name] for t in tables for name in ("context", "response") if name in t)
    return sorted({text for column in columns for text in column.drop_duplicates()[:3000]})


def mark(text: str, spans: list[list[int]]) -> str:
    """Enclose these spans, which may overlap, in marks."""
    parts, done = [], 0
    for start, end in sorted(spans):
        if (start := max(start, done)) < end:
            parts += [text[done:start], OPEN, text[start:end], CLOSE]
            done = end
    return "".join([*parts, text[done:]])


def _edits(response: str, sound: list[str]) -> list[list[int]]:
    """Return the words in which an edited summary differs from all sound ones of its document."""
    found = list(re.finditer(r"\w+", response))
    words = [match[0] for match in found]
    matchers = [difflib.SequenceMatcher(None, re.findall(r"\w+", text), words) for text in sound]
    if not matchers:
        return []
    spans = []
    for change, _, _, first, last in max(matchers, key=lambda m: m.quick_ratio()).get_opcodes():
        # What was deleted is blamed on the next word.
        edited = found[first : max(last, first + 1)]
        if change != "equal" and edited:
            spans.append([edited[0].start(), edited[-1].end()])
    return spans
