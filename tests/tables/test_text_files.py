import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from bvs_stan.errors import DataError, DataWarning, OptionError
from bvs_stan.tables import read_table

pytestmark = pytest.mark.filterwarnings("error::bvs_stan.errors.DataWarning")

CLEAN = pd.DataFrame(
    {
        "city": ["São Paulo", "None", "Rio, RJ", "none", "São Paulo"],
        "y": [0, 1, 1, 0, 1],
        "âge": [23, 45, 31, 52, 38],
        "loan amount": [1200.5, -350.25, np.nan, 1234567.125, 1.125],
    }
)
COMMAS = CLEAN.to_csv(index=False, lineterminator="\n")
SEMICOLONS = CLEAN.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")
HEADER, BODY = COMMAS.split("\n", 1)


SAME_TABLE = {
    "commas": COMMAS,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "quoted": CLEAN.to_csv(index=False, quoting=1),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "byte-order mark": COMMAS.encode("utf-8-sig"),
    "windows-1252": SEMICOLONS.encode("cp1252"),
    "utf-16": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "separate accents": COMMAS.replace("â", "a\u0302").replace("ã", "a\u0303", 1),
    "no-break space": COMMAS.replace("São Paulo", "São\u00a0Paulo", 1),
    "crlf": COMMAS.replace("\n", "\r\n"),
    "cr": COMMAS.replace("\n", "\r"),
    "no last line end": COMMAS.rstrip(),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Loans, 2024\n\n" + SEMICOLONS,
    "padded title": "Loans;;;\n;;;\n" + SEMICOLONS,
    "export details": "Exported:,2024-03-01\nRows:,5\nBy:,Finance\n" + COMMAS,
    "comments": "# Loans by city, sex, age, amount\n" + COMMAS,
    "group names": "Who,,Figures,\n" + COMMAS,
    "empty rows": f"\n{HEADER}\n,,,\n" + BODY.replace("\n", "\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in COMMAS.splitlines()),
    "separator after data only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "padding": SEMICOLONS.replace(";", " ; "),
    "padded quotes": COMMAS.replace('"Rio, RJ"', ' "Rio, RJ" '),
    "thousands commas": COMMAS.replace("1200.5", '"1,200.5"').replace(
        "1234567.125", '"1,234,567.125"'
    ),
    "thousands points": SEMICOLONS.replace("1200", "1.200").replace("1234567", "1.234.567"),
    "thousands spaces": SEMICOLONS.replace("1200", "1\u202f200").replace("1234567", "1 234 567"),
    "minus sign": COMMAS.replace("-350", "\u2212350"),
    "pandas index": CLEAN.to_csv(),
    "pandas index twice": CLEAN.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "write.csv": CLEAN.set_axis(list("12345")).to_csv(quoting=2, na_rep="NA"),
    "write.table": CLEAN.set_axis(list("12345")).to_csv(sep="\t", index_label=False),
    **{mark: CLEAN.to_csv(index=False, na_rep=mark) for mark in ["NA", "n/a", "#DIV/0!", ".", "?"]},
}


@pytest.mark.parametrize("way", SAME_TABLE)
def test_ordinary_ways_of_saving_give_the_clean_table(read, way):
    assert_frame_equal(read(SAME_TABLE[way]), CLEAN, check_exact=True)


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (COMMAS + "\nSource: the bank\n", 8),
        (COMMAS + "Source: the bank,,,\n", 7),
        (COMMAS + "Source:,the bank\n", 7),
        (COMMAS + "Amounts are in euros, before tax\n", 7),
        (COMMAS + "Total,3,189,1235418.5\n", 7),
        (COMMAS + "Total,,,1235418.5\nMean,0.6,37.8,\n", 7),
        (COMMAS + ",Total,189,\n", 7),
        (COMMAS + ",3,189,1235418.5\n", 7),
        (f"{HEADER}\n,(0/1),years,EUR\n{BODY}", 2),
        (f"{HEADER}\n,-,-,-\n{BODY}", 2),
    ],
)
def test_notes_totals_and_units_are_skipped_and_reported(read, content, line):
    with pytest.warns(DataWarning, match=f"line {line}"):
        assert_frame_equal(read(content), CLEAN)


