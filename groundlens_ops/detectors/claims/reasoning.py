"""Removes the reasoning that some models write before their answer."""

import re

from groundlens_ops.detectors.claims.reading import Range

_NAMES = (
    r"(?:think(?:ing)?|thoughts?|reason(?:ing)?|reflection|scratch_?pad|analysis|inner_monologue"
    r"|thought_process|seed:think)"
)
_TAG = re.compile(
    rf"[<\[◁](?:(?P<closing>/|\|end_of_)|\|begin_of_)?(?P<name>{_NAMES})"
    r"(?: [^<>\n]{0,80}=[^<>\n]{0,80}>|\|?>|(?<=think)[\]▷])",
    re.IGNORECASE,
)


def without_reasoning(response: str) -> str:
    """Return a response without its reasoning blocks; unchanged if it has none, or nothing else."""
    blocks = _blocks(response)
    if not blocks:
        return response
    edges = [0, *(edge for block in blocks for edge in block), len(response)]
    rest = [response[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return "\n".join(filter(None, rest)) or response


def blank_reasoning(response: str) -> str:
    """Return a response with line breaks in place of its reasoning, so that offsets stay."""
    parts, position = [], 0
    for start, end in _blocks(response):
        parts += [response[position:start], "\n" * (end - start)]
        position = end
    return "".join(parts) + response[position:]


def _blocks(response: str) -> list[Range]:
    blocks: list[Range] = []
    opening = None
    for tag in _TAG.finditer(response):
        before = response[max(tag.start() - 40, 0) : tag.start()]
        if before.endswith("`"):  # the answer is about the tag
            continue
        if not tag["closing"]:
            opening = opening or tag
        elif opening and opening["name"].lower()[:5] == tag["name"].lower()[:5]:
            blocks.append((opening.start(), tag.end()))
            opening = None
        elif not opening and not blocks:  # some servers put the opening tag in the prompt
            blocks.append((0, tag.end()))
    # A block that was cut off runs to the end. A tag in the middle of a sentence opens none.
    if opening and response[: opening.start()].rstrip(" \t")[-1:] in ("", *"\n.!?>"):
        blocks.append((opening.start(), len(response)))
    return blocks
