# The one rule for keeping an extension of the default kernel: it must raise the log probability of rows that did not
# fit it by its price. Where there are no other rows, the marginal likelihood of its own stands for that.

evidence_settings <- list(
  # An extension's price by its cost. An "expected" one stays unless the rows speak against it, and a "cheap" one if
  # they speak for it at all. Where the fit is not exact, some pay more for each row, in full from `large_rows`. They
  # make the rest of it take longer. Most may not buy likelihood with leave-one-out `error`, but that cannot judge a
  # cycle or a trend, as neighbours interpolate either way.
  prices = rbind(
    expected = c(gain = -6, per_row = 0, per_large_row = 0, error = Inf),
    cheap = c(0, 0.0005, 0, Inf),
    slopes = c(0, 0.0005, 0.025, 1),
    usual = c(3, 0.005, 0, 1),
    curves = c(3, 0.005, 0.025, 1),
    slow = c(3, 0.005, 0.05, 1)
  ),
  # It is judged on this many other rows.
  other_rows = 6000, large_rows = 10000
)

price_of <- function(extension) as.list(evidence_settings$prices[extension$cost %||% "usual", ])

# The gain that it needs on `effective_n` rows.
least_evidence <- function(problem, effective_n, extension) {
  price <- price_of(extension)
  largeness <- if (is_exact(problem$method)) 0 else min(problem$n / evidence_settings$large_rows, 1)
  price$gain + max(price$per_row, largeness * price$per_large_row) * effective_n
}

has_other_rows <- function(problem, stage) uses_neighbors(stage$plan$method) && 2 * stage$n <= problem$n

# `accepts(trial, extension)` says whether a trial beats the search, or the last trial that it accepted. The neighbours
# of the search's own kernel serve for all, and an extension has to win with them.
new_judge <- function(search) {
  force(search)
  stage <- search$stage
  wider <- current <- NULL
  accepts <- function(trial, extension) {
    if (is.null(wider) && has_other_rows(search$problem, stage)) {
      # A larger sample holds the blocks of a smaller one.
      plan <- c(replace(stage$plan, "size", stage$plan$size + evidence_settings$other_rows), stage$made_for["forms"])
      wider <<- open_stage(search$problem, plan, stage$made_for)
    }
    current <<- current %||% held_out_record(search, wider)
    record <- held_out_record(trial, wider)
    price <- least_evidence(trial$problem, record$effective_n, extension)
    # Rows that chose its inputs flatter it, so there it has only its share of the prior among all such choices.
    if (is.null(wider) && !is.null(extension$log_choices)) price <- price + extension$log_choices(trial)
    is_better <- isTRUE(record$error / current$error < price_of(extension)$error) &&
      has_evidence(record, current, price)
    if (is_better && isTRUE(extension$is_long_range)) is_better <- wins_with_points(trial, search, wider %||% stage)
    if (is_better) {
      current <<- record
      search <<- trial
    }
    is_better
  }
  list(accepts = accepts, close = function() if (!is.null(wider)) wider$likelihood$close())
}

# Neighbours miss what is of long range, so on their stage a slope or a curve gains what inducing points would also find
# in the last. With those on both sides, and BIC's charge, a trial must still pay for slowing the fit, unless it
# needs no neighbours.
wins_with_points <- function(trial, search, stage) {
  if (!uses_neighbors(search$problem$method) || !uses_neighbors(stage$plan$method)) return(TRUE)
  plan <- list(method = "vecchia", m = min(max(search_settings$counts), stage$n %/% 2L))
  losses <- vapply(list(search, trial), function(one) {
    model <- one$candidates[[1L]]$model
    points <- stage_inducing(one$problem, plan, model)$inducing
    candidate <- evaluate_jittered(one$problem, stage, with_method(model, "vecchia", points, model$forms))
    walk_ridge(candidate, one$problem, stage)$neg_log_lik + free_count(one$problem) * log(stage$n) / 2
  }, 0)
  cost <- if (carries_all(trial$candidates[[1L]]$model)) "cheap" else "slopes"
  isTRUE(losses[1L] - losses[2L] > least_evidence(trial$problem, stage$effective_n, list(cost = cost)))
}

# How the best candidate of a search does. Its `loss` is the negative log probability of the `effective_n` rows that
# the `wider` stage adds, given the search's own, or without one the marginal loss of its own. Then come its
# leave-one-out `error`, and its posterior `value` for so many `parameters`. Those that are costly wait to be read.
held_out_record <- function(search, wider) {
  problem <- search$problem
  stage <- wider %||% search$stage
  best <- search$candidates[[1L]]
  candidate <- evaluate_candidate(problem, stage, best$model)
  record <- list2env(list(
    n = stage$n, effective_n = stage$effective_n - sum(if (!is.null(wider)) search$stage$effective_n),
    value = if (is.null(wider)) candidate$value, parameters = free_count(problem), error = Inf, loss = Inf
  ))
  if (!is.finite(candidate$value)) return(record)
  record$error <- stage$likelihood$left_out_error(candidate$model, candidate$evaluation)
  delayedAssign("loss", assign.env = record, {
    if (is.null(wider)) marginal_loss(problem, stage, candidate) else candidate$neg_log_lik - best$neg_log_lik
  })
  record
}

# A gain of twice BIC's charge needs no closer look.
has_evidence <- function(trial, current, price) {
  charge <- max(trial$parameters - current$parameters, 1) * log(trial$n)
  isTRUE(current$value - trial$value > price + charge) || isTRUE(current$loss - trial$loss > price)
}

# The negative log marginal likelihood, by Laplace's approximation.
marginal_loss <- function(problem, stage, candidate) {
  open <- interior(problem$parameters, candidate$point)
  curvature <- if (length(open)) measure_curvature(problem, stage, candidate, open)
  if (is.null(curvature) || anyNA(curvature)) return(candidate$value + length(open) * log(stage$n) / 2)
  prior <- problem$prior$precision[open, open, drop = FALSE]
  candidate$value + sum(log(core_eigen(data_curvature(curvature, prior) + prior)$values)) / 2
}
