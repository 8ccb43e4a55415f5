// The regularised horseshoe (Piironen and Vehtari 2017).
//
// The sampler moves in z. The slopes follow their scales as they would under a normal likelihood:
// a slope that the prior holds is non-centred, and one that the data holds is centred. The change
// of variables is exact and its Jacobian is counted, so the target integrates to the evidence.
functions {
  #include likelihood.stanfunctions
  #include priors.stanfunctions
  #include shrinkage.stanfunctions

  // However large its local scale, a slope is no freer than the slab.
  vector prior_precision(vector local_scale, real tau, real slab) {
    return inv_square(tau * local_scale) + inv_square(slab);
  }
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
  real<lower=0> global_prior_scale; // times sigma, if there is one
  real<lower=0> slab_df;
  real<lower=0> slab_prior_scale;

  // The change of variables. The likelihood of b is near a normal, whose precision matrix at a
  // noise of 1 is given whole, or else as its diagonal in one column.
  int<lower=0, upper=1> dense;
  matrix[P, dense ? P : 1] information;
  vector[P] score;
  vector<lower=0, upper=1>[P] pinned; // how far the data fixes tau times the local scale
  vector[4] intercept_guide;
  vector[P] intercept_tilt;
  matrix[P + 2 + has_sigma, 3] scale_settings;
}
transformed data {
  int K = has_intercept + P;
  int S = P + 2 + has_sigma;
}
parameters {
  vector[K + S] z;
}
transformed parameters {
  vector[P] local_scale;
  real tau; // the global scale
  real slab;
  vector[has_sigma] sigma;
  vector[K] theta; // the intercept with the predictors centred, then the slopes
  real log_jacobian = bent_log_jacobian(tail(z, S), scale_settings) + sum(log(unit));
  {
    vector[S] u = bent(tail(z, S), scale_settings);
    real noise = has_sigma ? exp(u[S]) : 1;
    real log_tau = u[P + 1] + log(global_prior_scale * noise);
    vector[P] log_local = head(u, P) - pinned * log_tau;
    local_scale = exp(log_local);
    tau = exp(log_tau);
    slab = exp(u[P + 2]);
    log_jacobian += sum(log_local) + log_tau + u[P + 2];
    if (has_sigma) {
      sigma[1] = noise;
      log_jacobian += u[S];
    }

    vector[P] from_prior = square(noise) * prior_precision(local_scale, tau, slab);
    vector[P] free = noise * segment(z, has_intercept + 1, P);
    vector[P] b;
    if (dense) {
      matrix[P, P] L = cholesky_decompose(add_diag(information, from_prior));
      b = mdivide_right_tri_low((mdivide_left_tri_low(L, score) + free)', L)';
      log_jacobian += P * log(noise) - sum(log(diagonal(L)));
    } else {
      vector[P] root = sqrt(information[ : , 1] + from_prior);
      b = (score ./ root + free) ./ root;
      log_jacobian += P * log(noise) - sum(log(root));
    }

    theta[has_intercept + 1 : K] = unit .* b;
    if (has_intercept) {
      theta[1] = intercept_mean(dot_product(intercept_tilt, b), noise, intercept_guide)
                 + intercept_sd(noise, intercept_guide) * z[1];
      log_jacobian += log(intercept_sd(noise, intercept_guide));
    }
  }
}
model {
  target += log_jacobian;
  // A half-Cauchy density is twice the Cauchy's.
  target += cauchy_lpdf(local_scale | 0, 1) + P * log(2);
  target += cauchy_lpdf(tau | 0, global_prior_scale * (has_sigma ? sigma[1] : 1)) + log(2);
  // Inverse gamma on the slab's square, whose derivative is twice the slab.
  target += inv_gamma_lpdf(square(slab) | slab_df / 2, slab_df * square(slab_prior_scale) / 2)
            + log(2 * slab);
  target += normal_lpdf(tail(theta, P) | 0,
                        unit .* inv_sqrt(prior_precision(local_scale, tau, slab)));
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
