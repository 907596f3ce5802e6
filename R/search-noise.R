# How much a "varying" noise varies is itself learnt: its prior is scaled to make the data most probable, with the
# coefficients integrated out by Laplace's method. Noise that is constant then comes out nearly so.

noise_prior_scales <- exp(seq(log(0.05), log(2.5), length.out = 40L))

# `found` is what search_parameters() returned, and `prior` the name of the problem's. Rows that
# are elsewhere are so many that the prior does not matter.
scale_noise_prior <- function(found, prior) {
  problem <- found$problem
  best <- found$candidates[[1L]]
  table <- problem$parameters
  waves <- table$block == "noise" & table$penalized
  if (!any(waves) || !has_search(problem) || !is.null(problem$open_all) || !is.finite(best$value)) return(found)

  # In units of the prior's sd, the likelihood is about normal with this information and this score at zero.
  sd <- table$prior_sd[waves]
  information <- found$stage$likelihood$noise_information(best$model) * tcrossprod(sd)
  score <- (information + diag(length(sd))) %*% (model_values(best$model)[waves] / sd)
  spectrum <- core_eigen(information)
  squares <- drop(crossprod(spectrum$vectors, score))^2
  evidence <- vapply(noise_prior_scales^2, function(variance) {
    sum(squares / (spectrum$values + 1 / variance) - log1p(variance * spectrum$values)) / 2
  }, 0)

  problem$parameters$prior_sd[waves] <- sd * noise_prior_scales[which.max(evidence)]
  problem$prior <- new_prior(problem$parameters, problem$layout, prior)
  sharper <- problem$prior$precision - found$problem$prior$precision
  candidates <- lapply(found$candidates, function(candidate) {
    candidate$curvature <- with_prior_curvature(candidate$curvature, sharper)
    enter_stage(candidate, problem, found$stage)
  })
  replace(found, c("problem", "candidates"), list(problem, optimize_close(problem, found$stage, by_value(candidates))))
}

# A wider prior leaves the curvature as it is, which keeps it positive definite.
with_prior_curvature <- function(curvature, change) {
  if (!is.null(curvature)) curvature$matrix <- curvature$matrix + pmax(change, 0)
  curvature
}
