// The Bayesian Lasso (Park and Casella 2008), with the slopes' variances integrated out.
// Start with the model block: the rest serves it.
functions {
  #include likelihood.stanfunctions
  #include priors.stanfunctions
  #include whitening.stanfunctions
  #include shrinkage_whitening.stanfunctions
  #include lasso_whitening.stanfunctions
}
data {
  #include shared_data.stanpart
  #include shrinkage_data.stanpart

  // The penalty's prior.
  real<lower=0> penalty_shape;
  real<lower=0> penalty_rate;

  // The whitening of b. Its likelihood is near a normal, which informs R directions.
  int<lower=0, upper=P> R;
  matrix[P, R] directions;
  vector<lower=0>[R] information;
  vector[R] response;
  real<lower=0> least_rss;
  real<lower=0> pilot_penalty; // the lambda at which the likelihood was expanded
  real<lower=0> saturating_penalty; // this and the next are zero unless the classes are separated
  real<lower=0> growing_penalty;
  real<lower=0, upper=1> most_slowing;
  real<lower=0> rounding_penalty; // below this lambda, the kink is rounded less and less
}
transformed data {
  int K = has_intercept + P;
}
parameters {
  vector[(1 + tilted) * (K + S + A)] z;
}
transformed parameters {
  real lambda = positive_jacobian(log_scales_jacobian(segment(z, K + 1, S), scale_settings))[1];
  vector[A] aux = auxiliaries_jacobian(tail(head(z, K + S + A), A),
                                       aux_centre(lambda, has_sigma, aux_mode, pilot_penalty,
                                                  information, response, least_rss),
                                       aux_root, aux_lower);
  real noise = has_sigma ? aux[1] : 1;
  real laplace_scale = noise / sqrt(2 * lambda);
  vector[P] b;
  vector[K] theta; // the intercept with the predictors centred, then the slopes
  {
    real fading = saturation(lambda, saturating_penalty, pilot_penalty);
    real growth = saturation(lambda, growing_penalty, pilot_penalty);
    vector[P] ridge = ridge_jacobian(segment(z, has_intercept + 1, P), lambda, noise, fading,
                                     growth, directions, information, response);
    b = slowed_jacobian(ridge, laplace_scale, most_slowing / sqrt(1 + rounding_penalty / lambda));
    theta = with_intercept_jacobian(head(z, has_intercept), unit .* b,
                                    dot_product(intercept_tilt, b), noise * sqrt(fading),
                                    intercept_guide);
  }
}
model {
  // The Lasso, which priors.stanfunctions spells out.
  target += lasso_prior(b, lambda, noise, penalty_shape, penalty_rate);
  // The priors of the intercept and the auxiliary parameters.
  target += coefficient_prior(head(theta, has_intercept), intercept_kind, intercept_settings);
  target += auxiliary_prior(aux, aux_kind, aux_settings, aux_lower);
  // The likelihood.
  target += regression_kernel(family, theta, aux, X, offsets, y, y_int, weights, summaries);
  target += log_constant;
  if (tilted) {
    target += tilt(z, theta, [lambda]', aux);
  }
}
generated quantities {
  vector[P] beta = unsheared(tail(theta, P), shear_lower, shear_upper, shear_shares);
  vector[has_intercept] alpha = uncentred(theta, beta, centre);
  vector[has_sigma] sigma = head(aux, has_sigma);
}
