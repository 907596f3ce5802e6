# The average of several posteriors, one for each draw of a fit's parameters. It has the functions of new_posterior(),
# and its variances add the scatter of their means to the mean of their variances.

average_posteriors <- function(posteriors) {
  if (length(posteriors) == 1L) return(posteriors[[1L]])
  each <- function(name, ...) lapply(posteriors, function(posterior) posterior[[name]](...))
  list(
    model = posteriors[[1L]]$model, by_draw = posteriors, bytes = sum(vapply(posteriors, `[[`, 0, "bytes")),
    predict = function(request) average_moments(posteriors, function(posterior) posterior$predict(request)),
    average = function(...) average_moments(posteriors, function(posterior) posterior$average(...)),
    leave_one_out = function(groups = NULL, ...) average_left_out(each("leave_one_out", groups, ...), groups),
    draw = function(request, nsim) {
      # Each comes from one posterior, and those take turns from a random first.
      turn <- rep_len(sample.int(length(posteriors)), nsim)
      draws <- lapply(unique(turn), function(i) posteriors[[i]]$draw(request, sum(turn == i)))
      structure(do.call(cbind, draws)[, order(order(match(turn, unique(turn)))), drop = FALSE], parameter_draw = turn)
    },
    close = function() each("close")
  )
}

# One posterior at a time, since a joint covariance can be large.
average_moments <- function(posteriors, moments_of) {
  count <- length(posteriors)
  means <- vector("list", count)
  variance <- covariance <- 0
  for (i in seq_len(count)) {
    moments <- moments_of(posteriors[[i]])
    means[[i]] <- moments$mean
    variance <- variance + moments$variance
    covariance <- covariance + moments$covariance
  }
  means <- matrix(unlist(means), ncol = count)
  mean <- .rowMeans(means, nrow(means), count)
  is_joint <- identical(nrow(moments$covariance), nrow(means))
  list(
    mean = mean,
    variance = if (!is.null(moments$variance)) variance / count + .rowMeans((means - mean)^2, nrow(means), count),
    covariance = if (is_joint) (covariance + tcrossprod(means - mean)) / count
  )
}

# The parameters were drawn knowing the rows that are left out. Weighting each draw by 1 / p(those rows | the rest)
# undoes that. A result's `surprise` is the log of that weight, where p is not its own normal.
average_left_out <- function(results, groups) {
  gather <- function(name) matrix(unlist(lapply(results, `[[`, name)), ncol = length(results))
  residual <- gather("residual")
  variance <- gather("variance")
  surprise <- if (is.null(results[[1L]]$surprise)) (residual^2 / variance + log(variance)) / 2 else gather("surprise")
  # Rows of one group are far from independent, so it counts as one row.
  if (!is.null(groups)) surprise[] <- apply(surprise, 2L, stats::ave, groups)
  weights <- exp(surprise - apply(surprise, 1L, max))
  weights <- weights / rowSums(weights)
  mean <- rowSums(weights * residual)
  list(
    residual = mean, variance = rowSums(weights * (variance + (residual - mean)^2)),
    shares = weights, hat = if (length(results[[1L]]$hat)) rowMeans(gather("hat"))
  )
}
