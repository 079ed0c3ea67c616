"""Ways to restyle an answer that change nothing of what it claims. Errors keep their marks."""

import re
from collections.abc import Callable
from dataclasses import replace
from random import Random

from training.examples import Example

_LABELS = (
    "Overview", "Key point", "Details", "Note", "Background", "Outcome", "Why it matters", "Cost",
    "Timing", "Main finding", "Requirement", "Result", "Context", "Tip", "Status", "Impact",
)  # fmt: skip
_OPENINGS = (
    "Based on the provided passages, here is the answer:\n\n", "Sure! ", "## Summary\n\n",
    "<think>The user wants a short answer.</think>\n", "Great question. ", "**Answer:** ",
)  # fmt: skip
_CLOSINGS = (" [1]", " (Passage 2)", "\n\nI hope this helps!", "\n\nSource: https://example.com/a")
# Words that link or frame claims, and add none.
_LINKS = (
    "Additionally, ", "Also, ", "In addition, ", "Notably, ", "Specifically, ", "Overall, ",
    "Yes, ", "Note that ", "Keep in mind that ", "It is noted that ", "Finally, ", "Meanwhile, ",
    "The article reports that ", "Basically, ", "Next, ", "Importantly, ", "As described, ",
)  # fmt: skip
_SMALL_WORDS = re.compile(r"\b(?:[Tt]he|[Aa]n?|is|are|was|were|that|has been|have been|its|their) ")
_NUMBER_WORDS = "two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
# Latin letters as Cyrillic ones: a language of which the lexicon knows no word.
_FOREIGN = {ord("a") + i: 0x430 + i for i in range(26)} | {
    ord("A") + i: 0x410 + i for i in range(26)
}


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[a-z]{2}[.!]) +(?=[A-Z])|\n+", text.strip())


def _label(sentence: str, rng: Random) -> str:
    """A general label, or some of the sentence's own words."""
    own = re.findall(r"(?<= )[a-z]{5,}(?= )", sentence)
    return (
        " ".join(rng.sample(own, 2)).title()
        if len(own) > 1 and rng.random() < 0.5
        else rng.choice(_LABELS)
    )


def labelled_list(text: str, rng: Random) -> str:
    return "\n".join(f"- **{_label(line, rng)}:** {line}" for line in _sentences(text))


def clipped_list(text: str, rng: Random) -> str:
    """Notes rather than sentences."""
    lines = (
        _SMALL_WORDS.sub("", line).replace(" and ", rng.choice(["; ", " and "]))
        for line in _sentences(text)
    )
    return "\n".join(f"- {line[:1].upper()}{line[1:].rstrip('.')}" for line in lines)


def table(text: str, rng: Random) -> str:
    def row(line: str) -> str:
        words = _SMALL_WORDS.sub("", line).rstrip(".").split()
        cut = rng.randint(1, 3)
        first = " ".join(words[:cut]) if rng.random() < 0.6 else _label(line, rng)
        return f"| {first} | {' '.join(words[cut:] if first.split() == words[:cut] else words)} |"

    return "\n".join(["| Item | Detail |\n|---|---|", *map(row, _sentences(text))])


def framed(text: str, rng: Random) -> str:
    return rng.choice(_OPENINGS) + text + rng.choice(_CLOSINGS)


def linked(text: str, rng: Random) -> str:
    def link(line: str) -> str:
        return rng.choice(_LINKS) + re.sub(
            r"^(?:The|An?|It|They|This|You)\b", lambda m: m[0].lower(), line
        )

    return " ".join(link(line) if rng.random() < 0.5 else line for line in _sentences(text))


def respelled(text: str, _: Random) -> str:
    """The same values, written another way."""
    text = re.sub(r"(?<= )([2-9]|1[012])(?= [a-z])", lambda m: _NUMBER_WORDS[int(m[1]) - 2], text)
    text = re.sub(r"(?<![\d.,])(\d+(?:\.\d)?) million", lambda m: f"{float(m[1]) * 1e6:,.0f}", text)
    return re.sub(r"(?<=\d)%", " percent", text)


STYLES: tuple[Callable[[str, Random], str], ...] = (
    labelled_list, clipped_list, table, framed, linked, linked, respelled,
)  # fmt: skip


def in_style(example: Example, style: Callable[[str, Random], str], rng: Random) -> Example:
    return replace(example, marked=style(example.marked, rng))


def in_another_language(example: Example) -> Example:
    texts = {name: getattr(example, name) for name in ("question", "context", "marked")}
    return replace(example, **{name: text.translate(_FOREIGN) for name, text in texts.items()})
