// Regression under fixed priors.
//
// The sampler moves in z, in which the posterior is close to a standard normal. The change of
// variables is exact and its Jacobian is counted, so the target integrates to the evidence.
functions {
  #include likelihood.stanfunctions
  #include priors.stanfunctions
}
data {
  // The observations, reduced.
  int<lower=1> family; // 1 gaussian, 2 binomial
  int<lower=0, upper=1> has_intercept;
  int<lower=0, upper=1> has_sigma;
  int<lower=0> M; // rows; none when only the prior is sampled
  int<lower=0> P; // slopes
  matrix[M, has_intercept + P] X; // the intercept's column, then the centred predictors
  vector[M] y;
  int<lower=0, upper=M> M_int;
  array[M_int] int y_int; // y again as integers, or empty
  vector[M] weights;
  vector[M] offsets;
  real removed_rows;
  real<lower=0> removed_rss;
  real log_constant;
  vector[P] centre;

  // The priors; priors.stanfunctions gives the kinds and their settings.
  int<lower=0, upper=4> intercept_kind;
  matrix[has_intercept, 4] intercept_settings;
  int<lower=0, upper=5> sigma_kind;
  vector[4] sigma_settings;
  int<lower=0, upper=5> slope_kind; // 5 is multivariate normal
  matrix[P, 4] slope_settings;
  matrix[slope_kind == 5 ? P : 0, slope_kind == 5 ? P : 0] slope_cholesky;

  // The whitening. It has fewer directions than coefficients only when the data is wide.
  int<lower=0, upper=has_intercept + P> R;
  vector[has_intercept + P] mode;
  matrix[has_intercept + P, R] basis;
  vector<lower=0>[has_intercept + P] unit;
  vector<lower=0>[R] shrink;
  vector<lower=0, upper=1>[R] data_share;
  vector[R] pull;
  real<lower=0> sigma_mode;
  real<lower=0> log_sigma_sd;
  real log_determinant_whitening;
}
transformed data {
  int K = has_intercept + P;
  // A product with the factor's inverse costs far less than multi_normal_cholesky_lpdf.
  int J = rows(slope_cholesky);
  matrix[J, J] slope_root = mdivide_left_tri_low(slope_cholesky, identity_matrix(J));
  real log_determinant_slopes = -sum(log(diagonal(slope_cholesky)));
}
parameters {
  vector[K + has_sigma] z;
}
transformed parameters {
  vector[has_sigma] sigma;
  vector[K] theta; // the intercept with the predictors centred, then the slopes
  real log_jacobian = log_determinant_whitening;
  if (has_sigma) {
    sigma[1] = sigma_mode * exp(log_sigma_sd * z[K + 1]);
    log_jacobian += log(log_sigma_sd * sigma[1]);
  }
  {
    vector[R] along;
    vector[R] moved;
    if (R == K) {
      along = head(z, K);
    } else {
      along = (head(z, K)' * basis)';
    }
    if (has_sigma) {
      // As sigma falls the data counts for more, and the coefficients' posterior narrows and
      // moves. Following it removes the funnel that small samples would otherwise have.
      real gain = square(sigma_mode / sigma[1]);
      vector[R] precision = (1 - data_share) + gain * data_share;
      moved = (gain - 1) * pull ./ precision + along ./ sqrt(precision);
      log_jacobian -= sum(log(precision)) / 2;
    } else {
      moved = along;
    }
    if (R == K) {
      theta = mode + basis * moved;
    } else {
      theta = mode + unit .* (head(z, K) + basis * (shrink .* moved - along));
    }
  }
}
model {
  target += log_jacobian;
  target += coefficient_prior(head(theta, has_intercept), intercept_kind, intercept_settings);
  if (slope_kind == 5) {
    target += std_normal_lpdf(slope_root * (tail(theta, P) - slope_settings[ : , 1]))
              + log_determinant_slopes;
  } else {
    target += coefficient_prior(tail(theta, P), slope_kind, slope_settings);
  }
  if (has_sigma) {
    target += sigma_prior(sigma[1], sigma_kind, sigma_settings);
  }
  target += log_constant
            + log_kernel(family, theta, sigma, X, y, y_int, weights, offsets, removed_rows,
                         removed_rss);
}
generated quantities {
  vector[P] beta = tail(theta, P);
  vector[has_intercept] alpha; // the intercept with the predictors at zero
  if (has_intercept) {
    alpha[1] = theta[1] - sum(centre .* beta);
  }
}
