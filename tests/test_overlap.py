import io
from dataclasses import dataclass, replace

import pytest
from PIL import Image, ImageDraw, ImageFont

from mmverify_utils.problems import images
from mmverify_utils.problems.overlap import NEAREST, remove_overlap
from mmverify_utils.problems.problem import Problem
from mmverify_utils.problems.sources import Source, read_source


@dataclass(frozen=True)
class Unopenable:
    """All that the check may use of a drawing."""

    key: str


def stored(image, scale=1.0, kind="PNG", method=Image.Resampling.BICUBIC):
    buffer = io.BytesIO()
    image.resize((int(image.width * scale), int(image.height * scale)), method).save(buffer, kind)
    return images.from_bytes(buffer.getvalue(), "test")


def table(number, colour="steelblue"):
    image = Image.new("RGB", (200, 120), "white")
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, 200, 40), colour)
    pen.text((60, 60), str(number), "black", ImageFont.load_default(18))
    return image


def problem(picture, question="What is the sum?"):
    return Problem("id", question, picture=picture)


@pytest.mark.parametrize(
    "copy", [(1,), (1, "JPEG"), (0.5,), (0.7, "JPEG"), (2, "JPEG"), (0.75, "PNG", Image.Resampling.NEAREST)]
)
def test_a_copy_is_removed_and_a_changed_digit_is_not(copy):
    same, other = problem(stored(table(123), *copy)), problem(stored(table(128), *copy))
    assert remove_overlap([other, same], [problem(stored(table(123)))]) == ([other], [same])


def test_another_colour_of_the_same_brightness_is_another_picture():
    assert not remove_overlap([problem(stored(table(1, "red")))], [problem(stored(table(1, "green")))])[1]


@pytest.mark.parametrize(
    ("question", "same"),
    [
        ("<image>\nHint: Please answer the question.\nQuestion: find  $x + 1$ \nChoices:\n(A) 1\n(B) 2", True),
        ("Find ｘ＋1 (Unit: cm)", True),
        ("Find x-1.", False),
        ("Find x+2.", False),
    ],
)
def test_questions_are_compared_without_their_dress(question, same):
    assert bool(remove_overlap([problem(None, question)], [problem(None, "Find x+1.")])[1]) is same


def test_drawings_and_unmatched_questions_are_never_opened():
    gone = images.ImageFile("gone.png", "gone")
    train = [problem(Unopenable("a")), problem(Unopenable("b")), problem(None), problem(gone, "Another?")]
    assert remove_overlap(train, [problem(Unopenable("a")), problem(gone)]) == (train[1:], train[:1])


def test_a_shared_question_opens_each_picture_a_few_times(monkeypatch):
    test = [problem(stored(table(n))) for n in range(100, 160)]
    train = [problem(stored(table(n), 0.8)) for n in range(140, 200)]
    opened, original = [], images.ImageFile.open
    monkeypatch.setattr(images.ImageFile, "open", lambda self: opened.append(self) or original(self))
    assert remove_overlap(train, test) == (train[20:], train[:20])
    assert len(opened) <= len(test) + (2 + NEAREST) * len(train)


def test_real_tables_under_one_question(public_data):
    sample = read_source(Source(name="tabmwp", path=str(public_data / "tabmwp"), size=100), 0)
    tables = [replace(p, question="Q?") for p in {p.description: p for p in sample}.values()]
    copies = [replace(p, picture=stored(p.picture.open(), 0.6, "JPEG")) for p in tables[25:]]
    assert remove_overlap(copies, tables[:50]) == (copies[25:], copies[:25])
