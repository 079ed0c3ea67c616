"""Recognises talk in free wording: a clause that has no word for anything outside the conversation.

The same words can state a fact, as "We don't share your information" does. So the clause must also
be about the speaker, the exchange or the sources, or be a request.
"""

import re

from groundlens_ops.detectors.claims import vocabulary
from groundlens_ops.detectors.claims.headings import has_value
from groundlens_ops.detectors.claims.vocabulary import SOURCE, any_of, word_set, words_of


def _with_endings(listed: str) -> frozenset[str]:
    """Return the listed words, also with -s, -ed and -ing. Forms that are no words do no harm."""
    return frozenset(
        form
        for word in listed.split()
        for stem in (word, word.removesuffix("e"), word + word[-1], word.removesuffix("y") + "i")
        for form in (word, word + "s", stem + "es", stem + "ed", stem + "ing")
    )


# What an assistant does in a conversation, and what goes wrong there.
_ACTS = _with_endings(
    "help assist answer ask respond reply clarify explain elaborate rephrase reword repeat restate "
    "guess speculate assume confirm verify check search look find locate retrieve access pull dig "
    "investigate review connect transfer escalate forward hand pass route refer redirect loop flag "
    "try follow understand misunderstand misread mislead confuse apologize apologise appreciate "
    "decline refuse discuss comment advise recommend train design equip authorize authorise "
    "qualify program hold wait bear hang stay resend paste attach upload share describe specify "
    "mistake error oversight fault apology apologies trouble difficulty speculation opinion advice "
    "guidance insight evidence capability ability remit purview limitation assistant bot chatbot "
    "question shout sort resolve proceed continue stump double mention misunderstood misspoke bad "
    "enter trust miss realize realise experience permission guideline instruction rate narrow "
    "process generate loss blank empty here moment second sec minute"
)
_OTHER_WORDS = _with_endings(
    "want need wish like love prefer go come turn bring take make give get put keep let run draw "
    "seem appear sound feel think see show point return yield match list cover address contain "
    "offer provide include touch speak talk chat say tell reach contact start stop drop happen "
    "intend mean handle deal relate pertain concern support focus learn read write type send "
    "team agent colleague teammate specialist expert human person representative member operator "
    "advisor professional doctor lawyer department supervisor user customer assistance "
    "question message request query inquiry enquiry concern conversation response feedback input "
    "topic subject issue matter case thing detail point part step line end side area field kind "
    "result source resource reference record entry file handbook manual guide database system "
    "section report conclusion basis level way place position time chance attention example "
    "picture attachment screenshot word version fact knowledge summary limit link look hit"
) | word_set(
    "someone somebody anyone everything who whom what's who's where when why while before after "
    "until than then but because over through along across around off down away ahead together "
    "anywhere elsewhere there they them their myself we'll we've we'd let's wouldn't shouldn't "
    "mustn't yet already ever soon shortly momentarily straight earlier previous previously last "
    "next first new same different another better best well wrong incorrect correct inaccurate "
    "false misleading proper properly full fully complete partial solid concrete firm useful "
    "suitable appropriate personal personally live real virtual digital automated official "
    "technical billing legal medical financial tax general actually truly totally absolutely "
    "definitely certainly gladly happily kindly respectfully politely simply perhaps maybe "
    "probably likely quick quickly brief briefly short few lot hard difficult ambiguous vague "
    "broad incomplete limited unrelated irrelevant unavailable inconclusive unsupported cut "
    "comfortable confident willing ready allowed permitted supposed built meant placed suited came "
    "went gone got gave took made said told saw seen sent left forgot ran brought tight deny gap "
    "depend depends annoying frustrating disappointing staff mostly mainly steps right keywords "
    "terms hoping focused difficulties pretty thin sparse adequate inadequate against having knows "
    "gone head senior important hearing free present anymore bottom closer deeper stuck capable "
    "whether itself"
)
_WORDS = vocabulary.TALK | _ACTS | _OTHER_WORDS
_ABOUT_TALKING = _ACTS | vocabulary.KNOWING | vocabulary.SOURCES
_SHORTCOMINGS = (vocabulary.NEGATIONS - {"without"}) | word_set(
    "ambiguous vague broad incomplete limited unrelated irrelevant cut different empty blank short "
    "forgot errors mistakes inaccurate human thin sparse inadequate against gap issues"
)
# Subjects that are part of the exchange.
_EXCHANGE = re.compile(
    rf"(?!.*\b(?:required|needed|necessary|sent|shared|kept)\b)"
    rf"(?:(?!(?:the )?(?:data|content|material|results) ){SOURCE}"
    r"|(?:it|this|that)(?:'s| is| does)(?: not|n't) "
    rf"(?:look|seem|appear|something) .{{0,10}}{SOURCE}"
    r"|(?:no|none of the|nothing in) (?:\w+ ){1,3}(?:found|retrieved|given|match|relevant)"
    r"|(?:your|the|this|that) (?:\w+ )?(?:question|message|query|topic|subject|detail|search)\b"
    r"|(?:this|that) (?:one|response|answer|could mean)\b|nothing (?:\w+ )?(?:came|turned|matche)"
    r"|you (?:\w+ ){0,2}(?:forgot|attach|paste)|no (?:luck|match|hits))"
)
_REQUESTING = any_of(
    "please kindly let's hang_(?:on|tight|in) bear stay_(?:with|on_the_line) one_moment just_a "
    "hold_(?:on|tight) go_ahead send_it_over ask mind reply_to "
    "try_(?:again|asking|different|another) (?:happy|glad)_to (?:feel_free|don't_hesitate)_to "
    "reach_out we(?:'re|_are)_(?:here|glad) we_(?:really_)?(?:appreciate|look) "
    "we(?:'ll|_will)_(?:get_back|be_in|look|follow) the_user_(?:asks|is_asking) come_back "
    "always_(?:verify|check|double)"
)
_REQUEST = re.compile(
    rf"(?:just |simply )?(?P<opening>{_REQUESTING})\b(?! (?:do not|don't|return|send|keep))"
)
# The speaker reports a finding or a deed, or gives a verdict.
_REPORT = re.compile(
    r"\bi(?:'ve| have)? (?:\w+ly |just |already |can )?(?:sent|resolved|returned|made|think|see"
    r"|found|confirm(?:ed)?|verified|love|like|recommend|learned|read|know|use|work)\b"
    r"(?! (?:i\b|you mis|a mistake|the answer (?:in|for)|what|no |nothing|this is \w+ing))"
    r"|\bi (?:get that|(?:do not|don't|never|wouldn't|would not) "
    r"(?:like|love|work|think|use|read|recommend))\b"
    r"|^i(?:'ve| have) n(?:ever|ot)(?:$| been there| seen)|^my account|^i(?:'m| am) not as|'t wait"
    r"|^i(?:'m| am| do| did| will| was)(?: not|n't)$"
    r"|\b(?:find|see|found) (?:any|no) (?:error|mistake|issue|problem|fault)"
    r"|^(?:my (?:\w+ )?(?:guess|answer|advice|opinion) (?:is|would)|no i)\b|\b(?:so|guess not)$"
)
_NOT_DONE = re.compile(
    r"i(?:'d need| would need|(?:'m| am) not| (?:do|did|was|could|wo)n't| (?:do|will) not) "
)
_ASKING = word_set("asking asks tell")
_PROMISE = re.compile(
    r"\b(?:(?<!feel )free\b(?! to)|no (?:extra )?(?:charge|cost)|caused by|due to"
    r"|(?:get|receive|claim) (?:an?|your) )"
)
# What follows is the topic, which may be anything.
_BEFORE_TOPIC = re.compile(r" (?:about|regarding|concerning|whether|how|why|what) ")


