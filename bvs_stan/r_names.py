"""Names that users of rstanarm and loo will try, and what does the same here.

The nearest spelling would often be another model: that of `prior_PD` is `prior`. An entry is only
read when its name has been refused, so one that the package comes to accept can simply be deleted.
"""

OPTIONS = {
    "prior_PD": "Use prior_only=True.",
    "refresh": "Use progress=False to hide the progress bar.",
    "QR": "Leave it out: the samplers already allow for correlated columns.",
    "diagnostic_file": "Leave it out: bridge_sampler needs no file.",
    "mean_PPD": "Leave it out: mean_PPD is always printed.",
    "na_action": "Use missing='drop' or missing='indicator'.",
    "contrasts": "Choose a reference level in the formula, as in C(g, ref='b').",
    "control": "Give adapt_delta and max_treedepth as options of their own.",
    "newdata": "Use new=.",
    "type": "A prediction is always on the scale of the response.",
    "K": "Use k=.",
    "k_threshold": "Use refit=True.",
}
METHODS = {
    "coef": "Use fit.draws().median().",
    "se": "Use the column sd of fit.summary().",
    "sigma": "Use fit.draws()['sigma'].",
    "as_matrix": "Use fit.draws().",
    "as_data_frame": "Use fit.draws().",
    "confint": "Use fit.posterior_interval(0.95).",
    "predictive_interval": "Use fit.predict(new, interval=0.9, predictive=True).",
    "pp_check": "Use fit.plot('ppc').",
    "posterior_vs_prior": "Use fit.plot('prior_posterior').",
    "loo": "Use bvs_stan.loo(fit).",
    "waic": "Use bvs_stan.loo(fit), which estimates the same and checks itself.",
    "kfold": "Use bvs_stan.kfold(fit).",
    "bridge_sampler": "Use bvs_stan.bridge_sampler(fit).",
}
FUNCTIONS = {
    "hs": "Use horseshoe().",
    "stan_lm": "Use stan_glm.",
    "glm": "Use mle, or stan_glm for a Bayesian fit.",
    "lm": "Use mle, or stan_glm for a Bayesian fit.",
    "binomial": "Use family='binomial'.",
    "gaussian": "Use family='gaussian'.",
    "loo_compare": "Use compare(a, b), of the fits themselves.",
    "loo_model_weights": "Use the column weight of compare(a, b).table.",
    "post_prob": "Use the column post_prob of compare(a, b).table.",
    "bf": "Use bayes_factor(a, b).",
    **{
        name: f"It is a method of a fit: use fit.{name}()."
        for name in ("posterior_interval", "posterior_predict", "posterior_epred", "prior_summary")
    },
}
