"""CSV and TSV tables of expression values. One pass reads the names; a second, when rows are asked for, the numbers."""

import re
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd

from sctop_core.checks.names import listed
from sctop_core.compute.rows import Array, Rows
from sctop_core.errors import ReadError
from sctop_core.readers.contents import MAX_TEXT_COLUMNS, MISSING_TEXT, Contents, Layer, Table, plain_name
from sctop_core.readers.delimited import Line, TextFile, column_names
from sctop_core.readers.features import is_numbering
from sctop_core.readers.orientation import ORIENTATIONS, gene_likeness, genes_are_rows
from sctop_core.readers.regroup import Entries, regrouped

_NUMBER = re.compile(r"[-+]?[\d.,]*\d[.,]?([eE][-+]?\d+)?", re.ASCII)
# Columns that may hold numbers, but not expression: those of featureCounts, Seurat and scanpy.
_ANNOTATION = re.compile(
    r"chr|chrom|chromosome|start|end|strand|(gene|effective)?length|entrez(gene)?(id)?|(gene|cell)?id|index|total|sum"
    r"|(seurat|assigned)?clusters?(id)?|leiden|louvain|label|celltype|batch|donor|patient|sample|origident"
    r"|n(counts|genes|countrna|featurerna|umi)|totalcounts|percent(mt|mito)"
)
_TOTALS = re.compile(r'[",;\t ]*(?:(?:Grand )?Totals?|TOTAL|total|Sum|SUM)"?[,;\t]')  # the row that a spreadsheet adds
_PROVES_DECIMALS = r"(?<!\d)0{0}\d|\d{{4}}{0}\d|{0}(\d{{1,2}}|\d{{4,}})(?!\d)"


def read_count_table(path: Path, orientation: str | None) -> Contents:
    table = _CountTable(TextFile(path))
    notes = table.read_annotations()
    names = [table.header[at] for at in table.numeric]
    index = _row_names(notes)
    transposed = genes_are_rows(index, names, orientation)
    others = listed(list(notes.columns[1:]))
    remarks = [f"Took the columns {others} as annotations, not as expression."] if others else []
    if transposed is None:
        transposed = _corner_says_genes(table.header[0], len(index), len(names))
        remarks.append(f"Took the genes to be its {'rows' if transposed else 'columns'}. If not, use --orientation.")
    rows, columns = Table.of(index, notes), Table.of(names)
    cells, features = (columns, rows) if transposed else (rows, columns)
    shape = (len(names), len(index)) if transposed else (len(index), len(names))
    matrix = regrouped(shape, lambda size: table.entries(size, transposed))
    return Contents("table", cells, {"X": Layer(matrix, features)}, remarks)


def _row_names(notes: pd.DataFrame) -> list[str]:
    """The first text column that is more than row numbers or a label."""
    columns = [notes.iloc[:, at].tolist() for at in range(notes.shape[1])]
    distinct = (names for names in columns if not is_numbering(names) and len(set(names)) > len(names) / 2)
    return next(distinct, columns[0] if columns else [str(row) for row in range(len(notes))])


def _corner_says_genes(corner: str, rows: int, columns: int) -> bool:
    """For names that show nothing: the field above the row names may say what they are."""
    if re.search("gene|symbol|feature|cell|barcode|sample", corner, re.IGNORECASE):
        return not re.search("cell|barcode|sample", corner, re.IGNORECASE)
    raise ReadError(
        f"Its names do not show whether the genes are its {rows:,} rows or its {columns:,} columns. "
        f"Say which with --orientation (orientation=): {' or '.join(ORIENTATIONS)}."
    )


def _is_annotation(name: str, values: list[str]) -> bool:
    numbers = sum(value.isdigit() or bool(_NUMBER.fullmatch(value)) for value in values)
    return numbers < len(values) / 2 or bool(_ANNOTATION.fullmatch(plain_name(name)))


