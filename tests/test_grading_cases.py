"""Kinds of response, one line each: the response, the gold answer and, if it is not "correct", the outcome."""

import pytest

from mmverify_utils.problems.grading import grade

WRONG, NONE = "wrong", "no_answer"

FREE_FORM = [
    # numbers
    ("The answer is 8.6", "8", WRONG),
    ("The answer is 12,345,678.", "12345678"),
    ("The answer is .5", "1/2"),
    ("Answer: -$4.50", "-4.5"),
    ("The answer is 3¾ miles.", "3.75"),
    ("The answer is -1 1/4.", "-1.25"),
    (r"\boxed{2\frac{1}{4}}", "9/4"),
    (r"\boxed{-\dfrac12}", "-0.5"),
    (r"The answer is $2.5 \times 10^{-3}$ J.", "0.0025"),
    ("The answer is 3 × 10⁸ m/s", "3e8"),
    ("The answer is 1e-9", "2e-9", WRONG),
    ("The answer is 123456789012345678901", "123456789012345678902", WRONG),
    ("The answer is 0.33", "1/3", WRONG),
    (r"\boxed{1{,}200}", "1200"),
    (r"\boxed{10\,000}", "10000"),
    ("The answer is twenty-one.", "21"),
    ("The answer is negative four.", "-4"),
    ("The answer is 3rd.", "3"),
    ("The answer is 0.", 0),
    ("The answer is 0.3", 0.1 + 0.2),
    ("The answer is 9/0", "9", WRONG),
    # units, percentages and scales
    (r"\boxed{48 \text{ cm}^2}", r"Area $=48 \mathrm{~cm}^{2}$"),
    (r"\boxed{35^\circ}", "35 degrees"),
    ("The answer is 6 metres.", "6 m"),
    ("The answer is 6 cm.", "6 m", WRONG),
    ("The answer is 6 square units.", "6"),
    (r"\boxed{40\%}", "0.4"),
    ("The answer is 0.4", "40%"),
    ("The answer is 0.4%", "40%", WRONG),
    ("The answer is 40", "0.4", WRONG),
    ("The answer is 1.5 million.", "1500000"),
    ("The answer is 4:05 pm.", "4:05 P.M."),
    ("The answer is 4:05 A.M.", "4:05 P.M.", WRONG),
    ("The answer is 2:3.", "2", WRONG),
    ("The answer is 2 hours 15 minutes.", "2", WRONG),
    # constants
    ("The answer is 3√2", r"\sqrt{18}"),
    (r"The answer is 3\sqrt{2}", r"3\sqrt{7}", WRONG),
    ("The answer is 3*sqrt(2).", r"\frac{6}{\sqrt2}"),
    ("The answer is 9π cm².", r"9\pi"),
    ("The answer is 9π.", "9", WRONG),
    (r"\boxed{\sqrt[3]{27}}", "3"),
    (r"The answer is $5\sqrt{2} \approx 7.07$.", r"5\sqrt{2}"),
    (r"So the side is \(5\sqrt{2} \approx 7.07\) cm.", "7.07"),
    ("The answer is 6 × 7 = 42.", "42"),
    ("The answer is x = 4.", "4"),
    # lists and names
    ("The answer is (3, -1).", "(3,-1)"),
    ("The answer is (3, -1).", "(-1, 3)", WRONG),
    (r"\boxed{\left(\frac{1}{2}, 2\right]}", "(0.5, 2]"),
    (r"\boxed{(0, 2)}", "(0, 2]", WRONG),
    ("The answer is x = 2 or x = -5.", "-5, 2"),
    ("The answer is x = 1, y = 2.", "x=2, y=1", WRONG),
    (r"The roots are \boxed{2} and \boxed{3}.", "3", WRONG),
    ("The answer is pens and CUPS.", "Cups and Pens"),
    ("The answer is Pens.", "Cups and Pens", WRONG),
    ("The answer is May and March.", "March and May"),
    ("The answer is I and A.", "A and I"),
    ("The answer is A, C and B.", "A and B and C"),
    ("The answer is A.", "A and C", WRONG),
    ("The answer is t-shirts.", "T-Shirts"),
    ("The answer is Orange.", "orange"),
    ("The tallest bar is Pens.", "Pens"),
    ("The function is **convex**.", "convex"),
    ("dark red", "Dark Red"),
    ("Yes, it is the taller one by 3 cm.", "yes"),
    ("The answer is (D) 110°.", "D"),
    # styles
    ("17", "17"),
    ("x = 17", "17"),
    ("12 + 5 = 17", "17"),
    ("### Final Answer\n\nThe perimeter of the 4-sided figure is **26 cm**.", "26"),
    ("Thus, the final answer is:\n\\[\n26\n\\]", "26"),
    ("**Answer**: 26\n\nI hope this answer is helpful!", "26"),
    ("The final answer is $\\boxed{26}$. I hope it is correct.", "26"),
    ("It is 2 * 13.\n#### 26", "26"),
    ("2 and 13 <answer>26</answer>", "26"),
    ("<|begin_of_box|>26<|end_of_box|>", "26"),
    ('{"steps": "2 x 13", "answer": "26"}', "26"),
    ("The answer is 26.<|im_end|>", "26"),
    ("The answer is 26, because 2 × 13 = 26 and not 28.", "26"),
    ("The answer is 26 (2 × 13).", "26"),
    ("The answer is, therefore, 26.", "26"),
    ("The answer is approximately 26 apples.", "26"),
    ("The answer is 26. Note that the answer is rounded to 2 digits.", "26"),
    ("**Step 1:** Read 2.\n**Step 2:** Double 13 to get 26.\n\nThe total is 26.", "26"),
    ("The gap is **26** years.\n\nOne is 30 and the other is 4.", "26"),
    ("So x = 13. Doubling it gives 26.", "26"),
    ("Therefore, the sum is 26.\n\nCheck: 26 - 13 = 13.", "26"),
    ("In 2019, 26 people came.", "26"),
    ("There are 26 bars above 10.", "26"),
    ("There are no cubes left.", "0"),
    ("Hence the point is (2, 6).", "(2,6)"),
    ("因此，一共有三个。", "3"),
    ("答案：１２厘米", "12"),
    ("所以面积为24平方厘米。", "24"),
    # second thoughts
    ("The answer is 4. On reflection, the answer is 9.", "4", WRONG),
    ("The answer is 4. Wait, I miscounted. There are 9.", "9"),
    ("The answer is 4. Wait, let me check: 4 * 2 = 8. Good.", "4"),
    ("so \\boxed{4}? No.</think>There are 9.", "9"),
    ("<think>The answer is 4.</think>", "4", NONE),
    # no guessing
    ("The answer is either 4 or 5.", "4", NONE),
    ("The answer is 4, or maybe 5.", "5", NONE),
    ("It could be 4 or 5.", "5", NONE),
    (r"\boxed{4} or \boxed{5}", "5", NONE),
    ("The answer is between 4 and 5.", "4", NONE),
    ("The answer is 5-4.", "1", WRONG),
    ("The answer is 1/4 or 25%.", "0.25"),
    ("The answer is not 4.", "4", NONE),
    ("The answer is more than 4.", "4", WRONG),
    ("The answer is", "4", NONE),
    (r"So it is \boxed{}", "4", NONE),
    (r"So it is \boxed{4", "4", NONE),
    ("The first bar is 4. The second bar is", "4", NONE),
    ("The side is 4. So the area cannot be determined.", "4", NONE),
    ("I'm sorry, I can't help with 4 images at once.", "4", NONE),
    ("The bars are 4, 5 and 6.", "4", WRONG),
    ("So the roots are 4 and 6.", "6, 4"),
    ("Let me think.", "4", NONE),
]

