import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from bvs_stan.errors import DataError, DataWarning

pytestmark = pytest.mark.filterwarnings("error::bvs_stan.errors.DataWarning")


def people(rows=30, seed=1):
    rng = np.random.default_rng(seed)
    names, ages = [f"p{i}" for i in range(rows)], rng.integers(20, 70, rows)
    return pd.DataFrame({"name": names, "a": ages, "b": rng.normal(5, 1, rows).round(2)})


def lines(frame, *statistics, data=True):
    """The rows, and then statistics under a label that says nothing."""
    rows = frame.to_csv(index=False, header=False, lineterminator="\n") * data
    return rows + "".join(f"甲,{frame.a.agg(s):.2f},{frame.b.agg(s):.2f}\n" for s in statistics)


def blocks(frame, *ends):
    return [frame[start:end] for start, end in zip((0, *ends), (*ends, None), strict=True)]


LAYOUTS = {
    "sum": lambda d: lines(d, "sum"),
    "mean": lambda d: lines(d, "mean"),
    "sum and count": lambda d: lines(d, "sum", "count"),
    "mean and SD": lambda d: lines(d, "mean", "std"),
    "described": lambda d: lines(d, "count", "min", "median", "mean", "std", "max"),
    "sum on top": lambda d: lines(d, "sum", data=False) + lines(d),
    "mean and SD on top": lambda d: lines(d, "mean", "std", data=False) + lines(d),
    "sum at both ends": lambda d: lines(d, "sum", data=False) + lines(d, "sum"),
    "sum on top and mean below": lambda d: lines(d, "sum", data=False) + lines(d, "mean"),
    "subtotals": lambda d: "".join(lines(b, "sum") for b in blocks(d, 15)),
    "group means": lambda d: "".join(lines(b, "mean", "count") for b in blocks(d, 10, 20)),
    "subtotals and a total": lambda d: (
        "".join(lines(b, "sum") for b in blocks(d, 2, 3, 20)) + lines(d, "sum", data=False)
    ),
    "subtotals on top": lambda d: "".join(
        lines(b, "sum", data=False) + lines(b) for b in blocks(d, 10, 20)
    ),
}


@pytest.mark.parametrize("rows", [30, 1500])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_summaries_are_left_out_whatever_their_label(read, layout, rows):
    with pytest.warns(DataWarning, match=r"summaries \(line \d+"):
        assert_frame_equal(read("name,a,b\n" + LAYOUTS[layout](people(rows))), people(rows))


@pytest.mark.parametrize("on_top", [False, True])
@pytest.mark.parametrize("statistic", ["median", "std", "min", "max", "count"])
def test_a_lone_statistic_is_left_out(read, statistic, on_top):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(170, 9, (40, 3)).round(2), columns=list("abc"))
    row = frame.agg([statistic]).round(3)
    with pytest.warns(DataWarning, match=f"line {2 if on_top else 42}"):
        found = read(pd.concat([row, frame] if on_top else [frame, row]).to_csv(index=False))
    assert_frame_equal(found, frame)


@pytest.mark.parametrize("layout", ["sum", "mean and SD", "sum on top", "described"])
def test_summaries_of_a_long_table(read, layout):
    frame = people(6000)
    with pytest.warns(DataWarning, match="summaries"):
        assert_frame_equal(read("name,a,b\n" + LAYOUTS[layout](frame)), frame)


def test_an_unlabelled_mean_of_a_long_table(read):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 2)), columns=["a", "b"])
    with pytest.warns(DataWarning, match="line 6002, 6003"):
        found = read(pd.concat([frame, frame.agg(["mean", "std"])]).to_csv(index=False))
    assert_frame_equal(found, frame)


@pytest.mark.parametrize("row", ["Total,130", "Mean,43.3", "Média,43", "Median,41", "SD,7.8"])
def test_a_label_settles_what_few_digits_cannot(read, row):
    with pytest.warns(DataWarning, match="summaries .line 5"):
        assert read(f"region,sales\nN,41\nS,37\nE,52\n{row}\n")["sales"].tolist() == [41, 37, 52]


def test_a_grade_called_average_is_data(read):
    assert len(read("grade,score\naverage,41\ngood,52\npoor,33\naverage,42\n")) == 4


def test_the_total_of_a_few_rows_needs_no_label(read):
    with pytest.warns(DataWarning, match="line 7"):
        assert len(read("region,sales\nN,41\nS,37\nE,52\nW,48\nC,29\n甲,207\n")) == 5


def test_an_unknown_row_beside_a_total_is_refused(read):
    with pytest.raises(DataError, match=r"Line 32 .* line 33"):
        read("name,a,b\n" + lines(people(), "sum") + "p30,41,5.5\n")


def test_a_total_that_includes_withheld_rows_is_reported(read):
    with pytest.warns(DataWarning, match="Line 31 looks like a total"):
        read("name,a,b\n" + lines(people()[1:]) + lines(people(), "sum", data=False))


def test_a_lone_mean_stands_out_by_its_label_and_decimals(read):
    frame = people().assign(name=["N", "S"] * 15)[["name", "a"]]
    with pytest.warns(DataWarning, match="line 32"):
        assert_frame_equal(read(frame.to_csv(index=False) + f"甲,{frame.a.mean():.2f}"), frame)


def test_a_total_may_hold_a_ratio(read):
    frame = people().eval("ratio = a / b")
    total = f"all,{frame.a.sum()},{frame.b.sum()},{frame.a.sum() / frame.b.sum()}\n"
    with pytest.warns(DataWarning, match="line 32"):
        assert_frame_equal(read(frame.to_csv(index=False) + total), frame)


@pytest.mark.parametrize(
    "content",
    [
        "dose,y\n" + "10,yes\n20,no\n30,no\n" * 20,
        "t,p\n150,20\n200,20\n150,60\n200,60\n175,40\n",
        "gdp,rate\n1570.5,0.38\n1568.7,0.38\n"
        + "".join(f"{1600 + i * i}.5,{i}.25\n" for i in range(30)),
        "id,rate\n" + "".join(f"{i},0\n" * 9 + f"{i},{190.5 + i}\n" * 4 for i in range(50, 60)),
        "x,y\n" + "0,0\n" * 20,
        "i,x\n" + "".join(f"{i},{2**i}\n" for i in range(20)),
    ],
)
def test_patterned_data_is_kept(read, content):
    assert len(read(content)) == content.count("\n") - 1


@pytest.mark.slow
def test_random_data_is_kept(read):
    for seed in range(200):
        frame = people(4 + seed % 40, seed).iloc[:, : 2 + seed % 2]
        assert len(read(frame.to_csv(index=False))) == len(frame)
