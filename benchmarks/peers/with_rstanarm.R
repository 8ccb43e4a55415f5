source("peers/worker.R")
library(rstanarm)
options(mc.cores = 2)

by_chain <- function(fit) aperm(as.array(fit), c(2, 1, 3))

logit <- function(data, seed, chains, iter) {
  by_chain(stan_glm(y ~ ., binomial(), data, QR = TRUE, chains = chains, iter = iter,
                    seed = seed, refresh = 0))
}

any_family <- function(data, seed, formula, family, link, iter) {
  family <- get(sub("negative_binomial", "neg_binomial_2", family))(link = link)
  # From random starts, a probit of many rows cannot be initialised.
  by_chain(stan_glm(as.formula(formula), family, data, QR = TRUE, chains = 2, iter = iter,
                    init = 0, seed = seed, refresh = 0))
}

horseshoe <- function(data, seed, chains, warmup, draws) {
  slopes <- ncol(data) - 1
  expected <- min(5, slopes / 2)
  error <- 1 / sqrt(nrow(data) * mean(data$y) * (1 - mean(data$y)))
  prior <- hs(global_scale = expected / (slopes - expected) * error)
  by_chain(stan_glm(y ~ ., binomial(), data, prior = prior, chains = chains, warmup = warmup,
                    iter = warmup + draws, seed = seed, refresh = 0))
}

groups <- function(data, seed, formula, family, iter) {
  by_chain(stan_glmer(as.formula(formula), data, family, chains = 2, iter = iter, seed = seed,
                      refresh = 0))
}

fit_as_taught <- function(formula, data, seed, iter, ...) {
  stan_glm(formula, gaussian(), data, prior = normal(0, 1000), prior_intercept = normal(0, 1000),
           prior_aux = exponential(1), chains = 2, iter = iter, warmup = iter / 5, seed = seed,
           refresh = 0, ...)
}

lesson_fit <- function(data, seed, iter) by_chain(fit_as_taught(y ~ x1 + x2, data, seed, iter))

dic <- function(fit) {
  means <- colMeans(as.matrix(fit))
  last <- length(means)
  at_mean <- -2 * sum(dnorm(fit$y, model.matrix(fit) %*% means[-last], means[last], log = TRUE))
  2 * mean(-2 * rowSums(log_lik(fit))) - at_mean
}

lesson <- function(data, seed, iter) {
  fits <- lapply(c(y ~ x1, y ~ x2, y ~ x1 + x2), function(formula) {
    # bridgesampling reads the unconstrained draws from the file that the fit's call names.
    path <- tempfile(fileext = ".csv")
    fit <- fit_as_taught(formula, data, seed, iter, diagnostic_file = path)
    fit$call$diagnostic_file <- path
    capture.output(print(summary(fit)), posterior_interval(fit, prob = 0.95))
    fit
  })
  loos <- lapply(fits, loo)
  capture.output(print(loo::loo_compare(loos)))
  cbind(
    sapply(loos, function(one) one$estimates["elpd_loo", "Estimate"]),
    sapply(fits, dic) / 2,
    sapply(fits, function(fit) bridgesampling::bridge_sampler(fit, cores = 2, silent = TRUE)$logml)
  )
}

invisible(loadNamespace("bridgesampling"))
serve(logit = logit, any_family = any_family, horseshoe = horseshoe,
      groups = groups, lesson_fit = lesson_fit, lesson = lesson)
