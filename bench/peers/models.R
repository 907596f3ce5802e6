# How each package is called; runs.R says the same in words. A model takes the job from process.R, fits, and returns
# `predict`, a function for the mean and variance of new observations at the test rows. Those of the same-model part
# also return the `objective` reached: the total negative log likelihood of the y that they were given.
# nolint start: object_usage_linter. The linter cannot see what other scripts define or attach.

# The same model: zero mean, squared exponential with a length scale per input, m inducing points ------------------

sparsegp_sparse <- function(job, method, inducing = sgp_inducing(at = data.frame(job$z)), kernel = kernel_se(), ...) {
  sgp_fit(
    y ~ ., data.frame(job$x, y = job$y),
    basis = ~0, kernel = kernel, method = method, inducing = inducing, prior = "none", ...
  )
}

sparsegp_model <- function(fit, newdata) {
  list(objective = -as.numeric(logLik(fit)), predict = function() predictive_moments(fit, newdata))
}

sparsegp_fic <- function(job) sparsegp_model(sparsegp_sparse(job, "fic"), data.frame(job$x_test))
sparsegp_fic_own <- function(job) sparsegp_model(sparsegp_sparse(job, "fic", nrow(job$z)), data.frame(job$x_test))
sparsegp_vfe <- function(job) sparsegp_model(sparsegp_sparse(job, "vfe"), data.frame(job$x_test))

gpboost_model <- function(job, model, trend = function(x) NULL) {
  model$fit(y = job$y, X = trend(job$x))
  list(objective = model$get_current_neg_log_likelihood(), predict = function() {
    p <- predict(
      model,
      gp_coords_pred = job$x_test, X_pred = trend(job$x_test), predict_var = TRUE, predict_response = TRUE
    )
    list(mean = p$mu, variance = p$var)
  })
}

new_gpboost_fitc <- function(job) {
  GPModel(
    gp_coords = job$x, cov_function = "gaussian_ard", gp_approx = "fitc", num_ind_points = nrow(job$z),
    num_parallel_threads = job$threads
  )
}

gpboost_fitc <- function(job) gpboost_model(job, new_gpboost_fitc(job))

new_gplite_fitc <- function(job) {
  factors <- lapply(seq_len(ncol(job$x)), function(j) {
    cf_sexp(j, job$start[["lengthscale"]], prior_magn = if (j == 1L) prior_logunif() else prior_fixed())
  })
  gp_init(Reduce(`*`, factors), lik_gaussian(job$start[["sigma"]]), method_fitc(job$z, nrow(job$z)))
}

gplite_fitc <- function(job) {
  model <- gp_optim(new_gplite_fitc(job), job$x, job$y, verbose = FALSE, warnings = FALSE)
  list(objective = gp_energy(model, include_prior = FALSE), predict = function() {
    p <- gp_pred(model, job$x_test, var = TRUE)
    list(mean = p$mean, variance = p$var + model$lik$sigma^2)
  })
}

# Each returns a function that evaluates the objective at the common start, with its gradient where that is exposed.
sparsegp_evaluator <- function(job, method) {
  start <- lapply(job$start, sgp_estimate)
  sgp_objective(suppressWarnings(sparsegp_sparse(
    job, method,
    kernel = kernel_se(start$lengthscale, start$sd), sigma = start$sigma, control = sgp_control(max_iter = 0)
  )))
}

evaluators <- list(
  sparsegp_fic = function(job) sparsegp_evaluator(job, "fic"),
  sparsegp_vfe = function(job) sparsegp_evaluator(job, "vfe"),
  gpboost_fitc = function(job) {
    model <- new_gpboost_fitc(job)
    # Its kernel is exp(-(distance / range)^2).
    parameters <- c(job$start[c("sigma", "sd")]^2, rep(sqrt(2) * job$start[["lengthscale"]], ncol(job$x)))
    function() model$neg_log_likelihood(unname(parameters), job$y)
  },
  gplite_fitc = function(job) {
    model <- new_gplite_fitc(job)
    function() gp_energy(gp_fit(model, job$x, job$y), include_prior = FALSE)
  }
)

# Each with its defaults ------------------------------------------------------------------------------------------

sparsegp_default <- function(job) {
  fit <- sgp_fit(y ~ ., job$train)
  list(predict = function() predictive_moments(fit, job$test))
}

# The peers' trend is linear on a map, as is usual there, and otherwise constant.
trend_of <- function(job) function(x) if (job$spatial) cbind(1, x) else matrix(1, nrow(x))

