# A root of the link's joint covariance over the sets of points that one call of marginaleffects predicts at.
#
# A set holds the `key` that it is known by, the `points` of design_rows() with their `link` moments, and in time its
# rows of the `root`. A comparison makes two sets, for the lower and upper ends of its steps. Each of their rows has a
# `contrast`, and the rows of one contrast in one variable are a `block`.

most_normals <- 1000L

new_point_sets <- function() list2env(list(all = list()), parent = emptyenv())

point_count <- function(sets) sum(vapply(sets$all, function(set) length(set$points$complete), 0))

# The number of columns of the root. marginaleffects may have asked for their covariance, and so `declared` their
# number, before any points were known. Very many points get fewer.
normal_count <- function(sets) {
  points <- point_count(sets)
  most <- sets$declared %||% if (points > 0) min(max(points, 2), most_normals) else most_normals
  min(most, max(2e7 %/% max(points, 1), 200))
}

# The position of the set for these rows, which is added if it is new.
point_set <- function(sets, fit, newdata, exclude) {
  key <- .subset(newdata, intersect(c(fit$design$variables, "contrast"), names(newdata)))
  at <- Position(function(set) identical(set$key, key), sets$all)
  if (is.na(at)) add_point_set(sets, fit, prediction_points(fit, newdata, exclude), key) else at
}

# The predictions on the scale of the link or of the mean response, with the link moved by root %*% normals. One normal
# alone is a step of the delta method, which follows the line that has the response's own standard error. All of them
# together are a draw.
moved_predictions <- function(sets, at, fit, on_link, normals) {
  record <- if (on_link) family_record(gaussian_family) else fit_record(fit)
  values <- fit$model$observed
  link <- sets$all[[at]]$link
  response <- if (!record$in_units) sets$all[[at]]$response
  mean <- response$mean %||% link$mean
  moved <- which(normals != 0)
  if (length(moved) && length(mean)) {
    if (is.null(sets$all[[at]]$root)) sets$all <- with_roots(sets$all, fit, length(normals))
    root <- sets$all[[at]]$root
    used <- moved[moved <= ncol(root)]
    shift <- drop((if (length(used) < ncol(root)) root[, used, drop = FALSE] else root) %*% normals[used])
    mean <- if (record$in_units || length(moved) > 1L) {
      record$mean(link$mean + shift, values)
    } else {
      mean + shift * ifelse(link$variance > 0, response$sd / sqrt(link$variance), 0)
    }
  }
  complete <- sets$all[[at]]$points$complete
  replace(rep(NA_real_, length(complete)), complete, mean)
}

add_point_set <- function(sets, fit, points, key) {
  newdata <- points$data
  points$offset <- rep_len(points$offset, nrow(points$x))
  set <- list(key = key, points = points, links = drawn_moments(fit, points, own_request(fit, has_link(fit))))
  set$contrast <- newdata[["contrast"]][points$complete]
  set$block <- paste(newdata[["term"]], newdata[["contrast"]])[points$complete]
  if (length(sets$all) == 1L && is_pair(sets$all[[1L]], set) && uses_neighbors(fit$method)) {
    # A change of neighbours within a tiny step must not be taken for a slope.
    steps <- steps_between(sets$all[[1L]], set)
    along <- along_steps(fit, steps, function(posterior, request) {
      posterior$predict(request)$mean + drop(request$h %*% posterior$basis$fit)
    })
    set$links <- Map(function(link, lower) {
      link$mean[steps$rows] <- lower$mean[steps$rows] + along + steps$offset
      if (has_link(fit)) link$variance[steps$rows] <- lower$variance[steps$rows]
      link
    }, set$links, sets$all[[1L]]$links)
  }
  if (has_link(fit)) {
    predictive <- fit_predictive(fit, points, set$links)
    set[c("link", "response")] <- list(predictive$link, predictive_mean(predictive, sd = TRUE))
  } else {
    set$link <- list(mean = Reduce(`+`, lapply(set$links, `[[`, "mean")) / length(set$links))
  }
  sets$all <- c(sets$all, list(set))
  length(sets$all)
}

is_pair <- function(lower, upper) {
  length(lower$contrast) > 0L && identical(lower$block, upper$block) &&
    identical(lower$points$complete, upper$points$complete)
}

# For the `rows` that are slopes: the `middle` of each step, and its length in `x`, `h` and the `offset`.
steps_between <- function(lower, upper) {
  rows <- which(grepl("^(mean\\(|exp\\()?[de]Y/[de]X\\)?$", lower$contrast))
  ends <- lapply(list(lower, upper), function(set) subset_of(set$points[c("x", "h", "offset")], rows))
  c(Map(`-`, ends[[2L]], ends[[1L]]), list(
    rows = rows, middle = (ends[[1L]]$x + ends[[2L]]$x) / 2, terms = lower$points$terms,
    scale = lower$links[[1L]]$scale[rows] %||% 1
  ))
}

# Calls `use(posterior, request)` for the change over each step, taken from the exact slope.
along_steps <- function(fit, steps, use, variance = FALSE) {
  if (!length(steps$rows)) return(numeric())
  with_posterior(fit, fit$method, function(posterior) {
    # A local scale multiplies the error of a change, as a longer step would.
    scale <- if (variance) steps$scale else 1
    h <- scale * steps$h %*% posterior$basis$transform
    use(posterior, new_request(steps$middle, h, variance, terms = steps$terms, direction = scale * steps$x))
  })
}