ANGLES = ("30°", "45°", "75°", "105°")
TRENDS = ("increase", "decrease", "stay the same", "cannot be determined")
MULTIPLE_CHOICE = [
    *[
        (ANGLES, response, "45°")
        for response in [
            "B",
            "b)",
            "(B)",
            "B. 45°",
            "B: 45",
            "**B**",
            "Option B",
            "B\n\nThe other angle is 30°.",
            "Answer: B",
            "The answer is b.",
            "The answer is B 45°.",
            "The answer is B because A is too small.",
            "The answer is B, not C.",
            "The answer is B as 30° is too small.",
            "The correct option is therefore **(B)**.",
            "The correct answer is choice (B).",
            "The correct answer is:\n\n**B. 45°**",
            r"\boxed{\text{(B) } 45^\circ}",
            r"\boxed{\textbf{B}}",
            r"\boxed{45}",
            "Option A is too small. Option B is correct.",
            "A is too small, so B is the correct answer.",
            "So the angle is 45°, which matches option B.",
            "The angle is 44.8°. The closest option is B.",
            "I would choose B.",
            "A. 30° is too small.\nB. 45° fits.\nC. 75° is too large.\nSo the angle is 45°.",
            "The answer is (A). Wait, that uses the wrong side: \\boxed{45}",
            "The answer is (B). Half of it is \\boxed{22.5}.",
            "故选：B。",
            "答案是B（45°）。",
            "所以B选项正确。",
        ]
    ],
    (ANGLES, "The answer is 45.", "B"),
    (ANGLES, "The answer is 44°.", "45°", WRONG),
    (ANGLES, "The answer is E.", "105°", WRONG),
    (ANGLES, "The answer is (A) and (B).", "30°", WRONG),
    (ANGLES, "The answer is A or B.", "30°", NONE),
    (ANGLES, "The answer is (A) 30° or (B) 45°.", "30°", NONE),
    (ANGLES, "A line crosses the circle.", "30°", NONE),
    (ANGLES, "The answer is not (A).", "30°", NONE),
    (ANGLES, "None of the options fit.", "30°", NONE),
    (TRENDS, "If the hawks increase, the mice will decrease.", "decrease"),
    (TRENDS, "It will not increase; it decreases.", "decrease"),
    (TRENDS, "It may increase or decrease.", "decrease", NONE),
    (TRENDS, "The answer is: cannot be determined.", "D"),
    (TRENDS, "So the change cannot be determined.", "D"),
    (("Yes", "No"), "Notice that nothing is known.", "No", NONE),
    (("Yes", "No"), "There is no way to tell.", "No", NONE),
    (("Yes", "No"), "The bars are 3 and 5. So, no, it is not taller.", "No"),
    (("True", "False"), "Yes, it does.", "True"),
    (("5 cm", "5 m"), "The answer is 5 metres.", "5 m"),
    (("5 cm", "5 m"), "The answer is 5.", "5 m", WRONG),
    (("quarter", "quarter past"), "It is quarter past six.", "quarter past"),
    (("C", "A", "B"), "The answer is (B).", "A"),
    (("C", "A", "B"), "The answer is B.", "B"),
    (("9", "18", "18"), "The answer is (C).", "B"),
    (("one or two", "three"), "The answer is one or two.", "A"),
    ((r"\frac{1}{2}", r"2√{3}"), r"The answer is $\sqrt{12}$.", "B"),
    (("Mr. Lee", "Mrs. Lee"), "The answer is Mrs. Lee.", "B"),
]

