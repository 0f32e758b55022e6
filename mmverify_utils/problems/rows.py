"""The rows of a JSON Lines, JSON, CSV, TSV or Parquet file, as people save them."""

import csv
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from mmverify_utils.errors import UserError

HEADER_LINES = 20  # how far down a spreadsheet's header may sit
_CELL_LIMIT = 2**24  # the csv module's own limit is shorter than a long chain of thought

_ITEM = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|“[^”]*+”|-?\d[\d.]*+"""
_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM})[\s,;]*+)*+\]", re.DOTALL)
# Any other backslash is LaTeX that nobody doubled: \frac, \times, \neq.
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})+|\\(?:[\\"'/]|n(?!eq\b)|[rt](?![a-z]))""")
# In order of preference. A mark inside brackets, as in (1, 2), separates nothing.
_SEPARATORS = [re.compile(mark + r"(?![^()\[\]]{0,80}[)\]])") for mark in (";", r",\s", ",")]


@dataclass(frozen=True, slots=True)
class Row:
    where: str  # "file, row 3", to open a message
    values: dict[str, Any]
    decimal_comma: bool = False  # spreadsheets that separate cells with semicolons write 2.5 as 2,5

    def error(self, message: str) -> UserError:
        return UserError(f"{self.where}: {message}")

    def text(self, name: str) -> str:
        """The cell as text; empty if it is blank or absent."""
        return self._as_text(name, self.values.get(name))

    def texts(self, name: str, bracketed: bool = False) -> tuple[str, ...]:
        """A list, or one typed in a cell: `["a", "b"]` or, unless `bracketed`, lines, `a | b`, `a; b` or `a, b`."""
        value = self.values.get(name)
        if not isinstance(value, list | tuple):
            text = value.strip() if isinstance(value, str) else self.text(name)
            if text and not _LIST.fullmatch(text) and (bracketed or text.startswith(('["', "['"))):
                raise self.error(f'\'{name}\' must be a list, such as ["first", "second"]. Check its quotes.')
            value = _split(text)
        return tuple(self._as_text(name, item) for item in value)

    def integer(self, name: str) -> int | None:
        if not (text := self.text(name)):
            return None
        if not re.fullmatch(r"[-+]?\d{1,18}(\.\d*)?([eE][-+]?\d\d?)?", text) or not float(text).is_integer():
            raise self.error(f"'{name}' must be a whole number, not {text[:40]!r}.")
        return int(Decimal(text))

    def _as_text(self, name: str, value: object) -> str:
        if isinstance(value, list | dict | bytes):
            raise self.error(f"'{name}' must be text or a number, not {type(value).__name__}.")
        if value is None or value != value:  # pandas writes a blank cell as NaN
            return ""
        if isinstance(value, float):
            return f"{Decimal(repr(value)):f}".removesuffix(".0")
        text = unicodedata.normalize("NFC", str(value)).replace("\r\n", "\n").replace("\xa0", " ").strip()
        if self.decimal_comma and re.fullmatch(r"-?\d+,\d+", text):
            if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
                plain, point = text.replace(",", ""), text.replace(",", ".")
                raise self.error(f"'{name}' is {text}, which has two readings. Write {plain} or {point}.")
            return text.replace(",", ".")
        return text


def read_rows(path: str | Path, required: Sequence[str]) -> Iterator[Row]:
    """Every row that is not blank. Column names are lower-cased, and each row has the `required` ones."""
    path = Path(path)
    if not path.is_file():
        raise UserError(f"There is no file at {path}. Check the path.")
    if not (read := READERS.get(path.suffix.lower())):
        raise UserError(f"{path}: cannot read this kind of file. Save it as one of {', '.join(READERS)}.")
    empty = True
    try:
        for row in read(path, required):
            if any(value is not None and value != "" for value in row.values.values()):
                empty = False
                yield require(row, required)
    except UnicodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it again as UTF-8 ("CSV UTF-8" in Excel).') from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror or error}.") from None
    if empty:
        raise UserError(f"{path} has no rows. Add at least one.")


def as_row(where: str, record: object) -> Row:
    if not isinstance(record, dict):
        raise UserError(f'{where}: expected an object such as {{"name": "value"}}, not {str(record)[:40]!r}.')
    return Row(where, _unique(where, [(_name(name), value) for name, value in record.items()]))


def require(row: Row, names: Sequence[str]) -> Row:
    if missing := [name for name in names if name not in row.values]:
        raise row.error(f"no column '{missing[0]}' (found: {', '.join(row.values)[:200]}). Add or rename it.")
    return row


def _name(header: str) -> str:
    return header.strip().lower()


