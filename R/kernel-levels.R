#' A learnt covariance among the levels of a factor
#'
#' For several outputs that inform each other (co-kriging), stack them in long form, with a factor that says which
#' output each row holds. Multiply `kernel_levels()` of that factor by a kernel on the other inputs. Each level gets its
#' own standard deviation, and [summary()] shows the correlations among them. The outputs need not be measured at the
#' same places.
#'
#' Give each output its own mean with `basis = ~ output`, and its own noise with `sigma = ~ output`. The standard
#' deviations share one weak prior, so put outputs of very different sizes on a common scale, such as the logarithm. A
#' level that the fit never saw is independent of the others, with their mean variance.
#'
#' @param input String: the input of the formula that holds the levels.
#' @param rank Whole number of factors that the levels share, beside a part of each level's own; or `NULL` for any
#'   covariance. A low rank needs fewer parameters, and suits many levels.
#' @inheritParams kernels
#' @return A list of class `sgp_kernel`, for the `kernel` argument of [sgp_fit()].
#' @seealso [kernels], and `vignette("grouped")`.
#' @examples
#' deaths <- data.frame(
#'   month = 1:72, sex = rep(c("male", "female"), each = 72), count = log(c(mdeaths, fdeaths))
#' )
#' # The last year of the female series is predicted from the male one.
#' fit <- sgp_fit(count ~ month + sex, deaths[1:132, ],
#'   basis = ~sex, kernel = kernel_matern(1.5, inputs = "month") * kernel_levels("sex")
#' )
#' cbind(deaths[133:138, ], predict(fit, deaths[133:138, ], interval = "prediction"))
#' @export
kernel_levels <- function(input, rank = NULL, by = NULL) {
  if (missing(input) || !is_string(input) || is.na(input)) {
    sgp_abort("`input` must be the name of one factor among the formula's inputs, as in kernel_levels(\"output\").")
  }
  new_kernel("levels", list(), input, by, rank = if (!is.null(rank)) check_count(rank, "rank", 1))
}

levels_record <- function() {
  new_leaf_record("covariance among levels", bind_levels,
    lengthscale = function(...) 1, takes = "levels", amplitude = "levels", describe = describe_levels
  )
}

most_mixing_weights <- 1000L

# src/kernel/levels_leaf.cpp says how the weights give the correlations.
bind_levels <- function(spec, inputs, data, size) {
  labels <- as.character(data$design$levels[[data$columns$term[inputs]]])
  count <- length(labels)
  rank <- min(spec$rank %||% count, count)
  shared <- count * rank - rank * (rank - 1) / 2
  if (shared >= count * (count - 1) / 2) rank <- count
  if (min(shared, count * (count - 1) / 2) > most_mixing_weights) {
    sgp_abort(
      "`", spec$inputs, "` has ", format_count(count), " levels, too many for kernel_levels() to relate with at most ",
      format_count(most_mixing_weights), " parameters. Give it a low `rank`, or use `by` or (1 | ", spec$inputs, ")."
    )
  }
  sds <- amplitude_parameters(spec, data, size, restart_of(spec, "sd", count),
    name = paste0("sd.", labels), inputs = labels
  )
  mixing <- if (rank < count) shared_weights(spec, labels, rank, data$x[, inputs])
  list(
    tables = list(sd = sds, mixing = mixing$table %||% mixing_parameters(spec, labels)),
    settings = c(mixing$settings, list(rank = as.double(rank)))
  )
}

# Rotating the shared factors changes neither the covariance nor the prior, so W is made triangular. The levels that
# lead it are those with most rows, and then the first among the shuffled `codes`, whatever their labels.
shared_weights <- function(spec, labels, rank, codes) {
  leading <- order(-tabulate(codes, length(labels)), match(seq_along(labels), codes))
  entries <- unname(which(lower.tri(matrix(0, length(labels), rank), diag = TRUE), arr.ind = TRUE)) + 0
  # With no weight on a shared factor, the likelihood is flat in all of them.
  start <- ifelse(entries[, 2L] == 1, 1, (entries[, 1L] == entries[, 2L]) / 2)
  entries[, 1L] <- leading[entries[, 1L]]
  listed <- order(entries[, 2L], entries[, 1L])
  pairs <- paste0(labels[entries[listed, 1L]], ".", entries[listed, 2L])
  table <- new_parameters(restart_of(spec, "mixing", length(pairs)), "mixing", -100, 100,
    name = paste0("mixing.", pairs), link = "identity", start = start[listed], prior_sd = 2, inputs = pairs
  )
  list(table = table, settings = list(entries = entries[listed, , drop = FALSE]))
}

describe_levels <- function(leaf, model, design) {
  labels <- as.character(design$levels[[design$columns$term[leaf$inputs]]])[seq_along(leaf$parameters$sd)]
  x <- matrix(0, length(labels), length(model$layout$center))
  x[, leaf$inputs] <- seq_along(labels)
  covariance <- kernel_matrix(leaf_model(leaf, model), x)
  list(correlations = structure(stats::cov2cor(covariance), dimnames = list(labels, labels)))
}
