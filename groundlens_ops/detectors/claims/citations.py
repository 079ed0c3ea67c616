"""Blanks what points elsewhere or only decorates: citations, URLs, HTML tags and emoji."""

import re

from groundlens_ops.detectors.claims.headings import has_verb

_SOURCE = (
    r"(?:passages?|sources?|doc(?:ument)?s?|contexts?|refs?|references?|chunks?|snippets?"
    r"|excerpts?|citations?|cite|results?|web|files?|pages?|pp?\.|sections?|§|footnotes?|reviews?"
    r"|points?|paragraphs?"
    r"|quellen?|fuentes?|fontes?|来源|文档)"
)
_NUMBERS = r"\d{1,3}(?:(?:[-–,;:&.# ]|and){1,6}+\d{1,3}){0,20}+"
_FILE = r"[\w/-]\.(?:pdf|docx?|txt|md|html?|csv|xlsx?|pptx?|json)\b"
_URL = r"""(?:https?://|www\.)[^\s<>"\])，。）]*[^\s<>"\]).,;:!?'，。）]"""
_SEE = r"(?:(?:see|cf\.|from|per|in|also|as|according to|based on|mentioned|stated|the) ){0,4}"
_NUMBERED_SOURCES = re.compile(
    rf"{_SEE}(?:{_SOURCE}[ _:#-]{{0,2}}(?:id[ :=]{{1,2}})?{_NUMBERS}(?:[,;&/ ]|and){{0,6}}+)+"
    rf"|{_SEE}(?:sources?|links?|ref|citation(?: needed)?|(?:learn|read) more|context"
    r"|(?:first |second |third |one )?passages?)",
    re.IGNORECASE,
)
_NAMED_SOURCE = re.compile(
    rf"^(?:sources?|refs?|references?|citations?|cite|doc|document|quelle|fuente|fonte) ?:|†"
    rf"|{_FILE}|^(?:see )?(?:https?://|www\.)\S+$| et al\.?,? \d{{4}}",
    re.IGNORECASE,
)
_MARK = re.compile(rf"\^[\w-]+|(?!0[,.]|\d+\.\d)[A-Z]?{_NUMBERS}\^?|[a-z]+[_-]\d+|[a-z]")
_EMOJI = (
    r"\u2600-\u2704\u2706-\u2712\u2719-\u274b"
    r"\u274d-\u27bf\u2b50\ufe0f\U0001f000-\U0001faff"
)
_BRACKETS = re.compile(
    r"[\[(【（](?:(?<=\[)\[?[^\[\]\n]{0,200}+\]\]?|(?<=\()[^()\n]{0,200}+\)"
    r"|(?<=【)[^【】\n]{0,200}+】|(?<=（)[^（）\n]{0,200}+）)"
)
_TAGS = re.compile(
    # An exponent, as in m<sup>2</sup>, is no citation.
    r"<(?:(?<!\bm<)(?<!\b[ck]m<)(?<!\b10<)sup>.{0,300}?</sup>|!--[^<>]{0,300}+>"
    r"|(?:cite|ref|source)>[\w.#-]{1,60}</\w+>"
    r"|/?[a-zA-Z][\w:-]{0,30}+(?: [^<>\n=]{0,30}+=[^<>\n]{0,300}+)? ?/?>)"
)
_URLS = re.compile(_URL)
_SIGNS = re.compile(
    rf"[{_EMOJI}•◦▪]|\ue200[^\ue200\ue201\n]{{0,200}}\ue201|(?<=[a-z]{{3}}[.,])[¹²³⁰⁴-⁹]+"
)
_SOURCES_LABEL = re.compile(
    r"\W{0,8}(?:sources?(?: used| cited|\(s\))?|references|reference(?!: *[A-Z#-]*\d)|citations?"
    r"|bibliography|footnotes"
    r"|works cited|further reading|see also|learn more|read more|links?|quellen?|fuentes?|fontes?"
    r"|referencias|références|来源|参考(?:资料|文献)?) *(?:[:：]|$)",
    re.IGNORECASE,
)
_REFERENCE = re.compile(rf"{_FILE}|://|www\.|\b{_SOURCE}[ _#]?\d", re.IGNORECASE)
_FOOTNOTE = re.compile(r"\[\^[\w-]{1,20}\]:")


def blank_citations(line: str) -> str:
    """Return a line with spaces in place of its citations, so that offsets stay."""
    if "<" in line:
        line = _TAGS.sub(_spaces, line)
    if not line.isascii():
        line = _SIGNS.sub(_spaces, line)
    line = _BRACKETS.sub(_spaces_if_citation, line)
    if "://" in line or "www." in line:
        line = _URLS.sub(_spaces, line)
    return line


def is_citation_link(words: str, before: str) -> bool:
    """Return whether a link's words only name a source. `before` is the text before the link."""
    if len(words) > 200:
        return False
    stands_apart = before.endswith(("(", ". ")) and not any(map(str.isdecimal, words))
    return stands_apart or bool(_MARK.fullmatch(words.strip("[]"))) or _names_source(words)


def sources_label_end(line: str) -> int:
    """Return where "Sources:" or the like ends at a line's start, or 0 if it is not there."""
    label = _SOURCES_LABEL.match(line) or _FOOTNOTE.match(line)
    return label.end() if label else 0


def is_reference(text: str) -> bool:
    """Return whether a text names a file, a URL, a page or a numbered source."""
    return bool(_REFERENCE.search(text))


def _names_source(words: str) -> bool:
    if _NUMBERED_SOURCES.fullmatch(words):
        return True
    return bool(_NAMED_SOURCE.search(words)) and not has_verb(_URLS.sub("", words).lower())


def _spaces(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _spaces_if_citation(match: re.Match[str]) -> str:
    inside = match[0][1:-1].strip("[] ")
    # Numbers that are the whole line, as in "[3, 5, 8]", are the answer.
    is_mark = (
        match[0][0] in "[【" and _MARK.fullmatch(inside) and match[0] != match.string.strip(" .")
    )
    return _spaces(match) if is_mark or not inside or _names_source(inside) else match[0]
