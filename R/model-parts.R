#' The formula, terms and data of a fit
#'
#' A fit has two formulas: the response with the kernel's inputs, and the basis. `formula()` and `terms()` give either,
#' with `.` written out. `model.frame()` has the terms of both, and `model.matrix()` is the basis matrix \eqn{H}, whose
#' columns match [coef()]. [weights()] gives the weights of the rows, or `NULL`.
#'
#' Rows of weight 0 are not part of a fit, and so are in none of these.
#'
#' @param x,formula,object An `sgp_fit`.
#' @param basis Logical: whether to give the basis in place of the response and the kernel's inputs.
#' @param data Data frame of other rows to use, or `NULL` for the training rows. Incomplete rows are left out.
#' @param ... Not used.
#' @return A formula, a `terms` object, a data frame and a numeric matrix, as the methods for [lm()].
#' @examples
#' fit <- sgp_fit(log(Volume) ~ Height, trees, basis = ~ log(Girth))
#' formula(fit)
#' formula(fit, basis = TRUE)
#' head(model.frame(fit))
#' head(model.matrix(fit))
#' @name model-parts
NULL

#' @rdname model-parts
#' @importFrom stats formula
#' @export
formula.sgp_fit <- function(x, basis = FALSE, ...) x$design[[if (check_flag(basis, "basis")) "basis" else "formula"]]

#' @rdname model-parts
#' @importFrom stats terms
#' @export
terms.sgp_fit <- function(x, basis = FALSE, ...) x$design[[if (check_flag(basis, "basis")) "basis_terms" else "terms"]]

#' @rdname model-parts
#' @importFrom stats model.frame
#' @export
model.frame.sgp_fit <- function(formula, data = NULL, ...) {
  design <- formula$design
  if (is.null(data)) check_has_rows(formula, "model.frame()")
  rows <- data %||% formula$data
  if (!is.data.frame(rows)) rows <- as_new_data(design, rows, names(design$sources), "data")
  columns <- new_columns(design, rows, names(design$sources), "data")

  # model.response() and model.offset() find their columns by position in the terms.
  labels <- vapply(design$parts, `[[`, "", "label")
  names <- union(vapply(all_variables(design$terms), expression_label, ""), labels)
  parts <- stats::setNames(design$parts[match(names, labels)], names)
  values <- lapply(parts, part_value, columns, nrow(rows), "data")
  if (is.null(data)) values[["(weights)"]] <- formula$weights
  frame <- new_frame(values, row_labels(rows))
  frame <- take_rows(frame, which(stats::complete.cases(frame)))
  structure(frame, terms = design$terms, na.action = if (is.null(data)) formula$na.action)
}

#' @rdname model-parts
#' @importFrom stats model.matrix
#' @export
model.matrix.sgp_fit <- function(object, data = NULL, ...) {
  if (is.null(data)) check_has_rows(object, "model.matrix()")
  rows <- design_rows(object$design, data %||% object$data, what = "data")
  rownames(rows$h) <- rows$names[rows$complete]
  rows$h
}
