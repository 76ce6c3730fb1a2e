"""CSV as people save or type it: a header, and then a record in each row."""

import argparse
import codecs
import csv
import difflib
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Final

from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.upload import Upload

SUFFIXES: Final = (".csv", ".tsv", ".txt")
SEPARATORS: Final = ",;\t|"
HEADER_WITHIN: Final = 50
LARGEST_FILE_MIB: Final = 32
_GROUPED_DIGITS: Final = re.compile(r"([0-9]{1,3}([,.' \u00a0\u202f\u2019])[0-9]{3}(\2[0-9]{3})*)")
_WITH_EXPONENT: Final = re.compile(r"([1-9])[.,]([0-9]+)[Ee]\+?([0-9]{1,2})")
# The cells of a Markdown fence or rule, or of a row of sums, joined by spaces.
_DECORATION: Final = re.compile(r"```\w*|[-=:+ ]+|(grand )?(totals?|sum):?( [0-9.,']+)*", re.I)
_SPREADSHEET_ERROR: Final = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)")

# A row's number, as the spreadsheet shows it, and its cells.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Column:
    field: str
    # Set when the field is a mapping.
    key: str | None = None
    # Several columns may give it, such as "MAC 1" and "MAC 2".
    repeats: bool = False

    def __str__(self) -> str:
        return f"{self.field}.{self.key}" if self.key else self.field


@dataclass(frozen=True)
class Titles:
    """What the titles of one kind of sheet mean."""

    column_of: Callable[[str], Column | None]
    usual: Sequence[str]
    example: str
    # What else can be done about an unknown column than to pass it over.
    advice: str = ""


@dataclass(frozen=True)
class Sheet:
    # None for a column to pass over, and "" for one with no title.
    columns: list[Column | str | None]
    # Each with its place, for messages.
    rows: list[tuple[str, list[str]]]

    def filled(self, cells: list[str]) -> list[tuple[Column, str]]:
        filled = []
        for number, (column, cell) in enumerate(zip_longest(self.columns, cells, fillvalue=""), 1):
            if cell.strip() and column == "":
                raise Invalid(
                    f"Cell {number} is in a column with no title. "
                    "A value that holds the separator needs quotation marks."
                )
            if cell.strip() and isinstance(column, Column):
                if _SPREADSHEET_ERROR.fullmatch(cell.strip()):
                    raise Invalid(f"{column} holds the spreadsheet's error {cell.strip()}.")
                filled.append((column, cell))
        return filled


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ignore-column",
        action="append",
        default=[],
        metavar="TITLE",
        help="a column of a spreadsheet to pass over; repeatable",
    )
    parser.add_argument(
        "--encoding", type=_encoding, default="utf-8-sig", help="of a spreadsheet (default: UTF-8)"
    )


def _encoding(name: str) -> str:
    try:
        return codec_of(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name} is no encoding; try cp1252 or utf-16") from None


def codec_of(name: str) -> str:
    """Raises `LookupError` unless it names an encoding of text."""
    "x".encode(name)
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


def check_size(path: Path | Upload) -> None:
    if isinstance(path, Upload):
        return  # The limit on a request's body is far lower.
    try:
        if path.stat().st_size > LARGEST_FILE_MIB << 20:
            raise Invalid(f"{path}: It is larger than {LARGEST_FILE_MIB} MiB. Split it.")
    except OSError as error:
        raise Invalid(f"{path}: Cannot read it: {error.strerror}.") from None


def read_sheet(path: Path | Upload, titles: Titles, encoding: str, ignored: Sequence[str]) -> Sheet:
    check_size(path)
    try:
        text = path.read_bytes().decode(encoding)
        (number, header), *rows = _from_header_on(text, titles)
    except OSError as error:
        raise Invalid(f"{path}: Cannot read it: {error.strerror}.") from None
    except UnicodeError:
        raise Invalid(
            f'{path}: It is not in UTF-8. Save it as "CSV UTF-8", or name its --encoding.'
        ) from None
    except csv.Error as error:
        raise Invalid(f"{path}: {error}") from None
    columns = _columns(header, titles, set(map(plain, ignored)), f"{path}, row {number}")
    kept = [
        (f"{path}, row {number}", _without_padding(cells, header))
        for number, cells in rows
        if (content := " ".join(" ".join(cells).split()))
        and not _is_decoration(content)
        # Sheets that were pasted together repeat their header.
        and list(map(plain, cells)) != list(map(plain, header))
        and not _is_comment(cells, columns[0], f"{path}, row {number}")
    ]
    return Sheet(columns, kept)


def plain(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.strip().lower())


def squeezed(title: str) -> str:
    """One spelling for "iDRAC IP", "idrac_ip:" and "iDRAC-IP *"."""
    return re.sub("[^a-z0-9]", "", title.lower())


def words(cell: str) -> list[str]:
    return list(filter(None, re.split(r"[\s,;|]+", cell)))


