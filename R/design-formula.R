# Reading the formulas: the kernel's inputs, s() and group terms, the basis and the noise model.

read_formulas <- function(formula, basis, noise, by, data, env) {
  if (!inherits(formula, "formula") || length(formula) != 3L) {
    sgp_abort(
      "`formula` must be a formula with a response, such as y ~ u + w, not ",
      if (inherits(formula, "formula")) expression_label(formula) else describe(formula), "."
    )
  }
  environment(formula) <- environment(formula) %||% env
  whole <- kernel_terms(formula, data)
  is_group <- vapply(term_variables(whole), is_group_term, NA)
  is_smooth <- vapply(term_variables(whole), is_smooth_term, NA)
  inputs <- term_variables(whole)[!is_group & !is_smooth]
  smooths <- lapply(term_variables(whole)[is_smooth], read_smooth, data, environment(formula))
  effects <- unique(unlist(lapply(term_variables(whole)[is_group], group_effects), recursive = FALSE))
  basis <- basis_formula(basis, environment(formula))
  side_terms <- function(side, argument) {
    expanded <- new_formula(NULL, replace_dot(side[[2L]], function() sum_of(inputs)), environment(side) %||% env)
    check_plain_terms(used_terms(expanded, argument, data), argument)
  }
  model <- list(
    formula = stats::formula(whole), terms = if (any(is_group, is_smooth)) terms_of(as.list(inputs), whole) else whole,
    effects = effects, smooths = smooths, by = unique(by), basis_terms = side_terms(basis, "basis"),
    noise_terms = if (!is.null(noise)) as_noise_terms(side_terms(check_noise_formula(noise), "sigma")),
    # Terms that come through `.` keep the meaning that they have in the kernel's formula.
    inherited = lapply(list(basis = basis, noise = noise), function(side) if ("." %in% all.vars(side)) inputs)
  )
  explaining <- c(inputs, extra_variables(model), term_variables(model$basis_terms), term_variables(model$noise_terms))
  if (has_expression(explaining, formula[[2L]])) {
    sgp_abort(
      "`", expression_label(formula[[2L]]), "` is the response and cannot explain itself. ",
      "Remove it from the inputs and the other terms."
    )
  }
  model
}

extra_variables <- function(model) {
  smoothed <- lapply(model$smooths, `[[`, "inputs")
  unlist(c(smoothed, by_variables(model), effect_slopes(model$effects), effect_groupings(model$effects)))
}

by_variables <- function(model) unique(c(lapply(model$by, as.name), unlist(lapply(model$smooths, `[[`, "by"))))

check_noise_formula <- function(noise) {
  if (length(noise) != 2L) {
    sgp_abort("`sigma` must be a one-sided formula such as ~ u, not ", expression_label(noise), ".")
  }
  noise
}

# sigma itself is the intercept, so a factor always has contrasts.
as_noise_terms <- function(terms) {
  if (length(attr(terms, "offset"))) sgp_abort("`sigma` takes no offset(). Give known precisions as `weights`.")
  attr(terms, "intercept") <- 1L
  terms
}

kernel_terms <- function(formula, data) {
  formula[[3L]] <- replace_dot(formula[[3L]], function() {
    other_columns(data, c(all.vars(formula[[2L]]), names_with_terms(formula[[3L]])))
  })
  terms <- used_terms(formula, "formula", data)
  interactions <- attr(terms, "term.labels")[attr(terms, "order") > 1L]
  if (length(interactions)) {
    sgp_abort(
      enumerate(interactions), " is an interaction, but `formula` lists the kernel's inputs, which interact already. ",
      "Join inputs with +, and put interactions of the trend in `basis`.",
      if (any(vapply(term_variables(terms), is_smooth_term, NA))) " For a curve in each group, write s(u, by = g)."
    )
  }
  if (attr(terms, "intercept") == 0L) {
    sgp_abort(
      "`formula` lists the kernel's inputs and has no intercept to remove, but it holds `- 1` or `0 +`. ",
      "For a model without an intercept, use `basis = ~0`."
    )
  }
  if (!length(attr(terms, "term.labels"))) {
    sgp_abort("`formula` must name at least one input, but has none. Write it as y ~ u + w, or y ~ . for all columns.")
  }
  terms
}

