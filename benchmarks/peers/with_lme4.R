source("peers/worker.R")
library(lme4)

group_means <- function(data, seed, formula) fixef(lmer(as.formula(formula), data))

serve(group_means = group_means)
