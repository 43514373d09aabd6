"""Regular expressions for the ways in which people say that one issue waits for another.

They match the text that `Mentions.render` returns. It is in lower case with single spaces. A mention of an issue is a
numbered mark such as "<0>", struck text is "<>", and code is "`".
"""

import re

REF = re.compile(r"<(\d+)>")
_ONE = r"(?:(?:both|also|the|on|by|issues?|prs?|pull requests?|tickets?|tasks?) ){0,3}<\d*>(?:<>)?"
_REMARK = r" ?\([^()]{0,200}\)"
_JOIN = r" ?(?:[,;&+/] ?)?(?:(?:and|plus|as well as|then) )?"
_LIST = rf"{_ONE}(?:(?:{_REMARK})?{_JOIN}{_ONE})*"
_SHORT_LIST = rf"{_ONE}(?:{_JOIN}{_ONE}){{0,20}}"
ENTRY = re.compile(rf"{_JOIN}(?P<ref>{_ONE})(?P<remark>{_REMARK})?")
REASON = re.compile(
    r" (?:for|[\u2013\u2014-]) [\w `-]{1,60}?(?=(?:,|,? and) <\d+> (?:for|[\u2013\u2014-]) )|"
    r" (?:for|in) the [\w `-]{1,40}?(?=,? and <\d+>(?:\.?$| (?:for|in) the ))"
)
NEW_CLAUSE = re.compile(r" ?(?:[,;]|and <\d+> (?:is|depends|blocks|needs|requires)\b)")
LEAD = re.compile(
    r"[ :=\[(\u2013\u2014-]*(?:(?:the )?(?:work|changes?|fix|completion|merge|merging) (?:in |of |from )?)?"
)
_THIS = r"this(?: (?:one|issue|task|ticket|work|change|pr))?(?= ?(?:$|[^\w ]|and\b|being|to\b|too|first|landing))"
_DONE = r"(?:land|merge|ship|go in|be (?:merged|done|finished|completed?|closed|fixed|resolved))"
_DO = r"(?:comes?|go(?:es)?|land|happen|run|do|done|start(?:ed)?|merged?|implement(?:ed)?)(?: this| it)?(?: only)?"
_WAITS = (
    r"blocked[ _-]?(?:by|on|until)|depend(?:s|[ea]nt|ing)?[ _-]?(?:up)?on|rel(?:ies|y) on|requires?|needs?|"
    rf"wait(?:s|ing)?[ -](?:on|for|until|till)|awaiting|on hold until|{_DO} (?:after|once)|"
    r"gated (?:on|by)|contingent (?:up)?on|held up by|"
    rf"(?:can't|cannot|can not|do not|don't) (?:be )?(?:{_DO}|begin|proceed) (?:until|before|without)"
)
_HOLDS = (
    r"(?:un)?blocks|blocking|(?:will|must) (?:un)?block|(?:required|needed) (?:by|for)|"
    r"(?:do|land|merge|finish) this before|"
    rf"(?:blocker|pre-?requisite|dependency) (?:for|of|to)|(?:must|should|has to|needs to) (?:come|{_DONE}) before"
)
PREDICATE = re.compile(r" (?:is|was|were|has|had|will|may|can|does|covers|tracks|explains|describes|for context)\b")
_NOUN = r"blockers?|blocking (?:issues?|prs?)|pre-?req(?:uisite)?s?|dependenc(?:y|ies)|deps"
# The words that state a dependency: "blocked by", "blocks", "prerequisites".
PHRASE = re.compile(
    rf"(?<![\w-])(?:(?!blocking (?:issue|pr)s?:|blocking issues)(?P<blocks>{_HOLDS}|dependents)|"
    rf"{_WAITS}|(?P<noun>{_NOUN}|after(?=:)))\b(?:\(s\))?"
)
LABEL_END = re.compile(
    r"(?: (?:the following|these|all of|issues?|prs?|tasks?|tickets?|other|first|to land|and|/|&|blockers|"
    r"prerequisites|dependencies)){0,4}(?: ?\([^()]{0,40}\))?[ :?\u2013\u2014-]*$"
)
_ADVERBS = r"(?:(?:is|are|also|still|now|currently|directly|all|both|a|an|the|hard|itself|in turn) ){0,4}"
# The other issue comes first: "#12 depends on this", "#3 must land first".
INVERTED = re.compile(
    rf" {_ADVERBS}(?:(?P<blocks>(?:{_WAITS}) {_THIS})|(?:{_HOLDS}|block) {_THIS}|"
    rf"(?:must|should|ha(?:s|ve) to|needs? to) (?:{_DONE}|come|go) first|(?:comes?|go(?:es)?) first|"
    r"(?:pre-?requisite|blocker)s?(?= ?(?:$|[.,;])))"
)
LISTS = re.compile(_LIST)
# Words before a phrase that cancel it: "no longer blocked by", "might depend on".
DENIED = re.compile(
    r"(?:(?:\b(?:not|never|no|cannot|nor|neither|nothing|none|without|was|were|previously|formerly|originally|"
    r"used to|had|stopped|might|may|could|would|maybe|possibly|perhaps|optional|soft|removed?|dropped|non)|n't)"
    r"(?: (?:longer|more|be|been|being|is|a|an|the|to|have|need|\w+ly|yet|even|else|here|think|this|it|it's)){0,4}|"
    r"\b(?:if|whether|unless|when|in case)(?: [\w']+){1,3}|\b(?:if|unless|when|code|e\.g\.|example:)) \(?$|"
    r"\bnot (?:\w+ ){1,3}(?:n?or) $|\(previously\) $"
)
# Whose dependency a phrase states: this issue's ("we need #1"), or another's ("#3, which needs #1").
OURS = re.compile(rf"\b(?:this(?: \w+)?|we|i) {_ADVERBS}$")
THEIRS = re.compile(
    rf"(?:<\d+>(?:{_REMARK})?(?:,? ?\(?(?:which|that) | ?\(| )|\b(?:which|that|others|they) ){_ADVERBS}$"
)
ABOUT_ANOTHER = re.compile(rf"[ (\[]*{_ONE}")
SENTENCES = re.compile(r"(?<=[.!?])(?<!e\.g\.) (?![^()]{0,100}\))")
# Words after a mention that cancel it: "#1 (no longer needed)".
WITHDRAWN = re.compile(
    r"(?:^ ?(?:is|are)|[(:,\u2013\u2014-]) ?(?:(?:not|no longer) (?:a |an )?(?:\w+ly )?(?:block|need|requi|depend)|"
    r"(?:(?:only |just )?related|optional|no longer|not any ?more|nice to have|non-blocking)(?: only)?(?:$|[).,;]))"
)
ASIDE = re.compile(
    r"\b(?:none|no|not|nothing|n/a|see|related|relates|part of|similar|like|follows?|background|context|notes?|"
    r"optional|references?|was|previously|formerly|unblocked|closes|fixes|parent|epic|out of scope)\b|n't"
)
NOT_AN_ISSUE = re.compile(r"(?: as(?: the| its)?)? (?:priority|colou?r|background)\b|'s (?:author|owner)")
LOOK = 120  # characters of context around a phrase; the limit keeps matching linear on a hostile line