ALGEBRA = [
    (r"\boxed{(x+1)^2}", "x^2+2x+1"),
    ("The answer is y = 5 - 2x.", "y=-2 x+5"),
    ("The answer is x + y = 0.", "x - 2y = 0", WRONG),
    ("The answer is 2x.", "2", WRONG),
    (r"\boxed{x^2+y^2=49}", "y^2+x^2=49"),
    (r"\boxed{x^2+y^2=49}", "x^2-y^2=49", WRONG),
    ("The answer is x ≤ 4.", r"(-\infty, 4]"),
    (r"\boxed{\sin\frac{\pi}{6}}", "0.5"),
    (r"So the line is \( y = 2x + 1 \).", "y=1+2x"),
    (r"So the line is \( y = 2x + 1 \).", "2", WRONG),
]


@pytest.mark.parametrize("case", FREE_FORM + ALGEBRA, ids=lambda case: case[0][:50])
def test_free_form(case):
    response, answer, outcome = (*case, "correct")[:3]
    assert grade(response, answer) == outcome


@pytest.mark.parametrize("case", MULTIPLE_CHOICE, ids=lambda case: case[1][:50])
def test_multiple_choice(case):
    choices, response, answer, outcome = (*case, "correct")[:4]
    assert grade(response, answer, choices) == outcome


@pytest.mark.parametrize(
    ("stated", "answer", "precision", "outcome"),
    [
        ("2.675", "2.68", 2, "correct"),  # as a float it would round down
        ("2.674", "2.68", 2, WRONG),
        ("-0.01", "0", 1, "correct"),
        ("8.6", "9", 0, "correct"),
        ("2/3", "0.67", 2, "correct"),
        (r"2\pi", "6.28", 2, "correct"),
        ("3%", "0", 1, WRONG),
    ],
)
def test_stated_precision(stated, answer, precision, outcome):
    assert grade(f"The answer is {stated}.", answer, precision=precision) == outcome
