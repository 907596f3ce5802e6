#' Kernels
#'
#' @description
#' A kernel says how alike the function is at two points. With \eqn{r^2 = \sum_j (x_j - x'_j)^2 / \ell_j^2} for length
#' scales \eqn{\ell_j}:
#'
#' | Kernel | Value |
#' |---|---|
#' | `kernel_se()`, Matern with `nu = Inf` | \eqn{sd^2 \exp(-r^2 / 2)} |
#' | `kernel_matern(0.5)` | \eqn{sd^2 \exp(-r)} |
#' | `kernel_matern(1.5)` | \eqn{sd^2 (1 + \sqrt{3} r) \exp(-\sqrt{3} r)} |
#' | `kernel_matern(2.5)` | \eqn{sd^2 (1 + \sqrt{5} r + 5 r^2 / 3) \exp(-\sqrt{5} r)} |
#' | `kernel_matern(nu)` | \eqn{sd^2 2^{1 - \nu} t^\nu K_\nu(t) / \Gamma(\nu)}, with \eqn{t = \sqrt{2 \nu} r} |
#' | `kernel_rq()` | \eqn{sd^2 (1 + r^2 / (2 \alpha))^{-\alpha}} |
#' | `kernel_periodic()` | \eqn{sd^2 \exp(-2 \sum_j \sin^2(\pi (x_j - x'_j) / period) / \ell^2)} |
#' | `kernel_linear()` | \eqn{\sum_j (x_j - c_j) (x'_j - c_j) / \ell_j^2}, with \eqn{c} the training means |
#'
#' Kernels add and multiply with `+` and `*`, to any depth. [kernel_levels()] relates several outputs, and
#' [kernel_custom()] takes a function of your own.
#'
#' @details
#' Each parameter is `NULL` (estimated), a number (used as given, in the data's units) or an [sgp_estimate()]. A `Date`
#' counts in days and a `POSIXct` in seconds. A fixed period or length scale may carry a unit, as a `difftime`, a
#' lubridate period or a `units` value. It is converted to the input's unit, or refused if that is not known.
#'
#' A factor has one length scale, and contributes 1 in place of \eqn{(x_j - x'_j)^2} when the levels differ. An ordered
#' factor counts as its rank (see [fit_data]). The periodic and linear kernels see numeric inputs only.
#'
#' A product estimates one amplitude: where several factors leave `sd` as `NULL`, all but one are fixed at 1.
#'
#' @section A curve for each level, and varying coefficients:
#' * `by = "g"`, for a factor, gives an independent curve for each level, all with the same parameters.
#' * `by = "z"`, for a number, gives a coefficient of `z` that varies over the kernel's inputs. Whole numbers that look
#'   like codes, such as subject numbers, are refused unless `z` is in `basis` too.
#'
#' Each of these has mean zero. So add a kernel without `by` for the curve that the levels share, and put `z` in `basis`
#' for its average coefficient. A new level is predicted with the variance between levels, and
#' `predict(exclude = "g")` gives the population's curve. For group effects such as `(1 | g)`, see [formula_terms].
#'
#' @section Rotation and warping:
#' Length scales stretch the kernel along the inputs' own axes. `rotate = TRUE` lets it stretch in any direction, as
#' along a valley or a prevailing wind. [summary()] gives the ratio of the longest length scale to the shortest, and for
#' two inputs the angle of the longest.
#'
#' `warp = TRUE` first passes each numeric input through a smooth increasing function that is learnt from the data, and
#' is straight beyond its range. It suits a function that changes faster at one end of an input than at the other, and
#' a skewed input that wants a logarithm. A prior keeps the warps near straight, under `prior = "none"` too, and
#' [plot()][plot.sgp_fit] draws them. The length scale then describes the input's middle range on average.
#'
#' A fit without a `kernel` tries both, and keeps what the data supports.
#'
#' @param lengthscale `NULL`, a numeric vector or an [sgp_estimate()]. One value serves all inputs. A longer vector is
#'   matched to the inputs by name, or follows the formula's order. The periodic kernel's has no units.
#' @param sd `NULL`, a number or an [sgp_estimate()]: the prior standard deviation, in units of the response (for each
#'   unit of a numeric `by`).
#' @param ard Logical. `TRUE` gives each input its own length scale; `FALSE` shares one, in raw units.
#' @param inputs Character vector of the formula's inputs that the kernel sees, or `NULL` for all.
#' @param by String: the column of `data` that multiplies the kernel, or `NULL`. It need not be in the formula.
#' @param rotate Logical: whether to learn the directions in which the numeric inputs are stretched.
#' @param warp Logical: whether to learn an increasing function of each numeric input. Or a character vector of the
#'   inputs to warp.
#' @param nu The smoothness: a positive number, an [sgp_estimate()], or `NULL` to choose among `0.5`, `1.5`, `2.5` and
#'   `Inf`. The function has a slope only if `nu` is above 1.
#' @param alpha `NULL`, a number or an [sgp_estimate()]. A small value mixes many length scales.
#' @param period `NULL`, a number or an [sgp_estimate()], in the units of the input.
#' @return A list of class `sgp_kernel`, for the `kernel` argument of [sgp_fit()].
#' @examples
#' # A slow trend plus a yearly cycle whose shape drifts
#' kernel <- kernel_se() + kernel_se() * kernel_periodic(period = 1)
#' kernel
#' deaths <- data.frame(year = as.numeric(time(ldeaths)), count = as.numeric(ldeaths))
#' sgp_fit(count ~ year, deaths, kernel = kernel)
#'
#' # A shared growth curve, and each tree's departure from it
#' fit <- sgp_fit(circumference ~ age, Orange, kernel = kernel_se() + kernel_se(by = "Tree"))
#' predict(fit, data.frame(age = c(500, 1000)), exclude = "Tree")
#' @name kernels
NULL