# "Depends on the schema work in #1": words may stand before the mention only if the subject is this issue.
_SELF = r"(?:one|issue|task|ticket|work|change|pr|feature|fix|implementation)"
_WE = rf"(?:(?:(?:this|the) {_SELF}|this|it|it's|we|we're|i|i'm) )?{_ADVERBS}"
OPENING = re.compile(rf"[\d. ]*(?:note: )?{_WE}")
SUBJECT = re.compile(rf"(?:^[\d. ]*|[:;,(\u2013\u2014-] ?|\bbut |<\d+> and ){_WE}$")
_WORD = (
    r"(?!(?:as|like|same|similar|see|no|not|nothing|none|whether|how|what|which|who|if|unless|than|but|is|was|"
    r"screenshots?|traces?|tracebacks?|repro|mentioned|discussed|described|explained|noted|shown|said|outcome|"
    r"comments?)\b)[\w`'/.-]{1,40}"
)
WORK_IN = re.compile(rf":? (?:{_WORD} ){{1,7}}?(?:(?:in|from|of|by) |\((?:tracked in )?(?={_SHORT_LIST}\)))(?={_ONE})")
MORE_WORK_IN = re.compile(rf"(?:,|,? and)(?: on| by)? the (?:{_WORD} ){{1,5}}?(?:in|from) (?=<\d+>(?:$|[.,;]| and\b))")
# Stricter after "needs", which usually describes the task and no blocker: "needs a test for the bug in #1".
NEEDED_WORK_IN = re.compile(
    rf":? (?:the (?:{_WORD} ){{1,4}}?(?:from|(?:work|changes?) in)|"
    rf"(?!to |reverting |undoing |fixing )(?:{_WORD} ){{1,5}}?(?:added|introduced|implemented) (?:in|by)) (?={_ONE})"
)
_FINISHED = r"(?:merged|done|finished|completed?|closed|fixed|resolved|landed|shipped|implemented|released|ready)"
_HAPPENS = (
    rf"(?:(?:is|are|gets?|ha(?:s|ve)(?: been)?) (?:(?:both|all|fully) )?(?:{_FINISHED}|in(?= ?(?:$|[,.;])))|"
    r"lands?|merges?|ships?|closes|go(?:es)? in)\b"
)
_FIRST = (
    r"(?:first|beforehand|before (?:this(?: one| issue)?|starting(?: this)?))"
    r"(?= ?(?:$|[.,;:!)]|and\b|then\b|please|- ))"
)
# "Once #1 is merged", "do #1 first" and "#1 first": each match ends where its mentions begin.
_EVENT = rf"{_SHORT_LIST}(?:{_REMARK})? {_HAPPENS}"
ONCE = re.compile(rf"\b(?:once|after|when|as soon as) (?={_EVENT})")
AND_ONCE = re.compile(rf" {_HAPPENS},? and (?={_EVENT})")
ANOTHER_STARTS = re.compile(r"<\d+> (?:can|will|should|is|are|becomes)\b|\b(?:start|begin|do|unblocks?|work on) <\d+>")
DO_FIRST = re.compile(
    rf"(?:\b(?:do|finish|merge|land|complete|fix|implement|ship|resolve|close|tackle) |^)(?={_SHORT_LIST} {_FIRST})|"
    rf"^first,? (?:do|finish|merge|land|complete) (?={_SHORT_LIST}(?:$|[.,;]))"
)
# Words that keep such a sentence from stating a dependency: a denial, a guess, a symptom, or later work.
NO_ORDER = re.compile(
    r"n't\b|\b(?:not|no|never|even|if|might|may|could|maybe|perhaps|possibly|optional(?:ly)?|ideally|tried|"
    r"happens|occurs|shows|appears|"
    r"fails?|breaks?|broke|crash(?:es)?|follow-?up|separate(?:ly)?|later|before or|or before)\b"
)
# The work is wanted now, and only its undoing waits: "add a workaround, to be removed once #1 is fixed".
STOPGAP = re.compile(
    r"\b(?:for now|(?:this|it) now|in the meantime|meanwhile|until then|too late|(?:land|go|come)s? first|"
    r"(?:add|use|keep|leave) (?:an? |the )?(?:\w+ )?(?:workaround|todo|temporary|stopgap)|temporarily|"
    r"to be (?:removed|reverted|dropped|undone))\b"
)
# A bug report, not a dependency: "when #1 is closed, the bot posts twice", matched with the mention cut out.
SYMPTOM = re.compile(
    r"\b(?:when|after) +(?:is|are|gets?) \w+,? (?:observe|notice|"
    r"the (?:(?!(?:can|should|will|must|needs|has|is)\b)\w+ ){1,3}?(?!(?:needs|requires|has|is|becomes)\b)\w+s"
    r"(?! (?:can|should|will|must|need|have|are)\b))\b"
)

