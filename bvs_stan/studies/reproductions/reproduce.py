"""`reproduce`: the tables of the lesson and of the thesis, recomputed."""

from os import PathLike

from bvs_stan.arguments import one_of, whole_number
from bvs_stan.studies.reproductions import lesson, thesis
from bvs_stan.studies.reproductions.sections import Reproduction


def reproduce(
    document: str,
    *,
    replications: int = 1000,
    seed: int = 1,
    workers: int | None = None,
    path: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> Reproduction:
    """Recompute every table of a document beside its published figures, and say why they differ.

    Parameters
    ----------
    document : {"lesson", "thesis"}
    seed
        Fixes the simulated data and every fit.
    replications, workers, path, progress
        As in `study`, for the thesis's simulation. The lesson has none.

    Returns
    -------
    Reproduction
        It prints as text, and has `tables`, `notes` and `markdown()`.

    References
    ----------
    P. L. V. da Costa (2025). Aula de Modelos Lineares I.

    A. A. Machado (2018). Seleção de Variáveis em Modelos de Regressão Logística. UFF.
    """
    seed = whole_number("seed", seed, least=0)
    if one_of("document", document, ("lesson", "thesis")) == "lesson":
        return lesson.recompute(seed)
    return thesis.recompute(
        seed, replications=replications, workers=workers, path=path, progress=progress
    )
