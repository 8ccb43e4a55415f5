// Regression under fixed priors. Start with the model block: the rest serves it.
functions {
  #include likelihood.stanfunctions
  #include priors.stanfunctions
  #include whitening.stanfunctions
  #include glm_whitening.stanfunctions
}
data {
  #include shared_data.stanpart

  // The slopes' prior.
  int<lower=0, upper=5> slope_kind; // 5 is multivariate normal
  matrix[P, 4] slope_settings;
  matrix[slope_kind == 5 ? P : 0, slope_kind == 5 ? P : 0] slope_correlation; // a Cholesky factor

  // The whitening. It has fewer directions than coefficients only when the data is wide.
  int<lower=0, upper=has_intercept + P> R;
  vector[has_intercept + P] mode;
  matrix[has_intercept + P, R] basis;
  real log_determinant_whitening;
  vector<lower=0>[has_intercept + P] unit;
  vector<lower=0>[R] shrink;
  vector<lower=0, upper=1>[R] data_share;
  vector[R] pull;
}
transformed data {
  int K = has_intercept + P;
  int J = rows(slope_correlation);
  matrix[J, J] slope_root = precision_root(slope_settings, slope_correlation);
}
parameters {
  vector[K + A] z;
}
transformed parameters {
  vector[A] aux = auxiliaries_jacobian(tail(z, A), aux_mode, aux_root, aux_lower);
  vector[has_sigma] sigma = head(aux, has_sigma);
  // The intercept with the predictors centred, then the slopes.
  vector[K] theta = coefficients_jacobian(head(z, K), sigma, aux_mode, mode, basis,
                                          log_determinant_whitening, unit, shrink, data_share, pull);
}
model {
  // The priors of the slopes, the intercept and the auxiliary parameters.
  target += slope_prior(tail(theta, P), slope_kind, slope_settings, slope_root);
  target += coefficient_prior(head(theta, has_intercept), intercept_kind, intercept_settings);
  target += auxiliary_prior(aux, aux_kind, aux_settings, aux_lower);
  // The likelihood.
  target += regression_kernel(family, theta, aux, X, offsets, y, y_int, weights, summaries);
  target += log_constant;
}
generated quantities {
  vector[P] beta = tail(theta, P);
  vector[has_intercept] alpha = uncentred(theta, beta, centre);
}