class _CountTable:
    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._header_line, self.header = file.header()
        rows = [file.split(text) for number, text in file.head if number > self._header_line][:10]
        if not rows:
            raise ReadError("It has a header, but no rows.")
        values = [name for name in self.header[1:] if name]
        if all(map(_NUMBER.fullmatch, values)) and len(set(values)) < len(values):
            raise ReadError(f"Line {self._header_line} holds values, where a header of cell or gene names should be.")
        columns = range(len(self.header))
        given = [[row[at] for row in rows if at < len(row) and row[at] not in MISSING_TEXT] for at in columns]
        self._text = [at for at, name in enumerate(self.header) if _is_annotation(name, given[at])]
        # A first column of numbers names the rows, unless it has a cell's or a gene's name, or text names them.
        is_data = self.header[0] and (gene_likeness(self.header[:1]) or (self._text and not is_numbering(given[0])))
        if 0 not in self._text and not is_data:
            self._text.insert(0, 0)
        text = set(self._text)
        self.numeric = [at for at, name in enumerate(self.header) if at not in text and (name or given[at])]
        if not self.numeric or len(self._text) > max(MAX_TEXT_COLUMNS, len(self.numeric)):
            raise ReadError("Most of its columns do not hold numbers. If it has labels, give it as --annotations.")
        self._decimal_comma = False

    def _body(self) -> Iterator[Line]:
        return (line for line in self._file.lines(self._header_line) if not _TOTALS.match(line[1]))

    def read_annotations(self) -> pd.DataFrame:
        """The columns that are not expression. On the way this checks each line's width and its decimal marks."""
        delimiter, width = self._file.delimiter, len(self.header)
        lead = self._text[-1] + 1 if self._text else 0
        marks = _DecimalMarks(delimiter)
        rows = []
        for number, text in self._body():
            fields, rest = self._cut(text, lead)
            found = len(fields) + (0 if rest is None else rest.count(delimiter) + 1)
            if found != width and not (found > width and not any(self._file.split(text)[width:])):
                raise ReadError(f"Line {number} has {found:,} fields, but the table has {width:,} columns.")
            rows.append([fields[at] for at in self._text])
            if len(fields) > len(self._text):
                marks.see(number, " ".join(field for at, field in enumerate(fields) if at not in self._text))
            if rest and delimiter != ",":
                marks.see(number, rest)
        self._decimal_comma = marks.decide() == ","
        names = column_names(self.header)
        return pd.DataFrame(rows, columns=[names[at] for at in self._text], index=range(len(rows)), dtype=object)

    def _cut(self, text: str, lead: int) -> tuple[list[str], str | None]:
        """At least `lead` fields, and the rest of the line unsplit: it has no quotes, and may be very long."""
        delimiter = self._file.delimiter
        if delimiter == " " and ("  " in text or text[0] == " "):
            return self._file.split(text.strip()), None
        end = text.find(delimiter, text.rfind('"') + 1)
        if end < 0:
            return self._file.split(text), None
        fields = self._file.split(text[:end]) or [""]
        wanted = max(0, lead - len(fields))
        parts = text[end + 1 :].split(delimiter, wanted)
        return fields + [part.strip() for part in parts[:wanted]], parts[wanted] if len(parts) > wanted else None

    def entries(self, size: int, transposed: bool) -> Iterator[Entries]:
        first_row = 0
        for lines in batched(self._body(), max(1, size // len(self.numeric)), strict=False):
            yield Entries.of(Rows.from_dense(self._numbers(lines)), first_row, transposed=transposed)
            first_row += len(lines)

    def _numbers(self, lines: Sequence[Line]) -> Array:
        delimiter = self._file.delimiter
        texts = [text for _, text in lines]
        if self._decimal_comma and delimiter == ",":
            texts = [";".join(re.sub('[;"]', "", field) for field in self._file.split(text)) for text in texts]
            delimiter = ";"
        if self._decimal_comma:
            texts = [text.replace(",", ".") for text in texts]
        # Whole numbers parse faster, and a failure to read them so comes at the first fraction.
        for dtype in (np.int32, np.float64):
            try:
                return np.loadtxt(
                    texts, dtype, None, delimiter.strip(" ") or None, usecols=self.numeric, quotechar='"', ndmin=2
                )
            except ValueError:
                continue
        raise self._first_fault(lines)

    def _first_fault(self, lines: Sequence[Line]) -> ReadError:
        for number, text in lines:
            fields = self._file.split(text)
            for at in self.numeric:
                if not _NUMBER.fullmatch(fields[at]) or fields[at].count(",") + fields[at].count(".") > 1:
                    value = repr(fields[at]) if fields[at] else "no value"
                    return ReadError(
                        f"Line {number} has {value} under {self.header[at]!r}, where a plain number should be. "
                        "Write 0 for a gene that was not detected."
                    )
        return ReadError(f"Lines {lines[0][0]} to {lines[-1][0]} hold something that is not a plain number.")


class _DecimalMarks:
    """Finds whether the numbers have decimal points or commas, and refuses to guess at 1,234."""

    def __init__(self, delimiter: str) -> None:
        self._first: dict[str, tuple[int, str]] = {}
        # Semicolons are for countries where a point may group thousands.
        self._proven = set() if delimiter == ";" else {"."}

    def see(self, number: int, numbers: str) -> None:
        for mark in ".,":
            if (mark not in self._first or mark not in self._proven) and mark in numbers:
                if example := re.search(rf"\d*[{mark}]\d+", numbers):
                    self._first.setdefault(mark, (number, example[0]))
                if re.search(_PROVES_DECIMALS.format(f"[{mark}]"), numbers):
                    self._proven.add(mark)

    def decide(self) -> str | None:
        if len(self._first) > 1 or not self._proven.issuperset(self._first):
            number, example = self._first[max(self._first, key=lambda mark: mark not in self._proven)]
            raise ReadError(
                f"Line {number} has {example}, where the mark could group thousands or start decimals. "
                "Save the table with decimal points and no thousands separators."
            )
        return next(iter(self._first), None)
