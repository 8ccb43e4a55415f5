// The Bayesian Lasso (Park and Casella 2008), with the slopes' variances integrated out.
//
// The sampler moves in z. The slopes follow the penalty and sigma as they would under a normal
// prior of the same variance, so there is no funnel whether the data is weak or strong. The change
// of variables is exact and its Jacobian is counted, so the target integrates to the evidence.
functions {
  #include likelihood.stanfunctions
  #include priors.stanfunctions
  #include shrinkage.stanfunctions
}
data {
  // The observations, reduced, and the fixed priors: as in glm.stan.
  int<lower=1> family;
  int<lower=0, upper=1> has_intercept;
  int<lower=0, upper=1> has_sigma;
  int<lower=0> M;
  int<lower=1> P;
  matrix[M, has_intercept + P] X;
  vector[M] y;
  int<lower=0, upper=M> M_int;
  array[M_int] int y_int;
  vector[M] weights;
  vector[M] offsets;
  real removed_rows;
  real<lower=0> removed_rss;
  real log_constant;
  vector[P] centre;
  int<lower=0, upper=4> intercept_kind;
  matrix[has_intercept, 4] intercept_settings;
  int<lower=0, upper=5> sigma_kind;
  vector[4] sigma_settings;

  // The prior is on b = tail(theta, P) ./ unit. A column of X may have had shares of lower columns
  // added to it, as year:g has of year and g; beta is for the columns without them.
  vector<lower=0>[P] unit;
  int<lower=0> T;
  array[T] int<lower=1, upper=P> shear_lower;
  array[T] int<lower=1, upper=P> shear_upper;
  vector[T] shear_shares;
  real<lower=0> penalty_shape;
  real<lower=0> penalty_rate;

  // The change of variables. The likelihood of b is near a normal, which informs R directions.
  int<lower=0, upper=P> R;
  matrix[P, R] directions;
  vector<lower=0>[R] information;
  vector[R] response;
  real<lower=0> least_rss;
  real<lower=0> pilot_penalty; // the lambda at which the likelihood was expanded
  real<lower=0> saturating_penalty; // zero unless the classes are separated
  real<lower=0> rounding_penalty; // below this lambda, the kink is rounded less and less
  vector[4] intercept_guide;
  vector[P] intercept_tilt;
  matrix[1 + has_sigma, 3] scale_settings;
}
transformed data {
  int K = has_intercept + P;
  int S = 1 + has_sigma;
  vector[R] score = sqrt(information) .* response;
}
parameters {
  vector[K + S] z;
}
transformed parameters {
  real lambda;
  vector[has_sigma] sigma;
  vector[K] theta; // the intercept with the predictors centred, then the slopes
  real log_jacobian = bent_log_jacobian(tail(z, S), scale_settings) + sum(log(unit));
  {
    vector[S] u = bent(tail(z, S), scale_settings);
    lambda = exp(u[1]);
    log_jacobian += u[1];

    // Separated classes fix the slopes' direction and not their size: as lambda falls, the data
    // counts for less, and the slopes grow with their prior.
    real fading = (1 + saturating_penalty / lambda) / (1 + saturating_penalty / pilot_penalty);
    real growth = (1 + 2.4 * saturating_penalty / lambda)
                  / (1 + 2.4 * saturating_penalty / pilot_penalty);
    vector[R] precision = information / fading + lambda;
    vector[R] ridge = sqrt(growth) / fading * score ./ precision;

    real noise = 1;
    if (has_sigma) {
      // Sigma follows the part of the response that this penalty leaves unexplained.
      noise = exp(u[S]) * sqrt(least_rss + lambda * sum(square(response) ./ precision));
      sigma[1] = noise;
      log_jacobian += log(noise);
    }

    vector[P] free = segment(z, has_intercept + 1, P);
    vector[P] b;
    if (R == 0) {
      b = noise / sqrt(lambda) * free;
    } else if (R == P) {
      b = directions * (ridge + noise * free ./ sqrt(precision));
    } else {
      vector[R] narrowing = noise * (inv_sqrt(precision) - inv_sqrt(lambda));
      b = noise / sqrt(lambda) * free
          + directions * (ridge + narrowing .* (free' * directions)');
    }
    log_jacobian += P * log(noise) - ((P - R) * u[1] + sum(log(precision))) / 2;

    // Each crossing of the Laplace's kink at zero costs the sampler accuracy. Slowing b down
    // there gives the Jacobian an equal and opposite kink.
    real slowing = 0.3 / sqrt(1 + rounding_penalty / lambda);
    real reach = 2 * slowing / square(1 - slowing) * noise / sqrt(2 * lambda);
    vector[P] nearness = reach ./ (reach + abs(b));
    b = b .* (1 - slowing * nearness);
    log_jacobian += sum(log1m(slowing * square(nearness)));

    theta[has_intercept + 1 : K] = unit .* b;
    if (has_intercept) {
      real blur = noise * sqrt(fading);
      theta[1] = intercept_mean(dot_product(intercept_tilt, b), blur, intercept_guide)
                 + intercept_sd(blur, intercept_guide) * z[1];
      log_jacobian += log(intercept_sd(blur, intercept_guide));
    }
  }
}
model {
  target += log_jacobian;
  target += gamma_lpdf(lambda | penalty_shape, penalty_rate);
  target += double_exponential_lpdf(tail(theta, P) ./ unit | 0,
                                    (has_sigma ? sigma[1] : 1) / sqrt(2 * lambda))
            - sum(log(unit));
  target += coefficient_prior(head(theta, has_intercept), intercept_kind, intercept_settings);
  if (has_sigma) {
    target += sigma_prior(sigma[1], sigma_kind, sigma_settings);
  }
  target += log_constant
            + log_kernel(family, theta, sigma, X, y, y_int, weights, offsets, removed_rows,
                         removed_rss);
}
generated quantities {
  vector[P] beta = unsheared(tail(theta, P), shear_lower, shear_upper, shear_shares);
  vector[has_intercept] alpha; // the intercept with the predictors at zero
  if (has_intercept) {
    alpha[1] = theta[1] - sum(centre .* beta);
  }
}
