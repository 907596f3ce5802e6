# `warp`: each numeric input passes through a learnt increasing function, which src/kernel/warp.h defines by its log
# slopes at a few knots. Their prior is a random walk, plus a random multiple of each of two shapes that a skewed or
# clustered input is likely to want: a logarithm, and the map that makes it uniform. The parameters are that prior's
# independent coordinates.

warp_segments <- 8L
warp_step_sd <- 0.5
warp_shape_sd <- 0.7

check_warp <- function(warp) {
  if (!isTRUE(warp) && !isFALSE(warp) && (!is.character(warp) || anyNA(warp))) {
    sgp_abort("`warp` must be TRUE, FALSE or the names of the inputs to warp, not ", describe(warp), ".")
  }
  warp
}

warped_columns <- function(warp, numeric, columns) {
  able <- numeric[!columns$sphere[numeric]]
  if (isTRUE(warp)) return(able)
  unknown <- setdiff(warp, c(columns$term[able], columns$name[able]))
  if (length(unknown)) {
    sgp_abort(
      enumerate(unknown), " in `warp` is not among the inputs that this kernel can warp",
      if (length(able)) paste0(" (", enumerate(unique(columns$term[able])), ")"), ". Name a numeric input that it sees."
    )
  }
  able[columns$term[able] %in% warp | columns$name[able] %in% warp]
}

bind_warp <- function(spec, inputs, data) {
  numeric <- inputs[!data$columns$categorical[inputs]]
  warped <- warped_columns(spec$warp, numeric, data$columns)
  warps <- lapply(numeric, function(j) if (j %in% warped) new_warp(data$sorted[[j]]))
  counts <- lengths(lapply(warps, `[[`, "uniform"))
  if (!any(counts > 0L)) return(NULL)
  labels <- paste0(rep(data$columns$name[numeric], counts), ".", sequence(counts))
  table <- new_parameters(restart_of(spec, "warp", length(labels)), "warp", -4, 4,
    name = paste0("warp.", labels), link = "identity", start = 0, prior_sd = warp_step_sd, penalized = TRUE,
    inputs = labels
  )
  list(
    table = table, uniform = unlist(lapply(warps, `[[`, "uniform")),
    settings = list(knots = lapply(warps, `[[`, "knots"), basis = lapply(warps, `[[`, "basis"))
  )
}

# The `knots`, the `basis` that takes the parameters to the log slopes there, and the parameters that make the input
# `uniform`. NULL for an input of two values, which a length scale alone can place.
new_warp <- function(sorted) {
  # A knot further out than this would leave the values next to it few digits.
  sorted <- tame_values(sorted, 1e6)
  ends <- which(c(sorted[-1L] != sorted[-length(sorted)], TRUE))
  if (length(ends) < 3L) return(NULL)
  # A value that many rows share counts for less, or it would take all the knots.
  weights <- sqrt(ends - c(0L, ends[-length(ends)]))
  ranks <- cumsum(weights) - weights / 2
  shares <- seq_len(warp_segments - 1L) / warp_segments
  inner <- findInterval(ranks[1L] + (ranks[length(ends)] - ranks[1L]) * shares, ranks)
  at <- unique(c(1L, pmin.int(pmax.int(inner, 2L), length(ends) - 1L), length(ends)))
  knots <- sorted[ends[at]]

  shapes <- warp_shapes(knots, ranks[at])
  count <- length(knots) - 1L
  steps <- shapes[-1L, ] - shapes[-length(knots), ]
  root <- t(chol(diag(count) + tcrossprod(steps) * (warp_shape_sd / warp_step_sd)^2))
  list(
    knots = knots, basis = rbind(0, lower.tri(root, diag = TRUE) %*% root),
    uniform = forwardsolve(root, steps[, "uniform"])
  )
}

# The log slopes of the logarithm that puts the middle knot halfway between the ends, and of the map to `ranks`.
warp_shapes <- function(knots, ranks) {
  last <- length(knots)
  middle <- knots[(last + 1L) %/% 2L]
  below <- middle - knots[1L]
  above <- knots[last] - middle
  # In proportion to the distance from that logarithm's pole, and written so as to stay positive.
  from_pole <- (knots - knots[1L]) / below + (knots[last] - knots) * below / above^2
  logged <- if (abs(log(above / below)) > 0.01) log(from_pole) else knots
  before <- c(1L, seq_len(last - 1L))
  after <- c(2:last, last)
  gaps <- pmax.int(abs(logged[after] - logged[before]), .Machine$double.xmin)
  cbind(log = -log(from_pole), uniform = log(ranks[after] - ranks[before]) - log(gaps) - log(from_pole))
}

# `values`, with each warp set to make its input about uniform.
warp_start <- function(layout, parameters, values = parameters$start) {
  for (leaf in layout$leaves) {
    at <- leaf$parameters$warp
    if (length(at)) values[at] <- pmin(pmax(leaf$uniform_warp, parameters$lower[at]), parameters$upper[at])
  }
  values
}

# For each warped input by name, a data frame of `x` over its range and the `warped` value, in the same units.
describe_warps <- function(leaf, model, design) {
  warped <- which(lengths(leaf$settings$knots) > 0L)
  if (!length(warped)) return(NULL)
  leaf$parameters$rotate <- NULL
  curves <- lapply(warped, function(i) {
    knots <- leaf$settings$knots[[i]]
    along <- stats::approx(knots, n = 16L * (length(knots) - 1L) + 1L)$y
    x <- matrix(0, length(along), length(model$layout$center))
    x[, leaf$inputs[i]] <- along
    moved <- leaf_features(leaf, model, x)[, i] * model$theta[leaf$parameters$lengthscale[i]]
    data.frame(x = along, warped = moved + knots[(length(knots) + 1L) %/% 2L])
  })
  stats::setNames(curves, design$columns$name[leaf$inputs[warped]])
}
