# A root of the link's joint covariance over the sets of points that one call of marginaleffects predicts at.
#
# A set holds the `key` that it is known by and its `points`. For each component it has the `links` there, and in time
# its rows of the `roots`. A comparison makes two sets, for the lower and upper ends of its steps. Each of their rows
# has a `contrast`, and the rows of one contrast in one variable are a `block`.

most_normals <- 1000L

new_point_sets <- function() list2env(list(all = list()), parent = emptyenv())

point_count <- function(sets) sum(vapply(sets$all, function(set) length(set$points$complete), 0))

# The number of columns of each component's root. marginaleffects may have asked for their covariance, and so `declared`
# their number, before any points were known. Very many points get fewer.
root_width <- function(sets, fit) {
  points <- point_count(sets)
  most <- sets$declared %||% if (points > 0) min(max(points, 2), most_normals) else most_normals
  min(most, max(min(2e7 / max(points, 1), most_normals) %/% length(fit_components(fit)), 200))
}

# The components' normals in turn, and then one for the remainder of each class.
normal_count <- function(sets, fit) {
  root_width(sets, fit) * length(fit_components(fit)) + length(fit_record(fit)$classes)
}

# The position of the set for these rows, which is added if it is new.
point_set <- function(sets, fit, newdata, exclude) {
  key <- .subset(newdata, intersect(c(fit$design$variables, "contrast"), names(newdata)))
  at <- Position(function(set) identical(set$key, key), sets$all)
  if (is.na(at)) add_point_set(sets, fit, prediction_points(fit, newdata, exclude), key) else at
}

# The predictions of a `type` at the set's complete rows, with a column for each output, when the links move by
# root %*% normals. One normal alone is a step of the delta method, and all of them together are a draw.
moved_predictions <- function(sets, at, fit, type, normals) {
  by_class <- type == "response" && !is.null(fit_record(fit)$classes)
  is_linear <- type == "link" || !has_link(fit)
  links <- sets$all[[at]]$links
  if (is.null(sets$all[[at]]$response[[type]])) {
    sets$all[[at]]$response[[type]] <- if (is_linear) {
      list(mean = cbind(mean_of_links(links[[1L]])), slopes = list(1), remainder = 0)
    } else {
      linear_response(fit, links, by_class)
    }
  }
  response <- sets$all[[at]]$response[[type]]
  if (!any(normals != 0) || !length(response$mean)) return(response$mean)
  width <- (length(normals) - length(fit_record(fit)$classes)) / length(links)
  if (is.null(sets$all[[at]]$roots)) sets$all <- with_component_roots(sets$all, fit, width)
  shifts <- Map(function(root, k) {
    own <- normals[(k - 1L) * width + seq_len(ncol(root))]
    drop(if (all(own != 0)) root %*% own else root[, own != 0, drop = FALSE] %*% own[own != 0])
  }, sets$all[[at]]$roots, seq_along(links))
  if (!is_linear && sum(normals != 0) > 1L) {
    known <- Map(function(links, component) {
      list(list(mean = mean_of_links(links), variance = 0 * links[[1L]]$variance, values = component$model$observed))
    }, links, fit_components(fit))
    return(output_means(shifted_predictive(fit, known, shifts), by_class))
  }
  remainder <- if (by_class) response$remainder * utils::tail(normals, ncol(response$mean))[col(response$mean)] else 0
  Reduce(`+`, Map(`*`, response$slopes, shifts), response$mean + remainder)
}

