// Stochastic search variable selection (George and McCulloch 1993), the indicators summed out.
//
// A term's coordinates are normal with SD `slab` if it is in, and `spike` if it is out. Stan alone
// samples this well only if the spike is not much narrower than the coefficients' posterior.
functions {
  #include likelihood.stanfunctions
  #include priors.stanfunctions
}
data {
  // The observations, reduced, and the fixed priors: as in glm.stan.
  int<lower=1> family;
  int<lower=0, upper=1> has_intercept;
  int<lower=0, upper=1> has_sigma;
  int<lower=0> M;
  int<lower=0> P;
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

  // The whitening of the intercept, the coordinates, log sigma and the shared probability's logit.
  vector[has_intercept + Q + has_sigma + has_shared] location;
  matrix[has_intercept + Q + has_sigma + has_shared, has_intercept + Q + has_sigma + has_shared] root;
}
transformed data {
  int D = has_intercept + Q + has_sigma + has_shared;
  vector[T] widths = membership * rep_vector(1, Q);
  real log_determinant = sum(log(diagonal(root))); // root is triangular
}
parameters {
  vector[D] z;
}
transformed parameters {
  vector[D] u = location + root * z;
  vector[Q] coordinates = segment(u, has_intercept + 1, Q);
  vector[has_intercept + P] theta; // the intercept with the predictors centred, then the slopes
  vector[has_sigma] sigma;
  vector[T] log_in; // each term's joint log density with its being in
  vector[T] log_out;
  theta[has_intercept + 1 : has_intercept + P] = to_slopes * coordinates;
  if (has_intercept) {
    theta[1] = u[1];
  }
  if (has_sigma) {
    sigma[1] = exp(u[has_intercept + Q + 1]);
  }
  {
    vector[T] squares = membership * square(coordinates);
    log_in = -widths * log(slab * sqrt(2 * pi())) - squares / (2 * square(slab));
    log_out = -widths * log(spike * sqrt(2 * pi())) - squares / (2 * square(spike));
  }
  for (t in 1 : T) {
    log_in[t] += chance[t] > 0 ? log(chance[t]) : log_inv_logit(u[D]);
    log_out[t] += chance[t] > 0 ? log1m(chance[t]) : log1m_inv_logit(u[D]);
  }
}
model {
  target += log_determinant;
  for (t in 1 : T) {
    target += chance[t] == 1 ? log_in[t] : log_sum_exp(log_in[t], log_out[t]);
  }
  if (has_shared) {
    // The beta density, times the Jacobian of the logit.
    target += a * log_inv_logit(u[D]) + b * log1m_inv_logit(u[D]) - lbeta(a, b);
  }
  target += coefficient_prior(head(theta, has_intercept), intercept_kind, intercept_settings);
  if (has_sigma) {
    target += sigma_prior(sigma[1], sigma_kind, sigma_settings) + log(sigma[1]);
  }
  target += log_constant
            + log_kernel(family, theta, sigma, X, y, y_int, weights, offsets, removed_rows,
                         removed_rss);
}
generated quantities {
  vector[T] inclusion = inv_logit(log_in - log_out); // its mean is the inclusion probability
  vector[P] beta = tail(theta, P);
  vector[has_intercept] alpha; // the intercept with the predictors at zero
  if (has_intercept) {
    alpha[1] = theta[1] - sum(centre .* beta);
  }
}
