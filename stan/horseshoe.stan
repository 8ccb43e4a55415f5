// The regularised horseshoe (Piironen and Vehtari 2017).
// Start with the model block: the rest serves it.
functions {
  #include likelihood.stanfunctions
  #include priors.stanfunctions
  #include whitening.stanfunctions
  #include shrinkage_whitening.stanfunctions
  #include horseshoe_whitening.stanfunctions
}
data {
  #include shared_data.stanpart
  #include shrinkage_data.stanpart

  // The priors of the global scale and the slab.
  real<lower=0> global_prior_scale; // times sigma, if there is one
  real<lower=0> slab_df;
  real<lower=0> slab_prior_scale;

  // The whitening of b, whose likelihood is near a normal.
  int<lower=0, upper=1> dense;
  matrix[P, dense ? P : 1] information;
  vector[P] score;
  vector<lower=0, upper=1>[P] pinned; // how far the data fixes tau times the local scale
}
transformed data {
  int K = has_intercept + P;
}
parameters {
  vector[(1 + tilted) * (K + S + A)] z;
}
transformed parameters {
  vector[A] aux = auxiliaries_jacobian(tail(head(z, K + S + A), A), aux_mode, aux_root, aux_lower);
  real noise = has_sigma ? aux[1] : 1;
  vector[P] local_scale;
  real tau; // the global scale
  real slab;
  {
    vector[S] logs = log_scales_jacobian(segment(z, K + 1, S), scale_settings);
    real log_tau = logs[P + 1] + log(global_prior_scale * noise);
    local_scale = positive_jacobian(head(logs, P) - pinned * log_tau);
    tau = positive_jacobian([log_tau]')[1];
    slab = positive_jacobian(tail(logs, 1))[1];
  }
  vector[P] b = slopes_jacobian(segment(z, has_intercept + 1, P),
                                slope_precision(local_scale, tau, slab), noise, information, score);
  // The intercept with the predictors centred, then the slopes.
  vector[K] theta = with_intercept_jacobian(head(z, has_intercept), unit .* b,
                                            dot_product(intercept_tilt, b), noise, intercept_guide);
}
model {
  // The horseshoe, which priors.stanfunctions spells out.
  target += horseshoe_prior(b, local_scale, tau, slab, noise, global_prior_scale, slab_df,
                            slab_prior_scale);
  // The priors of the intercept and the auxiliary parameters.
  target += coefficient_prior(head(theta, has_intercept), intercept_kind, intercept_settings);
  target += auxiliary_prior(aux, aux_kind, aux_settings, aux_lower);
  // The likelihood.
  target += regression_kernel(family, theta, aux, X, offsets, y, y_int, weights, summaries);
  target += log_constant;
  if (tilted) {
    target += tilt(z, theta, append_row([tau, slab]', local_scale), aux);
  }
}
generated quantities {
  vector[P] beta = unsheared(tail(theta, P), shear_lower, shear_upper, shear_shares);
  vector[has_intercept] alpha = uncentred(theta, beta, centre);
  vector[has_sigma] sigma = head(aux, has_sigma);
}
