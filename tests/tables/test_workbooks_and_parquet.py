import zipfile
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from bvs_stan.errors import DataError, DataWarning, LimitError, OptionError
from bvs_stan.tables import limits, read_table

ROWS = [["y", "x", "g"], [0, 1.234, "None"], [1, None, "São"], [1, 2.125, "São"]]
CLEAN = pd.DataFrame(ROWS[1:], columns=ROWS[0])
NOTES = [["Notes"], ["Collected in March"]]


@pytest.fixture
def xlsx(tmp_path):
    def write(hidden=(), **sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def ods(path, rows):
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content xmlns:office="{urn}:office:1.0" '
            f'xmlns:table="{urn}:table:1.0"><table:table table:name="data">{rows}</table:table>'
            "</office:document-content>",
        )
    return path


def ods_row(attributes, rows=1, columns=1):
    return (
        f'<table:table-row table:number-rows-repeated="{rows}"><table:table-cell {attributes} '
        f'table:number-columns-repeated="{columns}"/></table:table-row>'
    )


def test_the_table_is_found_among_titles_notes_and_hidden_sheets(xlsx):
    shifted = [[], [None, "Loans"], [], *([None, *row] for row in ROWS)]
    path = xlsx(notes=NOTES, data=shifted, old=ROWS[:3], hidden=["old"])
    assert_frame_equal(read_table(path), CLEAN, check_exact=True)
    assert_frame_equal(read_table(path, header=4), CLEAN, check_exact=True)


def test_several_tables_need_a_choice(xlsx):
    path = xlsx(first=ROWS[:3], second=ROWS)
    with pytest.raises(DataError, match=r"'first', 'second'.*sheet="):
        read_table(path)
    with pytest.raises(OptionError, match="Did you mean 'second'"):
        read_table(path, sheet="secnod")
    assert_frame_equal(read_table(path, sheet="second"), CLEAN)


def test_error_cells_are_missing_and_totals_are_skipped(xlsx):
    rows = [*ROWS[:2], [1, "#DIV/0!", "São"], ROWS[3], ["Total", 3.359]]
    with pytest.warns(DataWarning, match="line 5"):
        assert_frame_equal(read_table(xlsx(data=rows)), CLEAN)


def test_stored_numbers_say_nothing_about_typed_ones(xlsx):
    path = xlsx(data=[["x"], [1.234], [0.5], ["2,500"]])
    with pytest.raises(DataError, match=r"Line 4.*'2,500'.*decimal="):
        read_table(path)
    assert read_table(path, decimal=",")["x"].tolist() == [1.234, 0.5, 2.5]
    assert read_table(path, decimal=".")["x"].tolist() == [1.234, 0.5, 2500]
    with pytest.raises(DataError, match=r"Line 4.*'2\.500'.*decimal="):
        read_table(xlsx(data=[["x"], [1.234], [0.5], ["2.500"]]))


def test_workbook_types(xlsx):
    rows = [
        ["b", "d", 7, "s"],
        [True, date(2024, 1, 31), 1e-300, 1.5],
        [False, None, 1 / 3, "oops"],
    ]
    frame = read_table(xlsx(data=rows), header=1)
    assert frame["b"].tolist() == [True, False]
    assert frame["d"].tolist() == [pd.Timestamp("2024-01-31"), pd.NaT]
    assert frame["7"].tolist() == [1e-300, 1 / 3]
    assert frame["s"].tolist() == ["1.5", "oops"]


def test_opendocument_repeats_are_read_and_limited(tmp_path):
    header = ods_row('office:value-type="string" office:string-value="x"')
    number = 'office:value-type="float" office:value="1.234"'
    small = header + ods_row(number, rows=3) + ods_row("", rows=1_000_000, columns=1024)
    assert read_table(ods(tmp_path / "a.ods", small)).to_dict("list") == {"x": [1.234] * 3}
    with pytest.raises(LimitError, match="cells"):
        read_table(ods(tmp_path / "b.ods", header + ods_row(number, 20_000, 1000)))


def test_a_far_cell_is_refused_but_a_far_format_is_not(xlsx):
    path = xlsx(data=ROWS)
    book = openpyxl.load_workbook(path)
    book["data"]["XFD1048576"].number_format = "0.00"
    book.save(path)
    assert_frame_equal(read_table(path), CLEAN)
    book["data"]["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(LimitError, match="17,179,869,18"):
        read_table(path)


def test_times_and_durations_are_not_text(xlsx):
    rows = [["at", "took"], [time(9, 30), timedelta(hours=26)], [time(14), timedelta(seconds=90)]]
    frame = read_table(xlsx(data=rows))
    assert frame["at"].dt.total_seconds().tolist() == [34200, 50400]
    assert frame["took"].dt.total_seconds().tolist() == [93600, 90]


def test_parquet_keeps_its_types(tmp_path):
    frame = CLEAN.assign(g=pd.Categorical(CLEAN["g"], ["São", "None"]), code=["01", "02", "NA"])
    frame.assign(price=Decimal("1.10")).set_index("y").to_parquet(tmp_path / "a.parquet")
    assert_frame_equal(read_table(tmp_path / "a.parquet"), frame.assign(price=1.1))


def test_parquet_that_expands_past_the_limits(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"x": np.zeros(100_000, np.int8)}), path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "MAX_CELLS", 99_999)
        with pytest.raises(LimitError, match="100,000 cells"):
            read_table(path)


def test_text_that_is_stored_once_counts_wherever_it_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 500_000)
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 500_000)
    frame = pd.DataFrame({"x": ["a" * 1000] * 600})
    frame.to_parquet(tmp_path / "a.parquet")
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        rows = "".join(f'<row><c r="A{i}" t="s"><v>0</v></c></row>' for i in range(1, 601))
        archive.writestr("[Content_Types].xml", "")
        archive.writestr("xl/workbook.xml", "")
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'a' * 1000}</t></si></sst>")
        archive.writestr("xl/worksheets/1.xml", f"<s>{rows}</s>")
    text = f'office:value-type="string" office:string-value="{"a" * 1000}"'
    ods(tmp_path / "a.ods", ods_row(text, rows=600))
    for name in ("a.parquet", "a.xlsx", "a.ods"):
        with pytest.raises(LimitError, match="bytes of text"):
            read_table(tmp_path / name)


def test_text_files_past_the_limits(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("," * limits.MAX_COLUMNS + "x\n")
    with pytest.raises(LimitError, match="100,001 columns"):
        read_table(path)
    path.write_text("x," * 9_999 + "x\n" + "1\n" * 5_000)
    with pytest.raises(LimitError, match="50,010,000 cells"):
        read_table(path)
    with path.open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(LimitError, match="1,000,000,001 bytes"):
        read_table(path)
