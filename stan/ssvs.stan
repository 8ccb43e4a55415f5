// Stochastic search variable selection (George and McCulloch 1993), the indicators summed out.
//
// A term's coordinates are normal with SD `slab` if it is in, and `spike` if it is out. Stan alone
// samples this well only if the spike is not much narrower than the coefficients' posterior.
functions {
  #include likelihood.stanfunctions
  #include priors.stanfunctions
  #include whitening.stanfunctions

  // Each term's log density, from the number of its coordinates and the sum of their squares.
  vector term_density(vector squares, data vector widths, data real sd) {
    return -widths * log(sd * sqrt(2 * pi())) - squares / (2 * square(sd));
  }
}
data {
  #include shared_data.stanpart

  // The terms, and the coordinates in which their priors are independent.
  int<lower=1> T;
  int<lower=1> Q;
  matrix[P, Q] to_slopes;
  matrix<lower=0, upper=1>[T, Q] membership;
  real<lower=0> spike;
  real<lower=spike> slab;

  // Each term's prior probability of being in. Zero asks for the shared one, which is Beta(a, b).
  vector<lower=0, upper=1>[T] chance;
  int<lower=0, upper=1> has_shared;
  real<lower=0> a;
  real<lower=0> b;

  // The whitening of the intercept, the coordinates and the shared probability's logit.
  vector[has_intercept + Q + has_shared] location;
  matrix[has_intercept + Q + has_shared, has_intercept + Q + has_shared] root; // triangular
}
transformed data {
  int D = has_intercept + Q + has_shared;
  vector[T] widths = membership * rep_vector(1, Q);
}
parameters {
  vector[D + A] z;
}
transformed parameters {
  vector[A] aux = auxiliaries_jacobian(tail(z, A), aux_mode, aux_root, aux_lower);
  vector[D] u = linear_jacobian(head(z, D), location, root);
  vector[Q] coordinates = segment(u, has_intercept + 1, Q);
  // The intercept with the predictors centred, then the slopes.
  vector[has_intercept + P] theta = append_row(head(u, has_intercept), to_slopes * coordinates);

  // Each term's joint log density with its being in, and with its being out.
  vector[T] squares = membership * square(coordinates);
  vector[T] log_in = term_density(squares, widths, slab);
  vector[T] log_out = term_density(squares, widths, spike);
  for (t in 1 : T) {
    log_in[t] += chance[t] > 0 ? log(chance[t]) : log_inv_logit(u[D]);
    log_out[t] += chance[t] > 0 ? log1m(chance[t]) : log1m_inv_logit(u[D]);
  }
}
model {
  // The mixture of spike and slab.
  for (t in 1 : T) {
    target += chance[t] == 1 ? log_in[t] : log_sum_exp(log_in[t], log_out[t]);
  }
  if (has_shared) {
    // The beta density, times the Jacobian of the logit.
    target += a * log_inv_logit(u[D]) + b * log1m_inv_logit(u[D]) - lbeta(a, b);
  }
  // The priors of the intercept and the auxiliary parameters.
  target += coefficient_prior(head(theta, has_intercept), intercept_kind, intercept_settings);
  target += auxiliary_prior(aux, aux_kind, aux_settings, aux_lower);
  // The likelihood.
  target += regression_kernel(family, theta, aux, X, offsets, y, y_int, weights, summaries);
  target += log_constant;
}
generated quantities {
  vector[T] inclusion = inv_logit(log_in - log_out); // its mean is the inclusion probability
  vector[P] beta = tail(theta, P);
  vector[has_intercept] alpha = uncentred(theta, beta, centre);
  vector[has_sigma] sigma = head(aux, has_sigma);
}
