"""The cells of an xlsx or CSV file. The libraries are imported late, because help loads this."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError

MOST_BYTES = 200 * 2**20  # Also once an xlsx file is unpacked.
MOST_ROWS = 500_000
Sheet = Iterator[Sequence[object]]


def sheets_of(path: str) -> Iterator[Sheet]:
    """A workbook's sheets, or a text file once for each separator that spreadsheets save with."""
    with open(path, "rb") as file:
        content = file.read(MOST_BYTES + 1)
    _check_size(len(content))
    return _workbook(content) if content.startswith(b"PK\3\4") else _text(content)


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise UserError(_("It holds more than {n:,} MiB.").format(n=MOST_BYTES >> 20))


def _text(content: bytes) -> Iterator[Sheet]:
    from charset_normalizer import from_bytes

    # Excel's "CSV" is GBK on a Chinese Windows. No prompt is too odd to be text.
    found = from_bytes(content, cp_isolation=["utf_8", "utf_16", "gb18030"], threshold=1e9).best()
    csv.field_size_limit(MOST_BYTES)
    for separator in ",;\t":
        lines = io.StringIO(str(found or ""), newline="")
        yield csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _workbook(content: bytes) -> Iterator[Sheet]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
        # It warns of styles and extensions that it ignores.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book,
        ):
            sheets = []
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Exporters state wrong ones, which would hide rows.
                sheets.append(list(islice(sheet.values, MOST_ROWS + 1)))
    except UserError:
        raise
    except Exception:  # Damage surfaces as a dozen types, whose texts may quote a cell.
        raise UserError(_("It is damaged, or is no xlsx file. Download it again.")) from None
    return map(iter, sheets)
