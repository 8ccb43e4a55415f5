"""bambi's model, sampled by nutpie. With `build`, every call builds it, as bambi's `fit` does."""

import bambi
import numpy as np
import nutpie
from worker import serve

_FAMILIES = {"binomial": "bernoulli", "negative_binomial": "negativebinomial", "student_t": "t"}
_compiled = []


def _sample(data, seed, formula, lengths, **options):
    """Every parameter's draws by chain, the coefficients first."""
    if lengths.pop("build", False):
        _compiled.clear()
    terms = [name for name in data.columns if name.startswith("x")]
    if not _compiled:
        formula = formula.replace(".", " + ".join(terms)).replace("cbind(y, m - y)", "p(y, m)")
        whole = [name for name in data.columns if (data[name] % 1 == 0).all() and name not in terms]
        model = bambi.Model(formula, data.astype(dict.fromkeys(whole, int)), **options)
        model.build()
        _compiled.append(nutpie.compile_pymc_model(model.backend.model))
    trace = nutpie.sample(_compiled[0], **lengths, cores=2, seed=seed + 1, progress_bar=False)
    first = ["Intercept", *terms]
    fitted = {"mu", "p"}  # one value a row, and no parameter
    rest = [name for name in trace.posterior if name not in {*first, *fitted} and name[-2:] != "__"]
    draws = np.dstack([trace.posterior[name] for name in first + rest if "_offset" not in name])
    # bambi samples the intercept with the predictors centred.
    draws[..., 0] -= draws[..., 1 : len(first)] @ data[terms].mean().to_numpy()
    return draws


def logit(data, seed, **lengths):
    priors = dict.fromkeys(["Intercept", *data.columns[1:]], bambi.Prior("Normal", mu=0, sigma=2.5))
    return _sample(data, seed, "y ~ .", lengths, family="bernoulli", priors=priors)


def any_family(data, seed, formula, family, link, **lengths):
    return _sample(data, seed, formula, lengths, family=_FAMILIES.get(family, family), link=link)


def groups(data, seed, formula, family, **lengths):
    family = family if "cbind" in formula else _FAMILIES.get(family, family)
    return _sample(data, seed, formula, lengths, family=family)


if __name__ == "__main__":
    serve(logit=logit, any_family=any_family, groups=groups)
