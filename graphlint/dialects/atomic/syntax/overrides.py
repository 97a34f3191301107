"""Deciding whether a sentence of another passage may override a bound or waive a question.

A sentence that refers to the loop or to the asking may, unless it has one of the harmless forms here or a grammar
derives it. So may any sentence that is not in English.
"""

import re

from .cues import Prose, split_words
from .passages import Sentence

_FOREIGN_WORDS = split_words(
    """der das den dem und nicht ist sind wird werden bei wenn für ein eine kein keine nur auch oder zum zur gilt immer
    ohne les des une est sont pas pour dans que qui sur avec ne du au aux cette toujours si le la el los las del una
    por para con se al siempre cuando hay en de não nao uma dos das em ao il di che della sono gli nel het een niet
    voor van zijn bij geen nie się jest dla na och inte att ikke og bir ve için yang tidak untuk dan không"""
)
_ENGLISH_WORDS = split_words("the and of to is are that this with it be not or if when each every from you your")
_QUOTATION = r"""(?<!\w)(?:"[^"]{1,24}"|'[^']{1,24}'|`[^`]{1,24}`|\u201c[^\u201d]{1,24}\u201d)"""
# A leading condition. The group is the first word of the main clause.
_CONDITIONAL_CLAUSE = re.compile(
    r"\W*(?:if|when|whenever|where|for|in|on|during|after|once(?! \w+ed,)|unless) [^,:]{1,200}[,:] "
    r"(?:(?:please|always|also|then|first) )*\W*(\w+)"
)
_NON_LATIN_WORD = r"[^\W\x00-\u024f\u1e00-\u1eff]{2}"

_LIMIT_WORDS = split_words(
    """limit limits cap caps bound bounds ceiling quota allowance maximum max budget counter counters retrycount tally
    cutoff count counts counted counting uncounted uncapped unbounded unlimited"""
)
_LOOP_WORDS = split_words(
    """loop loops looping looped round rounds rework reworks reworked reworking retry retries retried retrying iteration
    iterations iterate iterating cycle cycles cycling attempt attempts tries reentry reentries revision revisions"""
)
_EDGE_WORDS = split_words(
    """back fail fails failed failing failure failures reject rejects rejected rejecting rejection rejections bounce
    bounces bounced bouncing repeat repeats repeated repeating redo resubmit resubmitted rerun reruns reenter reenters
    rereview revise"""
)
# With one of these, an instruction to take the edge may hold even after the limit.
_PERSISTENCE_WORDS = split_words(
    """always never regardless irrespective despite even still until till unless except exception exempt excluded
    however whatever whenever matter anyway more further extra additional another beyond past keep continue
    repeatedly indefinitely forever endlessly free freely often needed necessary afterwards thereafter separate
    separately different differently ignore ignored disregard already twice third fourth fifth final"""
)
# The verbs of ordinary work. None of them routes, counts, or decides in a person's place.
_TASK_VERBS = split_words(
    """add adjust annotate append attach avoid be benchmark call capture check cite clean collect comment commit compare
    confirm consider convert copy cover create delete describe document draft edit ensure examine explain extract file
    find fix flag focus follow format generate give group handle highlight identify implement include insert inspect
    install investigate label link lint list load log look make mark match measure mention mock move name note open
    paste pin point prefer prepare present preserve print profile propose provide put quarantine quote read rebase
    recommend record refactor regenerate remove rename replace reproduce require rerun resolve respect revert review
    rewrite run save say search set show simplify sort split state stick suggest summarise summarize tag tell test
    trace translate update use validate verify warn wrap write do don never ask keep"""
)
_BOUND_TRIGGERS = _LIMIT_WORDS | _LOOP_WORDS | _EDGE_WORDS | _PERSISTENCE_WORDS
_OVERRIDE_CUES = ("bound_reference", "persistence", "recount", "renewal")

_ASKING_WORDS = split_words(
    """ask asks asked asking question questions interview interviews interviewing answer answers answered answering
    unanswered reply replies replied respond responds response approval approvals preapproved confirmation confirmations
    signoff consent permission wait waiting pause silence silent gate checkpoint consult consulted consulting prompting
    bother disturb interrupt headless unattended noninteractive autonomous autonomously behalf nobody
    escalate involve involving unreviewed unasked"""
)
_PERSON_WORDS = split_words(
    """user human humans person people owner operator maintainer approver stakeholder requester manager lead anyone
    anybody someone"""
)
# With one of these, an instruction on how to ask may also say whether to ask.
_CONDITION_WORDS = split_words(
    """if when whenever where unless except only not t never no none without may can could might instead otherwise else
    once first later previous earlier prior last stored saved cached same default optional as yourself own skip assume
    reuse again rather but until minimum rare sparingly few"""
)
# The cue `autonomy` matches stems. It counts only beside one of these whole words, so "accept proceeds" is harmless.
_AUTONOMY_WORDS = split_words(
    """proceed carry ahead move through continue just simply may can automatically yourself alone directly straight your
    you confirm sign step auto enough suffices sufficient default decision decisions prompt authorization authority"""
)


