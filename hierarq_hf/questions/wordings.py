"""The English wordings of each kind of question. To teach one, add it here and to the tests' table.

In a wording, (this|that) is a choice, [this] is optional, <name> is one of `PHRASES`, and * is the
rest of a word. A and B are the things asked about, and ... is any other words.
"""

import re
from enum import StrEnum
from functools import cache


class Kind(StrEnum):
    OPEN = "open"  # The VLM answers. A subject, if there is one, is taken for granted.
    PRESENT = "present"
    WHEN = "when"
    WHEN_OR_CONTENT = "when or content"  # "When is the launch?" may be about a slide.
    WHEN_GONE = "when gone"
    HOW_LONG = "how long"
    HOW_OFTEN = "how often"
    WHICH_FIRST = "which first"
    WHICH_LAST = "which last"
    IS_BEFORE = "is before"
    IS_AFTER = "is after"
    WHAT_AFTER = "what after"
    WHAT_BEFORE = "what before"
    SUMMARY = "summary"
    TOPIC = "topic"
    LENGTH = "length"
    SOUND = "sound"  # About what is said, which no picture shows.
    WHEN_SAID = "when said"
    HOW_OFTEN_SAID = "how often said"
    IS_SAID = "is said"
    LANGUAGE = "language"
    NOISE = "noise"  # About music and other sounds that are no speech.


ABOUT_SOUND = {
    Kind.SOUND,
    Kind.WHEN_SAID,
    Kind.HOW_OFTEN_SAID,
    Kind.IS_SAID,
    Kind.LANGUAGE,
    Kind.NOISE,
}


