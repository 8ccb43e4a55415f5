import os
import subprocess
import sys

import joblib
import pytest
from pandas.testing import assert_frame_equal

import bvs_stan as bvs
from bvs_stan.errors import OptionError, StorageError

DESIGN, BETA = bvs.datasets.thesis_design(150)[["x2", "x3"]], [0.5, 1, 0]


def run(design=DESIGN, beta=BETA, **options):
    defaults = {"methods": [bvs.mle], "replications": 4, "seed": 1, "workers": 1, "center": True}
    return bvs.study(design, beta, progress=False, **defaults | options)


def assert_same(first, second):
    for name in ("replications", "choices", "failures", "warnings"):
        assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


def noting_processes(folder):
    def bayes(formula, data, seed):
        (folder / str(os.getpid())).touch()
        return bvs.stan_glm(formula, data, seed=seed)

    return {"ml": bvs.mle, "bayes": bayes}


def many_fits():
    """What folds, refits, other priors and formulas give."""
    data = bvs.datasets.lesson(30).assign(x1=lambda frame: frame.x1.where(frame.index != 3, 40))
    fit = bvs.stan_glm("y ~ x1", data, seed=1)
    refitted = bvs.loo(fit, refit=True)
    assert refitted.refitted
    return [
        bvs.kfold(fit, 3).pointwise.to_frame(),
        refitted.pointwise.to_frame(),
        bvs.sensitivity(bvs.select("y ~ .", data, seed=1)).table,
        bvs.compare("y ~ x1", "y ~ x2", data=data, criteria="dic", seed=1).table,
    ]


@pytest.mark.slow
def test_any_number_of_workers_gives_the_same_result(tmp_path):
    options = {"methods": noting_processes(tmp_path), "criteria": ["aic", "evidence"]}
    assert_same(run(**options), run(workers=2, **options))
    assert len(list(tmp_path.iterdir())) > 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
def test_a_dask_cluster_gives_the_same_result(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"methods": noting_processes(tmp_path), "criteria": "aic"}

    class Unimportable:
        def __call__(self, formula, data):
            return bvs.mle(formula, data)

        def __reduce__(self):
            return __import__, ("a_module_that_the_worker_lacks",)

    cluster = distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config(backend="dask"):
        remote, workers = run(workers=None, **options), client.run(os.getpid)
        with distributed.get_task_stream() as stream:
            remote_fits = many_fits()
        with pytest.raises(ModuleNotFoundError, match="worker_lacks"):
            run(workers=None, methods={"absent": Unimportable()})
    assert {int(file.name) for file in tmp_path.iterdir()} == set(workers.values())
    assert_same(remote, run(**options))
    assert len(stream.data) >= 3 + 1 + 6
    for there, here in zip(remote_fits, many_fits(), strict=True):
        assert_frame_equal(there, here, check_exact=True)


# The sixth data set never finishes, so the kill finds it in flight.
STALLING = """
import sys, time
import bvs_stan as bvs

seeds = set()

def mle(formula, data, seed):
    seeds.add(seed)
    if len(seeds) == 6:
        print("stalled", flush=True)
        time.sleep(600)
    return bvs.mle(formula, data)

design = bvs.datasets.thesis_design(150)[["x2", "x3"]]
bvs.study(
    design, [0.5, 1, 0], methods=[mle], replications=9, seed=1, workers=1, center=True,
    path=sys.argv[1],
)
"""


@pytest.mark.slow
def test_a_killed_study_resumes_to_the_same_result(tmp_path):
    command = [sys.executable, "-c", STALLING, str(tmp_path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "stalled\n"
        finally:
            process.kill()
    seeds = set()

    def mle(formula, data, seed):
        seeds.add(seed)
        return bvs.mle(formula, data)

    assert_same(run(methods=[mle], replications=9, path=tmp_path), run(replications=9))
    # The four that were left, and the one that checks the methods.
    assert len(seeds) == 5


@pytest.mark.skipif(sys.platform == "win32", reason="needs signal masks")
def test_workers_hear_no_ctrl_c_and_leave_no_file_and_the_caller_is_as_it_was(tmp_path):
    script = """
import os, signal, tempfile
from bvs_stan.workers import in_parallel

def careless(_):
    tempfile.mkdtemp()
    signal.raise_signal(signal.SIGINT)

in_parallel(careless, [0, 1], 2, print)
print(signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, []), os.environ["TMPDIR"])
"""
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", script], **options)
    assert (done.stdout, done.stderr) == (f"None\nNone\nFalse {tmp_path}\n", "")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell that can close streams")
def test_workers_start_in_a_program_without_a_console():
    script = """
import os, sys
held = [open(os.devnull) for _ in range(2)]  # or a worker would take joblib's pipes for streams
from bvs_stan.workers import in_parallel

found = []
in_parallel(abs, [-1, -2], 2, found.append)
assert sorted(found) == [1, 2] and sys.stdout is sys.stderr is None
"""
    subprocess.run(["sh", "-c", '"$0" -c "$1" >&- 2>&-', sys.executable, script], check=True)


def test_a_study_can_be_lengthened_or_shortened_and_remembers_its_seed(tmp_path):
    seed = run(seed=None, path=tmp_path / "new" / "folder").seed
    for count in (6, 2):
        resumed = run(seed=None, replications=count, path=tmp_path / "new" / "folder")
        assert_same(resumed, run(seed=seed, replications=count))


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"beta": [0.5, 1, 0.1]},
        {"design": DESIGN.iloc[::-1]},
        {"prob": 0.9},
        {"interval": "hpd"},
        {"family": "gaussian"},
        {"models": ["y ~ 1"]},
        {"criteria": "aic"},
        {"methods": {"other": bvs.mle}},
        {"methods": {"mle": lambda formula, data, _: bvs.mle(formula, data.iloc[1:])}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_other_settings_are_refused_and_change_nothing(tmp_path, change):
    run(path=tmp_path, replications=2)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(OptionError, match=rf"{next(iter(change))}.*cannot be resumed"):
        run(path=tmp_path, **change)
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}


def test_a_damaged_folder_or_a_file_is_named(tmp_path):
    run(path=tmp_path)
    damaged = tmp_path / "replication-000002.json"
    for content in ('{"values', "{}"):
        damaged.write_text(content)
        with pytest.raises(StorageError, match=damaged.name):
            run(path=tmp_path)
    with pytest.raises(StorageError, match="is a file"):
        run(path=damaged)
    damaged.unlink()
    assert_same(run(path=tmp_path), run())