# The variables that have a term of their own, and so are no part of `.`.
names_with_terms <- function(expr) {
  if (is_group_term(expr)) return(all.vars(expr[[3L]]))
  if (is_smooth_term(expr)) return(unlist(lapply(smooth_arguments(expr)$inputs, all.vars)))
  if (call_name(expr) %in% c("+", "-", "(")) unlist(lapply(as.list(expr)[-1L], names_with_terms))
}

other_columns <- function(data, response) {
  names <- names(data)[!names(data) %in% response]
  if (!length(names)) {
    sgp_abort("`.` stands for the columns of `data` other than the response, but there are none. Name the inputs.")
  }
  if (anyNA(names) || !all(nzchar(names))) {
    sgp_abort("`.` needs every column of `data` to have a name, but one has none. Name it or remove it.")
  }
  sum_of(lapply(names, as.name))
}

basis_formula <- function(basis, env) {
  if (inherits(basis, "formula") && length(basis) == 2L) return(basis)
  shorthands <- list(none = 0, constant = 1, linear = quote(.), quadratic = quote(.))
  if (!is.character(basis) || length(basis) != 1L || !basis %in% names(shorthands)) {
    sgp_abort(
      "`basis` must be a one-sided formula such as ~ u + g, or one of ", enumerate(names(shorthands), "\""), ", not ",
      if (inherits(basis, "formula")) expression_label(basis) else describe(basis), "."
    )
  }
  new_formula(NULL, shorthands[[basis]], env)
}

replace_dot <- function(expr, replacement) {
  if (identical(expr, quote(.))) return(replacement())
  if (call_name(expr) %in% c("+", "-", "*", ":", "/", "^", "(", "%in%") && "." %in% all.vars(expr)) {
    for (i in seq_along(expr)[-1L]) expr[[i]] <- replace_dot(expr[[i]], replacement)
  }
  expr
}

# terms() remembers variables that `-` removed, and predicting would then ask for them.
used_terms <- function(formula, argument, data) {
  terms <- tryCatch(stats::terms(formula), error = function(e) {
    sgp_abort("`", argument, "` must be a valid model formula, but R reports: ", conditionMessage(e))
  })
  all <- all_variables(terms)
  used <- c(all[c(attr(terms, "response"), attr(terms, "offset"))], term_variables(terms))
  if (length(used) >= length(all)) return(terms)
  removed <- unlist(lapply(all[!vapply(all, has_expression, NA, exprs = used)], all.vars))
  unknown <- Filter(function(name) !name %in% names(data) && !exists(name, environment(formula)), removed)
  if (length(unknown)) abort_unknown_variables(unknown, data)
  terms_of(lapply(term_factors(terms), join, ":"), terms)
}

abort_unknown_variables <- function(names, data) {
  sgp_abort(
    enumerate(names), " is in neither `data` nor the workspace. ",
    if (length(names(data))) paste0("`data` has the columns ", enumerate(names(data), most = 10L), ". "),
    "Check the spelling and, for data from a file, the separator and any title above the header."
  )
}

# The terms `exprs`, with the response, intercept, offsets and environment of `like`.
terms_of <- function(exprs, like) {
  all <- all_variables(like)
  exprs <- lapply(exprs, function(expr) if (is_group_term(expr)) call("(", expr) else expr)
  right <- sum_of(c(if (attr(like, "intercept") == 0L) list(0), exprs, all[attr(like, "offset")]))
  stats::terms(new_formula(if (attr(like, "response") == 1L) all[[1L]], right, environment(like)))
}

# R would compute (1 | site) as a logical or, which is a constant.
check_plain_terms <- function(terms, argument) {
  bars <- Filter(is_group_term, term_variables(terms))
  if (length(bars)) {
    sgp_abort(
      "`", expression_label(bars[[1L]]), "` is a group term, which `", argument, "` does not take. ",
      "Put it in the main formula, as in y ~ u + (1 | g). For a logical or, use I()."
    )
  }
  smooths <- Filter(is_smooth_term, term_variables(terms))
  if (length(smooths)) {
    sgp_abort(
      "`", expression_label(smooths[[1L]]), "` is a smooth term, which `", argument, "` does not take. ",
      if (argument == "sigma") "For noise that changes smoothly, use sigma = \"varying\".",
      if (argument != "sigma") "Put it in the main formula, as in y ~ s(u) + s(w)."
    )
  }
  terms
}