# A kernel as the user wrote it is a leaf, or a "sum" or "product" of `parts`. A leaf has its `type`, its `parameters`
# as given, the `inputs` that it sees, its `by`, and whatever else `...` adds.
new_kernel <- function(type, parameters, inputs, by, ard = NULL, vectors = if (isTRUE(ard)) "lengthscale", ...) {
  if (!is.null(ard)) ard <- check_flag(ard, "ard")
  if (!is.null(inputs) && (!is.character(inputs) || !length(inputs) || anyNA(inputs))) {
    sgp_abort("`inputs` must be NULL or the names of some of the formula's inputs, not ", describe(inputs), ".")
  }
  if (!is.null(by) && (!is_string(by) || is.na(by))) {
    sgp_abort("`by` must be NULL or the name of one column of `data`, as a string, not ", describe(by), ".")
  }
  measures <- lapply(parameters[names(parameters) %in% leaf_record(type)$distances], measure_of)
  measures <- measures[lengths(measures) > 0L]
  parameters[names(measures)] <- lapply(parameters[names(measures)], measured_number)
  parameters[] <- Map(check_parameter, parameters, names(parameters), !names(parameters) %in% vectors)
  structure(
    list(type = type, parameters = parameters, ard = ard, inputs = inputs, by = by, measures = measures, ...),
    class = "sgp_kernel"
  )
}

# All that is particular to a type of leaf is in one record, which the function `<type>_record()` returns:
#
#   name        its name in words
#   takes       "any", "numeric" or "levels": the inputs that it can see
#   distances   the arguments that are in the units of its inputs
#   amplitude   the argument that scales it, if any; "sd" can be fixed at 1 where a product has another
#   bind        function(spec, inputs, data, size): its `tables` of parameters, under the names that the core asks for,
#               with any `settings` for the core and `fields` for R. `size` is the standard deviation to start at.
#   given_size  function(spec, inputs, data): its standard deviation, if no estimated amplitude sets it; else NULL
#   variance    function(leaf, model, spread): the mean of k(x, x)
#   lengthscale function(leaf, theta, spread): for each input, the distance over which it changes much
#   is_rough    function(leaf, model): whether its functions have no slope, for all inputs or for each
#   describe    function(leaf, model, design): anything more for summary()
new_leaf_record <- function(name, bind, lengthscale, takes = "any", distances = NULL, amplitude = "sd",
                            given_size = function(spec, ...) if (is.numeric(spec$parameters$sd)) spec$parameters$sd,
                            variance = function(leaf, model, ...) mean(model$theta[leaf$parameters$sd]^2),
                            is_rough = function(...) FALSE, describe = function(...) NULL) {
  list(
    name = name, bind = bind, lengthscale = lengthscale, takes = takes, distances = distances, amplitude = amplitude,
    given_size = given_size, variance = variance, is_rough = is_rough, describe = describe
  )
}

leaf_record <- function(type) topenv()[[paste0(type, "_record")]]()

check_kernel <- function(kernel) {
  if (!inherits(kernel, "sgp_kernel")) {
    hint <- "See ?kernels."
    if (is.function(kernel)) hint <- "Call it, as in kernel_se(), or pass a function of your own to kernel_custom()."
    sgp_abort("`kernel` must be a kernel such as kernel_matern(), not ", describe(kernel), ". ", hint)
  }
  kernel
}

#' @export
Ops.sgp_kernel <- function(e1, e2) {
  operator <- get(".Generic")
  if (!operator %in% c("+", "*") || missing(e2) || !inherits(e1, "sgp_kernel") || !inherits(e2, "sgp_kernel")) {
    sgp_abort("Kernels combine only with other kernels, by `+` and `*`. To scale a kernel, set its `sd`.")
  }
  join_kernels(if (operator == "+") "sum" else "product", list(e1, e2))
}

join_kernels <- function(type, kernels) {
  parts <- do.call(c, lapply(kernels, function(kernel) if (kernel$type == type) kernel$parts else list(kernel)))
  if (length(parts) == 1L) parts[[1L]] else structure(list(type = type, parts = parts), class = "sgp_kernel")
}