# Words that suggest a dependency, used to warn about sentences that the patterns above could not read.
CUE = re.compile(
    r"(?<![\w-])(?:(?P<strong>blocked[ _-]?(?:by|on|until)|depend(?:s|[ea]nt)?[ _-]?(?:up)?on|waiting (?:on|for))|"
    rf"{_WAITS}|{_HOLDS}|{_NOUN}|blocked|(?:builds?|stacked) (?:up)?on|on top of|pending|(?:only|not) (?:after|until)|"
    r"^(?:after|until)(?= <\d+>(?! (?:was|were|\w+ed)\b))|(?:(?:once|after|as soon as|when(?= <))(?= .{0,80}?"
    rf"(?:{_HAPPENS}))|(?:do|finish|merge|land)(?= .{{0,60}}\bfirst\b)))\b"
)
_LOOSE_NUMBER = r"<\d+>|# ?\d|\b(?:issues?|prs?|tickets?|tasks?) (?:no\.? |number )?\d"
NEAR_MENTION = re.compile(
    rf"(?:(?!{ASIDE.pattern}|\b(?:as|cf)\b)[^;]){{0,80}}?(?:{_LOOSE_NUMBER})|:? \d+ ?(?:$|[,&]|\.$|and\b)"
)
LOOSE_ENTRY = re.compile(rf"{_LOOSE_NUMBER}|^\d+$")
NOTHING = re.compile(r"[ :\u2013\u2014-]*(?:$|<>|(?:none|no|nothing|nobody|n/a|na|tbd)\b)")
GUESSED = re.compile(r"\b(?:might|may|could|maybe|possibly|perhaps)\b")
