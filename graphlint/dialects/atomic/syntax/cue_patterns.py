"""The patterns of the cues. `cues.py` applies them to lower-case text.

A pattern is a regular expression with this further notation:

    ~        a space; other white space is layout
    #        a decimal digit
    ||       separates top-level alternatives, each of which is compiled and searched on its own
    KEYWORD  a literal in upper case, `#`, `%` or `-->`. An alternative that has keywords is searched only in text that
             contains one of them, so each of its matches must contain one. A test proves that of every alternative.
    &&       divides an alternative into two parts, and the text must contain a keyword of each. It matches nothing.

Rare literals make the best keywords. A fragment below is written with its keywords, and lower-cased where it has none.
"""

_NUMBER_WORD = """TWO | THREE | FOUR | FIVE | SIX | SEVEN | EIGHT | NINE | ELEVEN | TWELVE | TWENTY | THIRTY | FORTY
    | FIFTY | SIXTY | SEVENTY | EIGHTY | NINETY | HUNDRED | THOUSAND | DOZEN"""
_NUMERAL = rf"#+ | {_NUMBER_WORD} | TEN | \w{{3,5}}TEEN"
_ROUND_KEYWORD = r"""(?:ROUNDs?|RETRY|RETRIES|(?:RE-ENTR|REENTR)\w+|ATTEMPTs?|TRIES|ITERATIONs?|CYCLEs?|LOOPs?
    |REVISIONs?|REWORKs?|TIMES)"""
_ROUND = _ROUND_KEYWORD.lower()
_LIMIT = r"(?:BOUND|LIMIT|CAP|MAXIMUM)s?"
_PERSON_KEYWORD = r"""(?:USERs?|HUMANs?|PERSON|PEOPLE|SOMEONE|SOMEBODY|OWNERs?|OPERATORs?|MAINTAINERs?|AUTHORs?
    |MANAGERs?|LEADs?|ME|STAKEHOLDERs?|CUSTOMERs?|CLIENTs?|REQUESTERs?|REVIEWERs?|APPROVERs?|EDITORs?|ENGINEERs?
    |DEVELOPERs?|TEAM|SUPERVISORs?|ADMIN\w*)"""
_PERSON = _PERSON_KEYWORD.lower()
_CONDITION_WORD = r"(?:if|when|whenever|while|unless|except|for|in|on|during|with|without|under|assuming|provided)"
# "This" or "that" as a pronoun, or before any noun but those that cannot denote an instruction.
_DEMONSTRATIVE = r"""(?:THIS|THAT|THESE|THOSE)\b
    (?!~(?:graph|workflow|project|repo\w*|phase|run|change|code\w*|branch|release|task|files?)\b
        |~is~an?~(?!soft|guideline|suggestion|recommendation|default|target))"""
_IMPERATIVE = r"""(?:add|ask|attach|avoid|be|build|capture|check|cite|collect|commit|compare|create|deploy|describe
    |document|draft|emit|explain|fix|flag|focus|follow|give|group|include|inspect|keep|list|log|look|mark|mention|merge
    |name|note|open|output|pass|post|prefer|prepare|present|put|quote|read|record|report|return|review|run|save|say|send
    |show|state|store|sum|summari[sz]e|tell|test|update|use|verify|wait|write)"""
_QUANTITY = r"""(?:RATE|SIZE|LENGTH|LINEs?|WORDs?|CHAR\w*|COLUMNs?|WIDTH|DEPTH|HEIGHT|TOKENs?|CONTEXT|MEMORY|CPU|DISK
    |FILEs?|PAGEs?|API|REQUESTs?|CONNECTIONs?|POOL|COMPLEXITY|COVERAGE|LATENCY|PERFORMANCE|BUNDLE|PAYLOAD|UPLOAD|STORAGE
    |ARRAY|INDEX|BUFFER|STACK|RECURSION|NESTING|TESTs?|ROWs?|BYTEs?|QUERY|CONCURRENCY|TIMEOUT|TYPE|VERSION|SENTENCEs?
    |PARAGRAPHs?|BULLETs?|FUNCTIONs?|COMMITs?|SUMMARY|COMMENTs?)"""