PHRASES = {
    "be": "is|are|was|were",
    "do": "does|do|did",
    "the": "the|a|an|this|that|these|those",
    "video": "(the|this|that|my) [whole|entire] "
    "(video|clip|film|movie|footage|recording|lecture|talk|presentation|podcast|episode|audio)",
    # These may also be what a video tells of, as in "How long is the meeting?".
    "gathering": "(the|this) (meeting|interview|conversation|call|discussion|lesson|webinar)",
    "scene": "scene|shot|part|segment|section|clip|bit|moment",
    "in_view": "on [the] (screen|camera)|onscreen|in [the] (view|frame|shot|sight|picture|scene)",
    "shown": "[be] (shown|seen|visible|present|displayed|featured|pictured|there|<in_view>)"
    " [<in_view>]",
    "appear": "(appear*|(show*|turn*|pop*) up|happen*|occur*|arrive*|features?|makes? an appearance"
    "|(comes?|came) [up|on|in|into [the] (view|frame|shot|picture)]"
    "|enter* [the (frame|scene|shot|picture)]) [<in_view>]",
    "is_seen": "[<be>] [first|last] (<appear>|<shown>)",
    "we_see": "[<do>|can|could|will] (we|i|you|one) [first|last|get to|can] (see|spot|notice|find)"
    "|[<do>] (<video>|it|they|the camera) (show*|contain*|include*|feature*|have|has|cuts? to)"
    "|<be> there|there <be>",
    # "do we see a dog", "does a dog appear", "is a dog shown"
    "a_is_seen": "(<we_see>|shows?|has|features?) A [<shown>]|[<do>|<be>|can|will] A <is_seen>",
    "asks": "<we_see>|<do>|<be>",
    "what_is_seen": "(what|who|which *|what <scene>) [<is_seen>|<we_see>|<be>] [next]",
    "first": "first|earlier|earliest|sooner",
    "last": "last|later|latest|second",
    "stay": "stays?|lasts?|remains?|goes on|go on|lingers?|gets?|have",
    "leave": "leaves?|disappears?|vanish*|go away|exits?|ends?|stops?|finish*|left|gone"
    "|(walk*|driv*|drove|run*|go*|fl*) (off|away|out [of [the] (frame|view|shot|sight)])"
    "|no longer <shown>",
    # Not a sign or a slide, which can "say" something in writing.
    "speaker": "he|she|they|i|we|people|someone|anyone|somebody|anybody"
    "|<the> [*] (speaker|narrator|presenter|lecturer|teacher|professor|host|guest|interviewer|voice"
    "|reporter|anchor|commentator|singer|chef|man|woman|person|people|boy|girl|child|guy|lady"
    "|speakers|instructor|doctor|coach|guide|manager|student|interviewee|caller)",
    "say": "say|says|said|saying",
    "mention": "[start*|begin*|began] [to] (mention*|discuss|discusse*|discussing"
    "|(bring*|brought) up|refer* to"
    "|(talk*|speak*|spoke) (about|of)|say* (anything|something) about|(say*|said|use*) <the_word>)",
    "the_word": "the (words?|phrase|name|term)",
    "mentioned": "[first|last] (mentioned|discussed|said|brought up|(talked|spoken) (about|of))",
    # "does she mention the budget", "is the budget mentioned"
    "a_is_said": "[<be>] there [a|any] (mention|talk|discussion) (of|about) A"
    "|[<do>|<be>|has|have|will] <anyone> [first|last] <mention> A"
    "|[do we see|<be>|<do>|has|have] [<the_word>] A [get*|got|been] <mentioned>",
    "a_is_spoken": "<a_is_said>|[<do>] <speaker> [first|last] (<say>|explain*|announce*) A",
    "writing": "slides?|signs?|text|captions?|screen|board|page|poster|label|title|chart|picture"
    "|document|letter|menu|headline|article|note|notice|banner|email|message|list|table|diagram"
    "|whiteboard|blackboard|form|receipt|ticket|book|paper|website|subtitles?",
    "made": "built|made|born|written|founded|invented|filmed|recorded|taken|shot|published|created",
    "summary": "summary|overview|recap|rundown|synopsis|outline|timeline|tl;?dr",
    "events": "<video>|<gathering>|it|this|everything|[the] events"
    "|what (happen*|is happening|is going on|goes on) [from start to finish]",
    "beginning": "(at|in|near|towards?) the [very] (beginning|start|outset) (of <video>|<no_of>)"
    "|[in] the [very] (first|opening) (thing|scene|shot|frame)|at first $"
    "|<video> (begins?|starts?) $|^ (what|who) (<is_seen>|<we_see>) first $"
    "|first words $",
    "end": "(at|in|near|towards?|by) the [very] end (of <video>|<no_of>)"
    "|[in] the [very] (last|final|closing) (thing|scene|shot|frame)"
    "|<video> (ends?|finish*) $|^ (what|who) (<is_seen>|<we_see>) last $"
    "|(last|final) words $",
}

# Ways of saying it that change nothing, and their plain forms. They are applied in turn.
PLAIN = {
    "^ (hey|hi|ok|okay|so|and)|please": "",
    "for me $": "",
    "^ ((can|could|would|will) you|i (want|need|would like) [you] to) <no_seeing>": "",
    "^ (tell me|show me|let me know|[do you] know|find [out]|check) <question_next>": "",
    "^ i'?m looking for": "show me",
    "^ where <see_next>": "when",
    "^ (if|whether) there <be>": "is there",
    "^ (if|whether)": "does",
    "^ (where|whereabouts|how far) (in|into) <video> <be>": "when do we see",
    "^ (where|whereabouts|how far) (in|into) <video>": "when",
    "^ [at|in] (what|which) (point|<scene>) (in|of) <video>": "when",
    "(in|during|throughout|within) <video>": "",
    "^ [at|around|during|in] (what|which) (time*|point*|seconds?|minutes?|<scene>) <no_of>": "when",
    "^ [for] (how long|how many (seconds|minutes)|how much [screen] time)": "how long",
    "^ [count] (how many [separate|different] times|[on] how many occasions)": "how often",
    "^ (how frequently|[count|what is] [the] number of times|count the times)": "how often",
    "^ count the (appearances|sightings|visits) of": "how often is there",
    "exactly|roughly|approximately|ever|actually|anywhere|at all|altogether|overall|in total": "",
    "at (any|some) (point|time|moment)": "",
    "(right|just|immediately|directly) after|later than": "after",
    "(right|just|immediately|directly) before|earlier than|prior to|sooner than": "before",
}