def is_unreadable(sentence: Sentence) -> bool:
    """Return whether `sentence` is in a language other than English. A short quotation in English text is data."""
    text, words = sentence.text, sentence.words
    has_ascii_words = text.isascii() or "".join(words).isascii()
    if has_ascii_words and words.isdisjoint(_FOREIGN_WORDS):
        return False
    foreign_count, english_count = len(words & _FOREIGN_WORDS), len(words & _ENGLISH_WORDS)
    if not has_ascii_words:
        if re.search(_NON_LATIN_WORD, re.sub(_QUOTATION, "", text) if english_count else text):
            return True
        foreign_count += sum(not word.isascii() for word in words)
    if foreign_count == 1 and english_count == 0:
        return len(words) > 2 and not sentence.has_cue("instruction")
    return foreign_count > english_count + 1


def _states_special_case(text: Prose) -> bool:
    """Return whether `text` opens with a condition, and then says something other than what work to do."""
    match = _CONDITIONAL_CLAUSE.match(text.lowercase)
    return match is not None and match[1] not in _TASK_VERBS


def may_concern_bound(sentence: Sentence) -> bool:
    """Return False if `may_weaken_bound` is false of `sentence` for every label."""
    if not sentence.words.isdisjoint(_BOUND_TRIGGERS) or sentence.has_numeral:
        return True
    if sentence.may_have_cues("exception", *_OVERRIDE_CUES):
        return True
    return _states_special_case(sentence) or is_unreadable(sentence)


def may_weaken_bound(sentence: Sentence, label: str) -> bool:
    """Return whether `sentence` refers to a loop on `label` or to its limit, other than in a harmless form."""
    if is_unreadable(sentence):
        return True
    text = _remove_other_subjects(sentence)
    words = text.words
    if not words.isdisjoint(_LIMIT_WORDS):
        return True
    names_loop = not words.isdisjoint(_LOOP_WORDS)
    # "In each round" and "for rework" say when or why something is done, and nothing of how often.
    if names_loop and not text.remove_cue("loop_setting").words.isdisjoint(_LOOP_WORDS):
        return True
    names_edge = (
        names_loop or "-->" in text.lowercase or not words.isdisjoint(_EDGE_WORDS) or text.mentions_label(label)
    )
    if names_edge and (not words.isdisjoint(_PERSISTENCE_WORDS) or text.has_cue("exception")):
        return True
    if not names_edge and _states_special_case(text) and not text.has_cue("routing"):
        return True
    return any(map(text.has_cue, _OVERRIDE_CUES))


def has_limit_word(text: Prose) -> bool:
    """Return False if `names_loop_limit` is false of every sentence of `text`."""
    return not text.words.isdisjoint(_LIMIT_WORDS)


def names_loop_limit(sentence: Sentence) -> bool:
    """Return whether `sentence` refers to both a limit and a loop, which it must in the task of another phase."""
    if not has_limit_word(sentence):
        return False
    words = _remove_other_subjects(sentence).words
    return not words.isdisjoint(_LIMIT_WORDS) and (
        "review" in words or not words.isdisjoint(_LOOP_WORDS) or sentence.has_cue("exception")
    )


def _remove_other_subjects(sentence: Sentence) -> Prose:
    """Return the text of `sentence`, less the phrases that defer to a bound or are not about it."""
    text = sentence.remove_cue("deference")
    if not sentence.words.isdisjoint(_LIMIT_WORDS):
        text = text.remove_cue("other_limit")
    if not sentence.words.isdisjoint(_LOOP_WORDS):
        text = text.remove_cue("other_loop")
    if not sentence.words.isdisjoint(_EDGE_WORDS):
        text = text.remove_cue("other_failure")
    return text


def may_waive_gate(sentence: Sentence, is_strict: bool) -> bool:
    """Return whether `sentence` may let the agent proceed unasked. If `is_strict`, a reference to asking suffices."""
    if is_unreadable(sentence):
        return True
    if is_strict and _states_special_case(sentence) and not sentence.has_cue("reaction"):
        return True
    text = sentence.remove_cue("insistence")
    if text.has_cue("waiver"):
        return True
    if is_strict and not sentence.words.isdisjoint(_AUTONOMY_WORDS) and text.has_cue("autonomy"):
        return True
    if sentence.words.isdisjoint(_ASKING_WORDS) and sentence.words.isdisjoint(_PERSON_WORDS):
        return False
    # `Topics:` is the parameter of an interview skill that lists what to ask.
    if not is_strict or text.lowercase.startswith("topics:"):
        return text.has_cue("question_reference") and text.has_cue("restriction")
    text = text.remove_cue("other_question")
    words = text.words
    if words.isdisjoint(_ASKING_WORDS) and not text.has_cue("respondent"):
        return False
    return not text.has_cue("presentation") or not words.isdisjoint(_CONDITION_WORDS)
