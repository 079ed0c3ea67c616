"""Whether an answer only gives the question back."""

import re
import unicodedata
from itertools import pairwise

from groundlens_ops.detectors.claims import vocabulary
from groundlens_ops.detectors.claims.answer import read_answer
from groundlens_ops.detectors.claims.citations import blank_citations
from groundlens_ops.detectors.claims.reasoning import without_reasoning
from groundlens_ops.detectors.claims.sentences import split_sentences
from groundlens_ops.detectors.claims.vocabulary import word_set

# Each character of a script without spaces counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963])++")
# The share of the question's content words that an echo repeats.
_LEAST_REPEATED = 0.75
# The words in these lists are written without accents.
_ASKING = word_set(
    "what when where who whom whose which why how wann wo wer wie warum welche welcher welches "
    "que cuando donde quien como cual cuanto cuanta cuantos cuantas quand quel quelle quels "
    "quelles combien pourquoi comment quando onde quem qual quanto quantos 什 么 谁 哪 几 多"
)
_AUXILIARIES = word_set("is are was were do does did can could will would should has have may am")
_PRESENTING = word_set(
    "inquiring enquiring interested restate mentioned request "
    "asked asking asks question query wondering wonder curious whether know gefragt frage "
    "preguntaste pregunta demande demandez perguntou pergunta 问"
)
# What may stand before the question, within its sentence: "It sounds like you need to know ...".
_FRAMING = word_set(
    "find out learn learning need needs wanting information info details sounds seems looks look "
    "looking trying figure correct correctly right ah oh one let summarize summarise repeat recap "
    "customers people users often hear just confirm clarify clear seeking hoping understanding "
    "understood topic concerns concerning query inquiry ll got into think consider more customer "
    "wish gather received common very other words basically essentially simply put relates related "
    "refers make follow straight exactly actually precisely clarification explanation guidance"
)
# Words that add nothing to a question: grammar, and the ways to present it.
_EMPTY = (_ASKING | _AUXILIARIES | _PRESENTING) | word_set(
    "a an the be been get gets s to of for in on at it its i me my you your we our that this there "
    "and much many long please tell ask want wants wanted like about if so great good excellent "
    "interesting thanks thank re d ve m understand see user said wrote here answer q response okay "
    "ok well hmm hello hi regarding as sure happy help der die das ein eine sie du haben hast "
    "fragen ihre deine gute el la los las un una tu su buena le les une vous avez votre bonne o "
    "voce sua 吗 呢 的 是 你 您 题"
)
_ASKING_WHETHER = _ASKING | _PRESENTING
_CHOICE = word_set("or oder ou o или 还 或")
_GREETING = vocabulary.COURTESIES | word_set(
    "good morning afternoon evening night there you how are ok okay hallo guten tag morgen danke "
    "hola buenos dias gracias bonjour salut merci ola bom dia obrigado ciao 你 您 好 谢"
)
_REWRITING = re.compile(
    r"(?:^|[.:?\n])\W{0,9}(?:(?:can|could|would) you )?(?:please )?"
    r"(?:re-?(?:write|phrase|word|order|arrange|format|state)|paraphrase|sort|arrange"
    r"|alphabeti[sz]e"
    r"|unscramble|reverse|shuffle|correct|fix|edit|proofread|punctuate|capitali[sz]e|convert|read"
    r"|translate|transform|change|turn|format|create|repeat|say|spell|copy|put|rank|order|make"
    r"|extract|remove|summari[sz]e)\b"
)
_ACCENTS = re.compile("[\u0300-\u036f]")


def is_echo(question: str, response: str) -> bool:
    """Return whether an answer repeats the question and adds nothing to it.

    A statement that settles a yes-or-no question or a choice is no echo, and neither is a greeting
    returned or a rewrite that was asked for.
    """
    question, response = _fold(question), without_reasoning(response)
    if _starts_with_news(question, response):
        return False
    asked = _WORD.findall(question)
    stems = set(map(_stem, asked))
    echo = _without_courtesies(response, stems)
    if not echo or set(asked) <= _GREETING:
        return False
    said = _WORD.findall(echo)
    is_asking = _has_question_mark(echo) or not _PRESENTING.isdisjoint(set(said) - set(asked))
    # "Charities get a discount?" is settled by the same words with a full stop.
    is_closed = asked[0] in _AUXILIARIES or (
        _has_question_mark(question) and _ASKING.isdisjoint(asked)
    )
    if f" {' '.join(asked)} " in f" {' '.join(said)} ":
        # In other scripts the question words are not known, so the same words are an echo.
        is_latin = asked[0].isascii()
        return is_asking or asked[0] in _AUXILIARIES or not (is_closed and is_latin)
    topic = {_stem(word) for word in asked if word not in _EMPTY}
    repeated = topic.intersection(map(_stem, said))
    if not topic or len(repeated) < _LEAST_REPEATED * len(topic) or _REWRITING.search(question):
        return False
    if not _CHOICE.isdisjoint(asked):
        return not _CHOICE.isdisjoint(said)
    return is_asking or not is_closed or _is_jumbled(asked, said)


def _starts_with_news(question: str, response: str) -> bool:
    """Return whether an answer starts with several new words, as nearly every real answer does."""
    news = 0
    for word in response[:300].lower().split()[:-1]:
        if word.isascii() and word.isalpha() and word not in _EMPTY and word not in _FRAMING:
            news += word not in vocabulary.TALK and _stem(word)[:-1] not in question
            if news == 3:
                return True
    return False


def _without_courtesies(response: str, stems: set[str]) -> str:
    """Return the sentences that add no word to the question's, or "" if another is no courtesy."""
    kept = []
    response = blank_citations(response.replace("**", ""))
    for start, end in split_sentences(response):
        sentence = response[start:end]
        folded = _fold(sentence)
        words = _WORD.findall(folded)
        added = {word for word in words if word not in _EMPTY and _stem(word) not in stems}
        if not added or (added <= _FRAMING and not _ASKING_WHETHER.isdisjoint(words)):
            kept.append(folded)
        elif not _is_courtesy(sentence):
            return ""
    return "\n".join(kept)


def _is_courtesy(sentence: str) -> bool:
    """Refusals and real questions claim nothing either, but they do reply to the question."""
    words = set(vocabulary.words_of(sentence.lower()))
    is_polite = words & (vocabulary.COURTESIES | vocabulary.HELPING) or {"let", "know"} <= words
    is_polite = is_polite or "else" in words
    return bool(is_polite) and not words & vocabulary.NEGATIONS and not read_answer(sentence).text


def _is_jumbled(asked: list[str], said: list[str]) -> bool:
    """Return whether the same words have lost their order. A statement moves only its verb."""
    pairs = set(pairwise(asked)) & set(pairwise(said))
    return len(asked) > 4 and sorted(asked) == sorted(said) and len(pairs) < len(asked) - 4


def _has_question_mark(text: str) -> bool:
    return "?" in text or "？" in text or "؟" in text


def _fold(text: str) -> str:
    """Return a text in lower case and without accents."""
    if text.isascii():
        return text.lower()
    # A character at a time, since normalising a run of accents takes time quadratic in its length.
    return _ACCENTS.sub("", "".join([unicodedata.normalize("NFKD", c) for c in text.casefold()]))


def _stem(word: str) -> str:
    for ending in ("ing", "ed", "es", "s", "e"):
        if word.endswith(ending) and len(word) > len(ending) + 2:
            return word.removesuffix(ending)
    return word
