# A design is the recipe that turns rows of data into the kernel's columns x, the basis h, the noise model's columns z
# and an offset. It is settled once, on the training rows, and holds none of them. Its unit is the part, one expression
# of a formula (R/design-parts.R).

# `by` names the columns that kernels are multiplied by, and `noise` is a one-sided formula. `reads` are the
# kinds of response to take (see R/design-response.R). With a `control`, the matrices keep to `max_memory`. The
# `kernel` tells which factors must keep all their levels.
design_train <- function(formula, basis, data, weights, subset, na_action, env, by = character(), noise = NULL,
                         reads = "numbers", control = NULL, kernel = NULL) {
  data <- as_training_data(data)
  model <- read_formulas(formula, basis, noise, by, data, env)
  raw <- gather_variables(model, data)
  raw$envs <- lapply(raw$homes, function(home) new_scope())
  parts <- with_numbered_levels(model_parts(model, raw), kernel, model$smooths)
  scope <- environment(model$terms)

  candidates <- subset_rows(evaluate_argument(subset, "subset", data, scope, env), raw$frame)
  weights <- check_weights(evaluate_argument(weights, "weights", data, scope, env), raw$frame, candidates)
  frame <- take_rows(raw$frame, candidates)
  na_policy <- missing_policy(na_action)
  passes <- na_policy == "pass" & passing_parts(parts)
  usable <- usable_rows(parts[!passes], frame, weights)
  omitted <- record_omitted(na_policy, usable, frame)
  frame <- take_rows(frame, usable$rows)

  values <- replace(vector("list", length(parts)), !passes, usable$values)
  usable$values <- NULL
  for (i in seq_along(parts)) {
    own <- if (passes[i]) usable_rows(parts[i], frame, NULL)
    if (passes[i]) values[i] <- own$values
    parts[[i]] <- settle_part(parts[[i]], values[[i]], if (passes[i]) take_rows(frame, own$rows) else frame, reads)
  }
  check_by_codes(parts, values)
  in_basis <- vapply(parts, `[[`, "", "role") == "basis"
  if (identical(basis, "linear") || identical(basis, "quadratic")) {
    trend <- trend_parts(parts[in_basis], values[in_basis], basis)
    model$basis_terms <- terms_of(lapply(trend, `[[`, "expr"), model$basis_terms)
    parts <- c(parts[!in_basis], trend)
  }
  values <- NULL
  if (na_policy == "pass") parts <- with_fills(parts, frame)
  model$smooths <- c(model$smooths, mark_smooths(parts))
  if (!is.null(control)) check_matrix_memory(model, parts, nrow(frame), control)
  frame <- without_unused_levels(frame, parts)
  design <- new_design(model, parts, raw, frame, data)
  design$dropped_for_inputs <- any(usable$blame %in% vapply(Filter(is_seen, parts), `[[`, "", "label"))
  keep_smooth_options(model$smooths, raw$homes$kernel, raw$envs$kernel)

  # Training rows take the path of new rows, so that fitted values and predictions agree to the last bit.
  built <- design_rows(design, frame, response = TRUE, what = "data")
  stopifnot(all(built$complete))
  design$ranges <- column_ranges(built$x)
  list(
    design = design, data = frame, y = built$y, weights = weights[usable$rows], rows = candidates[usable$rows],
    n_data = nrow(raw$frame), na.action = omitted, na_policy = na_policy, x = built$x, h = built$h,
    z = built$z, offset = built$offset
  )
}

design_xy <- function(x, y) {
  data <- xy_columns(x)
  inputs <- names(data)
  response <- utils::tail(make.unique(c(inputs, "y")), 1L)
  data[[response]] <- check_response_vector(y, nrow(data), "x")
  attr(data, "sgp_positions") <- inputs
  list(formula = new_formula(as.name(response), sum_of(lapply(inputs, as.name)), baseenv()), data = data)
}

xy_columns <- function(x) {
  if (is.null(x) || !(is.data.frame(x) || is.atomic(x) && length(dim(x)) <= 2L) || NCOL(x) == 0L) {
    sgp_abort("`x` must be a matrix, a data frame or a vector with at least one input, not ", describe(x), ".")
  }
  columns <- if (is.data.frame(x)) lapply(x, identity) else if (is.matrix(x)) matrix_columns(x) else list(x)
  names(columns) <- fill_names(names(columns), length(columns))
  check_unique_columns(names(columns), names(columns), "x")
  new_frame(columns, row_labels(x))
}