def test_last_rows_that_only_resemble_a_footer_are_kept(read):
    assert len(read(COMMAS + "Recife,,,\n")) == 6
    assert len(read("a,b\n1,0\n0,1\n0,0\n1,1\n")) == 4
    with pytest.warns(DataWarning, match="Line 4 .* kept"):
        assert read("firm,sales\nShell,10\nBP,7\nTotal,12\n")["sales"].tolist() == [10, 7, 12]


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ",")])
@pytest.mark.parametrize("title", ["", "Title\n"])
def test_floats_are_exact(read, sep, decimal, title):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 3)) * 10.0 ** rng.integers(-300, 300, (2000, 3))
    frame = pd.DataFrame(values, columns=list("abc")).assign(id=2**62 + np.arange(2000))
    text = title + frame.to_csv(index=False, sep=sep, decimal=decimal)
    assert_frame_equal(read(text), frame, check_exact=True)


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("y;x\n0;7\n1;1,234\n", "1,234"),
        ("y;x\n0;7\n1;1.234\n", "1.234"),
        ('y,x\n0,7\n1,"1,234"\n', "1,234"),
    ],
)
def test_an_ambiguous_number_names_its_line_and_the_option(read, content, value):
    with pytest.raises(DataError, match=f"Line 3.*'{value}'.*decimal="):
        read(content)
    own = value[1]
    assert read(content, decimal=own)["x"].tolist() == [7, 1.234]
    assert read(content, decimal=".,".replace(own, ""))["x"].tolist() == [7, 1234]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("y,x\n0,1.234\n1,2.500\n", [1.234, 2.5]),
        ("y;x\n0,5;1.234\n1;2.500\n", [1234, 2500]),
        ("y;x\n0.5;1.234\n1;2.500\n", [1.234, 2.5]),
        ('y,x\n0.5,"1,234"\n1,900\n', [1234, 900]),
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("y,x\n0,12.3%\n1,7%\n", [0.123, 0.07]),
        ("y;x\n0;R$ 1.200,50\n1;-R$ 3,00\n", [1200.5, -3]),
        ("y,x\n0,12%\n1,7\n2,5\n", ["12%", "7", "5"]),
        ("y,x\n0,TRUE\n1,false\n", [True, False]),
        ("y,x\n0,?\n1,-\n2,no\n", ["?", "-", "no"]),
        ('y,x\n0,"a\nb"\n1,5" nail\n', ["a\nb", '5" nail']),
        ("y,x\n0,2024-01-31\n", [pd.Timestamp("2024-01-31")]),
    ],
)
def test_values(read, content, expected):
    assert read(content)["x"].tolist() == expected


@pytest.mark.parametrize("row", range(4))
def test_a_stray_word_leaves_the_numbers_recognisable(read, row):
    cells, expected = ["1,5", "1.200,25", "3"], ["1.5", "1200.25", "3"]
    cells.insert(row, "approx. 4")
    expected.insert(row, "approx. 4")
    frame = read("y;x\n" + "".join(f"{i};{cell}\n" for i, cell in enumerate(cells)))
    assert frame.to_dict("list") == {"y": [0, 1, 2, 3], "x": expected}


LONG = "".join(f"{i * 7 % 13},{i * 5 % 11}.25,g{i % 3}\n" for i in range(300))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("0x1F,1.5,g1", ["0x1F", 1.5, "g1"]),
        ("1,1.5, g1 ", [1, 1.5, "g1"]),
        ('1,1.5, "g, 1"', [1, 1.5, "g, 1"]),
        ('1,"1,234.5",g1', [1, 1234.5, "g1"]),
        ("1,.,?", [1, np.nan, "?"]),
        ("99999999999999999999,1.5,g1", [1e20, 1.5, "g1"]),
        ("NA,NA,NA", [np.nan] * 3),
    ],
)
def test_an_unusual_line_far_down_is_read_as_it_would_be_at_the_top(read, line, expected):
    frame = read(f"a,b,g\n{LONG}{line}\n{LONG}")
    assert pd.Series(expected).equals(pd.Series(frame.iloc[300].tolist()))
    assert len(frame) == 601


@pytest.mark.parametrize("line", ["1,2.5", '1,"2,5"', "1,2.5,g1,4"])
def test_a_ragged_line_far_down_is_named(read, line):
    with pytest.raises(DataError, match=r"Line 303 .* fields"):
        read(f'a,b,g\n{LONG}1,2.5,"x,y"\n{line}\n{LONG}')


def test_an_empty_row_far_down_is_left_out(read):
    assert_frame_equal(read(f"a,b,g\n{LONG},,\n{LONG}"), read(f"a,b,g\n{LONG}{LONG}"))


