import json
import string
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmverify_utils.errors import UserError
from mmverify_utils.problems.grading import Outcome, algebra, canonical, extract, grade, grade_file, grader

FRAGMENTS = r"""The answer is |\boxed{|}|{|(|)|[|]|\frac|\sqrt|\pi|^|**|-|/|=|≈|%|, |. | or | and |A|B|(C)|0|1|25|.5|e9
|</think>|<think>|答案是|三|²|½|$|:| cm|So |x|İ|٣|"| is |not |Here is """
responses = st.lists(st.sampled_from(FRAGMENTS.split("|")), max_size=14).map("".join) | st.text(max_size=30)
decimals = st.decimals(-(10**6), 10**6, places=4)


@pytest.fixture
def no_algebra(monkeypatch):
    monkeypatch.setattr(grader, "equivalent", lambda *sides: False)


def test_shared_cases(public_data):
    path = public_data.parent / "cases" / "answers.jsonl"
    if not path.is_file():
        pytest.skip("no cases/answers.jsonl beside the public data")
    assert [row for row in grade_file(path) if row["outcome"] != row["expected"]] == []


def has_valid_extraction(row):
    extraction = row["extraction"].strip()
    if row["choices"]:
        return extraction in [*row["choices"], *string.ascii_uppercase[: len(row["choices"])]]
    try:
        float(extraction)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("model", ["bard", "gpt4_2shot_solution_use_ocr"])
def test_agrees_with_mathvista(public_data, model):
    rows = json.loads((public_data / f"mathvista/outputs/output_{model}.json").read_text(encoding="utf-8")).values()
    agree = [
        (grade(row["response"], row["answer"], row["choices"], row["precision"]) == "correct") == row["true_false"]
        for row in filter(has_valid_extraction, rows)
    ]
    assert sum(agree) >= 0.98 * len(agree) > 0


@given(decimals, decimals)
def test_numbers_match_only_themselves(stated, gold):
    assert grade(f"The answer is {stated:,}.", f"{stated:f}") is Outcome.CORRECT
    assert (grade(f"The answer is {stated}.", str(gold)) is Outcome.CORRECT) == (stated == gold)


@given(decimals, st.integers(1, 9))
def test_spellings_of_a_number_are_one_vote(number, factor):
    top, bottom = (factor * part for part in number.as_integer_ratio())
    spellings = [f"{number}", f"{top}/{bottom}", rf"\frac{{{top}}}{{{bottom}}}", f"${number} cm", f"x = {number:e}"]
    (key,) = {canonical(f"The answer is {spelling}.") for spelling in spellings}
    assert Decimal(key) == number


@given(st.lists(st.sampled_from(["Pens", "Red", "May", "Orange", *"AEIOX"]), min_size=1, max_size=3, unique=True))
def test_names_are_unordered(names):
    forward, backward = " and ".join(names), " and ".join(reversed(names))
    assert canonical(f"Add 3 and 4.\nThe answer is {forward}.") == canonical(f"The answer is {backward.upper()}.")
    assert grade(f"The answer is {forward}.", backward) is Outcome.CORRECT
    assert grade(f"The answer is {forward}.", f"{backward} and Cups") is Outcome.WRONG


def test_an_option_is_one_vote_however_it_is_named():
    choices = ["1/4", "1/2"]
    named = ["(B)", "The answer is 1/2.", r"\boxed{0.5}"]
    assert {extract(response, choices) for response in named} == {"1/2"}
    assert len({canonical(response, choices) for response in named}) == 1
    assert canonical("(A)", choices) != canonical("(B)", choices)


@given(responses, st.sampled_from([(), ("1", "25%", "x")]), st.sampled_from([None, 0, 2]))
def test_any_text_gets_a_grade_that_its_key_explains(response, choices, precision):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grader, "equivalent", lambda *sides: False)
        outcome = grade(response, "25", choices, precision)
    key = canonical(response, choices, precision)
    assert (key is None) == (outcome is Outcome.NO_ANSWER)
    if key == canonical("25", choices, precision):
        assert outcome is Outcome.CORRECT


@given(responses)
def test_thinking_never_changes_the_answer(thought):
    assert canonical(f"<think>{thought}</think>There are 7.") == "7"


@pytest.mark.parametrize(
    "unit",
    ["9", "{", "(", "1,", "1.1 ", " ", "\n", "*", "|", "a", "1 or ", "-", r"\boxed{", "The answer is ", "<think>"],
)
def test_huge_repetition_is_never_correct(unit, no_algebra):
    for length in (380, 200_000):
        for opening in ("", "The answer is ", "So it is "):
            assert grade(opening + unit * (length // len(unit)) + "x!", "7") in (Outcome.WRONG, Outcome.NO_ANSWER)


@pytest.mark.parametrize(
    "answer", ["9**9**9", "9^{9^{9^{9}}}", "1e999999999", "(10^9)!", "x^{9^{9^9}}", "(x+1)^{9999}"]
)
def test_explosive_answers_are_wrong_without_algebra(answer, monkeypatch):
    monkeypatch.setattr(algebra, "_worker", None)
    assert grade(rf"\boxed{{{answer}}}", "x+7") is Outcome.WRONG
    assert grade(f"The answer is {answer}", "7") is Outcome.WRONG


def test_algebra_works_in_threads_and_recovers_from_a_stopped_comparison(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(algebra, "SECONDS", 0.05)
        assert grade(r"\boxed{(a+b+c+d+x+y)^{90}}", "(a+b+c+d+x-y)^{90}") is Outcome.ERROR
    with ThreadPoolExecutor(4) as pool:
        outcomes = pool.map(lambda n: grade(rf"\boxed{{{n}(x+1)}}", "2x+2"), range(1, 5))
    assert list(outcomes) == ["wrong", "correct", "wrong", "wrong"]


def test_a_plain_row_imports_nothing_heavy():
    program = (
        "import sys; from mmverify_utils.problems.grading import grade;"
        r"print(grade(r'\\boxed{2\\sqrt{2}}', '3'), {'sympy', 'math_verify', 'pandas', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "wrong set()"


def test_a_file_keeps_its_columns(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("Id,Response,Answer,Choices,Precision\na,(B),4,3|4,\nb,0.26,0.3,,1\nc,,4,,\nd,4,,,\n")
    assert [(row["id"], row["outcome"]) for row in grade_file(path)] == [
        ("a", "correct"),
        ("b", "correct"),
        ("c", "no_answer"),
        ("d", "error"),
    ]


def test_a_file_without_answers_is_refused(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text('{"response": "4"}\n')
    with pytest.raises(UserError, match="row 1.*'answer'"):
        list(grade_file(path))