def whole_number(name: object, text: str) -> int:
    """A count has no fraction, so three digits after a mark are thousands."""
    digits = re.sub(r"[.,]0{1,2}$", "", unicodedata.normalize("NFKC", text))
    # With fewer digits than its exponent asks for, the spreadsheet may have rounded it.
    if (short := _WITH_EXPONENT.fullmatch(digits)) and len(short[2]) >= (power := int(short[3])):
        digits = short[1] + short[2][:power] if not short[2][power:].strip("0") else digits
    if not (_GROUPED_DIGITS.fullmatch(digits) or re.fullmatch("[0-9]{1,15}", digits)):
        raise Invalid(f"{name} must be a whole number with no unit, not '{text[:40]}'.")
    return int(re.sub("[^0-9]", "", digits))


def mac(text: str) -> str:
    """Labels and switches write 52-54-00-12-34-56, 5254.0012.3456 and 525400123456."""
    digits = re.sub("[-:.]", "", text)
    if not re.fullmatch("[0-9A-Fa-f]{12}", digits):
        return text
    return ":".join(re.findall("..", digits.lower()))


def _is_decoration(row: str) -> bool:
    # A node may be called "total", and its row then has an address.
    return bool(_DECORATION.fullmatch(row)) and not re.search(r"\d\.\d+\.\d+\.\d", row)


def _is_comment(cells: list[str], first: Column | str | None, place: str) -> bool:
    """A row that was commented out must never be acted on."""
    start = cells[0].strip()
    if not start.startswith("#") or _SPREADSHEET_ERROR.fullmatch(start):
        return False
    if str(first) in ("name", "node", "hostname") or not any(map(str.strip, cells[1:])):
        return True
    if str(first).endswith("password") or start.lower().startswith(("#cloud-config", "#!")):
        return False
    raise Invalid(f"{place}: It begins with #, so it may be a comment. Delete the row or the sign.")


def _without_padding(cells: list[str], header: list[str]) -> list[str]:
    """A space beside one cell may be part of a password. Beside all, or the titles, it is not."""

    def padded(row: list[str], strip: Callable[[str], str]) -> bool:
        filled = [cell for cell in row if cell.strip()]
        return len(filled) > 1 and all(cell != strip(cell) for cell in filled)

    if padded(cells[1:], str.lstrip) or all(title != title.lstrip() for title in header[1:] or "x"):
        cells = [cell.lstrip() for cell in cells]
    if padded(cells[:-1], str.rstrip) or padded(header[:-1], str.rstrip):
        cells = [cell.rstrip() for cell in cells]
    return cells


def _from_header_on(text: str, titles: Titles) -> list[Row]:
    """The header is the row, and its separator the one, that gives the most known titles."""

    def known(cells: list[str]) -> int:
        return len(set(filter(None, map(titles.column_of, cells))))

    best, header, chosen = 0, 0, ","
    for separator in SEPARATORS:
        for number, cells in islice(_rows(text, separator, strict=False), HEADER_WITHIN):
            if (count := known(cells)) > best:
                best, header, chosen = count, number, separator
    if not best:
        raise csv.Error(
            f"None of its first {HEADER_WITHIN} rows is a header, such as: {titles.example}."
        )
    rows = list(_rows(text, chosen, strict=True))
    for number, cells in rows[: header - 1]:
        # What lies between two headers would be taken for a title, and dropped.
        if known(cells) > 1 and any("".join(row) for _, row in rows[number : header - 1]):
            raise csv.Error(f"Rows {number} and {header} are different headers. Give it one.")
    return rows[header - 1 :]


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[Row]:
    # A space before a quoted cell is padding, but before a bare password it may not be.
    padded = re.search(rf'{re.escape(separator)} +"', text) is not None
    lines = io.StringIO(text, newline="")
    number = 0
    try:
        cells = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=strict)
        for number, row in enumerate(cells, 1):
            yield number, row
    except csv.Error as error:
        if strict:
            raise csv.Error(f"Check the quotation marks in row {number + 1}: {error}.") from None


def _columns(
    header: list[str], titles: Titles, ignored: set[str], place: str
) -> list[Column | str | None]:
    columns: list[Column | str | None] = []
    problems, unknown = [], False
    for title in map(str.strip, header):
        passed_over = plain(title) in ignored
        column = title and (None if passed_over else titles.column_of(title))
        if column is None and not passed_over:
            close = difflib.get_close_matches(plain(title), titles.usual, 1)
            guess, unknown = f" Is it {close[0]}?" if close else "", True
            problems.append(f"The column '{title[:80]}' is unknown.{guess}")
        elif isinstance(column, Column) and column in columns and not column.repeats:
            problems.append(f"Two columns give {column}.")
        columns.append(column)
    if unknown:
        problems.append(f"{titles.advice}To pass a column over, name it with --ignore-column.")
    if problems:
        raise Invalid(f"{place}: {' '.join(problems)}")
    return columns
