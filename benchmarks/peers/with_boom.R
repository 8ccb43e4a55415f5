source("peers/worker.R")
library(BoomSpikeSlab)
source("peers/boom_seeds.R")

# Each sampler accepts only its own class of prior, so the mean and precision are replaced.
with_sampler <- function(sampler, prior_of) function(data, seed, inclusion, iter, burn_in) {
  p <- ncol(data) - 1
  prior <- prior_of(model.matrix(y ~ ., data), data$y,
                    prior.inclusion.probabilities = c(1, rep(inclusion, p)))
  prior$mu <- rep(0, p + 1)
  prior$siginv <- diag(c(1 / 2.5^2, rep(1, p)))
  on_two_cores(1:2, function(chain) {
    fit <- sampler(y ~ ., niter = iter, data = data, prior = prior, ping = 0, nthreads = 0,
                   seed = BOOM_SEEDS[2 * seed + chain])
    colMeans(fit$beta[-seq_len(burn_in * iter), -1] != 0)
  })
}

serve(select = with_sampler(logit.spike, LogitZellnerPrior),
      select_counts = with_sampler(poisson.spike, PoissonZellnerPrior))
