// Regression with group terms, under fixed priors on the slopes, the Lasso or the horseshoe.
// Start with the model block: the rest serves it.
//
// The sampler takes the scales first. Given them the model is near a weighted least-squares one, so
// the coefficients follow, and then each level's effects. That is non-centred for a small group
// and centred for a large one. In a Gaussian model it is exact, and the last factor's effects are
// integrated out: `effects` then has their mean, and `last_effects` has a draw of them.
functions {
  #include likelihood.stanfunctions
  #include priors.stanfunctions
  #include groups.stanfunctions
  #include whitening.stanfunctions
  #include shrinkage_whitening.stanfunctions
  #include groups_whitening.stanfunctions
}
data {
  #include shared_data.stanpart

  // The slopes' prior: as in glm.stan, or else 1, the Lasso's, or 2, the horseshoe's.
  int<lower=0, upper=2> shrinkage;
  vector[3] shrinkage_settings;
  int<lower=0, upper=5> slope_kind;
  matrix[P, 4] slope_settings;
  matrix[slope_kind == 5 ? P : 0, slope_kind == 5 ? P : 0] slope_correlation;

  // The grouping factors, smallest first. Each has `widths` of the T columns of Z.
  int<lower=1> F;
  array[F] int<lower=1> levels;
  array[F] int<lower=1> widths;
  int<lower=1> T;
  int<lower=1> Q; // effects
  // With two large factors a Gaussian model's rows leave the last one out, which makes them far
  // fewer. Its part of the likelihood then comes from its normal equations below.
  int<lower=1, upper=T> T_rows;
  array[T_rows] vector[M] Z; // a slope's column is centred if it is correlated with an intercept
  array[T_rows, M] int<lower=1, upper=Q> slots; // the effect that each value of Z multiplies

  // The priors of each column's SD, and of the C correlations.
  array[T] int<lower=0, upper=7> sd_kind;
  matrix[T, 4] sd_settings;
  array[T] int<lower=1, upper=T> set_start; // the first column that each is correlated with
  int<lower=0> C;
  vector<lower=0>[C] correlation_shapes;

  // The whitening of the S scales.
  int<lower=1> S;
  matrix[S, 4] scale_settings;
  real<lower=0> pilot_sigma;

  // That of the D joint parameters: the effects of the first F_joint factors, then the coefficients
  // as mode + basis * delta. Normal equations have their right side as the last column.
  int<lower=0, upper=F - 1> F_joint;
  int<lower=1> D;
  vector[has_intercept + P] mode;
  vector[P] b_mode; // the slopes there, in the units of a shrinkage prior
  matrix[has_intercept + P, has_intercept + P] basis;
  real log_determinant_basis;
  matrix[D, D + 1] information;
  matrix[D, D + 1] prior_information;
  int<lower=0, upper=1> follows; // whether the last factor is yet to be taken out of `information`
  int<lower=0, upper=1> dense; // or else only the diagonal counts

  // That of the other effects, level by level.
  matrix[Q + has_intercept + P - D, D + 1] coupling;
  array[T] vector[Q] grams; // row a of each level's Z' W Z, in the places of that level's effects
  int<lower=0> N_cross; // the sparse part of Z' W Z between the last factor and other large ones
  vector[N_cross] cross_values;
  array[N_cross] int<lower=1, upper=Q> cross_columns;
  array[levels[F] * widths[F] + 1] int cross_ends;
  int<lower=0, upper=1> integrated;
}
transformed data {
  int K = has_intercept + P;
  int Q_joint = D - K;
  int Q_last = levels[F] * widths[F];
  int Q_sampled = Q - integrated * Q_last;
  array[F] int columns_before = rep_array(0, F);
  array[F] int effects_before = rep_array(0, F);
  for (f in 2 : F) {
    columns_before[f] = columns_before[f - 1] + widths[f - 1];
    effects_before[f] = effects_before[f - 1] + levels[f - 1] * widths[f - 1];
  }
  matrix[levels[F], widths[F] * widths[F]] last_gram
      = level_grams(grams, columns_before[F], effects_before[F], levels[F], widths[F]);
  matrix[rows(slope_correlation), rows(slope_correlation)] slope_root
      = precision_root(slope_settings, slope_correlation);
}
parameters {
  vector[S + K + Q_sampled] z;
}
transformed parameters {
  vector[S] free = log_scales_jacobian(head(z, S), scale_settings);
  vector[A + T] positive = positive_jacobian(head(free, A + T));
  vector[A] aux = aux_lower + head(positive, A);
  vector[T] group_sd = tail(positive, T);
  vector[C] partial = tail(head(free, A + T + C), C); // the partial correlations' atanh
  matrix[T, T] effects_root = covariance_root(group_sd, partial, set_start);
  // The Lasso's lambda; or the horseshoe's tau, slab and local scales.
  vector[S - A - T - C] own_scales = positive_jacobian(tail(free, S - A - T - C));
  real noise = has_sigma ? aux[1] : 1;
  real gain = square(pilot_sigma / noise);
  vector[K] theta; // the intercept with the predictors centred, then the slopes
  vector[shrinkage > 0 ? P : 0] b;
  vector[Q] effects;
  real left_out_of_rows = 0;
  {
    matrix[widths[F], widths[F]] last_L = own_block(effects_root, columns_before[F], widths[F]);
    matrix[levels[F], widths[F] * widths[F]] last_W = level_roots(last_gram, last_L, gain);

    matrix[D, D + 1] equations = gain * information + prior_information;
    if (follows) {
      equations -= square(gain) * explained_equations(last_W, coupling, widths[F], dense);
    }
    for (f in 1 : F_joint) {
      int first = effects_before[f] + 1;
      int last = effects_before[f + 1];
      equations[first : last, first : last]
          += effects_precision(own_block(effects_root, columns_before[f], widths[f]), levels[f]);
    }
    if (shrinkage > 0) {
      vector[P] ridge = shrinkage == 1 ? rep_vector(own_scales[1] / square(noise), P)
                        : slope_precision(tail(own_scales, P), own_scales[1], own_scales[2]);
      equations[D - P + 1 : D, D - P + 1 : D + 1]
          += append_col(diag_matrix(ridge), -ridge .* b_mode);
    }
    vector[D] delta = normal_jacobian(segment(z, S + 1, D), equations, dense);
    theta = mode + rotated_jacobian(tail(delta, K), basis, log_determinant_basis);
    if (shrinkage > 0) {
      b = b_mode + tail(delta, P);
    }

    effects = append_row(head(delta, Q_joint), rep_vector(0, Q - Q_joint));
    vector[Q - Q_joint] pull = coupling * (gain * append_row(-delta, 1));
    for (f in F_joint + 1 : F - 1) {
      int first = effects_before[f] + 1;
      int N = levels[f] * widths[f];
      matrix[widths[f], widths[f]] L = own_block(effects_root, columns_before[f], widths[f]);
      matrix[levels[f], widths[f] * widths[f]] gram
          = level_grams(grams, columns_before[f], effects_before[f], levels[f], widths[f]);
      matrix[levels[f], widths[f] * widths[f]] W = level_roots(gram, L, gain);
      effects[first : first + N - 1] = level_effects_jacobian(
          segment(z, S + K + first, N), segment(pull, first - Q_joint, N), W, widths[f]);
    }
    vector[Q_last] last_pull = tail(pull, Q_last);
    if (N_cross > 0) {
      last_pull -= gain * sparse_times(cross_values, cross_columns, cross_ends, effects);
    }
    effects[Q - Q_last + 1 : Q] = level_effects_jacobian(
        integrated ? rep_vector(0, Q_last) : tail(z, Q_last), last_pull, last_W, widths[F]);
    if (T_rows < T) {
      left_out_of_rows
          = added_log_likelihood(tail(effects, Q_last), last_pull, last_gram, gain, widths[F]);
    }
  }
}
model {
  // The group effects, and their SDs and correlations.
  for (f in 1 : F) {
    target += effects_prior(segment(effects, effects_before[f] + 1, levels[f] * widths[f]),
                            own_block(effects_root, columns_before[f], widths[f]), levels[f]);
  }
  // A normal's integral is its height at its mean, times this and the Jacobian.
  target += integrated * Q_last * log(2 * pi()) / 2;
  target += auxiliary_prior(group_sd, sd_kind, sd_settings, rep_vector(0, T));
  target += partial_correlation_prior(partial, correlation_shapes);
  // The priors of the slopes, the intercept and the auxiliary parameters.
  if (shrinkage == 1) {
    target += lasso_prior(b, own_scales[1], noise, shrinkage_settings[1], shrinkage_settings[2]);
  } else if (shrinkage == 2) {
    target += horseshoe_prior(b, tail(own_scales, P), own_scales[1], own_scales[2], noise,
                              shrinkage_settings[1], shrinkage_settings[2], shrinkage_settings[3]);
  } else {
    target += slope_prior(tail(theta, P), slope_kind, slope_settings, slope_root);
  }
  target += coefficient_prior(head(theta, has_intercept), intercept_kind, intercept_settings);
  target += auxiliary_prior(aux, aux_kind, aux_settings, aux_lower);
  // The likelihood.
  if (M > 0) {
    target += regression_kernel(family, theta, aux, X, offsets + group_terms(effects, Z, slots),
                                y, y_int, weights, summaries);
  }
  target += left_out_of_rows + log_constant;
}
generated quantities {
  vector[P] beta = tail(theta, P);
  vector[has_intercept] alpha = uncentred(theta, beta, centre);
  vector[has_sigma] sigma = head(aux, has_sigma);
  vector[integrated * Q_last] last_effects;
  if (integrated) {
    matrix[widths[F], widths[F]] L = own_block(effects_root, columns_before[F], widths[F]);
    matrix[levels[F], widths[F] * widths[F]] W = level_roots(last_gram, L, gain);
    vector[Q_last] standard = to_vector(normal_rng(rep_vector(0, Q_last), 1));
    last_effects = tail(effects, Q_last) + level_coloured(W, standard, widths[F]);
  }
}