model_parts <- function(model, raw) {
  parts <- function(exprs, role, side = "kernel", use = NULL) {
    lapply(exprs, function(expr) {
      home <- raw$homes[[if (has_expression(model$inherited[[side]], expr)) "kernel" else side]]
      new_part(expr, role, raw, raw$envs[[side]], home, use)
    })
  }
  # These are computed from a list of their `factors`.
  crossed <- function(factors, use, ...) {
    call <- if (use == "slope" && length(factors) == 1L) factors[[1L]] else as.call(c(quote(list), factors))
    part <- new_part(join(factors, ":"), "input", raw, raw$envs$kernel, raw$homes$kernel, use, call)
    c(part, list(factors = factors, ...))
  }
  is_area <- vapply(model$smooths, function(smooth) !is.null(smooth$areas), NA)
  offsets <- function(terms) all_variables(terms)[attr(terms, "offset")]
  c(
    parts(all_variables(model$terms)[1L], "response"),
    parts(term_variables(model$terms), "input"),
    parts(unique(unlist(lapply(model$smooths[!is_area], `[[`, "inputs"))), "input", use = "smooth"),
    parts(by_variables(model), "input", use = "by"),
    lapply(effect_slopes(model$effects), crossed, "slope"),
    lapply(effect_groupings(model$effects), crossed, "group"),
    lapply(model$smooths[is_area], function(smooth) crossed(smooth$inputs, "area", areas = smooth$areas)),
    parts(offsets(model$terms), "offset"),
    parts(offsets(model$basis_terms), "offset", "basis"),
    parts(term_variables(model$basis_terms), "basis", "basis"),
    parts(term_variables(model$noise_terms), "noise", "noise")
  )
}

new_design <- function(model, parts, raw, frame, data) {
  shared <- share_columns(parts)
  parts <- shared$parts[shared$kept]
  roles <- vapply(parts, `[[`, "", "role")
  inputs <- parts[roles == "input"]
  names(inputs) <- vapply(inputs, `[[`, "", "label")
  columns <- input_columns(inputs)
  by <- vapply(model$by, function(name) shared_part(shared, "by", as.name(name))$label, "")
  basis_terms <- with_predvars(model$basis_terms, parts, raw$envs$basis)
  layout <- matrix_layout(basis_terms, parts[roles == "basis"], "basis")
  list(
    formula = new_formula(model$formula[[2L]], model$formula[[3L]], raw$envs$kernel),
    terms = with_predvars(model$terms, parts, raw$envs$kernel),
    basis = stats::formula(basis_terms), basis_terms = basis_terms,
    response = parts[[1L]]$label, classes = parts[[1L]]$levels,
    columns = columns, levels = Filter(Negate(is.null), lapply(inputs, `[[`, "levels")),
    groups = describe_groups(model$effects, shared, columns),
    smooths = describe_smooths(model$smooths, shared, columns, data),
    by = stats::setNames(columns$name[match(by, columns$term)], model$by),
    basis_names = layout$names, intercept = layout$intercept, layout = layout,
    noise = describe_noise(model$noise_terms, parts[roles == "noise"], raw$envs$noise),
    variables = needed_variables(parts[!roles %in% c("response", "noise")]),
    kernel_variables = needed_variables(inputs),
    prototype = take_rows(frame, integer()),
    parts = parts, roles = roles, sources = describe_sources(raw, frame, parts),
    positions = attr(data, "sgp_positions")
  )
}

# A design as version 0.1.0 saved it, where an ordered factor was categorical.
migrate_design <- function(design) {
  design$parts <- lapply(design$parts, function(part) c(part, list(is_input = part$role == "input", ranked = FALSE)))
  design$columns[c("is_input", "marks")] <- list(TRUE, "")
  design$layout[c("intercept", "argument")] <- list(design$intercept, "basis")
  for (name in names(design$sources)) design$sources[[name]]$open <- takes_new_levels(name, design$parts)
  design[c("groups", "smooths", "by")] <- list(list(), list(), stats::setNames(character(), character()))
  replace(design, c("classes", "noise", "ranges", "dropped_for_inputs"), list(NULL))
}

with_predvars <- function(terms, parts, env) {
  parts <- Filter(function(part) identical(part$env, env), parts)
  labels <- vapply(parts, `[[`, "", "label")
  calls <- lapply(parts, `[[`, "call")[match(vapply(all_variables(terms), expression_label, ""), labels)]
  attr(terms, "predvars") <- as.call(c(quote(list), calls))
  environment(terms) <- env
  terms
}

input_columns <- function(inputs) {
  each <- function(value, type) rep(vapply(inputs, value, type, USE.NAMES = FALSE), lengths(names))
  names <- lapply(inputs, function(part) paste0(part$label, part$suffixes))
  name <- make.unique(unlist(names, use.names = FALSE))
  term <- each(function(part) part$label, "")
  # The coordinates of a place are one input, but its height is another.
  is_place <- each(function(part) part$spatial, NA) & unlist(lapply(inputs, `[[`, "suffixes"), use.names = FALSE) != "Z"
  data.frame(
    name = name, term = term, input = ifelse(is_place, term, name),
    categorical = each(is_unordered, NA), sphere = is_place & each(function(part) part$sphere, NA),
    is_input = each(function(part) part$is_input, NA), marks = each(function(part) part$marks %||% "", "")
  )
}

describe_noise <- function(terms, parts, env) {
  if (is.null(terms)) return(NULL)
  terms <- with_predvars(terms, parts, env)
  layout <- matrix_layout(terms, parts, "sigma")
  list(formula = stats::formula(terms), names = layout$names[-1L], variables = needed_variables(parts), layout = layout)
}