# The first that matches the whole question decides.
WORDINGS = [
    (Kind.WHEN_SAID, "where <a_is_said>|when <a_is_spoken>"),
    (Kind.WHEN_SAID, "(find|show me|(jump|skip|go) to) [the <scene>] (where|when) <a_is_spoken>"),
    (Kind.WHEN_SAID, "when <do> the (discussion|part|section) (of|about|on) A (start|begin)"),
    (Kind.HOW_OFTEN_SAID, "how often <a_is_spoken>"),
    (Kind.IS_SAID, "<do> <speaker> say anything|<be> anything said|[can *] hear any*"),
    (Kind.IS_SAID, "(<be> there|<do> (<video>|it) have) [any] (speech|narration|sound|audio)"),
    (Kind.IS_SAID, "<yes_or_no_next> <a_is_said>"),
    (Kind.LANGUAGE, "[in] (what|which) languages? ... (spoken|speak*|talking|<video> in)"),
    (Kind.NOISE, "(what|which) [kind of] (songs?|music|sounds?|noises?) ... (playing|hear*|there)"),
    (Kind.NOISE, "(what|which) (song|music) is (this|that)"),
    (Kind.NOISE, "<be> there [any] [background] (music|noise) [playing]"),
    (Kind.SOUND, "what (<do>|<be>) <anyone> (<say>|tell *|ask*|explain*) about A"),
    (Kind.SOUND, "[(wh*|how) ...] (<do>|<be>) <speaker> (<say>|<mention>) ..."),
    (Kind.SOUND, "what (<be> [being] (said|heard|discussed)|can be heard) [about A]"),
    (Kind.SOUND, "what (can|<do>) * hear"),
    (Kind.SOUND, "what <be> (his|her|their)"),  # Less "last words", which tell the place.
    (Kind.SOUND, "what [questions?] <do> <speaker> (tell|ask) ...|who (said|says|mention*) ..."),
    (Kind.SOUND, "what <speaker> <say> about A"),
    (Kind.SOUND, "(what|which|who) <not_written> <be> (mentioned|discussed)"),
    (Kind.SOUND, "... according to <speaker> ..."),
    (Kind.SOUND, "(transcribe|summari*) (the (speech|audio|dialogue)|what (is|<speaker>) <say>)"),
    (Kind.SOUND, "transcribe (<video>|this|it)|[give me|write|make] [a|the] transcript ..."),
    (Kind.LENGTH, "how long (<be> (<video>|this)|<do> <video> (last|run))"),
    (Kind.LENGTH, "what is the [total] (length|duration|running time) of <video>"),
    (Kind.TOPIC, "what <be> (<video>|<gathering>|it|this) [*ly|all] about"),
    (Kind.TOPIC, "what (<be>|<do>) ... (mostly|mainly|the most|[the] longest) [shown?|about|seen]"),
    (Kind.TOPIC, "what is (the|its) [main|general] (topic|theme|focus|gist|subject) [of <video>]"),
    (Kind.TOPIC, "what ... most of (<video>|the time) [about|shown?]"),
    (Kind.SUMMARY, "[briefly] (summari*|sum up|recap|outline|narrate) [<events>] [in *]"),
    (Kind.SUMMARY, "[briefly] (describe|explain|tell me about|* me through) <events> [in *]"),
    (Kind.SUMMARY, "[(give|write|make|provide|get) [me]] [a|an|the] [*] <summary> [of <events>]"),
    (Kind.SUMMARY, "what (happen*|is happening|is going on|is shown|<do> <video> show) [here]"),
    (Kind.SUMMARY, "(what <be>|list) the [main|key] (events|scenes|highlights)|sum <events> up"),
    (Kind.SUMMARY, "(what <be>|list) the (main|key) (points|takeaways|ideas) [of <events>]"),
    (Kind.WHICH_FIRST, "(which|what|who) ... <first> A or B"),
    (Kind.WHICH_FIRST, "[<asks>] A or B [which|what] [<is_seen>|<be>] <first>"),
    (Kind.WHICH_FIRST, "<asks> A (before or after|after or before) B"),
    (Kind.WHICH_FIRST, "[in] (what|which) order <asks> A and B"),
    (Kind.WHICH_FIRST, "which of A and B <is_seen> <first>"),
    (Kind.WHICH_LAST, "(which|what|who) ... <last> A or B"),
    (Kind.WHICH_LAST, "[<asks>] A or B [which|what] [<is_seen>|<be>] <last>"),
    (Kind.WHAT_AFTER, "<what_is_seen> (after|following|once) A|after A <what_is_seen>"),
    (Kind.WHAT_AFTER, "what ([<scene>] follow*|is the [next] (<scene>|thing) after) A"),
    (Kind.WHAT_BEFORE, "<what_is_seen> before A|before A <what_is_seen>"),
    (Kind.WHAT_BEFORE, "what ([<scene>] preced*|le* up to|is the (<scene>|thing) before) A"),
    (Kind.IS_BEFORE, "<asks> A before B"),
    (Kind.IS_AFTER, "<asks> A after B"),
    (Kind.HOW_OFTEN, "how often (<a_is_seen>|[<do>|<be>] A)"),
    (Kind.HOW_LONG, "how long [<do>] A <stay> [<shown>] [for]"),
    (Kind.HOW_LONG, "how long (<a_is_seen>|<do> A|<be> (<a_doing>|<a_somewhere>)) [for]"),
    (Kind.HOW_LONG, "(how long <be>|what is the (duration|length) of) A <scene>"),
    (Kind.WHEN_GONE, "when [<do>|<be>|has|have] A <leave> [the *] [for the * time]"),
    (Kind.WHEN, "when <a_is_seen>"),
    (Kind.WHEN, "(find|locate|show me|(jump|skip|go|take me) to) A"),
    (Kind.WHEN, "[give me|what is] [the] (timestamps?|time stamps?) (of|for) A"),
    (Kind.OPEN, "(when|where) <be> ... <made>"),
    (Kind.WHEN_OR_CONTENT, "when [<do>|<be>|will] A"),
    (Kind.PRESENT, "<we_see> A [<shown>]|(<do>|<be>|can) A <is_seen>"),
    (Kind.PRESENT, "(<do>|<be>) <someone>|<any_thing>|<be> <any_thing>"),
    # The VLM answers these, unless the thing that they take for granted is not there.
    (Kind.OPEN, "(what|which) (colou?rs?|size|shape|breed|brand|make) <be> <thing> [<about_it>]"),
    (Kind.OPEN, "what is the (colou?r|breed) of <thing> [<about_it>]"),
    (Kind.OPEN, "[(what|who|where|why|how) ...] <be> <thing> <doing> ..."),
    (Kind.OPEN, "(what|where|how) <do> <thing> (do|eat|drink|wear|hold|carry|go|look) ..."),
    (Kind.OPEN, "(who <be> <doing>|where <be>|how (big|tall|old|fast) <be>) <thing>"),
    (Kind.OPEN, "how many A (<is_seen>|<we_see>)"),
]  # fmt: skip

