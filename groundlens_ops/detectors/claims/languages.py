"""The commonest refusals and courtesies of German, Spanish, French, Portuguese and Chinese."""

import re

from groundlens_ops.detectors.claims.vocabulary import word_set

# Each matches the start of a clause in lower case, and leaves its topic free.
_REFUSALS = (
    r"(?:das |dazu |leider )?(?:ich wei(?:ß|ss)|wei(?:ß|ss) ich) (?:es |das |leider ){0,2}nicht",
    r"(?:ich (?:habe|finde)|(?:dazu|leider) (?:habe|finde) ich|(?:dazu )?liegen mir|es gibt"
    r"|(?:der kontext|der text|die dokumente) enth\w+) (?:dazu |leider |darüber ){0,2}"
    r"keine (?:information|angabe)",
    r"(?:ich kann|(?:das|dabei|leider) kann ich) (?:\w+ ){0,4}nicht (?:beantworten|helfen|sagen)",
    r"ich bin mir nicht sicher|(?:wie )?kann ich (?:ihnen|dir) (?:\w+ ){0,3}(?:helfen|behilflich)",
    r"no (?:lo )?sé\b|no estoy segur|no (?:puedo|podría) (?:responder|ayudar|encontrar)",
    r"no (?:tengo|hay|encuentro|encontré|dispongo de) (?:esa |suficiente )?información",
    r"(?:el contexto|el texto|los documentos)(?: proporcionados?)? no "
    r"(?:menciona|contiene|indica|especifica)",
    r"je ne (?:(?:le )?sais pas|suis pas sûr|(?:peux|suis) pas (?:en mesure de )?(?:vous |y )?"
    r"(?:répondre|aider))",
    r"(?:je n'ai|il n'y a|je ne dispose) (?:pas|aucune) (?:trouvé |assez )?(?:d'|cette )?informa",
    r"(?:le contexte|le texte|les documents)(?: fournis?)? ne (?:mentionne|contien|précise)\w* pas",
    r"(?:eu )?não (?:sei\b|tenho certeza|(?:posso|consigo) (?:responder|ajudar))",
    r"(?:eu )?não (?:tenho|há|encontrei) (?:essa )?informaç",
    r"(?:o contexto|o texto|os documentos)(?: fornecidos?)? não (?:menciona|contém|contêm|informa)",
    r"(?:comment )?puis-je vous aider|(?:como )?posso (?:te |lhe )?ajudar",
    r"我(?:不知道|不确定|不清楚|(?:无法|不能)(?:回答|确定|提供|找到))|无法(?:回答|确定)",
    r"(?:我|(?:所?提供的)?(?:上下文|文档|资料|文章)中?)?并?(?:没有|未)"
    r"(?:找到|提到|提及|相关信息|足够的信息)",
)
# Each matches a whole clause.
_COURTESIES = (
    "hallo|guten (?:tag|morgen|abend)|danke(?: schön)?|vielen dank(?: für (?:ihre|deine) frage)?",
    "gern geschehen|(?:es )?tut mir leid|entschuldigung|leider|ich hoffe|das hilft",
    "hola|buenos días|buenas tardes|(?:muchas )?gracias(?: por (?:tu|su) pregunta)?|de nada",
    "lo siento|lamentablemente|espero (?:que (?:esto )?(?:te |le )?ayude|haberte ayudado)",
    "bonjour|bonsoir|merci(?: beaucoup| pour votre question)?|de rien|(?:je suis )?désolée?",
    "malheureusement|bonne journée|j'espère que cela vous aide(?:ra)?",
    "olá|bom dia|boa tarde|(?:muito )?obrigad[oa]|desculpe|sinto muito|infelizmente",
    "[你您]好|谢谢[你您]?|不客气|很?抱歉|对不起|希望(?:这)?对[你您]有所?帮助",
    "根据(?:所?提供的)?(?:上下文|文档|资料|信息)|(?:请问)?还?有什么(?:我)?可以帮助?[你您]的吗",
)
# The words for "but", "because" and "probably", after which a refusal may go on to a claim.
TURNS = (
    "aber|jedoch|doch|weil|vermutlich|wahrscheinlich|pero|aunque|porque|probablemente"
    "|mais(?! informa)|car(?= [cil][l'ea])|probablement|mas|porém|provavelmente"
)
REFUSAL = re.compile(r"(?:aber |pero |mais |mas |但是?)?(?:" + "|".join(_REFUSALS) + ")")
COURTESY = re.compile("|".join(_COURTESIES))
# A long sentence in these languages has none of the clauses above unless it has one of these.
CUES = word_set(
    "ich mir keine hallo guten danke dank gern leid leider entschuldigung sé hola buenos buenas "
    "gracias siento lamentablemente espero je pas aucune bonjour bonsoir merci désolé désolée "
    "malheureusement não olá obrigado obrigada desculpe sinto infelizmente posso "
    "contexto texto documentos información puedo kontext"
)