# From left to right.
kernel_leaves <- function(kernel) {
  if (is.null(kernel$parts)) list(kernel) else do.call(c, lapply(kernel$parts, kernel_leaves))
}

# The kernel with each leaf replaced by change(leaf, its position).
map_leaves <- function(kernel, change) {
  position <- 0L
  visit <- function(node) {
    if (!is.null(node$parts)) return(replace(node, "parts", list(lapply(node$parts, visit))))
    position <<- position + 1L
    change(node, position)
  }
  visit(kernel)
}

kernel_by_columns <- function(kernel) as.character(unique(unlist(lapply(kernel_leaves(kernel), `[[`, "by"))))

# se1, se2, periodic
leaf_labels <- function(specs) {
  labels <- vapply(specs, function(spec) spec$label %||% spec$type, "")
  if (!anyDuplicated(labels)) return(labels)
  repeated <- labels %in% labels[duplicated(labels)]
  paste0(labels, ifelse(repeated, stats::ave(seq_along(labels), labels, FUN = seq_along), ""))
}

# The kernel that starts from a model's values. It brings those of the formula's terms as `formula_starts`, and is an
# empty sum if the model has no others.
kernel_with_starts <- function(kernel, model, parameters) {
  values <- unname(model_values(model))
  leaves <- model$layout$leaves
  starts <- lapply(seq_along(leaves), function(position) {
    own <- which(parameters$leaf == position)
    list(
      values = split(values[own], parameters$kind[own]), fixed = split(parameters$fixed[own], parameters$kind[own]),
      nu = if (leaves[[position]]$chooses_smoothness) leaves[[position]]$nu
    )
  })
  names(starts) <- vapply(leaves, `[[`, "", "label")
  kernel <- kernel %||% structure(list(type = "sum", parts = list()), class = "sgp_kernel")
  kernel <- map_leaves(kernel, function(spec, position) leaf_with_starts(spec, starts[[position]]))
  of_formula <- seq_along(leaves) > length(kernel_leaves(kernel))
  kernel$formula_starts <- if (any(of_formula)) starts[of_formula]
  kernel
}

# Parameters that no argument sets, such as a warp's, start from the leaf's `starts`.
leaf_with_starts <- function(spec, start) {
  kinds <- names(spec$parameters)
  spec$parameters[] <- Map(function(given, values, fixed) {
    if (all(fixed)) given %||% values else sgp_estimate(values, given$lower, given$upper)
  }, spec$parameters, start$values[kinds], start$fixed[kinds])
  spec$starts <- start$values[setdiff(names(start$values), kinds)]
  if (!is.null(start$nu)) spec$nu <- start$nu
  spec
}

# What new_parameters() takes as `given`, for `count` such parameters. Other data may call for another number.
restart_of <- function(spec, kind, count) if (length(spec$starts[[kind]]) == count) list(start = spec$starts[[kind]])

#' @export
format.sgp_kernel <- function(x, ...) {
  if (!length(kernel_leaves(x))) return(paste("Starting values for", toString(names(x$formula_starts))))
  write_kernel(x, function(leaf) {
    values <- lapply(leaf$parameters, format_argument)
    values[names(leaf$measures)] <- Map(format_measured, leaf$parameters[names(leaf$measures)], leaf$measures)
    options <- list(
      ard = if (isFALSE(leaf$ard) && leaf$type != "periodic") FALSE, inputs = leaf$inputs, rank = leaf$rank,
      by = leaf$by, rotate = if (isTRUE(leaf$rotate)) TRUE, warp = if (is_warped(leaf)) leaf$warp
    )
    if (leaf$type == "levels") names(options)[2L] <- "input"
    first <- list(fun = if (!is.null(leaf$fun)) "<function>", nu = format_argument(leaf$nu))
    format_call(paste0("kernel_", leaf$type), c(first, values, lapply(options, format_argument)))
  })
}

#' @export
print.sgp_kernel <- function(x, ...) {
  writeLines(strwrap(format(x), exdent = 2L))
  invisible(x)
}

# The kernel as an expression, with each leaf written by `write_leaf`.
write_kernel <- function(kernel, write_leaf) {
  if (is.null(kernel$parts)) return(write_leaf(kernel))
  parts <- vapply(kernel$parts, function(part) {
    text <- write_kernel(part, write_leaf)
    if (part$type == "sum") paste0("(", text, ")") else text
  }, "")
  paste(parts, collapse = if (kernel$type == "sum") " + " else " * ")
}

format_call <- function(name, arguments) {
  arguments <- unlist(arguments)
  paste0(name, "(", paste(names(arguments), arguments, sep = " = ", collapse = ", "), ")")
}

format_argument <- function(value) {
  if (is.list(value)) return(format_call("sgp_estimate", lapply(value, format_argument)))
  if (!is.null(value)) deparse1(if (is.double(value)) signif(value, 4L) else value)
}

is_warped <- function(spec) length(spec$warp) > 0L && !isFALSE(spec$warp)
