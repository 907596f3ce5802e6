# Every run and its settings. `id` names its function in models.R, and `against` the sparsegp run that it is held to.

run <- function(part, id, package, label, against, settings) {
  data.frame(part, id, package, label, against, settings)
}

runs <- rbind(
  run(
    "same", "sparsegp_fic_own", "sparsegp", "sparsegp fic, own points", "sparsegp_fic_own",
    "`method = \"fic\"`, default search; chooses its own k-means points, which is timed"
  ),
  run(
    "same", "gpboost_fitc", "gpboost", "GPBoost FITC", "sparsegp_fic_own",
    "`gaussian_ard`, `fitc`, default L-BFGS and starts; takes no given points, so its own k-means++ is timed"
  ),
  run("same", "sparsegp_fic", "sparsegp", "sparsegp fic", "sparsegp_fic", "`method = \"fic\"`, default search"),
  run(
    "same", "gplite_fitc", "gplite", "gplite FITC", "sparsegp_fic", paste(
      "`method_fitc`; ARD as a product of one `cf_sexp` per input, with one free magnitude; `gp_optim` (Nelder-Mead,",
      "its only optimiser) from the common start, without the closing convergence check"
    )
  ),
  run("same", "sparsegp_vfe", "sparsegp", "sparsegp vfe", "sparsegp_vfe", "`method = \"vfe\"`, default search"),
  run(
    "same", "gpytorch_sgpr", "gpytorch", "GPyTorch SGPR", "sparsegp_vfe", paste(
      "`InducingPointKernel` with fixed points, double precision; log length scales, L-BFGS (strong Wolfe) from the",
      "common start until a step gains under 0.01;",
      "malloc keeps freed memory (`MALLOC_MMAP_MAX_=0`, high trim threshold)"
    )
  ),
  run(
    "defaults", "sparsegp_default", "sparsegp", "sparsegp", "sparsegp_default",
    "`sgp_fit(y ~ ., data)` on the raw data"
  ),
  run(
    "defaults", "gpboost_vecchia", "gpboost", "GPBoost Vecchia", "sparsegp_default",
    "`matern_ard` (`matern` on a map) at the default smoothness 1.5; default 20 neighbours, and 40 to predict"
  ),
  run(
    "defaults", "gpboost_full_scale", "gpboost", "GPBoost full-scale Vecchia", "sparsegp_default",
    "the same kernel; default 200 inducing points and 30 neighbours, and 60 to predict"
  ),
  run(
    "defaults", "gpboost_vif", "gpboost", "GPBoost VIF", "sparsegp_default",
    "the same kernel; `vif_correlation_based`, with its default numbers of inducing points and neighbours"
  ),
  run(
    "defaults", "gpgp_default", "GpGp", "GpGp", "sparsegp_default", paste(
      "`fit_model` defaults with a closed-form kernel, `matern15_scaledim` (`exponential_isotropic` on a map);",
      "a starting range of 0 is raised to 1; `predictions` from 60 neighbours, found in units of the fitted ranges;",
      "the mean alone"
    )
  ),
  run(
    "defaults", "lagp_scaled", "laGP", "laGP", "sparsegp_default", paste(
      "inputs scaled by a separable GP on 1,000 rows, as in its vignette (the fit); then `aGP` with the default 50",
      "rows by ALC, and a local length scale and nugget (the prediction)"
    )
  ),
  run(
    "defaults", "mgcv_bam", "mgcv", "mgcv::bam", "sparsegp_default",
    "`discrete = TRUE`, fREML; a cubic spline of up to 20 knots per input; on a map, `te(lon, lat)` with up to 30 by 30"
  ),
  run(
    "defaults", "ranger_forest", "ranger", "ranger", "sparsegp_default",
    "default 500 trees, factor levels ordered by response; the predictive variance is the out-of-bag squared error"
  ),
  run(
    "defaults", "gbm_trees", "gbm", "gbm", "sparsegp_default", paste(
      "up to 500 trees of depth 6 at a rate of 0.1, on one thread; a fifth of the rows sets their number and the",
      "variance, and is not fitted"
    )
  ),
  run(
    "defaults", "hetgp_default", "hetGP", "hetGP", "sparsegp_default",
    "`mleHetGP` with `Matern5_2`, the kernel of its authors' analysis of ato, and its default bounds and 100 iterations"
  )
)

# This runs only on sets of replicated rows.
for_replicates <- "hetgp_default"

# One objective plus gradient of the same models. The choice of points does not change what that costs.
evaluations <- runs[runs$part == "same" & runs$id != "sparsegp_fic_own", ]
evaluations$part <- "evaluation"
evaluations$against <- sub("_own$", "", evaluations$against)
runs <- rbind(evaluations[order(evaluations$against, evaluations$package != "sparsegp"), ], runs)
