import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from bvs_stan.errors import DataError, DataWarning, OptionError
from bvs_stan.tables import read_table

pytestmark = pytest.mark.filterwarnings("error::bvs_stan.errors.DataWarning")

TABLE = pd.DataFrame({"x": [1, 2, 30], "n": [234, 345, 456], "g": ["a", "b", "a"]})
ROWS = "1 234 a\n2 345 b\n30 456 a\n"


@pytest.mark.parametrize("options", [{}, {"sep": "whitespace"}])
@pytest.mark.parametrize(
    "content",
    [
        "x n g\n" + ROWS,
        "   x   n  g \n   1 234  a\n   2 \t345  b  \n  30 456  a\n",
        "x\t\tn\tg\n1\t234\t\ta\n2\t\t345\tb\n30\t\t456\ta\n",
        '"x" "n" "g"\n"1" 1 234 "a"\n"2" 2 345 "b"\n"3" 30 456 "a"\n',
        "x n g \n1 1 234 a\n2 2 345 b\n3 30 456 a\n",
        "Putts by distance, from a survey (1996)\ndistance, tries, group\nx n g\n" + ROWS,
        "Some putting data\n\nx n g\n" + ROWS,
    ],
)
def test_runs_of_spaces_and_tabs_divide_fields(read, content, options):
    assert_frame_equal(read(content, **options), TABLE)


def test_what_r_writes(read):
    frame = read('"a b" "s"\n"Car 9" 1,5 "say \\"no\\""\n"Car 1" NA ""\n')
    expected = pd.DataFrame({"a b": [1.5, None], "s": ['say "no"', None]}, ["Car 9", "Car 1"])
    assert_frame_equal(frame, expected)
    assert read("x y\n1.125 2.500\n3.250 4.750\n")["x"].tolist() == [1.125, 3.25]
    assert read("x y\n1 234\n2 345\n")["y"].tolist() == [234, 345]


def test_single_quotes_hold_a_field_together_as_in_r(read):
    assert read("x g\n1 'a b'\n2 it's\n3 'c d'\n")["g"].tolist() == ["a b", "it's", "c d"]


def test_a_short_first_row_is_named(read):
    with pytest.raises(DataError, match=r"Line 2 .* 2 fields"):
        read("x y z\n1  3\n4 5 6\n7 8 9\n2 3 4\n")


@pytest.mark.parametrize(
    "content", ["id,a\n1,23,17\n2,31,18\n", "id\ta\nAnn\t23\t17\nBo\t31\t18\n"]
)
def test_row_names_that_could_be_data_are_reported(read, content):
    with pytest.warns(DataWarning, match="one name short"):
        assert read(content)["a"].tolist() == [17, 18]


def test_spaces_inside_cells_divide_nothing(read):
    assert read("Loan data\nfull name,age\nAnn Lee,3\nBo Ray,4\n").shape == (2, 2)
    assert read("view\nVery good\nNot bad\nPoor\n").shape == (3, 1)
    assert read("x\n980\n1 234\n")["x"].tolist() == [980, 1234]


@pytest.mark.parametrize(
    "content",
    [
        "year pop\n1935 127 2377\n1936 128 2355\n1937 129 2413\n",
        "year,pop\n1935,127,2377\n1936,128,2355\n",
        "name,age\nAnn,23,170\nBo,31,182\n",
        "name\tage height\nAnn\t23\t170\nBo\t31\t182\n",
    ],
)
def test_a_header_that_lost_a_name_is_refused(read, content):
    with pytest.raises(DataError, match="header on line 1 has 2 fields"):
        read(content)


@pytest.mark.parametrize("codes", ["", '"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n'])
def test_a_survey_keeps_its_short_names(read, codes):
    with pytest.warns(DataWarning, match="Skipped line [23]"):
        frame = read(f"Q1,Q2\nHow old are you?,What do you earn?\n{codes}23,100\n31,250\n")
    assert frame.to_dict("list") == {"Q1": [23, 31], "Q2": [100, 250]}


@pytest.mark.parametrize(
    "top",
    [
        "id,age,sex\n,Open-Ended Response,Response\n",
        'id,age,sex\nCode,Age,Sex\n"{""ImportId"":""a""}","{""ImportId"":""b""}",\n',
    ],
)
def test_survey_exports(read, top):
    with pytest.warns(DataWarning, match="Skipped line [23]"):
        assert read(top + "a,23,M\nb,31,F\nc,40,M\n")["age"].tolist() == [23, 31, 40]


def test_questions_are_found_above_answers_in_words(read):
    with pytest.warns(DataWarning, match="Skipped line 2"):
        frame = read("Q1,Q2\nHow old are you?,Your city\n23,Rio\n31,Natal\n")
    assert frame["Q1"].tolist() == [23, 31]
    assert len(read("q,a\nWho is it?,me\nIs it late?,no\nWhat for?,fun\n")) == 3


def test_a_stray_byte_among_utf8_accents_is_named(read):
    with pytest.raises(DataError, match=r"Line 4 .* not UTF-8"):
        read("g,y\nSão,1\nné,2\n".encode() + b"caf\xe9,3\n")


def test_declared_codes_are_missing(read):
    content = "a;b;g\n-99;99;no\n2;-99,00;refused\n3;1,5;no\nrefused;2;yes\n"
    gaps = read(content, na=[-99, "refused"]).isna()
    assert np.argwhere(gaps).tolist() == [[0, 0], [1, 1], [1, 2], [3, 0]]
    assert read(content, na=[-99, "refused"])["a"].sum() == 5
    assert np.argwhere(read(content, na={"b": 99}).isna()).tolist() == [[0, 1]]
    assert read('x,y\n"9,999",1.5\n9.999,2\n"1,200.5",3\n', na=9999)["x"].isna().sum() == 1
    with pytest.raises(OptionError, match="Did you mean 'b'"):
        read(content, na={"B": 99})
    with pytest.raises(OptionError, match="na must"):
        read(content, na=[None])


@pytest.mark.parametrize("name", ["*.csv", "*.dat", "*.txt"])
def test_textbook_files_are_as_pandas_reads_them(name):
    if not (folder := os.environ.get("BVS_STAN_TEST_DATA")):
        pytest.skip("the textbook's files are not shipped: set BVS_STAN_TEST_DATA")
    paths = list(Path(folder, "textbook").glob(name))
    assert paths
    for path in paths:
        sep, skip = "," if name == "*.csv" else r"\s+", 2 * (path.stem == "golf")
        theirs = pd.read_csv(path, sep=sep, skiprows=skip).filter(regex="^(?!Unnamed)")
        assert_frame_equal(read_table(path), theirs.reset_index(drop=True))
