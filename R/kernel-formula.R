#' Terms of the formula: curves, groups and areas
#'
#' @description
#' The formula of [sgp_fit()] is a sum. Bare inputs go together to `kernel`, and each term below adds a summand of its
#' own. A formula may have only such terms. What should have an ordinary coefficient goes in `basis`.
#'
#' | Term | Adds |
#' |---|---|
#' | `s(x)` | a smooth curve in `x` |
#' | `s(x, z)` | a surface, with a length scale for each variable |
#' | `s(x, by = g)` | a curve for each level of a factor, all with the same parameters |
#' | `s(x, by = z)` | a coefficient of the number `z` that varies with `x` |
#' | `s(day, period = 365.25)` | a cycle |
#' | `s(x, kernel = kernel_rq())` | any of the [kernels], on these variables |
#' | `s(county, neighbors = touches)` | an effect for each area, like those of its neighbours |
#' | `(1 \| g)` | an intercept for each level of `g` |
#' | `(x \| g)` | an intercept and a slope for each level, correlated |
#' | `(x \|\| g)` | the same, independent |
#' | `(0 + x \| g)` | a slope alone |
#' | `(1 \| a/b)`, `(1 \| a:b)` | levels of `a` and of `b` within them; or their combinations alone |
#'
#' A term goes by its label as written, such as `"s(x)"`, in [sgp_parameters()], in `predict(type = "terms")` and in
#' `predict(exclude = )`. [plot()][plot.sgp_fit] draws each `s()` term.
#'
#' @section Curves and surfaces:
#' `s()` is read and never called, so it does not matter whether mgcv is attached. Its variables may be transformed, as
#' in `s(log(depth))`. There is no `k` or `bs`: the data decide how much a term bends. Its kernel is a Matern, with
#' `nu = 5/2` for a curve and with an estimated smoothness for a surface. `period` takes what [kernel_periodic()] does,
#' so `period = sgp_estimate()` estimates it.
#'
#' Every term has mean zero. So write `s(x) + s(x, by = g)` for a shared curve and each level's departure from it, and
#' put `z` in `basis` for the average of a coefficient that varies. Unlike mgcv's, a curve need not sum to zero over the
#' rows. Its level trades with the intercept, whose standard error can then be large, though predictions and the centred
#' curves are precise. For the mean over the rows, use [sgp_average()].
#'
#' @section Groups:
#' Bars mean what they do in lme4, with any number of levels, nested or crossed. Slopes may be numbers, factors and
#' their interactions. `||` separates the terms left of the bar, but a factor's levels stay correlated with one another.
#' [ranef(), fixef() and VarCorr()][sgp_groups] give the results in lme4's shapes.
#'
#' The default prior treats correlated coefficients alike whatever their order, the zero of a slope's variable, or the
#' reference level of a lone factor. `prior = "none"` gives the estimates of `lmer(REML = FALSE)`, and with
#' `reml = TRUE` those of `lmer()`.
#'
#' A new level is predicted with the variance between levels, and `predict(exclude = "g")` gives the population's value.
#'
#' @section Areas:
#' With \eqn{A} the matrix of 0 and 1 that says which areas touch, and \eqn{D} the diagonal of its row sums, the effects
#' have the precision
#' \deqn{(\rho (D - A) + (1 - \rho) I) / sd^2.}
#' At \eqn{\rho = 0} they are independent, and near 1 each is the mean of its neighbours' plus noise.
#'
#' `neighbors` is a symmetric matrix, dense or sparse, with the areas' labels as its dimnames. Or it is a list of each
#' area's neighbours, as from `sf::st_touches()` or `spdep::poly2nb()`. A list's labels are its names, or else its
#' `"region.id"`, or else 1, 2, and so on. A list made from the very polygons of `data` takes its labels from the term's
#' column. Rows are matched to areas by label. An area may have any number of rows, or none, and is then predicted from
#' its neighbours. An island is independent of the rest.
#'
#' @references Leroux, B. G., Lei, X. and Breslow, N. (2000). Estimation of disease rates in small areas: a new mixed
#'   model for spatial dependence. In *Statistical Models in Epidemiology, the Environment, and Clinical Trials*,
#'   179-191. Springer.
#' @seealso `vignette("grouped")` translates the formulas of lme4, mgcv and sdmTMB.
#' @examples
#' ozone <- sgp_fit(log(Ozone) ~ s(Wind) + s(Temp), airquality)
#' plot(ozone)
#'
#' # An intercept and a slope for each tree, about a shared line
#' sgp_fit(circumference ~ (age | Tree), Orange, basis = ~age)
#'
#' # Six districts along a river, of which one was not measured
#' river <- list(a = "b", b = c("a", "c"), c = c("b", "d"), d = c("c", "e"), e = c("d", "f"), f = "e")
#' samples <- data.frame(district = rep(c("a", "b", "c", "e", "f"), 2))
#' samples$nitrate <- c(2, 3, 5, 9, 8, 1, 4, 5, 8, 9)
#' fit <- sgp_fit(nitrate ~ s(district, neighbors = river), samples)
#' predict(fit, data.frame(district = "d"), interval = "confidence")
#' @name formula_terms
NULL

