"""Find the places where a response states its answer outright: a box, a tag, or "the answer is"."""

import re
from collections.abc import Iterator

_CUE = re.compile(
    r"\\(?:boxed|fbox) ?(?P<box>\{)|<(?:final_)?answer>|<conclusion>|^#### (?=[-$]?[\d.,/]+$)"
    r"|(?:answer|verdict|judge?ment|(?:correct|right|best|closest) (?:option|choice))s?"
    r"(?: letter| (?:to|for) (?:the|this|your) (?:question|problem)(?: \"[^\"\n]{1,300}\")?)?"
    r"(?:,? (?:is|are|would be|should be|must be|will be)\b|[*\" ]{0,3}(?:[:：=]| [-–—] )|\**(?<!the answer)$)"
    r"|(?:答案|正确选项)(?:应该?)?(?:[是为選选]|\**[:：])|(?:故|所以|因此|应)选择?|^选|i (?:choose|pick|select)\b",
    re.MULTILINE,
)
_OWN_VERDICT = re.compile(r"verdict(?:\W{1,8}(?:verdict|is)){0,3}\W{1,8}(?:yes|no)\b", re.IGNORECASE)
_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")  # str.lower can move positions
_LEAD = re.compile(r"(?:[\s:：*#>]|\\[\[(]|\$\$|(?<=\n)-\s)*")
_STEPS = re.compile(r"[:* \r]{0,9}\n\s*1\. +\S")  # "How I got the answer:" opens a list, whose number is no answer
_JSON_VALUE = re.compile(r'"[^"]*"|[-\d.]+')
_BRACE = re.compile(r"[{}]")
_BETWEEN_BOXES = re.compile(r"[\s$]*(?:\\[()\[\]]|\\text\{)?\s*(,|and|or|或)[\s$}]*(?:\\[()\[\]])?\s*\\boxed\{")
_FULL_STOP = (
    r"\.(?<!approx\.)(?<!\bMrs\.)(?<!\b(?:Mr|Ms|Dr|St|Mt|Rs|sq|vs)\.)(?! M\.)(?!(?<=\.\w\.) [^A-Z])(?:\*\*|\")?(?=\s|$)"
)
SENTENCE_END = re.compile(rf"[\n。！？]|</\w+>|[?!](?=[\s*]|$)|{_FULL_STOP}")
LONGEST_ANSWER = 400
_MOST_STATEMENTS = 20


def statements(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each stated answer, the last first: its position, its text and whether it is boxed."""
    cues = list(_CUE.finditer(text.translate(_LOWER)))[-_MOST_STATEMENTS:]
    # A solution's Yes or No on itself is not its answer, if it states one.
    cues = [cue for cue in cues if not _OWN_VERDICT.match(text, cue.start())] or cues
    for index in reversed(range(len(cues))):
        if cues[index]["box"]:
            yield cues[index].end(), _boxes(text, cues[: index + 1]), True
        elif not _STEPS.match(text, cues[index].end()):
            rest = _LEAD.sub("", text[cues[index].end() :][: 2 * LONGEST_ANSWER], count=1)
            field = _JSON_VALUE.match(rest) if text[cues[index].start() - 1] == '"' else None
            yield cues[index].end(), field[0] if field else SENTENCE_END.split(rest, maxsplit=1)[0], False


def _boxes(text: str, cues: list[re.Match[str]]) -> str:
    """The last box, with those that "and", "or" or a comma joins to it."""
    content = _content(text, cues[-1].end())
    if len(cues) > 1 and cues[-2]["box"]:
        previous = _content(text, cues[-2].end())
        joint = _BETWEEN_BOXES.fullmatch(text, cues[-2].end() + len(previous) + 1, cues[-1].end())
        if joint and previous != content:
            return f"{_boxes(text, cues[:-1])} {joint[1]} {content}"
    return content


def _content(text: str, start: int) -> str:
    """What a box holds; nothing if it is never closed."""
    depth = 1
    for brace in _BRACE.finditer(text, start, start + LONGEST_ANSWER):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[start : brace.start()]
    return ""
