"""Whether an answer only gives the question back."""

import re

from groundlens_ops.detectors.claims import vocabulary
from groundlens_ops.detectors.claims.citations import blank_citations
from groundlens_ops.detectors.claims.reasoning import without_reasoning
from groundlens_ops.detectors.claims.vocabulary import word_set

# Each character of a script without spaces counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963])+")
# The share of the question's content words that an echo repeats.
_LEAST_REPEATED = 0.75
_ASKING = word_set(
    "what when where who whom whose which why how wann wo wer wie warum welche welcher welches "
    "wieviel qué cuándo dónde quién cómo cuál cuánto cuánta cuántos cuántas quand où quel quelle "
    "quels quelles combien pourquoi comment quando onde quem qual quanto quantos 什 么 谁 哪 几"
)
_GRAMMAR = _ASKING | word_set(
    "a an the is are was were be been am do does did s to of for in on at it its i me my you your "
    "we our that this there and will would can could should much many long please tell "
    "der die das ein eine el la los las un una le les une o 吗 呢 的 是"
)
# Words with which an answer presents the question.
_FRAMING = word_set(
    "asked ask asking asks question query want wants wanted like know wondering wonder curious "
    "about whether if so great good excellent interesting thanks thank re d ve m have understand "
    "see user said wrote here answer q response okay ok well hmm hello hi regarding as "
    "sie du haben hast gefragt fragen frage ihre deine gute preguntaste pregunta preguntas tu su "
    "buena vous avez demandé demandez votre bonne você perguntou pergunta sua 你 您 问 题"
)
_CHOICE = word_set("or oder ou o или 还 或")
_REWRITING = re.compile(
    r"\b(?:re-?(?:write|phrase|word|order|arrange|format|state)|paraphrase|sort|arrange|alphabeti[sz]e"
    r"|unscramble|reverse|shuffle|correct|fix|edit|proofread|punctuate|capitali[sz]e|convert|translate"
    r"|transform|change|turn|format|read|create"
    r"|repeat|say|spell|copy|put|rank|order|make|extract|remove|summari[sz]e)\b"
)
_SENTENCE_START = re.compile(
    r"(?:^|[.:?\n])\W{0,9}(?:please |(?:can|could|would) you (?:please )?)?"
)
_YES_OR_NO_START = word_set(
    "is are was were do does did can could will would should has have may must am"
)


def is_echo(question: str, response: str) -> bool:
    """Return whether an answer repeats the question and adds nothing to it.

    A statement that settles a yes-or-no question or a choice is no echo, and neither is a greeting
    returned or a rewrite that was asked for.
    """
    response = without_reasoning(response)
    question = _fold(question)
    if _starts_with_news(question, response):
        return False
    asked = _WORD.findall(question)
    said = _WORD.findall(_fold("\n".join(map(blank_citations, response.split("\n")))))
    asked_stems, said_stems = set(map(_stem, asked)), set(map(_stem, said))
    added = {word for word in said if _stem(word) not in asked_stems}
    topic = {_stem(word) for word in asked if word not in _GRAMMAR and word not in _FRAMING}
    if not added <= _GRAMMAR | _FRAMING or set(asked) <= _GREETING:
        return False
    if f" {' '.join(asked)} " in f" {' '.join(said)} " and _is_still_a_question(asked, response):
        return not _asks_for_rewrite(question) or len(said) >= len(asked)
    if not topic or len(topic & said_stems) < _LEAST_REPEATED * len(topic):
        return False
    if _asks_for_rewrite(question):
        return False
    if _has_question_mark(response) or not added.isdisjoint(("asked", "asking", "whether", "know")):
        return True
    is_open = not _ASKING.isdisjoint(asked) and asked[0] not in _YES_OR_NO_START - {"can", "could"}
    if not _CHOICE.isdisjoint(asked) and _CHOICE.isdisjoint(said):
        return False
    return is_open or not (_has_question_mark(question) or asked[0] in _YES_OR_NO_START)


_GREETING = vocabulary.COURTESIES | word_set(
    "good morning afternoon evening night there you how are ok okay hallo guten tag morgen danke "
    "hola buenos días gracias bonjour salut merci olá bom dia obrigado ciao 你 您 好 谢"
)


def _starts_with_news(question: str, response: str) -> bool:
    """Return whether one of the answer's first words is new, as in nearly every real answer."""
    for word in response[:200].split()[:-1]:
        if word.isascii() and word.isalpha():
            word = word.lower()
            if word not in _GRAMMAR and word not in _FRAMING and _stem(word)[:-1] not in question:
                return True
    return False


def _is_still_a_question(asked: list[str], response: str) -> bool:
    """Without its mark, a question such as "Charities get a discount?" becomes its answer."""
    return _has_question_mark(response) or asked[0] in _YES_OR_NO_START or asked[0] in _ASKING


def _asks_for_rewrite(question: str) -> bool:
    return any(
        _REWRITING.match(question, start.end()) for start in _SENTENCE_START.finditer(question)
    )


def _has_question_mark(text: str) -> bool:
    return "?" in text or "？" in text or "؟" in text


def _fold(text: str) -> str:
    return text.lower() if text.isascii() else text.casefold()


def _stem(word: str) -> str:
    if word.isalpha():
        for ending in ("ing", "ed", "es", "s", "e"):
            if word.endswith(ending) and len(word) > len(ending) + 2:
                return word.removesuffix(ending)
    return word