# The summands that the formula adds to the kernel: its s() terms and its groups. Each is a kernel with the term's label
# as `summand`, and with leaves that are `from_formula`.

# `starts` are those that kernel_with_starts() keeps for these leaves.
formula_kernels <- function(design, starts = NULL) {
  terms <- c(design$smooths, design$groups)
  kernels <- c(lapply(design$smooths, smooth_kernel, design), lapply(design$groups, group_kernel))
  Map(function(kernel, term) {
    labels <- if (is.null(kernel$parts)) term$label else paste0(term$label, ".", leaf_labels(kernel_leaves(kernel)))
    kernel <- map_leaves(kernel, function(spec, position) {
      spec[c("label", "from_formula")] <- list(labels[position], TRUE)
      if (is.null(starts[[spec$label]])) spec else leaf_with_starts(spec, starts[[spec$label]])
    })
    replace(kernel, "summand", term$label)
  }, kernels, terms)
}

smooth_kernel <- function(smooth, design) {
  columns <- design$columns[match(smooth$columns, design$columns$name), ]
  kernel <- if (!is.null(smooth$areas)) {
    new_kernel("area", list(sd = NULL, rho = NULL), NULL, NULL, areas = smooth$areas)
  } else if (!is.null(smooth$period)) {
    kernel_periodic(smooth$period)
  } else if (!is.null(smooth$kernel)) {
    check_kernel(smooth$kernel)
  } else {
    # A curve is read for its shape, and should be smooth. A surface may well be rough.
    kernel_matern(if (sum(!columns$categorical) <= 1L) 2.5)
  }
  kernel <- map_leaves(kernel, function(spec, position) {
    if (!is.null(spec$by)) sgp_abort("`", smooth$label, "` has `by` inside its kernel. Give it to s() itself.")
    unknown <- setdiff(spec$inputs, c(columns$term, columns$name))
    if (length(unknown)) {
      sgp_abort(
        enumerate(unknown), " is named as an input of the kernel in `", smooth$label, "`, but is not among that ",
        "term's variables. Add it there, or correct the name."
      )
    }
    named <- is.null(spec$inputs) | columns$term %in% spec$inputs | columns$name %in% spec$inputs
    replace(spec, "inputs", list(columns$name[named]))
  })
  multiplied(kernel, smooth$by)
}

# Each summand times the column `by` of x, once.
multiplied <- function(kernel, by) {
  if (is.null(kernel$parts)) return(replace(kernel, "slope", list(by)))
  which <- if (kernel$type == "sum") seq_along(kernel$parts) else 1L
  kernel$parts[which] <- lapply(kernel$parts[which], multiplied, by)
  kernel
}

# The positions among layout$terms of those that predict(exclude =) leaves out.
excluded_terms <- function(layout, design, exclude) {
  own <- c(design$smooths, design$groups)
  check_exclude(exclude, unique(c(names(design$by), unlist(lapply(own, `[[`, "variables")))), labels_of_terms(own))
  whole <- unlist(layout$summands[labels_of_terms(Filter(function(term) is_excluded(term, exclude), own))])
  # A term of the formula goes by its own variables, though it may share its `by` with the kernel.
  of_formula <- unlist(layout$terms[unlist(layout$summands[labels_of_terms(own)])])
  by <- match(design$by[names(design$by) %in% exclude], design$columns$name)
  kept <- !vapply(layout$leaves, function(leaf) any(leaf$by %in% by), NA) | seq_along(layout$leaves) %in% of_formula
  left <- vapply(layout$terms, term_value, 0, as.double(kept))
  if (any(left > 0 & !vapply(layout$terms, function(term) all(kept[term]), NA))) {
    sgp_abort(
      "`exclude` cannot take ", enumerate(exclude), " out of a product of this many sums. ",
      "Write the parts of `kernel` that have `by` as summands of their own."
    )
  }
  sort(union(which(left == 0), whole))
}

labels_of_terms <- function(terms) vapply(terms, `[[`, "", "label")

check_exclude <- function(exclude, variables, labels) {
  if (!is.character(exclude) || anyNA(exclude)) {
    sgp_abort("`exclude` must be the names of columns, as in exclude = \"subject\", not ", describe(exclude), ".")
  }
  known <- c(variables, labels)
  unknown <- setdiff(exclude, known)
  if (length(unknown)) {
    sgp_abort(
      enumerate(unknown), " in `exclude` has no group effect and is no kernel's `by`. ",
      if (length(known)) paste0("Choose from ", enumerate(known), ".") else "This fit has none, so drop `exclude`."
    )
  }
}