def test_a_decimal_comma_far_down_decides_the_other_columns(read):
    rows = "".join(f"{i % 7};{1 + i % 5}.250\n" for i in range(300))
    with pytest.raises(DataError, match="decimal="):
        read(f"a;b\n{rows}")
    assert read(f"a;b\n{rows}0,5;3.250\n")["b"].min() == 1250


def test_a_remark_beside_the_table_is_not_a_header(read):
    with pytest.warns(DataWarning, match="named 'column3'"):
        assert read("x,g,\na,b,\nc,d,see me\ne,f,\n")["x"].tolist() == ["a", "c", "e"]


def test_row_names_become_the_index(read):
    named = CLEAN.set_axis(list("abcde"))
    assert_frame_equal(read(named.to_csv()), named)
    assert_frame_equal(read(CLEAN.iloc[[0, 2, 3]].to_csv()), CLEAN.iloc[[0, 2, 3]])


@pytest.mark.parametrize(
    ("content", "message", "options", "columns"),
    [
        ("1,2.5\n0,3.5\n", "Line 1.*header=False", {"header": False}, ["column1", "column2"]),
        ("g,2019,2020\na,1,2\nb,3,4\n", "header=1", {"header": 1}, ["g", "2019", "2020"]),
        ("g,1,2\na,,2\nb,3,x\nc,5,6\nd,7,8\n", "header=1", {"header": 1}, ["g", "1", "2"]),
        ("By,Ana\n\ng,x\na,1\nb,2\n", "header=1 or header=3", {"header": 3}, ["g", "x"]),
        ("Q1,Q2\nage,pay\n1,2\n3,4\n", "header=1 or header=2", {"header": 2}, ["age", "pay"]),
        ("t\tp b\n35\t7\t2\n36\t8\t3\n", "sep='whitespace'", {"sep": "whitespace"}, list("tpb")),
        ("x\n1 234\n2 345\n", "sep=';'", {"sep": ";"}, ["x"]),
        ("y,x\n1,2\n".encode("utf-16-le"), "encoding=", {"encoding": "utf-16-le"}, ["y", "x"]),
    ],
)
def test_the_option_that_an_error_names_settles_it(read, content, message, options, columns):
    with pytest.raises(DataError, match=message):
        read(content)
    assert list(read(content, **options)) == columns


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (",,\n,,\n", "empty"),
        ("y,x\n", "no rows"),
        ("x,y,x\n1,2,3\n", "named 'x'"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 .* 2 fields"),
        ("a,b,c\n1,2,3\n6,7,8\n4,5", "Line 4 .* 2 fields"),
        ('a,b\n1,"x\ny"\n2,Rio, RJ\n3,z\n4,z\n', "Line 4 .* 3 fields"),
        ("y,x\n1,2,5\n0,3,5\n1,4,5\n", "header on line 1 has 2 fields"),
        ('a,b\n1,"x\n2,y\n3,z\n', "Line 2 .* not closed"),
        ('y,x\n0.5,"1,200"\n1.5,"12,34"\n', "Line 2.*decimal="),
    ],
)
def test_malformed_files_are_refused(read, content, message):
    with pytest.raises(DataError, match=rf"data\.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("sep", ";;"),
        ("sep", '"'),
        ("decimal", ";"),
        ("encoding", "nope"),
        ("header", 0),
        ("sheet", "a"),
    ],
)
def test_bad_options_are_named(read, name, value):
    with pytest.raises(OptionError, match=f"^{name}"):
        read(COMMAS, **{name: value})


def test_bad_paths(tmp_path):
    with pytest.raises(DataError, match=r"absent\.csv"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(DataError, match="folder"):
        read_table(tmp_path)
    with pytest.raises(OptionError, match="path"):
        read_table(CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["é", "não", "AÇÃO", "Größe", "m²", "€ µ °C", "œuf", "Ñandú"])
def test_accents_survive_whether_common_or_rare(read, word, encoding):
    common = f"{word};y\n" + f"{word};1\n" * 50
    assert set(read(common.encode(encoding))[word]) == {word}
    for rows in (1, 1000):
        text = "y;g\n" + "0;a\n" * rows + f"1;{word}\n" + "0;a\n" * (rows // 3)
        assert read(text.encode(encoding))["g"][rows] == word


def test_importing_loads_nothing_that_pandas_does_not():
    code = (
        "import sys, pandas, lazy_loader; "
        "roots = lambda: {name.split('.')[0] for name in sys.modules}; "
        "before = roots(); import bvs_stan.tables; "
        "print(*roots() - before - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["bvs_stan"]
