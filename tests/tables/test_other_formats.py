import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from pandas.testing import assert_frame_equal

from bvs_stan.errors import DataError, DataWarning, LimitError, OptionError
from bvs_stan.tables import limits, read_table, write_csv

FRAME = pd.DataFrame({"X": [1.5, np.nan, 99, 4], "G": [2.0, 1, 1, 2]})
CSV = FRAME.to_csv(index=False).encode()
FIXTURES = Path(__file__).parent / "fixtures"
ANSWERS = {1: "yes", 2: "no"}


def zipped(**files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
        archive.writestr("__MACOSX/._a", "hidden")
    return buffer.getvalue()


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, lambda b: zipped(a=b)]
)
def test_packed_files_are_read_within_the_limit(read, pack, monkeypatch):
    assert_frame_equal(read(pack(CSV)), FRAME)
    with pytest.raises(DataError, match="archive cannot be read"):
        read(pack(CSV)[:-30])
    monkeypatch.setattr(limits, "MAX_BYTES", 5000)
    with pytest.raises(LimitError):
        read(pack(CSV * 1000))


def test_a_zip_of_several_tables_needs_a_choice(read):
    with pytest.raises(DataError, match=r"'a', 'b'.*sheet="):
        read(zipped(a="x\n1\n", b=CSV))
    assert_frame_equal(read(zipped(a="x\n1\n", b=CSV), sheet="b"), FRAME)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CSV)))
    assert_frame_equal(read_table("-"), FRAME)


@pytest.mark.parametrize("suffix", ["dta", "sav", "por", "xport"])
def test_statistical_packages(tmp_path, read, suffix):
    getattr(pyreadstat, f"write_{suffix}")(FRAME, path := tmp_path / "data")
    assert_frame_equal(read_table(path), FRAME)
    assert read_table(path, na=99)["X"].sum() == 5.5
    with pytest.raises(DataError, match=rf"\({suffix}\) cannot be read"):
        read(path.read_bytes()[:100])


def test_a_sas_data_set():
    assert_frame_equal(read_table(FIXTURES / "numbers.sas7bdat.gz"), FRAME)


def test_labels_make_factors_and_declared_codes_are_missing(tmp_path):
    labels = {"G": ANSWERS, "X": {99: "refused"}}
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(FRAME, path, variable_value_labels=labels, missing_ranges={"X": [99]})
    frame = read_table(path)
    assert frame["X"].isna().tolist() == [False, True, True, False]
    assert frame["G"].tolist() == ["no", "yes", "yes", "no"]
    assert frame["G"].cat.categories.tolist() == ["yes", "no"]
    pyreadstat.write_sav(FRAME, path, variable_value_labels=labels)
    with pytest.warns(DataWarning, match="X .*refused.*na="):
        assert read_table(path)["X"].max() == 99


@pytest.mark.parametrize("version", [114, 118])
def test_stata_labels(tmp_path, version):
    frame = FRAME.assign(G=pd.Categorical(["né", "b", None, "b"], ["né", "b"]))
    frame.to_stata(tmp_path / "a.dta", version=version, write_index=False)
    assert_frame_equal(read_table(tmp_path / "a.dta"), frame, check_categorical=False)


def test_r_files(tmp_path):
    frame = FRAME.assign(G=pd.Categorical(["lo", "hi", "hi", "lo"], ["lo", "hi"]))
    saved = frame.set_axis(pd.RangeIndex(1, 5))
    rdata.write_rds(path := tmp_path / "a", saved)
    assert_frame_equal(read_table(path), frame, check_categorical=False)
    assert read_table(path)["G"].cat.categories.tolist() == ["lo", "hi"]
    rdata.write_rda(path, {"one": saved, "number": np.ones(3), "two": saved[["X"]]})
    with pytest.raises(DataError, match=r"tables: 'one', 'two'\. .*sheet="):
        read_table(path)
    assert_frame_equal(read_table(path, sheet="two"), FRAME[["X"]])


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("<html><table>", "web page"),
        ('[{"x": 1}]', "JSON"),
        ("%PDF-1.7", "PDF"),
        (b"\x89HDF", "HDF5"),
    ],
)
def test_a_refusal_names_the_format(read, content, name):
    with pytest.raises(DataError, match=f"{name}.*CSV"):
        read(content)


def test_excel_can_tell_the_encoding_of_our_accents(tmp_path):
    write_csv(pd.DataFrame({"g": ["São"]}), tmp_path / "a.csv", index=False)
    assert (tmp_path / "a.csv").read_bytes() == b"\xef\xbb\xbfg\nS\xc3\xa3o\n"


def test_writing_takes_no_word_for_true(tmp_path):
    with pytest.raises(OptionError, match="index must be True or False"):
        write_csv(FRAME, tmp_path / "a.csv", index="no")


def test_what_r_itself_saved():
    # data.frame(day=as.Date(c("2024-01-31", NA, "2024-02-01")), n=1:3, answer=haven::labelled_spss(
    #   c(2, 1, 9), c(no=1, yes=2, unsure=9), na_values=9))
    frame = read_table(FIXTURES / "answers.rds")
    assert frame["day"].tolist() == [pd.Timestamp("2024-01-31"), pd.NaT, pd.Timestamp("2024-02-01")]
    assert frame["n"].tolist() == [1, 2, 3]
    assert frame["answer"].cat.categories.tolist() == ["no", "yes"]
    assert frame["answer"].cat.codes.tolist() == [1, 0, -1]
    with pytest.raises(LimitError, match="1,000,000,000 cells"):
        read_table(FIXTURES / "billion.rds")  # data.frame(n=1:1e9)


def test_what_r_saves_in_a_compact_or_unusual_form():
    # rank=4:1, code=as.character(c(7L, NA, 12L, 7L)), dose=as.character(c(0.5, 2, NA, 2)),
    # answer=addNA(factor(c("yes", NA, "no", "yes"), c("yes", "no"))), id=2^56 + 1:4 as integer64,
    # grade=ordered(c(a="lo", b="hi", c=NA, d="lo"), c("lo", "hi"))
    frame = read_table(FIXTURES / "compact.rds")
    assert frame.astype(object).where(frame.notna(), None).to_dict("list") == {
        "rank": [4, 3, 2, 1],
        "code": ["7", None, "12", "7"],
        "dose": ["0.5", "2", None, "2"],
        "answer": ["yes", None, "no", "yes"],
        "grade": ["lo", "hi", None, "lo"],
        "id": [2**56 + k for k in (1, 2, 3, 4)],
    }
    assert frame["answer"].cat.categories.tolist() == ["yes", "no"]
    assert frame["grade"].cat.ordered and frame["grade"].cat.categories.tolist() == ["lo", "hi"]


@pytest.mark.slow
def test_a_file_of_many_blocks_is_read_and_can_be_edited(read):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=30_000), "n": rng.integers(9, size=30_000)})
    frame = frame.assign(g="São " * 40 + "Paulo")
    frame.loc[29_000, ["x", "g"]] = np.nan, "two\nlines"
    for rows in (frame, frame[:28_000], frame[:5]):
        ours = read(rows.to_csv(index=False, lineterminator="\r\n"))
        assert_frame_equal(ours, rows, check_exact=True)
        ours.loc[0, ["x", "n"]] = 7
        assert ours.loc[0, "x"] == 7


@pytest.mark.slow
def test_a_script_that_only_reads_exits_cleanly(tmp_path):
    FRAME.to_parquet(tmp_path / "a")
    code = "import sys, bvs_stan; bvs_stan.read_table(sys.argv[1])"
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "a"]).returncode == 0