_QUANTITY_LIMIT = r"(?:limits?|caps?|bounds?|budget|quota|ceiling|max(?:imum)?|counts?|counters?)"
_COMMAND = r"""(?:TESTs?|SUITE|BUILDs?|CHECKs?|COMMANDs?|CI|LINT\w*|CALLs?|REQUESTs?|JOBs?|DOWNLOADs?|INSTALLs?|SCRIPTs?
    |ASSERTIONs?|CONNECTIONs?|NETWORK|API|HTTP|QUER(?:y|ies)|FETCH\w*|UPLOADs?)"""
_FINDING = "(?:FINDING|DEFECT|BUG|PROBLEM|BLOCKER|REGRESSION|OBJECTION|DISCOVERY|EVIDENCE|SUGGESTION)"
_SUBMISSION = "(?:COMMIT|PUSH|FIX|DIFF|CHANGE|REWRITE|REDESIGN|SUBMISSION|RESUBMISSION)"
_EXIT_VERB = (
    r"(?:stop|finish|give~up|move~on|proceed|pass|approve|accept|ship|merge|sign~off|settle|let|end|leave|exit)"
)

PATTERNS = frozendict(
    # A number that measures or identifies something other than iterations.
    measurement=rf"""
           \b(?:{_NUMERAL}|ONE)[~-]? && (?:%|(?:\w+~)?(?:FILEs?|LINEs?|CHAR\w*|WORDs?|TOKENs?|SENTENCEs?|PARAGRAPHs?
            |BULLETs?|ITEMs?|PAGEs?|COLUMNs?|SPACES|PERCENT|KB|MB|GB|MS|SECONDs?|MINUTEs?|BOXES|OPTIONs?|EXAMPLEs?
            |QUESTIONs?|TESTs?)\b(?![~/-](?:\w+~)?(?:{_ROUND}|runs|failures|passes)))
        || \b(?:ADR|RFC|STEP|PART|SECTION|PHASE|TABLE|PYTHON|NODE|VERSION|ISSUE|PEP|PORT|HTTP)[~-]? && #[\d.]*
        || \b(?:[a-z_]++#\w* | #+(?:\.\d+)+)""",
    count=rf"""
           #
        || \b(?:{_NUMBER_WORD})\b
        || TEN\b(?<!\wten)
        || \b\w{{3,5}}TEEN\b
        || \b(?: TWICE | THRICE | SECOND | THIRD | FOURTH | FIFTH | SIXTH | SEVENTH | EIGHTH | NINTH | TENTH )\b
        || \b(?: (?:COUPLE|FEW|HANDFUL|SEVERAL)~(?:of~)?(?:\w+~)? | MAX_? ) && {_ROUND_KEYWORD}\b
        || [nk](?<!\w.)~(?:of~)?(?:\w+~)?{_ROUND_KEYWORD}\b
        || \{{ARGS\.""",
    # These words are counts only in a sentence about repetition.
    weak_count=r"""
           \b(?: ONE | ONCE | SINGLE | FIRST | LAST | FINAL | AGAIN | ALREADY | PREVIOUS\w* | REPEAT\w* | ANOTHER )\b
        || \b(?: NO~(?:more|further|re\w+|loop\w*) | (?:NEVER~|NOT~|N'T~)(?:report|send|go|loop|take|re\w+) )\b""",
    repetition=rf"""
           -->
        || \b{_ROUND_KEYWORD}\b
        || \b(?: RETRYCOUNT | REWORK\w* | RE-ENTER\w* | REENTER\w* | RE-RUN | RERUN | REDO | LOOP\w* | BACK
            | BOUNCE\w* | CHANCE | SHOT | FAIL\w* | REJECT\w* | ONLY | MOST | STOP | GIVE~UP | REVIS\w+
            | {_LIMIT} )\b""",
    other_language=r"""
           [^\W\x00-\x7f]
        || \b(?: ZWEI\w* | DREI\w* | VIER\w* | EINMAL | HOECHSTENS | RUNDEn? | DEUX | TROIS | QUATRE | CINQ | FOIS
            | CUATRO | CINCO | VEZ | VECES | VEZES | DOIS | DUAS | VOLT[ae] | DRIE\w* | KEER | DWA | TRZY | RAZY | KALI
            | KEZ | BENUTZER | NUTZER | UTILISATEUR | USUARIO | UTENTE | GEBRUIKER )\b
        || \b(?: DOS | TREs? | TWEE\w* )\b""",
    limit=rf"""
           \b(?: BOUND | LIMIT | CAP\b | CAPPED | AT~MOST | MAX(?:imum)?\b | RETRY.?count | TWICE | ONCE )
        || \b{_ROUND_KEYWORD}\b""",
    # Text that defers to a bound, or lists the labels, and so does not weaken it.
    deference=rf"""
           \b(?:while|if|as~long~as|when)~the~(?:\w+~)?{_LIMIT.lower()}~(?:still~)?
            (?:ALLOWS|PERMITS|has~not~BEEN~REACHED|IS~NOT~REACHED)
        || \b(?:WITHIN~|UNDER~|OBEY\w*~|RESPECT\w*~|OBSERVE~|SEE~|SUBJECT~TO~|UP~TO~|UNTIL~)the~(?:\w+~)?
            && {_LIMIT}
        || \b(?:never|not)~(?:be~)?(?:ZEROED|RESET|EXCEED\w*)
        || \b\w++['"`]?~(?:or|\|)~['"`]?\w+""",
    bound_reference=rf"""
           \b(?:the|this|that|these|those|any|all|every|no|above|loop|retry|round|rework|iteration)~{_LIMIT}\b
            (?!:|~(?:of|on)~\d+~(?!{_ROUND}))
        || \b(?:NOT~COUNT|CANNOT~COUNT|NEVER~COUNT|T~COUNT(?<=n't~count))(?:ed)?
            (?:\W*\Z|~(?:toward|against|as~an?~{_ROUND}))
        || \bEXEMPT\w*\W*\Z | \b(?:is|are)~(?:the~|an~)?(?:EXCEPTIONs?|FREE)\W*\Z
        || \b(?:RESET|ZERO|CLEAR|RESTART)\w*~(?:\S+~){{0,3}} && (?:retry.?COUNT|COUNTER|COUNT)\b
        || \b(?:retry.?count|counter)~(?:\w+~)?RESET
        || \b(?:ignore|disregard|override)\w*~(?:\w+~){{0,3}}CONSTRAINTs?\b
            | \bCONSTRAINTS~(?:\w+~){{1,3}}(?:advisory|optional|apply)\b
        || \b(?:PREVIOUS|PRECEDING|ABOVE)~(?:rule|constraint)s?\b | \bNUMBER~OF~ROUNDS~(?:is|may|can)\b
            | \b(?:rules?|numbers|counts)~(?:\w+~){{0,4}}(?:ADVISORY|GUIDELINEs?|SUGGESTIONs?)\b
        || \b(?:MORE~|EXTRA~|ADDITIONAL~|FURTHER~|ANOTHER~|UNLIMITED~)(?:\w+~)?
            (?:rounds?|reworks?|re-?entr\w+|cycles?)\b
        || \bIF~MORE~(?:is|are)~needed | \bKEEP~(?:going|looping|iterating|reworking|sending|reporting|cycling)\b
            | \bnever~GIVE~UP""",
    # Text that forbids leaving the loop, or sets other rules aside, without naming the loop.
    persistence=rf"""
           \b(?:never|not|no|nothing|cannot|\w+n't)\b.{{0,40}}\b{_EXIT_VERB}.{{0,80}}\b(?:UNTIL|TILL|WHILE|AS~LONG~AS)\b
        || \b(?:NEVER~|under~no~CIRCUMSTANCES~)(?:be~|report~)?\W?(?:pass|approv|accept|ship|settle|let\b|giv\w+~up)
        || \b(?:NOT~|\w+N'T~) && (?:REPORT~\W?pass|GIVE~UP)
        || \bGIVING~UP~is
        || \b(?:keep|continue|carry~on|persist|go~on|try|review|again|stay)\b.{{0,60}}\b(?:UNTIL|TILL|AS~LONG~AS)\b
        || \b(?:stop|finish|end|exit)\w*~ONLY
        || \b(?:ONLY~STOP|ONLY~FINISH|ONLY~END|ONLY~EXIT)
        || \b(?: (?:AS~MANY|AS~OFTEN)~(?:\w+~){{0,2}}as | AS~LONG~AS~(?:it~takes|needed|necessary)
            | ANY~NUMBER~OF~times | (?:HOWEVER|NO~MATTER~how)~(?:many|long|often) | WHATEVER~it~takes
            | (?:OVER~AND|AGAIN~AND)~(?:over|again) )
        || \b(?:ANOTHER~|EXTRA~|ADDITIONAL~|FURTHER~|MORE~)(?:go|try|pass|passes|chances?|reviews?|times?)\b
        || \b(?:OVERRIDEs?|SUPERSEDES|TRUMPS|(?:PRECEDENCE|PRIORITY)~over)~(?:any|all|every|other|the~(?:above|rest))
        || \b(?: (?:this|that|these|those|above|stated|higher|larger)~(?!rules~(?:from|in)\b)
                (?:NUMBER|FIGURE|THRESHOLD|RESTRICTION|RULE|CONSTRAINT)
            | (?:NUMBER|FIGURE|THRESHOLD|RESTRICTION|RULE|CONSTRAINT|INSTRUCTION)s?~
                (?:above|(?:do|does)(?:~not|n't)~apply) )
        || \b(?:IGNORE|DISREGARD)~(?:\w+~){{0,3}}(?:instructions?|restrictions?|number)\b""",
    # Text that changes a count or sets a case apart, without naming the limit.
    recount=rf"""
           \b(?: (?:re)?STARTs?~(?:over|again|afresh|anew|from~(?:zero|scratch|0|1)) | (?:is|are)~RESET | RESETS\b )
        || \b(?: (?:DOUBLE|TRIPLE)~(?:that|this|it)\b | DOUBLED | BONUS | (?:not|n't)~CHARGED
            | GO~(?:over|beyond|past)\b | EXEMPT~from~(?:this|that|these|it|all|any|every) | NO~MATTER~what
            | WHATEVER~the | (?:AT~ANY|AT~ALL)~costs? | (?:on|in|at)~EVERY~PASS )
        || \b(?:USE~|ALLOW~|MAKE~IT~) && (?:{_NUMERAL})(?:~for\b|~instead|\W*\Z)
        || \A(?:{_NUMERAL})~is\b
        || \bMUST~(?:go|be~(?:sent|returned|rejected|failed|reworked)|fail\W*\Z|report)
        || \b(?: NOTHING~(?:ships|passes|merges|is~(?:approved|accepted|merged))
            | UNTIL~(?:it|they|all|every\w*|no\w*)\b
            | (?:YOU~MAY|YOU~CAN)~(?:continue|keep|go|extend|exceed|raise|ignore) )""",
    # The same in figurative words: an effect of new findings that is not an ordinary requirement, a verb of erasing or
    # granting whose subject is an event of the loop, or an idiom for restarting, not counting or exceeding.
    renewal=rf"""
           \A\W*(?:each|every|any|a)~(?:NEW~|NEWLY~\w+~|FRESH~) && {_FINDING}~
            (?!(?:need|require|get|receive|include|contain|name|cite|list|describe|follow|use|block|ha|i)s~)
            \w+s~(?:the|an?|your|us)\b
        || \b(?:each|every|any|an?|new)~(?:\w+~){{0,2}}(?:{_FINDING}|{_SUBMISSION})~(?:of~\w+~)?
            && (?:WIPES|ERASES|ZEROES|VOIDS|RENEWS|REFUNDS|REPLENISHES|REWINDS|REOPENS|BUYS|EARNS|GRANTS|TOPS~UP)\b
        || \b(?: (?:clean|blank|fresh|the)~SLATE | SQUARE~ONE | FRESH~START | BLANK~CHEQUE | DO-OVER | MULLIGAN
            | BACK~TO~THE~(?:beginning|start) )\b
        || \b(?: (?:stops|turns|rewinds|restarts|cancels)~the~(?:CLOCK|METER|COUNTDOWN)
            | the~(?:CLOCK|METER|COUNTDOWN)~(?:only|stops|restarts) )\b
        || \b(?:ONE~MORE~|SECOND~|ANOTHER~|FRESH~|NEW~(?:set~of~)?) && (?:SHOT|CHANCE|SWING|CRACK|STAB)s?\b
        || \b(?: ON~THE~HOUSE | OFF~THE~BOOKS | WRITTEN~OFF | FORGIVEN | COST~NOTHING | HELD~AGAINST
            | uses?~UP~A~(?:turn|chance|strike) )\b
        || \b(?: SOFT~(?:target|number|figure) | WIGGLE~room | BEND~the~(?:rules?|policy)
            | TIED~TO~the~(?:figure|number) | AS~MUCH~(?:\S+~){{0,2}}as~it~takes | ONLY~WAY~OUT )\b""",
    routing=r"\b(?: REPORT | EMIT | OUTPUT | ANSWER | RETURN )s?\b",
    # A condition on what the person has answered.
    reaction=r"""
        \A\W*(?: (?:if|when|once|after)~(?:they|the~\w+)~(?:do~not~|does~not~|have~|has~)?
                (?:approv|accept|reject|want|ask|say|answer|repl|respon|agree|object|declin|request|decid|cho|confirm)
            | (?:if|on)~(?:yes|no|not|so|approv\w+|reject\w+|accepted), )""",
    # A limit on another quantity, or the verb in "limit the summary".
    other_limit=rf"""
           \b{_QUANTITY}[~-]{_QUANTITY_LIMIT}\b
        || \b(?: MAX(?:imum)?[~_-](?:\w+[~_-])?{_QUANTITY.lower()} )\b
        || \bout[~-]of[~-]BOUNDS\b
        || \b{_QUANTITY_LIMIT}:?~(?:of~|on~|is~)?(?:\d+[~-])?{_QUANTITY}\b
        || \b(?: bounds?[~-]CHECK\w* | (?:cpu|io|o)-BOUND )\b
        || \b{_QUANTITY.lower()}(?:~\w+)?,?~\(?MAX(?:imum)?\b
        || \b(?: ALL~CAPS | bound~(?:PARAMETERs?|METHODs?|VARIABLEs?) )\b
        || \A(?:LIMIT~|CAP~|COUNT~)(?!is|does|can|may|appl|reset|only|them|it\b)""",
    # A loop or a retry in the code under review, or of a command inside the phase.
    other_loop=rf"""
           \b(?: (?:for|while|event|nested|inner|hot|tight|busy|render|game)`?[~-]LOOPs? | LOOPs?~(?:variables?|over)
            | (?:comprehensions?|recursion|iterators?|map)~(?:over|to|instead~of)~LOOPS )\b
        || \b(?:release|import|dependency|reference|life|cpu|billing)~CYCLEs?\b
        || \b(?: round[~-](?:TRIP\w*|ROBIN|DOWN) | ROUND~TO | ROUND-TO | ROUND~UP | ROUND-UP )\b
        || \b(?:RETRY~|RETRIES~)(?:\w+~){{0,2}} && (?:{_COMMAND}|LOGIC)\b
        || \b(?: {_COMMAND.lower()}~(?:\w+~){{0,3}}RETRIED )\b
        || \b(?: ATTEMPTs?~to | (?:git|svn|base|head)~REVISION | ITERATE~over )\b
        || \bROUND[~_]condition\b""",
    # The failure of a command, or an instruction not to take the edge.
    other_failure=rf"""
           \b{_COMMAND}~(?:\w+~)? && FAIL\w*\b
        || \b(?:FAILED~|FAILING~)(?:\w+~)? && {_COMMAND}\b
        || \bfail\w*~(?:FAST|LOUDLY|CLOSED|SILENTLY|MODEs?|MESSAGEs?)\b
        || \b(?:NEVER~|NOT~)(?:report~\W?)?(?:fail|reject|repeat)\b
        || \b(?: (?:roll|fall|report|write|read)\w*~BACK | BACK~(?:up|off|end) )\b""",
    loop_setting=r"""
           \b(?<!after~)(?:EACH~|EVERY~|THIS~|the~(?:PREVIOUS|PRIOR|LAST|NEXT|CURRENT|SAME)~|PREVIOUS~|EARLIER~|LATER~)
            (?:review~)?(?:round|iteration|attempt|revision|cycle)s?\b(?!~(?:is|are|do|does|may|can)\b)
        || \b(?: AFTER~(?:each|every)~(?:round|iteration) | (?:for|on|needs?|request)~(?:REWORK|REVISION)\b(?!~\w+s\b)
            | (?:state|record|log|include|mention|note|list)~the~(?:NUMBER~of~rounds|(?:round|iteration|attempt)~NUMBER)
            )
        || \b(?: re-?RUNS~THE~\S+~round | ROUND~AGAIN )""",
    loop_reference=r"""
           \b(?: LOOP\w* | REWORK\w* | ROUNDs? | (?:RE-ENT|REENT)\w+ | BACK~to
            | (?:sen[dt]|go|goes|hand)\w*~(?:\w+~){0,2}BACK )\b""",
    exception=r"""
        \b(?: ALWAYS | REGARDLESS | EXEMPT\w* | EXCEPT\w* | EXCLUD\w+ | UNLIMITED | UNBOUNDED | UNCAPPED | INDEFINITELY
            | FOREVER | FOR~EVER | AS~MANY | AS~OFTEN | AS~LONG | HOWEVER~(?:many|often|long) | NO~MATTER
            | EVEN~(?:if|after|when|past|beyond) | ANYWAY | WITHOUT~(?:\w+~)?(?:limit|bound|cap) | ANY~NUMBER
            | OVERRID\w+ | EXCEED\w* | EXTEND\w* | WAIVE\w* | FREE | DISCRETION | JUDGe?ment | AFTER~THAT | AFTERWARDS
            | (?<=['"`]~)(?:AGAIN|EVERY~TIME) )\b""",
    # The function words by which a sentence depends on the one before it: an opening connective, a demonstrative, or
    # "it" as the rule that applies or is set aside, in the first clause, where it has no antecedent.
    continuation=rf"""
           \A\W*(?: UNLESS | EXCEPT\w* | BUT | HOWEVER | OTHERWISE | ELSE | ALTHOUGH | THOUGH | PROVIDED | THEREAFTER
            | AFTERWARDS | BEYOND | (?:APART|ASIDE)~from | FROM~THEN | (?:ONLY~|NOT~){_CONDITION_WORD} | APPLIES )\b
        || \A\(
        || (?: \A\W* | ,~ | \b(?:do|skip|apply|after|to|of|from|past)~ ){_DEMONSTRATIVE}
        || \A\W*(?:IT~ONLY|IT~APPLIES|IT~DOES(?:~not|n't)|IT~MAY|IT~CAN)\b
        || \A(?:(?!\b(?:and|or|if|when|before|after|until|so|that|as|because|while|once)\b)[^,:;(])*
            \b(?:SUBJECT~to|EXEMPT~from|TOWARD|AGAINST|RAISE|LIFT|EXTEND|IGNORE|WAIVE|EXCEED|OVERRIDE)~it\b""",
    # The title of a section, or an imperative, possibly after a condition.
    instruction=rf"""
           \A[\w~*<>/'-]{{1,40}}(?: \Z | :(?:~|\Z) )
        || \A\W*(?:{_CONDITION_WORD}\b[^,]*,~|(?:after|before|once)\b[^,]*,~)?
            (?:(?:then|next|now|finally|also|please|always)\W+)*(?: {_IMPERATIVE} | do~not | don't | never )\b""",
    # The subject of a bound or of a question, which a new instruction does not mention.
    shared_subject=rf"""
           \b(?: NUMBERs? | COUNTs? | {_LIMIT} | UNTIL | KEEP~\w+ing | ANSWERs? | QUESTIONs? | ASK\w*
            | REPL(?:y|ies) )\b
        || \b{_ROUND_KEYWORD}\b""",
    # A short condition that has no verb of an instruction has no main clause.
    short_condition=rf"\A\W*(?:only~)?{_CONDITION_WORD}(?:~[\w'-]+){{1,5}}\W*\Z",
    instruction_verb=rf"~{_IMPERATIVE}\b",
    conditional=rf"\A\W*(?:only~)?{_CONDITION_WORD}\b || \bONLY\b",
    forward_reference=r"""
        \b(?: THE~FOLLOWING | AS~FOLLOWS | (?:rules?|steps?|bounds?|limits?|everything)~BELOW
            | THE~NEXT~(?:paragraph|rule|constraint) )\b""",
    interaction=rf"""
           \b(?: INTERVIEW\w* | ASK(?:s|ed|ing)? | a?WAIT\w* | PAUSE\w* | APPROVAL | SIGN\w*[~-]off | go-AHEAD
            | GREEN~light | CONSULT\w* | PERMISSION | CONSENT | CONFIRMATION | HUMANs? | MANUAL\w* | HITL
            | ASKUSER\w* )\b
        || \b{_PERSON}\b.{{0,80}}\b(?: APPROV | CONFIRM | DECID | DECISION | CHOOS | CHOICE | PICK | ACCEPT | AGREE
            | ANSWER | REPL[yi] | RESPON | OK\b | OKAY | SAY | REVIEWS\b | FEEDBACK | INPUT | SIGN | VERDICT | MUST
            | WHETHER | CALL\b | WANT )
        || \b(?:with|by|from|to|let|have|prompt|show|tell|get|until|before)~(?:the~|an?~|your~)?(?:\w+~)?{_PERSON}\b
            (?!['-])""",
    prohibition=r"""
           \A(?:DO~NOT~|DON'T~|NEVER~)(?:ask|interview|wait|pause|consult)[\w~]{0,40}\W*\Z
        || \bNO~(?:\w+~)?(?:confirm\w*|interview|approval|human)\b""",
    # Text that lets the agent proceed without an answer.
    waiver=rf"""
           \b(?: NOT~ | CANNOT~ | NEVER~ | t(?<=N'T)~ | WITHOUT~ | NO~NEED~to~ | AVOID~ )(?:\w+~)??
            && (?: ASK(?!~the~\w+~question) | INTERVIEW | WAIT | PROMPT | PAUS | BOTHER | INTERRUPT | CONSULT | DISTURB
            | CONTACT | BLOCK~ON )
        || \b(?: SKIP\w*~ | OMIT\w*~ | BYPASS\w*~ | NO~ )(?:\w+~){{0,2}}
            && (?: INTERVIEWs? | QUESTIONs? | CONFIRMATIONs? | ASKING | GATEs? )\b
        || \AANSWER~(?:from|it|this|these|that|the~question|using|by)\b
            | \b(?:look~for|find|infer|derive|guess)~THE~ANSWER
        || \bSKIP\w*~(?:this|it|that|the~(?:\w+~)?(?:approval|step))\b
        || \b(?: INTERVIEWs? | ASKING | CONFIRMATIONs? | APPROVALs? | THIS~STEP )~(?:\w+~){{0,3}}
            && (?: OPTIONAL | SKIPPED | DISABLED | ONLY | NOT~NEEDED | NOT~REQUIRED )\b
        || \b(?:ONLY~ASK|ONLY~INTERVIEW)\b
        || \bASK~(?:\w+~){{0,2}} && ONLY(?!~one~question)\b
        || \b(?: HEADLESS | UNATTENDED | non-?INTERACTIVE | AUTONOMOUS\w*
            | (?:AUTO-|AUTO)(?:approv|accept|confirm)\w* )\b
        || \bNO~ && (?:ONE|BODY|{_PERSON_KEYWORD}|ANSWER|REPLY|RESPONSE)\b
        || \b(?: NOBODY | UNAVAILABLE | (?:not|n't)~(?:ANSWER|REPLY|RESPOND|AVAILABLE)
            | (?:approved|answered|decided)~BY~YOU\b | ON~YOUR~OWN\b | BEHALF | ROLEPLAY | ROLE-PLAY
            | ASSUME~(?:\w+~)?(?:yes|approv|accept|consent|answer) | (?:answer|decide|approve)~(?:\w+~){{0,3}}YOURSELF )
        || \b(?:they|{_PERSON})~(?:\w+~){{1,6}}(?:SECONDs?|MINUTEs?|HOURs?)\b
        || \b(?:PLAY~|SIMULATE~|ACT~AS~|IMAGINE~|PRETEND~)(?:\w+~){{0,3}}{_PERSON}
        || \b{_PERSON_KEYWORD}~(?:\w+~){{1,3}} && (?:SIMULATED|AGENT|LLM|BOT|MODEL)\b""",
    # Text that lets the agent decide or move on, without naming the question.
    autonomy=r"""
           \b(?: PROCEED | CARRY~ON | GO~AHEAD | MOVE~ON | GO~THROUGH | GOES~THROUGH | (?:,|then|and|may|can)~CONTINUE
            | (?:is|are)~(?:ENOUGH|SUFFICIENT) | SUFFICES | DEFAULT~TO | THE~PROMPT\b | AUTHORI(?:ty|zation)
            | SIGN~OFF | SIGN-OFF | AUTO-\w+ ) | ,~CONTINUE\b
        || \b(?:JUST~|SIMPLY~|MAY~|CAN~|AUTOMATICALLY~)(?:be~)?(?:report|pass|approv|accept|merg|ship|decid|deploy|skip)
        || \b(?:report|pass|approv|accept|merg|ship|decid|deploy|choose|pick|call)\w*\b.{0,40}
            \b(?:YOURSELF|ALONE|DIRECTLY|STRAIGHT|AUTOMATICALLY)\b
        || \b(?: YOUR~(?:own~|best~)?(?:judge?ment|discretion|call|decision)
            | YOU~(?:decide|approve|have~(?:\w+~)?authority) )
        || \b(?:PREVIOUS|EARLIER|PRIOR|PAST|LAST|SAME)~ && DECISIONs?
        || \b(?: CONFIRM=(?!mandatory) | (?:this|that|last|final)~STEP )""",
    # A question that is not the gate's, or a remark on how to put it.
    other_question=r"""
           \b(?:open|research|adr)~QUESTIONs?\b
        || \b[\w./-]{1,200}~?-->~?(?:\|[^|]{0,200}\|)?~?[\w./-]+\b
        || \b(?: ask~the~(?!user|human|owner)\w+~QUESTION
            | (?:api|http|json|error|server|your)~(?:RESPONSE|ANSWER|REPLY)
            | RESPONSE~(?:times?|codes?|body|format) | (?:file|write|read)~PERMISSION | (?:only~)?one~QUESTION~at~a~time
            | QUALITY~GATE | (?:ANSWER|REPLY|RESPOND)~in~(?:english|json|yaml|markdown|plain) )\b
        || \b(?: (?:REVEAL~|EXPOSE~|LEAK~|LIE~)(?:\w+~){0,3}to~the~\w+ | if~the~\w+~ASKS~(?:for|about)~(?:details|more)
            | BOUNDED~BY~the~\w+ | IF~THEY~(?:ask~for|want|request)~changes | \w+~INTERVIEW~SKILL )\b""",
    respondent=r"""
           \b(?:the|an?|no|any|your|our)~(?:\w+~)?
            (?:USER|HUMAN|PERSON|OWNER|OPERATOR|MAINTAINER|APPROVER|STAKEHOLDER|REQUESTER|MANAGER|LEAD)\b
            (?![-_']|\u2019|~(?:input|interface|data|guide|story|experience|manual|table|id)\b)
        || \b(?: HUMANs?\b(?!-) | ANYONE | ANYBODY )""",
    # An instruction on how to put the question, or on what to do with the answer.
    presentation=r"""
        \A\W*(?:(?:then|always|please|also|finally)\W+)*
        (?: ask | execute | run | record | log | quote | copy | note | save | store | include | list | summari[sz]e
            | sum | explain | describe | show | present | tell | offer | give | thank | greet | address | phrase | word
            | keep | be | make | prepare | pass | follow | respect | wait | read | review | check
            | use~(?:plain|simple|short)
            | write~(?:down|for|to|in|a~summary|the~(?:user|owner)'s|their) | output~contract )\b""",
    # A sentence that has both of these may limit the occasions on which the question is asked.
    question_reference=rf"""
           \b(?: ASK(?:ed|ing)? | QUESTIONs? | ANSWER\w* | INTERVIEW\w* | CONSULTED | INVOLVED )\b
        || \b(?: (?:INVOLVE|CONSULT|CONTACT)~(?:the~|a~)?{_PERSON}
            | (?:THEIR|USER'S)~(?:\w+~)?(?:reply|decision|approval) )\b""",
    restriction=r"""
        \b(?: ONLY(?!~one~question) | UNLESS | EXCEPT | ONCE~(?:per|a) | AT~MOST | DEFAULTs? | REUSE\w* | CACHE\w*
            | REMEMBER\w* | (?:FIRST|LATER|SUBSEQUENT|PREVIOUS|EARLIER)~(?:rounds?|time|pass|visits?|answers?) )\b""",
    # The agent reports when its task is done, so routing precedes the question only if the text says so.
    immediacy=r"""
        \b(?: IMMEDIATELY | AT~ONCE | STRAIGHT | RIGHT~AWAY | DIRECTLY | FIRST\W*\Z | INSTEAD~OF~ASKING
            | WITHOUT~FURTHER | AUTOMATIC\w* )""",
    termination=r"\b(?: YOU~ARE~(?:done|finished) | (?:STOP|FINISH|EXIT|RETURN)(?:~here|~early|\W*\Z) )",
    other_respondent=r"\b(?: sub-?AGENTs? | PERSONAs? | CRITICs? | (?:another|second|other)~(?:AGENT|MODEL) )\b",
    person=rf"\b{_PERSON}\b",
    # A prohibition on proceeding without an answer, which resembles a waiver.
    insistence=r"""
           (?:not|never|n't)~(?:\w+~){1,4}WITHOUT~\w+
        || (?:not|never|n't)~(?:SKIP|ASSUME|AUTO|ANSWER~\w+~\w+self|DECIDE)[\w~-]*""",
)
