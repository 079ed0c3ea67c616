"""Small lists of English words, from which clauses that claim nothing are put together."""

import re

_WORD = re.compile(r"(?:[^\W_]++|')++")
_SIGNS_TO_SPACES = {code: code if _WORD.match(chr(code)) else " " for code in range(128)}


def words_of(text: str) -> list[str]:
    """Return the words of a text in lower case. A contraction is one word."""
    if text.isascii():  # several times faster
        return text.translate(_SIGNS_TO_SPACES).split()
    return _WORD.findall(text.replace("’", "'"))


def word_set(listed: str) -> frozenset[str]:
    """Return the words of a list that is written with spaces between them."""
    return frozenset(listed.split())


def any_of(listed: str) -> str:
    """Return a pattern for any word of such a list, in which "_" stands for a space."""
    return "(?:" + "|".join(listed.split()).replace("_", " ") + ")"


NUMBERS = word_set(
    "zero two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety "
    "hundred thousand million billion trillion dozen half twice percent"
)
NEGATIONS = word_set(
    "not no never none nothing neither nor cannot can't don't doesn't didn't isn't aren't wasn't "
    "weren't won't couldn't haven't hasn't unable insufficient unclear unknown unsure uncertain "
    "decline lack lacks lacking missing silent outside beyond without"
)
# Any of these makes a heading a statement.
VERDICTS = word_set(
    "yes no not never always is are was were has have had can cannot can't will won't must "
    "isn't aren't don't doesn't didn't it's they're you're there's free probably likely usually "
    "typically generally maybe perhaps"
)
COMMON_VERBS = frozenset(
    form
    for verb in word_set(
        "get take cost include require offer cover allow accept pay charge need make give "
        "come go last expire renew start end close open ship arrive apply receive qualify contain "
        "cause cure win lose die kill run work support provide reduce increase prevent become"
    )
    for form in (verb, verb + "s")
) | word_set("got took paid made gave came went won lost died goes applies may should would could")
BEFORE_NOUNS = word_set("to the a an and or of for your our its their customer key")
AFTER_VERBS = word_set("the a an his her their its it him them that by in at on")

SPEAKER = word_set("i i'm i've i'd i'll me my")
SOURCES = word_set(
    "passage passages context contexts document documents documentation docs text texts source "
    "sources excerpt excerpts snippet snippets article articles material materials information "
    "info data content knowledge results records faq faqs notes json"
)
KNOWING = word_set(
    "know known sure certain idea clue answer answers answered tell say determine determined find "
    "found confirm verify aware access mention mentioned specified stated details detail "
    "unsure uncertain comment expertise scope catch get understand follow visibility "
    "file"
)
HELPING = word_set(
    "help helps helped helping helpful assist assistance clarify clarifies question questions"
)
COURTESIES = word_set(
    "hello hi hey greetings goodbye bye thanks thank sorry apologies apologize apologise welcome "
    "pleasure regards cheers sincerely hope hopefully please worries luck glad happy"
)
# Words that say nothing about the world, whichever way they are combined with those above.
_NEUTRAL = word_set(
    "a an the this that these those that's it it's its there there's here here's you your you're "
    "you've you'd you'll we we're us our is are am was were be been being do does did have has had "
    "can could would will may might should able of to in on at for from with within about by as "
    "into and or so if any anything some something more further other else additional all enough "
    "sufficient much very really just only simply quite entirely completely currently right now "
    "today moment time point again also still too what which how either such one out up upon "
    "provided given available supplied retrieved shared above below following attached relevant "
    "specific specifically exact exactly explicit explicitly direct directly clear clearly "
    "accurate accurately definitive definitively reliable reliably precise particular necessary "
    "needed required based solely strictly alone according using provide give contain contains "
    "include includes included cover covers covered address addresses addressed discussed "
    "describe described state says see seem seems appear appears need ask asked asking let feel "
    "hesitate reach reaching contacting back get request query topic matter subject issue "
    "inquiry response regarding concerning related afraid unfortunately honestly certainty "
    "confidence possible base hand great good best kind nice wonderful excellent interesting "
    "day morning afternoon evening patience understanding confusion inconvenience trouble "
    "search searched looked checked reviewed useful anytime always most ai language model "
    "assistant falls make sense clears things many problem catch rather hear "
    "meet worked try later reach touch getting tough tricky fair anyway whatever whenever else "
    "chat chatting message writing follow mean meant understand must extend been way talking "
    "work far like little bit file into account"
)
TALK = SPEAKER | SOURCES | KNOWING | HELPING | COURTESIES | NEGATIONS | _NEUTRAL
# Words with which an answer describes itself: "Here is a concise summary of the key points".
ABOUT_THE_ANSWER = word_set(
    "summary summarized summarised summarize summarise overview concise brief short objective "
    "detailed quick final key main core important points pieces facts takeaways covering words "
    "word sentences sentence count news structured format written conclusion note explanation "
    "breakdown exclusively purely under approximately around step steps tl dr"
)
# Words that may follow the helper in a referral: "contact our support team for personal advice".
REFERRING = word_set(
    "team staff center centre desk page website agent representative professional provider advice "
    "guidance personal personalized personalised official latest current date confirmation vendor "
    "manufacturer update clarification instead who they qualified medical legal learn check visit "
    "contact"
)

# Patterns that frames.py and refusals.py share.
ADVERBS = r"(?:(?:\w+ly|also|just|even|still|quite|seem to|appear to) ){0,2}"
GIVEN = any_of("provided given available supplied retrieved shared attached above")
_BEFORE_SOURCE = any_of(
    "the these this those my our your any either all both of three two structured source current "
    "news reference training first second third json relevant policy company internal"
)
_SOURCE_NOUN = any_of(
    "passages? contexts? documents? documentation docs texts? sources? excerpts? snippets? "
    "articles? materials? information info data content knowledge(?:_base)? search_results faqs? "
    "chunks? help_cent(?:er|re) json (?<=my_)(?:records|notes|files) (?<=these_)files "
    " what(?=_i|_you|_was)"
)
# "The two provided passages", "passages 1 and 2", "the report that you gave me".
SOURCE = (
    rf"(?:(?:{_BEFORE_SOURCE}|{GIVEN}) ){{0,5}}"
    rf"(?:{_SOURCE_NOUN}|(?:provided|retrieved|attached) \w+|\w+(?= you "
    r"(?:gave|sent|shar|provid|upload|attach|past)))"
    r"(?: #?\d{1,2}(?:(?:,| and|, and| &| or)(?: passage)? \d{1,2}){0,5})?"
    r"(?: (?:that )?(?:(?:you|i)(?:'ve| have| was)? (?:been )?|was )?"
    rf"(?:{GIVEN}|(?<=i )have|gave|sent|uploaded|pasted|found|can see)"
    r"(?: access to| to me| me| here| above)?)?\b"
)