add_point_set <- function(sets, fit, points, key) {
  points$offset <- rep_len(points$offset, nrow(points$x))
  set <- list(key = key, points = points, response = list(), contrast = points$data[["contrast"]][points$complete])
  set$block <- paste(points$data[["term"]], points$data[["contrast"]])[points$complete]
  lower <- if (length(sets$all) == 1L && is_pair(sets$all[[1L]], set)) sets$all[[1L]]
  set$links <- over_components(fit, points, function(own, points, k) {
    links <- drawn_moments(own, points, own_request(own, has_link(own)))
    if (is.null(lower) || !uses_neighbors(own$method)) return(links)
    # A change of neighbours within a tiny step must not be taken for a slope.
    steps <- steps_between(component_set(lower, fit, k), component_set(set, fit, k))
    along <- along_steps(own, steps, function(posterior, request) {
      posterior$predict(request)$mean + drop(request$h %*% posterior$basis$fit)
    })
    Map(function(link, below) {
      link$mean[steps$rows] <- below$mean[steps$rows] + along + steps$offset
      if (has_link(own)) link$variance[steps$rows] <- below$variance[steps$rows]
      link
    }, links, lower$links[[k]])
  }, seq_along(fit_components(fit)))
  sets$all <- c(sets$all, list(set))
  length(sets$all)
}

# The set with the points and links of the k-th component.
component_set <- function(set, fit, k) {
  set$links <- set$links[[k]]
  set$points <- over_components(fit, set$points, function(own, points) points)[[k]]
  set$points$offset <- rep_len(set$points$offset, nrow(set$points$x))
  set
}

with_component_roots <- function(all, fit, width) {
  components <- fit_components(fit)
  roots <- lapply(seq_along(components), function(k) {
    set_roots(lapply(all, component_set, fit, k), components[[k]], width)
  })
  lapply(seq_along(all), function(i) replace(all[[i]], "roots", list(lapply(roots, `[[`, i))))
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
    scale <- if (variance) slope_scale(steps$scale, steps$x) else 1
    h <- scale * steps$h %*% posterior$basis$transform
    use(posterior, new_request(steps$middle, h, variance, terms = steps$terms, direction = scale * steps$x))
  })
}

# Each set's rows of the root.
set_roots <- function(all, fit, count) {
  sizes <- vapply(all, function(set) nrow(set$points$x), 1L)
  if (32 * sum(sizes) * count > fit$control$max_memory) {
    warn_no_errors(paste("the covariance of", format_count(sum(sizes)), "points would pass `max_memory`"))
    return(lapply(sizes, matrix, data = NA_real_, ncol = count))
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
  roots
}

stacked_points <- function(points) {
  stacked <- lapply(c(x = "x", h = "h"), function(name) do.call(rbind, lapply(points, `[[`, name)))
  c(stacked, list(offset = 0), points[[1L]][c("terms", "exclude")])
}

# The variance of a tiny step is a difference of numbers as large as the prior variance, so a longer step stands in.
step_stretch <- function(fit, steps) {
  scales <- pmin(input_lengthscales(fit$model, fit$spread), fit$spread)
  pmin(pmax(0.002 / sqrt(drop(steps^2 %*% ifelse(scales > 0, scales^-2, 0))), 1), 1000)
}

# At most `count` columns: the Cholesky factor where that is enough, and otherwise seeded draws.
link_root <- function(fit, points, count) {
  if (nrow(points$x) <= count) {
    covariance <- joint_link_moments(fit, points)$covariance
    # Near points make it singular, which the pivoted factor allows for, and warns of.
    root <- suppressWarnings(chol(covariance, pivot = TRUE, tol = 1e-15 * max(diag(covariance))))
    return(t(root[seq_len(attr(root, "rank")), order(attr(root, "pivot")), drop = FALSE]))
  }
  draws <- with_private_seed(fit$control$seed, latent_draws(fit, points, count, TRUE))
  structure(unname(draws - rowMeans(draws)) / sqrt(count - 1), drawn = TRUE)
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
    ends <- stacked_points(lapply(pair, function(set) subset_points(set$points, finite)))
    sums <- link_sums(fit, ends, rep(c(-1, 1), each = length(finite)), rep(codes(finite), 2L))
    gap[finite, ] <- with_sum_variances(gap[finite, , drop = FALSE], codes(finite), sums$variance)
  }
  gap
}

rescaling <- function(root, variances) {
  own <- rowSums(root^2)
  ifelse(own > 0, sqrt(pmax(variances, 0) / own), 0)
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