gpboost_matern <- function(job, approximation) {
  model <- GPModel(
    gp_coords = job$x, cov_function = if (job$spatial) "matern" else "matern_ard", gp_approx = approximation,
    num_parallel_threads = job$threads
  )
  gpboost_model(job, model, trend_of(job))
}

gpboost_vecchia <- function(job) gpboost_matern(job, "vecchia")
gpboost_full_scale <- function(job) gpboost_matern(job, "full_scale_vecchia")
gpboost_vif <- function(job) gpboost_matern(job, "vif_correlation_based")

hetgp_default <- function(job) {
  fit <- mleHetGP(job$x, job$y, covtype = "Matern5_2", settings = list(trace = 0))
  list(predict = function() {
    p <- predict(fit, job$x_test)
    list(mean = p$mean, variance = p$sd2 + p$nugs)
  })
}

gpgp_default <- function(job) {
  trend <- trend_of(job)
  kernel <- if (job$spatial) "exponential_isotropic" else "matern15_scaledim"
  # Its own start gives a range of 0 to an input that is mostly one value, and the fit then fails.
  start <- get_start_parms(job$y, trend(job$x), job$x, kernel)$start_parms
  fit <- fit_model(job$y, job$x, trend(job$x), kernel, start_parms = replace(start, start == 0, 1), silent = TRUE)
  list(predict = function() {
    # predictions() takes neighbours by plain distance, so move the ranges from the kernel into the inputs.
    ranges <- seq(2L, length(fit$covparms) - 1L)
    rescale <- function(x) t(t(x) / fit$covparms[ranges])
    mean <- predictions(
      fit, rescale(job$x_test), trend(job$x_test),
      locs_obs = rescale(job$x), covparms = replace(fit$covparms, ranges, 1)
    )
    list(mean = mean, variance = NA)
  })
}

lagp_scaled <- function(job) {
  rows <- sample(nrow(job$x), min(nrow(job$x), 1000))
  d <- darg(list(mle = TRUE), job$x)
  d$max <- 100 * d$max # room for an irrelevant input to drop out
  g <- garg(list(mle = TRUE), job$y)
  global <- newGPsep(job$x[rows, , drop = FALSE], job$y[rows], rep(d$start, ncol(job$x)), 0.1, dK = TRUE)
  theta <- mleGPsep(global, "both", c(d$min, g$min), c(d$max, g$max), c(d$ab, g$ab), maxit = 200)$theta
  deleteGPsep(global)
  rescale <- function(x) t(t(x) / sqrt(head(theta, -1)))
  list(predict = function() {
    p <- aGP(
      rescale(job$x), job$y, rescale(job$x_test),
      d = list(start = 1, max = 20), g = list(start = tail(theta, 1), mle = TRUE), Xi.ret = FALSE,
      omp.threads = job$threads, verb = 0
    )
    list(mean = p$mean, variance = p$var)
  })
}

mgcv_bam <- function(job) {
  term <- function(name) {
    column <- job$train[[name]]
    knots <- if (is.numeric(column)) min(20, length(unique(column))) else 0
    if (knots < 4) as.name(name) else bquote(s(.(as.name(name)), bs = "cr", k = .(knots)))
  }
  terms <- if (job$spatial) {
    bquote(te(lon, lat, k = .(min(30, floor(sqrt(nrow(job$train) / 4))))))
  } else {
    Reduce(function(left, right) call("+", left, right), lapply(names(job$test), term))
  }
  fit <- bam(as.formula(call("~", quote(y), terms)), data = job$train, discrete = TRUE, nthreads = job$threads)
  list(predict = function() {
    p <- predict(fit, job$test, se.fit = TRUE, n.threads = job$threads)
    list(mean = p$fit, variance = p$se.fit^2 + fit$sig2)
  })
}

ranger_forest <- function(job) {
  fit <- ranger(y ~ ., job$train, respect.unordered.factors = "order", num.threads = job$threads, verbose = FALSE)
  list(predict = function() {
    list(mean = predict(fit, job$test, num.threads = job$threads)$predictions, variance = fit$prediction.error)
  })
}

gbm_trees <- function(job) {
  # gbm() evaluates its data more than once, so the shuffle cannot be in the call.
  rows <- job$train[sample(nrow(job$train)), ]
  fit <- gbm(y ~ ., "gaussian", rows, n.trees = 500, interaction.depth = 6, shrinkage = 0.1, train.fraction = 0.8)
  list(predict = function() {
    list(mean = predict(fit, job$test, which.min(fit$valid.error)), variance = min(fit$valid.error))
  })
}
# nolint end
