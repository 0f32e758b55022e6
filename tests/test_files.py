import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mmverify_utils import folders
from mmverify_utils.errors import UserError
from mmverify_utils.problems import wording
from mmverify_utils.problems.files import read_candidates, read_problems


@pytest.fixture
def write(tmp_path):
    (tmp_path / "images").mkdir()
    Image.new("RGB", (6, 4)).save(tmp_path / "images" / "a.png")

    def write(*rows):
        path = tmp_path / "own.jsonl"
        path.write_text("\n".join(json.dumps({"question": "Q?"} | row) for row in rows))
        return path

    return write


def test_the_example():
    rows = read_candidates(folders.shipped("data") / "example" / "problems.jsonl")
    assert [(p.id, p.answer, p.picture and p.picture.open().size, len(texts)) for p, texts in rows] == [
        ("prices", "37", (512, 384), 3),
        ("cakes", "Wed", (512, 384), 3),
        ("triangle", "70", (512, 384), 3),
        ("ribbon", "3.33", None, 2),
    ]


def test_every_column(write):
    row = {"id": 7, "question": "<image> <|im_end|>", "image": "images\\a.png", "answer": 0, "precision": "0"}
    first, second = read_problems(
        write(row | {"solution": "a\n\nb\nAnswer: 0", "description": "d", "category": "c"}, {})
    )
    assert (first.id, first.question, first.answer, first.precision) == ("7", "<image> <|im_end|>", "0", 0)
    assert (first.steps, first.description, first.category, first.picture.open().size) == (("a", "b"), "d", "c", (6, 4))
    assert (second.id, second.answer, second.picture) == ("2", None, None)


@pytest.mark.parametrize(
    ("choices", "answer", "gold"),
    [
        ("3 | 4", "B", "4"),
        ("3 | 4", "(b)", "4"),
        ("3 | 4", "B. 4", "4"),
        (["A. 3", "B. 4"], "B", "4"),
        (["B", "A"], "A", "A"),
        (["1/2", "2"], 0.5, "1/2"),
        (["Yes", "No"], "no", "No"),
    ],
)
def test_the_gold_answer_is_an_options_text(write, choices, answer, gold):
    assert read_problems(write({"choices": choices, "answer": answer}))[0].answer == gold


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": "first"}, "the id 'first' is repeated from .*row 1"),
        ({"image": "images/b.png"}, "b.png is missing"),
        ({"image": "own.jsonl"}, "damaged or of an unknown kind"),
        ({"image": ["a.png", "b.png"]}, "one image file"),
        ({"picture": "images/a.png"}, "no column 'image', though 'picture'"),
        ({"question": " "}, "'question' is empty"),
        ({"question": "x" * 20_001}, "limit of 20,000"),
        ({"question": "cut \ud83d"}, "half of a character"),
        ({"answer": "\frac{1}{2}"}, "Double its backslash"),
        ({"choices": ["3", "4"], "answer": "C"}, "not among the choices"),
        ({"choices": ["3", "4"], "answer": "A. 4"}, "not among the choices"),
        ({"choices": "3 or 4"}, "2 to 26 options"),
        ({"precision": 0.01}, "whole number"),
        ({"precision": -1}, "0 to 15"),
        ({"candidates": ["x" * 100_001]}, "limit of 100,000"),
        ({"candidates": "so |x| = 3, or 4"}, "must be a list"),
    ],
)
def test_a_bad_row_is_named(write, row, message):
    with pytest.raises(UserError, match=f"own.jsonl, row 2: .*{message}"):
        read_candidates(write({"id": "first"}, row))


def test_an_image_folder_and_parquet_give_the_same_picture(write, tmp_path):
    folder = tmp_path / "images"
    with pytest.raises(UserError, match="Add metadata.csv"):
        read_problems(folder)
    (folder / "metadata.csv").write_text("file_name,question\na.png,Q?\n")
    row = {"Question": "Q?", "image": {"bytes": (folder / "a.png").read_bytes(), "path": "gone.png"}}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "own.parquet")
    embedded = read_problems(tmp_path / "own.parquet")[0].picture
    assert embedded.key == read_problems(folder)[0].picture.key
    assert embedded.open().size == (6, 4)


@given(
    st.lists(st.text("AB1.:() ", max_size=8).map(str.strip), min_size=2, max_size=6),
    st.sampled_from(["({}) {}", "{}:{}", "{}.{}", "{}) {}"]),
)
def test_listed_options_come_back(options, form):
    lines = [form.format(letter, option) for letter, option in zip(wording.LETTERS, options, strict=False)]
    assert wording.split_options("\n".join(["Which?", "Choices:", *lines])) == ("Which?", tuple(options))
