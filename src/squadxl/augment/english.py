"""The closed word classes of English that the rules use."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


QUESTION_WORDS = _words("what which who whom whose when where why how")
DO = _words("do does did")
BE = _words("is are was were")
AUXILIARIES = DO | BE | _words("has have had can could will would may might must should shall")
ARTICLES = _words("the a an")
PRONOUNS = _words("he she it they his her its their him them")
NEGATIONS = _words("not n't never no")
PREPOSITIONS = _words(
    "of in on at by for with from to into onto as about after before during between among through "
    "throughout under over against without within since until upon across along around near toward "
    "towards via per than like despite including beyond behind below above"
)
STOP_WORDS = (
    QUESTION_WORDS
    | AUXILIARIES
    | ARTICLES
    | PRONOUNS
    | NEGATIONS
    | PREPOSITIONS
    | _words(
        "and or but nor so yet if because although though while whereas whether unless that this "
        "these those there here be been being having i we you me us our your my itself themselves "
        "himself herself also however thus therefore then too very more most less some any all "
        "both each either neither other another such many much few several only just even still "
        "according due rather instead well often now later up out off 's \u2019s"
    )
)
MONTHS = _words(
    "January February March April May June July August September October November December"
)
NAME_JOINERS = _words("of de la van von der del al du &")
_OPPOSITES = (
    "first/last most/least more/less many/few largest/smallest larger/smaller large/small "
    "big/small biggest/smallest highest/lowest higher/lower high/low longest/shortest long/short "
    "longer/shorter oldest/newest older/younger old/new young/old earliest/latest early/late "
    "earlier/later before/after best/worst better/worse good/bad major/minor majority/minority "
    "maximum/minimum north/south east/west northern/southern eastern/western upper/lower "
    "top/bottom left/right inside/outside internal/external above/below over/under "
    "public/private common/rare modern/ancient urban/rural strong/weak strongest/weakest "
    "rich/poor hot/cold warm/cool wet/dry heavy/light fast/slow faster/slower easy/difficult "
    "simple/complex positive/negative true/false same/different similar/different male/female "
    "men/women father/mother son/daughter husband/wife king/queen summer/winter day/night "
    "war/peace victory/defeat success/failure birth/death born/died ally/enemy allies/enemies "
    "legal/illegal popular/unpopular official/unofficial known/unknown able/unable direct/indirect "
    "possible/impossible likely/unlikely successful/unsuccessful important/unimportant "
    "formal/informal permanent/temporary natural/artificial foreign/domestic primary/secondary "
    "always/never often/rarely usually/rarely commonly/rarely begin/end began/ended start/stop "
    "started/stopped beginning/end open/close opened/closed win/lose won/lost gain/lose "
    "gained/lost increase/decrease increased/decreased increases/decreases rise/fall rose/fell "
    "increasing/decreasing growth/decline grow/shrink expand/shrink add/remove added/removed "
    "include/exclude included/excluded accept/reject accepted/rejected allow/forbid "
    "allowed/banned support/oppose supported/opposed agree/disagree join/leave joined/left "
    "enter/leave arrive/leave buy/sell bought/sold import/export give/take send/receive "
    "create/destroy created/destroyed build/destroy built/destroyed founded/dissolved "
    "established/abolished succeed/fail attack/defend cause/prevent caused/prevented help/hinder"
)
_PAIRS = [pair.split("/") for pair in _OPPOSITES.split()]
ANTONYMS = {second: first for first, second in _PAIRS} | {pair[0]: pair[1] for pair in _PAIRS}
# Every word that a rule can write although the text lacks it. A bundle keeps their vectors.
WRITTEN_WORDS = frozenset(
    form
    for word in (*STOP_WORDS, *ANTONYMS, *ANTONYMS.values(), "year", "?", ".")
    for form in (word, word.capitalize())
)
