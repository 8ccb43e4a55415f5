import io
import random
import zipfile

import pandas as pd
import pytest

from bvs_stan.errors import BvsError
from bvs_stan.tables import read_table

pytestmark = pytest.mark.filterwarnings("error", "ignore::bvs_stan.errors.BvsWarning")

FRAME = pd.DataFrame({"y": [0, 1, 1], "x": [1.5, None, 1234.5], "g": ["a", "São", "b, c"]})
CELLS = [
    *("1", "0", "-2.5", "1,5", "1.234", "1,234", "1 234,5", "1e999", "inf", "nan", "9" * 22),
    *("5%", "1e3%", "$3", "$", "", "", "", " ", ".", "x", "y", "é", "NA", "None", "Total", "Note:"),
    *("TRUE", "2024-02-31", "2024-01-01", "(kg)", '"', '"a\nb"', "sep=;"),
]
OPTIONS = [{}] * 5 + [{"header": 2}, {"header": False}, {"decimal": ","}, {"sep": " "}]


def random_table(rng):
    width, sep = rng.randint(1, 4), rng.choice(",;\t")
    kinds = [rng.sample(CELLS, 3) for _ in range(width + 1)]
    rows = [list("abcd"[:width])] * rng.randint(0, 1)
    for _ in range(rng.randint(0, 6)):
        rows.append([rng.choice(kind) for kind in kinds[: width + rng.choice([0] * 9 + [-1, 1])]])
    return "\n".join(map(sep.join, rows)).encode(rng.choice(["utf-8", "cp1252", "utf-16"]))


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data))
        data[start : start + rng.choice([1, 1, 1, 9])] = rng.randbytes(1)
    return bytes(data)


def damaged_inside(data, rng):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(result, "w") as target:
        victim = rng.choice(source.namelist())
        for name in source.namelist():
            part = source.read(name)
            target.writestr(name, damaged(part, rng) if name == victim else part)
    return result.getvalue()


def outcomes(path, files, rng):
    seen = set()
    for content in files:
        path.write_bytes(content)
        try:
            seen.add(type(read_table(path, **rng.choice(OPTIONS))))
        except BvsError:
            seen.add(BvsError)
    return seen


@pytest.mark.slow
def test_random_text_gives_a_frame_or_one_of_our_errors(tmp_path):
    rng = random.Random(0)
    files = (random_table(rng) for _ in range(1000))
    assert outcomes(tmp_path / "data", files, rng) == {pd.DataFrame, BvsError}


@pytest.mark.parametrize(
    ("write", "damage"),
    [
        ("to_csv", damaged),
        ("to_parquet", damaged),
        ("to_excel", damaged),
        ("to_excel", damaged_inside),
    ],
)
def test_damaged_files_give_a_frame_or_one_of_our_errors(tmp_path, write, damage):
    rng, whole = random.Random(0), io.BytesIO()
    getattr(FRAME, write)(whole)
    files = (damage(whole.getvalue(), rng) for _ in range(200))
    assert outcomes(tmp_path / "data", files, rng) == {pd.DataFrame, BvsError}
