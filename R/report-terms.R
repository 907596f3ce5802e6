# The formula's s() terms and groups in a summary.

# The rows from which a term's size is taken, and its error, which takes their joint covariance.
summary_rows <- c(size = 500L, error = 40L)

formula_labels <- function(design) labels_of_terms(c(design$smooths, design$groups))

# For each group, by label: the covariance of its coefficients, with the number of its `levels`.
describe_group_terms <- function(fit) {
  groups <- fit$design$groups
  covariances <- lapply(groups, function(group) {
    structure(coefficient_covariance(group, fit), levels = length(group_part(fit$design, group)$levels))
  })
  stats::setNames(covariances, labels_of_terms(groups))
}

# For each summand, the standard deviation of its fitted values over the rows, and the typical standard error of those.
# NULL if the formula has no s() term, or the fit no rows.
term_sizes <- function(fit) {
  if (!length(fit$design$smooths) || is.null(fit$data)) return(NULL)
  rows <- take_rows(fit$data, thin_rows(seq_len(nrow(fit$data)), summary_rows[["size"]]))
  x <- design_rows(fit$design, rows, noise = FALSE)$x
  few <- x[thin_rows(seq_len(nrow(x)), summary_rows[["error"]]), , drop = FALSE]
  summands <- fit$model$layout$summands
  sizes <- vapply(summands, function(terms) {
    values <- summand_moments(fit, terms, x)$mean
    c(root_mean_square(values - mean(values)), sqrt(mean(centered_summand(fit, terms, few, few)$variance)))
  }, numeric(2L))
  data.frame(term = names(summands), size = sizes[1L, ], std.error = sizes[2L, ], row.names = NULL)
}

print_group_terms <- function(groups, digits) {
  if (!length(groups)) return(invisible())
  cat("\nGroups:\n")
  print_covariances(groups, digits, "Term", vapply(groups, function(group) format_count(attr(group, "levels")), ""))
}

print_term_sizes <- function(sizes, digits) {
  if (is.null(sizes)) return(invisible())
  cat("\nSize of each term (sd of its fitted values):\n")
  numbers <- function(values, digits) vapply(values, format, "", digits = digits)
  errors <- numbers(sizes$std.error, 2L)
  print_columns(cbind(Term = sizes$term, Size = numbers(sizes$size, digits), `Std. Error` = errors))
}

# To lme4, y ~ x + (1 | g) asks for a coefficient of x. Several continuous inputs are more likely meant as a field.
basis_hint <- function(fit) {
  design <- fit$design
  inputs <- Filter(function(part) part$is_input && !part$spatial, design$parts)
  is_mixed <- length(design$groups) && !length(design$smooths) && is.null(fit$spec$kernel)
  has_effects <- length(inputs) == 1L || any(vapply(inputs, `[[`, NA, "categorical"))
  in_basis <- term_variables(design$basis_terms)
  exprs <- Filter(function(expr) !has_expression(in_basis, expr), lapply(inputs, `[[`, "expr"))
  if (!is_mixed || !has_effects || !length(exprs)) return(NULL)
  basis <- sum_of(c(lapply(term_factors(design$basis_terms), join, ":"), exprs))
  paste0(
    "The formula's bare inputs go to the kernel, which has no coefficients. For those of lme4, move ",
    enumerate(vapply(exprs, expression_label, "")), " from the formula to basis = ~ ",
    deparse1(basis, backtick = TRUE), "."
  )
}