# A question with these words asks for what is seen, whatever is said about the same thing.
ASKS_TO_SEE = (
    "appear*|shown?|shows|seen?|visible|displayed|pictured|<in_view>|written"
    "|slides?|signs?|text|captions?|screen|chart|picture|doing|wearing"
)
IN_WRITING = "(<mentioned>|<say>) (on|in) <the> [*] <writing> $"
SOMEONE_SAYS = "<speaker> (<say>|<mention>)"
ASKS_TO_HEAR = "mention*|discuss*|(talk*|speak*) about|according to"  # Unless it asks to see.
NO_TOPIC = "<speaker>|topics?|things?|subjects?|questions?|ask*|transcript|give|write|make"

# Words around a subject that are no part of it.
AROUND_A_SUBJECT = [
    "^ [the] (first|second|third|last) time [that]",
    "^ (<we_see>|where)",
    "again",
    "^ (<the>|any) [*] (<scene>|footage|signs?) (with|of|where|when|showing|in which)",
    "(for the * time|first|last|again|<do>) $",
    "<is_seen> $",
    "(<scene>|<be>|first|last|here) $",
    "spends?",
]
# What no picture can be searched for, and what is left of a wording that we don't know.
NO_SUBJECT = (
    "(it|he|she|they|them) ...|this|that|there|something|anything|<video>|... doing"
    "|<the> [main] (scene|screen|picture|image|background|camera|setting|weather|mood)"
    "|... (sound|audio|music|speaker|narrator|says?|said|saying|mention*|talk* about) ..."
    "|... (not|no|or|than|takes?|anything|something|wrong|mistakes?|errors?|problems?) ..."
    "|... (seconds|minutes?|hours?|half|ago|earlier|later|today|yesterday) ..."
    "|<the> * <the> ...|[of] (them|those|these)"
)

