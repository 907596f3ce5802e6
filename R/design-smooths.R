# s() in a formula. It is read and never called, so it does not matter whether mgcv is attached.

smooth_options <- c("by", "period", "kernel", "neighbors")

smooth_arguments <- function(term) {
  arguments <- as.list(term)[-1L]
  is_option <- nzchar(names(arguments) %||% character(length(arguments)))
  list(inputs = unique(unname(arguments[!is_option])), options = arguments[is_option])
}

# Its `label`; the expressions of its `inputs` and `by`; the values of `period` and `kernel`, and the graph of its
# `areas`; and those three `options` as written.
read_smooth <- function(term, data, env) {
  label <- expression_label(term)
  arguments <- smooth_arguments(term)
  check_smooth_arguments(label, smooth_function(term), arguments$inputs, arguments$options)
  by <- arguments$options$by
  options <- arguments$options[names(arguments$options) != "by"]
  values <- Map(function(expr, name) {
    tryCatch(eval(expr, data_scope(data, env)), error = function(e) {
      sgp_abort("`", name, "` in `", label, "` could not be computed: ", sub("[.]?$", ".", conditionMessage(e)))
    })
  }, options, names(options))
  values <- Filter(Negate(is.null), values)
  if (length(values) > 1L) {
    sgp_abort(
      "`", label, "` has ", enumerate(names(values)), ", but each of them sets the term's kernel. Give one. ",
      "For a cycle whose shape drifts, use kernel = kernel_periodic(period) * kernel_se()."
    )
  }
  list(
    label = label, inputs = arguments$inputs, by = if (is_string(by)) as.name(by) else by, period = values$period,
    kernel = values$kernel, options = options,
    areas = if (!is.null(values$neighbors)) read_areas(values$neighbors, arguments$inputs, label, data)
  )
}

check_smooth_arguments <- function(label, fun, inputs, options) {
  if (fun != "s") {
    sgp_abort(
      "`", label, "` is not needed, as s() gives each of its variables its own length scale. Write ",
      expression_label(as.call(c(quote(s), inputs))), ".", if (fun == "ti") " It holds the main effects too."
    )
  }
  if (any(c("k", "bs") %in% names(options))) abort_mgcv_basis(label, inputs, options)
  unknown <- c(setdiff(names(options), smooth_options), names(options)[duplicated(names(options))])
  if (length(unknown)) {
    sgp_abort(
      "`", label, "` has ", enumerate(unknown), ", but s() takes variables without names, and then each of ",
      enumerate(smooth_options), " at most once. See ?formula_terms."
    )
  }
  is_variable <- function(expr) length(all.vars(expr)) > 0L && !is_smooth_term(expr) && !is_group_term(expr)
  if (!length(inputs) || !all(vapply(inputs, is_variable, NA)) || "." %in% unlist(lapply(inputs, all.vars))) {
    sgp_abort("`", label, "` must name its variables, as in s(u) or s(u, log(w)).")
  }
}

abort_mgcv_basis <- function(label, inputs, options) {
  variables <- vapply(inputs, expression_label, "")
  first <- variables[1L]
  instead <- switch(if (is_string(options$bs)) options$bs else "",
    cc = ,
    cp = paste0("For a cycle, give its length, as in s(", first, ", period = 365.25)."),
    re = "For group effects, write (1 | g) or (0 + x | g).",
    fs = ,
    sz = paste0("For a curve in each group, write s(", first, ", by = ", utils::tail(variables, 1L), ")."),
    mrf = paste0("For areas, write s(", first, ", neighbors = )."),
    sos = "For places on the globe, write s(sgp_sphere(longitude, latitude)).",
    paste0("Write ", expression_label(as.call(c(quote(s), inputs, options[names(options) %in% smooth_options]))), ".")
  )
  given <- intersect(c("k", "bs"), names(options))
  sgp_abort(
    "`", label, "` has mgcv's ", enumerate(given), if (length(given) > 1L) ", which are" else ", which is",
    " not needed: the data decide how much a term bends, and there is no basis to choose. ", instead
  )
}

# For each term: its `label`, `period`, `kernel` and `areas`; its `columns` and `by` in x; and the `variables` by which
# `exclude` leaves it out.
describe_smooths <- function(smooths, shared, columns, data) {
  lapply(smooths, function(smooth) {
    use <- if (is.null(smooth$areas)) "smooth" else "area"
    parts <- lapply(smooth$inputs, function(expr) shared_part(shared, use, expr, smooth$areas))
    by <- if (!is.null(smooth$by)) list(shared_part(shared, "by", smooth$by))
    c(smooth[c("label", "period", "kernel", "areas")], list(
      columns = unlist(lapply(parts, part_columns, columns)), by = unlist(lapply(by, part_columns, columns)),
      variables = needed_variables(c(by, if (use == "area") parts)),
      polygons = if (use == "area") area_polygons(parts[[1L]], data)
    ))
  })
}

# A term of the formula is left out by its label or by one of its variables.
is_excluded <- function(term, exclude) any(c(term$label, term$variables) %in% exclude)

# The columns of x that the function can vary along: the kernel's inputs and those of the s() terms that
# `exclude` leaves in.
is_seen_column <- function(design, exclude = NULL) {
  smooths <- Filter(function(smooth) !is_excluded(smooth, exclude), design$smooths)
  design$columns$is_input | design$columns$name %in% unlist(lapply(smooths, `[[`, "columns"))
}

# So that update() can read the terms again without the formula's own frame. Neighbours are kept as their graph, which
# is far smaller than a matrix.
keep_smooth_options <- function(smooths, home, scope) {
  for (smooth in smooths) {
    neighbors <- smooth$options$neighbors
    if (is.name(neighbors) && !exists(as.character(neighbors), scope, inherits = FALSE)) {
      assign(as.character(neighbors), smooth$areas, scope)
    }
    for (expr in smooth$options[names(smooth$options) != "neighbors"]) {
      copy_names(free_names(expr)["values"], home, scope, code = list(expr))
    }
  }
}
