import bz2
import gzip
import io
import lzma
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from pandas.testing import assert_frame_equal

from bvs_stan.errors import DataError, DataWarning, LimitError
from bvs_stan.tables import clean, limits, read_table, write_csv

FRAME = pd.DataFrame({"X": [1.5, np.nan, 99, 4], "G": [2.0, 1, 1, 2]})
CSV = FRAME.to_csv(index=False).encode()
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


LONG = [f"r{i},{i * 7 % 90},{i * 37 % 101 / 8},{'São' if i % 3 else 'NA'}" for i in range(4000)]
MIDDLES = [",,,", "", "m,,.,x", "m,1.5,2, x ", "m,one,2,x", "m,1,2,Sa\u0303o", 'm,1,"1,234.5",x']


@pytest.mark.parametrize(
    "rows",
    [
        ["id,a,b,g", *LONG],
        [",a,b,g", *LONG],
        ["Title,,,", "id,a,b,g", *LONG],
        ["id,a,b,g", *LONG, "Rows:,4000,,"],
        ["id,a,b,g", *LONG, f"z,{sum(i * 7 % 90 for i in range(4000))},,"],
        *(["id,a,b,g", *LONG[:2000], middle, *LONG[2000:]] for middle in MIDDLES),
    ],
)
def test_a_large_file_reads_as_a_small_one(read, rows, monkeypatch):
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        small = read("\n".join(rows))
        monkeypatch.setattr(clean, "SMALLEST_BYTES", 0)
        assert_frame_equal(read("\n".join(rows)), small, check_exact=True)
    assert len(small) in (4000, 4001)
    assert small["b"].notna().sum() >= 4000


@pytest.mark.slow
def test_a_script_that_only_reads_exits_cleanly(tmp_path):
    (tmp_path / "a.csv").write_bytes(CSV)
    code = "import sys, bvs_stan; bvs_stan.read_table(sys.argv[1])"
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "a.csv"]).returncode == 0