def is_small_talk(clause: str, words: set[str]) -> bool:
    """Return whether a clause in lower case, which has these words, is only conversation."""
    other = words - _WORDS
    if other and (topic := _BEFORE_TOPIC.search(clause)):
        words = set(words_of(clause[: topic.start()]))
        if words.isdisjoint(_SHORTCOMINGS | _ASKING) or promises_something(clause):
            return False
        other = words - _WORDS
    if not other and (request := _REQUEST.match(clause)):
        # "Please turn it off" is an instruction.
        return request["opening"] not in ("please", "kindly") or bool(words & _ABOUT_TALKING)
    if words.isdisjoint(vocabulary.SPEAKER):
        return not other and not words.isdisjoint(_SHORTCOMINGS) and bool(_EXCHANGE.match(clause))
    if _REPORT.search(clause):
        return False
    if not other:
        return bool(words & _ABOUT_TALKING or words & _SHORTCOMINGS)
    # What the speaker has not done or has not got is no fact, even with one word that is new.
    is_denial = _NOT_DONE.match(clause) and not words.isdisjoint(_ABOUT_TALKING)
    return len(other) == 1 and bool(is_denial) and not promises_something(clause)


def promises_something(clause: str) -> bool:
    """Return whether a courtesy or a question carries a value, a price or a cause."""
    return has_value(clause) or bool(_PROMISE.search(clause))