with_roots <- function(all, fit, count) {
  sizes <- vapply(all, function(set) nrow(set$points$x), 1L)
  if (32 * sum(sizes) * count > fit$control$max_memory) {
    warn_no_errors(paste("the covariance of", format_count(sum(sizes)), "points would pass `max_memory`"))
    return(Map(function(set, size) replace(set, "root", list(matrix(NA_real_, size, count))), all, sizes))
  }
  points <- lapply(all, `[[`, "points")
  paired <- length(all) > 1L && is_pair(all[[1L]], all[[2L]])
  steps <- if (paired) steps_between(all[[1L]], all[[2L]])
  if (length(steps$rows)) {
    steps$stretch <- step_stretch(fit, steps$x)
    for (name in c("x", "h")) {
      extra <- steps[[name]] * (steps$stretch - 1) / 2
      points[[1L]][[name]][steps$rows, ] <- points[[1L]][[name]][steps$rows, ] - extra
      points[[2L]][[name]][steps$rows, ] <- points[[2L]][[name]][steps$rows, ] + extra
    }
  }
  root <- link_root(fit, stacked_points(points), count)
  roots <- lapply(seq_along(all), function(i) root[sum(sizes[seq_len(i - 1L)]) + seq_len(sizes[i]), , drop = FALSE])
  is_drawn <- isTRUE(attr(root, "drawn"))
  if (paired) {
    gap <- step_root(fit, roots[[2L]] - roots[[1L]], all[1:2], steps, is_drawn)
    level <- (roots[[1L]] + roots[[2L]]) / 2
    roots[1:2] <- list(level - gap / 2, level + gap / 2)
  } else if (is_drawn && length(all) == 1L) {
    roots[[1L]] <- with_variances(roots[[1L]], link_moments(fit, points[[1L]])$variance)
    whole <- rep(1L, sizes)
    roots[[1L]] <- with_sum_variances(roots[[1L]], whole, link_sums(fit, points[[1L]], rep(1, sizes), whole)$variance)
  }
  Map(function(set, root) replace(set, "root", list(root)), all, roots)
}

stacked_points <- function(points) {
  stacked <- lapply(c(x = "x", h = "h"), function(name) do.call(rbind, lapply(points, `[[`, name)))
  c(stacked, list(offset = 0, terms = points[[1L]]$terms))
}

# The variance of a tiny step is a difference of numbers as large as the prior variance, so a longer step stands in.
step_stretch <- function(fit, steps) {
  scales <- pmin(input_lengthscales(fit$model, fit$spread), fit$spread)
  pmin(pmax(0.002 / sqrt(drop(steps^2 %*% ifelse(scales > 0, scales^-2, 0))), 1), 1000)
}

joint_link_moments <- function(fit, points) {
  predict_moments(fit, points, list(method = fit$method, variance = TRUE, joint = TRUE, with_trend = TRUE))
}

# At most `count` columns: the Cholesky factor where that is enough, and otherwise seeded draws.
link_root <- function(fit, points, count) {
  if (nrow(points$x) <= count) {
    covariance <- joint_link_moments(fit, points)$covariance
    # Near points make it singular, which the pivoted factor allows for, and warns of.
    root <- suppressWarnings(chol(covariance, pivot = TRUE, tol = 1e-15 * max(diag(covariance))))
    return(t(root[seq_len(attr(root, "rank")), order(attr(root, "pivot")), drop = FALSE]))
  }
  draws <- with_simulation_seed(fit$control$seed, latent_draws(fit, points, count, TRUE))
  structure(unname(draws - rowMeans(draws)) / sqrt(count - 1), seed = NULL, drawn = TRUE)
}

# The root of the changes over the steps of a pair of sets, from that over the stretched steps. Each slope gets its
# exact variance, and so does the sum over each contrast if the root `is_drawn`.
step_root <- function(fit, gap, pair, steps, is_drawn) {
  slopes <- steps$rows
  block <- pair[[1L]]$block
  codes <- function(rows) match(block[rows], unique(block[rows]))
  if (length(slopes)) {
    variances <- along_steps(fit, steps, function(posterior, request) posterior$predict(request)$variance, TRUE)
    root <- with_variances(gap[slopes, , drop = FALSE], variances)
    if (is_drawn) {
      add_up <- function(posterior, request) posterior$average(request, rep(1, length(slopes)), codes(slopes))$variance
      root <- with_sum_variances(root, codes(slopes), along_steps(fit, steps, add_up, TRUE))
    }
    root[has_no_slope(fit, steps$x), ] <- NA
    gap[slopes, ] <- root
  }
  finite <- setdiff(seq_along(block), slopes)
  if (is_drawn && length(finite)) {
    ends <- stacked_points(lapply(pair, function(set) subset_of(set$points[c("x", "h")], finite)))
    ends$terms <- pair[[1L]]$points$terms
    sums <- link_sums(fit, ends, rep(c(-1, 1), each = length(finite)), rep(codes(finite), 2L))
    gap[finite, ] <- with_sum_variances(gap[finite, , drop = FALSE], codes(finite), sums$variance)
  }
  gap
}

rescaling <- function(root, variances) {
  found <- rowSums(root^2)
  ifelse(found > 0, sqrt(pmax(variances, 0) / found), 0)
}

with_variances <- function(root, variances) root * rescaling(root, variances)

# Moves the rows of each group alike, which changes their own variances least.
with_sum_variances <- function(root, group, variances) {
  sums <- rowsum(root, group)
  root + (sums * (rescaling(sums, variances) - 1) / tabulate(group))[group, , drop = FALSE]
}

warn_no_errors <- function(reason) {
  sgp_warn(
    "Standard errors are NA, because ", reason, ". Use sgp_average() or predict(), or set `vcov = FALSE`.",
    class = "sgp_no_errors_warning"
  )
}
