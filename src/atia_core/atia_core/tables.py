"""CSV files as loggers write them and spreadsheets save them, read one row at a time."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO
from unicodedata import normalize

from atia_core.atomic import replacing
from atia_core.errors import InputError
from atia_core.limits import LONGEST_LINE

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 50
_LONGEST_HEADER = 1 << 16
_NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null"})
_GROUPED = re.compile(r"[+-]?\d{1,3}(?P<group>[,.'\u2019 ])\d{3}((?P=group)\d{3})*([.,]\d+)?")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")  # What `surrogateescape` makes of such bytes.
_SAVE_AS_UTF8 = "save it as `CSV UTF-8` in Excel, or with the character set UTF-8 in LibreOffice"
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_ROUNDED_NAME = re.compile(r"\d[.,]\d+E\+\d+")


class LineError(InputError):
    """A fault of one line, which says nothing about the others."""


class HeaderError(InputError):
    """The file is not a table of the wanted kind."""


class Row:
    """One line of a table. Each accessor raises an InputError that names the line and the column."""

    __slots__ = ("_cells", "_table", "line")

    def __init__(self, table: "_Table", line: int, cells: list[str]) -> None:
        self._table = table
        self._cells = cells
        self.line = line

    def text(self, column: str) -> str:
        cell = self._cell(column)
        if not cell:
            raise self.error(f"`{column}` is empty; fill it in, or delete the line")
        if _ROUNDED_NAME.fullmatch(cell):
            raise self._spoilt(
                f"`{column}` is {cell if self._table.quote_cells else 'in powers of ten'}, so a spreadsheet "
                "has rounded a name as if it were a number; "
                "import the original again with that column as text"
            )
        return normalize("NFC", cell)  # An accent is one character to Windows, and two to macOS.

    def optional_text(self, column: str) -> str | None:
        return self.text(column) if self._cell(column) else None

    def optional_number(self, column: str) -> float | None:
        """None for an empty cell, or for a column that the file does not have."""
        cell = self._cell(column)
        if cell.lower() in _NO_VALUE:
            return None
        try:
            return self._table.parse_number(cell)
        except ValueError as error:
            raise self.error(f"`{column}` is {self._quoted(column)}, {error}") from None

    def number(self, column: str) -> float:
        value = self.optional_number(column)
        if value is None or not math.isfinite(value):
            raise self.error(f"`{column}` is {self._quoted(column)}, but must be a number")
        return value

    def integer(self, column: str) -> int:
        value = self.number(column)
        if not value.is_integer():
            raise self.error(f"`{column}` is {self._quoted(column)}, but must be a whole number")
        return int(value)

    def heading(self, column: str) -> str:
        """As the file has it, or empty for a column that it does not have."""
        position = self._table.positions.get(column)
        return "" if position is None else self._table.header[position]

    def stops_short_at(self, column: str) -> bool:
        """Whether the line ends in this cell although the header goes on, as when a logger is killed."""
        return self._table.positions.get(column) == len(self._cells) - 1 < self._table.width - 1

    def error(self, cause: str) -> LineError:
        return LineError(*self._spoilt(cause).args)

    def _spoilt(self, cause: str) -> InputError:
        """Leaving out such lines would lose all that one device measured."""
        return InputError(f"{self._table.path}, line {self.line}: {cause}")

    def _quoted(self, column: str) -> str:
        cell = self._cell(column)
        return repr(cell) if self._table.quote_cells or not cell else "something else"

    def _cell(self, column: str) -> str:
        if len(self._cells) > self._table.width and any(map(str.strip, self._cells[self._table.width :])):
            raise self.error(
                f"{len(self._cells)} cells under a header of {self._table.width}; "
                "write decimals with a point, and put text that holds the separator in quotes"
            )
        position = self._table.positions.get(column)
        cell = "" if position is None or position >= len(self._cells) else self._cells[position]
        if not cell.isascii() and _NOT_UTF8.search(cell):
            raise self._spoilt(f"`{column}` is not UTF-8 text; {_SAVE_AS_UTF8}")
        return cell.strip().strip("\0")


def printable(text: str) -> str:
    """A sender chooses its own names, and a terminal would obey their control characters."""
    return _CONTROLS.sub("?", text)


def spreadsheet_text(value: str) -> str:
    """Devices name themselves, and a spreadsheet would run a name that starts like a formula."""
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value


def column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lstrip("# ").lower())


def read_table(
    path: Path,
    columns: Sequence[str],
    *,
    header: bool = True,
    name_of: Callable[[str], str] = column_name,
    quote_cells: bool = True,
) -> Iterator[Row]:
    """The rows of a table that has at least `columns`, in any order, under any title lines.

    With `header=False`, `columns` names the leading columns of a file that has no header, such as MOT's.
    `name_of` says which column a heading stands for. With `quote_cells=False` no error repeats a cell, which
    is for tables of hardware addresses: a garbled line may have part of one in any column.
    """
    line = 0
    try:
        # The encoding of titles and of unused columns does not matter.
        with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            if "\0" in file.read(8):
                raise InputError(f"{path}: UTF-16 (`Unicode text`) or not text at all; {_SAVE_AS_UTF8}")
            file.seek(0)
            table = (
                _find_header(path, file, columns, name_of) if header else _without_header(path, file, columns)
            )
            table.quote_cells = quote_cells
            file.seek(0)
            lines = csv.reader(
                islice(_lines(path, file), table.header_line, None), table.dialect, strict=True
            )
            line = table.header_line
            for cells in lines:
                line = table.header_line + lines.line_num
                # A header that comes again is the seam between two logs.
                if "".join(cells).strip() and not cells[0].startswith("# ") and cells != table.header:
                    yield Row(table, line, cells)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line + 1}: a quote is not closed, or text follows it ({error})"
        ) from None


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    while line := file.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            raise InputError(
                f"{path}: a line is over the limit of {LONGEST_LINE:,} characters; is it a table?"
            )
        yield line


class _Table:
    """What the rows of one file have in common."""

    def __init__(
        self, path: Path, delimiter: str, header: list[str], names: list[str], header_line: int, width: int
    ) -> None:
        self.path = path
        self.dialect = _dialect(delimiter)
        self.header = header
        self.header_line = header_line
        self.width = width
        self.positions = {name: position for position, name in enumerate(names)}
        self.quote_cells = True
        self._decimal_mark = ""

    def parse_number(self, cell: str) -> float:
        """A file keeps to one decimal mark, which is what tells 1,234 the decimal from 1,234 the integer."""
        cell = normalize("NFKC", cell).replace("\u2212", "-")
        if grouped := _GROUPED.fullmatch(cell):
            group = grouped["group"]
            if group not in ".," or cell.count(group) > 1 or ("." in cell and "," in cell):
                cell = cell.replace(group, "")
        try:
            value = float(cell.replace(",", ".").replace("_", "?"))  # Python would read 1_0 as ten.
        except ValueError:
            raise ValueError("but must be a plain number, with no unit") from None
        if mark := "," if "," in cell else "." if "." in cell else "":
            self._decimal_mark = self._decimal_mark or mark
            if mark != self._decimal_mark:
                raise ValueError(
                    f"but earlier numbers have {self._decimal_mark!r} as their decimal mark; "
                    "keep to one, and save numbers without a thousands separator"
                )
        return value


def _dialect(delimiter: str) -> type[csv.Dialect]:
    return type("Dialect", (csv.excel,), {"delimiter": delimiter, "skipinitialspace": True})


def _find_header(path: Path, file: TextIO, columns: Sequence[str], name_of: Callable[[str], str]) -> _Table:
    """The header is the first line that holds every column, and it shows the delimiter."""
    missing = list(columns)
    for number in range(1, _MOST_TITLE_LINES + 1):
        line = file.readline(_LONGEST_HEADER)
        if len(line) in (0, _LONGEST_HEADER):
            break
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], _dialect(delimiter)), [])
            names = [name_of(cell) for cell in cells]
            absent = [column for column in columns if column not in names]
            if absent:
                missing = min(missing, absent, key=len)
            elif twice := [column for column in columns if names.count(column) > 1]:
                raise InputError(f"{path}, line {number}: two columns are named `{twice[0]}`; keep one")
            else:
                return _Table(path, delimiter, cells, names, number, len(cells))
    raise HeaderError(f"{path}: no column {', '.join(missing)}; the header must name {','.join(columns)}")


def _without_header(path: Path, file: TextIO, columns: Sequence[str]) -> _Table:
    line = next((line for line in _lines(path, file) if line.strip()), "")
    skipped = int(line.lower().startswith("sep="))  # Excel's hint.
    # The comma comes last, since it is a decimal mark wherever something else separates the cells.
    delimiter = next((mark for mark in ";\t|, " if mark in line.strip()), ",")
    return _Table(path, delimiter, list(columns), [*map(column_name, columns)], skipped, width=1 << 16)


def write_table(path: Path, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Whole or not at all, and with text that a spreadsheet would not run."""
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(columns)
        table.writerows([spreadsheet_text(it) if isinstance(it, str) else it for it in row] for row in rows)