def _unique(where: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise UserError(f"{where}: '{name}' is repeated. Give each column and each id its own name.")
    return values


def _split(text: str) -> list[str]:
    if _LIST.fullmatch(text):
        items = [item[1:-1] if item[0] in "'\"“" else item for item in re.findall(_ITEM, text, re.DOTALL)]
        return [_ESCAPE.sub(lambda m: "'" if m[0] == r"\'" else json.loads(f'"{m[0]}"'), item) for item in items]
    text = text[1:-1] if re.fullmatch(r"\[[^\[\]]*\]", text) else text
    # An empty piece between bars means absolute values, as in "|x|; 2".
    bars = text.split("|") if all(map(str.strip, text.split("|"))) else []
    splits = [text.split("\n"), text.split(" | "), bars, *(mark.split(text) for mark in _SEPARATORS)]
    return [item for item in next((items for items in splits if len(items) > 1), [text]) if item.strip()]


def parse_json(path: str | Path, text: str | bytes, line: int = 0) -> Any:
    where = f"{path}, row {line}" if line else str(path)
    try:
        return json.loads(text, strict=False, object_pairs_hook=lambda pairs: _unique(where, pairs))
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, {'row' if line else 'line'} {line or error.lineno}: broken JSON at column {error.colno} "
            f"({error.msg}). Check its quotes, commas and backslashes{'; keep each row on one line' if line else ''}."
        ) from None
    except (ValueError, RecursionError):
        raise UserError(f"{where}: a number is too long, or lists are nested too deeply. Put it in quotes.") from None


def _json_lines(path: Path, required: Sequence[str]) -> Iterator[Row]:
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield as_row(f"{path}, row {number}", parse_json(path, line.rstrip(), number))


def _json(path: Path, required: Sequence[str]) -> Iterator[Row]:
    text = path.read_text(encoding="utf-8-sig")
    if re.match(r"\s*\{.*\}\s*\n\s*\{", text):  # JSON Lines under a .json name, as `datasets` saves it
        yield from _json_lines(path, required)
        return
    data = parse_json(path, text)
    del text
    if isinstance(data, dict) and all(isinstance(value, dict) for value in data.values()):
        for key, record in data.items():
            row = as_row(f"{path}, row '{key}'", record)
            row.values.setdefault("id", key)
            yield row
    else:
        yield from _numbered(path, data if isinstance(data, list) else [data])


def _numbered(path: Path, records: Iterable[object]) -> Iterator[Row]:
    return (as_row(f"{path}, row {number}", record) for number, record in enumerate(records, 1))


def _table(path: Path, required: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(_CELL_LIMIT)
    with path.open(encoding="utf-8-sig", newline="") as file:
        # The header is the first line with the most required names; the delimiter is what splits it most.
        guesses = [
            (len(set(required).intersection(map(_name, cells))), bool(any(cells)), -index, len(cells), delimiter)
            for index, line in enumerate(islice(file, HEADER_LINES))
            for delimiter in ";\t|,"
            for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        ]
        *_, up, _, delimiter = max(guesses, key=lambda guess: guess[:4], default=(0, False, 0, 0, ","))
        if not any(guess[2] == up and guess[3] > 1 for guess in guesses):
            delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
        file.seek(0)
        reader = csv.reader(islice(file, -up, None), delimiter=delimiter, skipinitialspace=True, strict=True)
        number = -up
        try:
            header = [_name(cell) for cell in next(reader, [])]
            number += 1
            for cells in reader:
                number += 1
                where, cells = f"{path}, row {number}", [cell.strip() for cell in cells]
                if any(cells[len(header) :]):
                    raise UserError(f"{where}: more cells than the header has. Put text with {delimiter!r} in quotes.")
                if list(map(_name, cells)) != header:  # files joined end to end repeat their header
                    pairs = [(name, cell) for name, cell in zip(header, cells, strict=False) if name]
                    yield Row(where, _unique(where, pairs), decimal_comma=delimiter == ";")
        except csv.Error as error:
            raise UserError(f"{path}, row {number + 1}: broken row ({error}). Check its quotes.") from None


def _parquet(path: Path, required: Sequence[str]) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        # Rows can hold images, so read few at a time and never a whole column.
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            batches = file.iter_batches(batch_size=32, use_threads=False)
            yield from _numbered(path, (record for batch in batches for record in batch.to_pylist()))
    except pa.ArrowException:
        raise UserError(f"{path} is not a complete Parquet file. Save or download it again.") from None


READERS = {
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json,
    ".csv": _table,
    ".tsv": _table,
    ".parquet": _parquet,
}