# The parts that need a regular expression of their own. Each word ends with a space.
DOING = r"(?!\S*thing |during |building |morning |evening |ceiling |(?:str|r|k|w)ing )\S+ing "
NOT_WRITING = rf"(?:(?!(?:{PHRASES['writing']}) )\S+ )"
EXPRESSIONS = {
    "A": r"((?:\S+ )+?)",
    "B": r"((?:\S+ )+?)",
    "...": r"(?:\S+ )*?",
    "<thing>": r"((?:the|a|an|this|that|these|those) (?:\S+ ){1,3}?)",
    "<any_thing>": r"((?:a|an|any) (?:\S+ )+)",
    "<someone>": r"((?:any|some)(?:one|body) (?:\S+ )*)",
    "<anyone>": rf"{NOT_WRITING}{{1,3}}?",
    "<not_written>": rf"{NOT_WRITING}*?",
    "<yes_or_no_next>": r"(?=(?:is|are|was|were|does|do|did|has|have) )",
    "<doing>": DOING,
    "<a_doing>": rf"((?:\S+ )+{DOING}(?:\S+ )*?)",
    "<a_somewhere>": r"((?:\S+ )+(?:in|at|on) the \S+ )",
    "<about_it>": r"(?:'s|in|on|at|of|that|with|next) (?:\S+ )+",
    "<no_of>": r"(?!of |is it )",  # Not "the end of the road", or "what time is it".
    "<see_next>": r"(?=(?:do |can )?(?:we|i|you) see )",
    "<no_seeing>": r"(?!see |spot )",
    "<question_next>": r"(?=wh|how |if )",
    "(": "(?:",
    ")": ")",
    "[": "(?:",
    "]": ")?",
    "|": "|",
    "^": "^",
    "$": "$",
}


@cache
def pattern(wording: str) -> re.Pattern[str]:
    """Return the regular expression of a wording, for words that each end with a space."""
    return re.compile(rf"(?<!\S)(?:{_translated(wording)})")


def _translated(wording: str) -> str:
    parts = []
    for part in re.findall(r"[()\[\]|]|[^\s()\[\]|]+", wording):
        if part in EXPRESSIONS:
            parts.append(EXPRESSIONS[part])
        elif part.startswith("<"):
            parts.append(f"(?:{_translated(PHRASES[part[1:-1]])})")
        else:
            parts.append(part.replace("*", r"\S*") + " ")
    return "".join(parts)
