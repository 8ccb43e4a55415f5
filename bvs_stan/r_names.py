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
    "type": "predict is on the scale of the response; for the link's, use posterior_linpred.",
    "transform": "For the scale of the response, use posterior_epred.",
    "draws": "Every draw is used: for fewer, thin the fit first, as in fit.thin(10).",
    "prior_smooth": "There are no penalised splines: use bs(x, df) or ns(x, df) in the formula.",
    "K": "Use k=.",
    "k_threshold": "Use refit=True.",
}
METHODS = {
    "coefficients": "Use fit.coef().",
    "ses": "Use fit.se().",
    "vcov": "Use fit.draws().cov().",
    "nobs": "Use len(fit.fitted()).",
    "resid": "Use fit.residuals().",
    "fitted_values": "Use fit.fitted().",
    "linear_predictors": "Use fit.posterior_linpred().median().",
    "predictive_error": "Subtract fit.posterior_predict() from the response.",
    "loo_predict": "Use fit.performance().predictions.",
    "get_x": "Use fit.model_matrix().",
    "as_array": "Use fit.to_arviz().",
    "launch_shinystan": "Use bvs_stan.report(fit, 'fit.html').",
    "bayes_r2": "Use fit.bayes_R2().",
    "loo_r2": "Use fit.loo_R2().",
    "as_matrix": "Use fit.draws().",
    "as_data_frame": "Use fit.draws().",
    "confint": "Use fit.posterior_interval(0.95).",
    "predictive_interval": "Use fit.predict(new, interval=0.9, predictive=True).",
    "pp_check": "Use fit.plot('ppc'), fit.plot('rootogram') or fit.predictive_check('sd').",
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
    "poisson": "Use family='poisson'.",
    "neg_binomial_2": "Use family='negative_binomial'.",
    "stan_glm_nb": "Use stan_glm with family='negative_binomial'.",
    "glm_nb": "Use mle with family='negative_binomial'.",
    "stan_aov": "Use stan_glm, with factors in the formula.",
    "invlogit": "Use scipy.special.expit, or fit.posterior_epred() for a fit's probabilities.",
    "logit": "Use scipy.special.logit.",
    "pp_check": "Use fit.plot('ppc'), fit.plot('rootogram') or fit.predictive_check('sd').",
    "ppc_stat": "Use fit.predictive_check('sd').plot().",
    "ppc_rootogram": "Use fit.plot('rootogram').",
    "ppc_dens_overlay": "Use fit.plot('ppc').",
    "predictive_interval": "Use fit.predict(new, interval=0.9, predictive=True).",
    "waic": "Use loo(fit), which estimates the same and checks itself.",
    "loo_compare": "Use compare(a, b), of the fits themselves.",
    "loo_model_weights": "Use the column weight of compare(a, b).table.",
    "post_prob": "Use the column post_prob of compare(a, b).table.",
    "bf": "Use bayes_factor(a, b).",
    **{
        name: f"It is a method of a fit: use fit.{name}()."
        for name in (
            *("coef", "se", "sigma", "update", "bayes_R2", "loo_R2", "log_lik", "prior_summary"),
            *("posterior_interval", "posterior_predict", "posterior_epred", "posterior_linpred"),
        )
    },
}
