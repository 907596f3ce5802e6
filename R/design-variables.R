# The raw variables that the formulas read: found in `data` or the workspace at the fit, and matched in new data.

as_training_data <- function(data) {
  if (is.matrix(data) && !is.null(colnames(data))) return(new_frame(matrix_columns(data), row_labels(data)))
  if (is.environment(data)) return(as.list(data, sorted = TRUE))
  if (!is.null(data) && !is.list(data)) {
    sgp_abort("`data` must be a data frame or a list, not ", describe(data), ". Convert it with as.data.frame().")
  }
  data
}

# The `frame` of the names that have a value for each row, with what was taken from them to make them plain. `homes`
# holds the environment in which each formula finds its other names.
gather_variables <- function(model, data) {
  terms <- list(kernel = model$terms, basis = model$basis_terms, noise = model$noise_terms)
  homes <- lapply(terms, function(terms) data_scope(data, environment(terms) %||% baseenv()))
  exprs <- lapply(terms, all_variables)
  exprs$kernel <- c(exprs$kernel, extra_variables(model))
  labels <- training_row_labels(data, exprs$kernel[[1L]], homes$kernel)
  if (!length(labels)) sgp_abort("`data` has no rows, and a fit needs at least one.")

  columns <- list()
  for (side in names(exprs)) {
    for (expr in Filter(function(expr) !has_expression(model$inherited[[side]], expr), exprs[[side]])) {
      own <- row_variables(expr, data, homes[[side]], length(labels))
      columns <- c(columns, own[!names(own) %in% names(columns)])
    }
  }
  check_unique_columns(names(data), names(columns), "data")
  is_points <- vapply(columns, inherits, NA, "sfc")
  geometry <- Map(geometry_crs, columns[is_points], names(columns)[is_points])
  columns[is_points] <- Map(point_coordinates, columns[is_points], geometry, names(geometry), "data")
  in_calls <- unlist(lapply(Filter(is.call, unlist(exprs)), all.vars))
  is_kept <- vapply(columns, hides_value, NA) & names(columns) %in% in_calls
  list(
    frame = new_frame(replace(columns, !is_kept, lapply(columns[!is_kept], plain_column)), labels), homes = homes,
    geometry = geometry, units = lapply(columns, measurement_units), classes = lapply(columns, class_attributes)
  )
}

training_row_labels <- function(data, response, home) {
  if (is.data.frame(data)) return(row_labels(data))
  unknown <- Filter(function(name) !exists(name, home), free_names(response)$values)
  if (length(unknown)) abort_unknown_variables(unknown, data)
  row_labels(tryCatch(suppressWarnings(eval(response, home)), error = function(e) {
    abort_evaluation(expression_label(response), e, list(), "data")
  }))
}

row_variables <- function(expr, data, home, n) {
  names <- free_names(expr)$values
  in_data <- is.data.frame(data) & names %in% names(data)
  values <- Map(function(name, in_data) {
    if (in_data) .subset2(data, name) else value_or_null(get0(name, home))
  }, names, in_data)
  per_row <- in_data | vapply(values, is_row_variable, NA, n) & (n > 1L || !is.data.frame(data))
  if (any(per_row)) return(values[per_row])

  unknown <- vapply(values, function(value) is.null(value) || is.function(value), NA)
  if (any(unknown)) abort_unknown_variables(names[unknown], data)
  if (any(vapply(values, is.list, NA))) {
    sgp_abort(
      "`", expression_label(expr), "` reaches into another object, where predict() cannot find new values. ",
      "Pass that object as `data` and use the bare column names."
    )
  }
  sgp_abort(
    "`", expression_label(expr), "` has no variable with a value for each of the ", format_count(n), " rows. ",
    "Make it a column of `data`."
  )
}

is_row_variable <- function(x, n) {
  !is.null(x) && (is.atomic(x) || inherits(x, c("POSIXlt", "sfc"))) && NROW(x) == n
}

# What new data must match, for each raw variable.
describe_sources <- function(raw, frame, parts) {
  computed <- Filter(function(part) is.call(part$call), parts)
  in_calls <- unlist(lapply(computed, `[[`, "needs"))
  Map(function(column, name) {
    list(
      type = column_type(column), prototype = slice(column, integer()), in_call = name %in% in_calls,
      units = raw$units[[name]], crs = raw$geometry[[name]],
      plain = is.numeric(column) && is.null(dim(column)), open = takes_new_levels(name, parts)
    )
  }, frame, names(frame))
}

# Whether every function of the variable gives labels, so that each term can judge a new level for itself.
takes_new_levels <- function(name, parts) {
  all(vapply(parts, function(part) is.name(part$call) || !name %in% part$needs || part$type == "text", NA))
}

as_new_data <- function(design, data, variables, what) {
  if (is.list(data) && !is.object(data)) return(list_as_frame(data, variables, what))
  if (is_one_row(design, data, variables)) data <- t(data)
  if (is.matrix(data) && any(colnames(data) %in% variables)) {
    columns <- matrix_columns(data)
    if (length(design$positions)) names(columns) <- fill_names(names(columns), length(columns))
    return(new_frame(columns, row_labels(data)))
  }
  if (!is.null(data) && (is.atomic(data) || inherits(data, c("sfc", "POSIXlt")))) {
    columns <- columns_by_position(design, data, variables)
    if (!is.null(columns)) return(new_frame(columns, row_labels(data)))
  }
  abort_not_rows(design, data, variables, what)
}

abort_not_rows <- function(design, data, variables, what) {
  count <- length(positions_of(design, variables))
  sgp_abort(
    "`", what, "` must be a data frame or a matrix with the columns ", enumerate(variables), ", not ",
    if (is.matrix(data)) describe_matrix(data) else describe(data), ".",
    if (count) paste0(" A matrix without names needs ", count, " column(s)."),
    if (count > length(design$positions)) " The last is the response, unless that is given as `y`."
  )
}

# New rows with their response `y` given apart, as in sgp_fit(x, y).
with_response <- function(design, data, y) {
  if (is.null(y)) return(data)
  response <- design$parts[[1L]]
  if (!is.name(response$expr)) {
    sgp_abort("`y` cannot stand for the response `", response$label, "`. Give its variables as columns of `newdata`.")
  }
  if (!is.data.frame(data)) data <- as_new_data(design, data, design$variables, "newdata")
  data[[response$label]] <- check_response_vector(y, nrow(data), "newdata")
  data
}

# Whether the argument after `data` in a call such as sgp_update(fit, x, y) is the response, and not the `argument` that
# has that place.
has_response_next <- function(design, data, call, argument) {
  count <- length(design$positions)
  # A wrapper's dots hide the names of the arguments.
  is_named <- any(startsWith(argument, setdiff(as.character(names(call)), ""))) || "..." %in% all.names(call)
  count > 0L && !is_named && !design$response %in% c(colnames(data), names(data)) &&
    (if (is.null(dim(data))) count == 1L || length(data) <= count else NCOL(data) <= count)
}

check_response_vector <- function(y, n, what) {
  if (is.data.frame(y) && length(y) == 1L) y <- y[[1L]]
  if (is.null(y) || !is.atomic(y) || NROW(y) != n) {
    sgp_abort(
      "`y` must be a vector with one value for each of the ", format_count(n), " rows of `", what, "`, not ",
      describe(y), "."
    )
  }
  y
}

# A vector with a value for each of several variables: by name, or in the order of a fit's `x`.
is_one_row <- function(design, data, variables) {
  is.atomic(data) && is.null(dim(data)) && length(variables) > 1L &&
    (all(variables %in% names(data)) || is.null(names(data)) && length(data) == length(positions_of(design, variables)))
}

# The columns of a matrix without names, for a fit to `x` and `y`. The response, if it is wanted, comes last.
positions_of <- function(design, variables) {
  if (length(design$positions)) c(design$positions, intersect(design$response, variables))
}

describe_matrix <- function(x) {
  if (is.null(colnames(x))) return(paste("a matrix of", ncol(x), "unnamed column(s)"))
  paste("a matrix with the columns", enumerate(colnames(x)))
}

columns_by_position <- function(design, data, variables) {
  lone <- length(variables) == 1L
  if (!is.matrix(data)) return(if (lone) stats::setNames(list(data), variables))
  if (lone && is.matrix(design$sources[[variables]]$prototype)) return(stats::setNames(list(data), variables))
  names <- positions_of(design, variables) %||% if (lone) variables
  if (is.null(colnames(data)) && ncol(data) == length(names)) stats::setNames(matrix_columns(data), names)
}

list_as_frame <- function(data, variables, what) {
  data <- data[names(data) %in% variables]
  counts <- vapply(data, NROW, 1)
  if (length(unique(counts)) > 1L) {
    sgp_abort(
      enumerate(names(data)), " in `", what, "` have ", enumerate(counts, ""), " values, but need the same number. ",
      "Pass a data frame."
    )
  }
  new_frame(data, seq_len(max(counts, 0)))
}

new_columns <- function(design, data, variables, what) {
  names <- names(data)
  check_unique_columns(names, variables, what)
  at <- match(variables, names)
  if (anyNA(at)) at <- locate_absent(at, design$sources[variables], data, what)
  columns <- .subset(data, at)
  names(columns) <- variables
  sources <- design$sources[variables]
  for (i in seq_along(columns)) {
    column <- columns[[i]]
    if (sources[[i]]$plain && is.numeric(column) && is.null(attributes(column))) next
    columns[[i]] <- conform_column(column, sources[[i]], variables[i], what)
  }
  columns
}

# The workspace is never searched. Only geometry may go by another name, as file formats differ in what they call it.
locate_absent <- function(at, sources, data, what) {
  is_points <- vapply(sources, function(source) !is.null(source$crs), NA)
  if (inherits(data, "sf") && sum(is_points) == 1L && is.na(at[is_points])) {
    at[is_points] <- match(attr(data, "sf_column"), names(data))
  }
  if (anyNA(at[is_points])) {
    sgp_abort(
      enumerate(names(sources)[is_points & is.na(at)]), " is not in `", what, "`, but the fit's places are sf points, ",
      "and plain coordinates have no reference system. Make them points with sf::st_as_sf(). For a raster, call ",
      "predict(fit, raster) in place of terra::interpolate()."
    )
  }
  if (anyNA(at)) {
    sgp_abort(
      enumerate(names(sources)[is.na(at)]), " is not in `", what, "`, but the fit uses it. ",
      "Add it under the same name as in the fit."
    )
  }
  at
}

conform_column <- function(column, source, name, what) {
  prototype <- source$prototype
  if (!is.null(source$crs) && inherits(column, "sfc")) return(point_coordinates(column, source$crs, name, what))
  if (hides_value(prototype) && identical(class(column), class(prototype))) return(column)
  column <- plain_column(in_fitted_units(column, source, name, what))
  if (hides_value(prototype)) sgp_abort("`", name, "` in `", what, "` must be a ", class(prototype), ", as in the fit.")
  if (is_all_missing(column)) return(slice(prototype, rep(NA_integer_, NROW(column))))
  if (column_type(column) != source$type) abort_changed_type(column, source, name, what)
  if (is.matrix(prototype) || is.matrix(column)) return(conform_matrix(column, prototype, name, what))
  if (!source$in_call) return(column)

  # A function of the column can see its level codes, time zone or units.
  switch(source$type,
    text = if (is.factor(prototype)) conform_factor(column, source, name, what) else as.character(column),
    POSIXct = .POSIXct(as.double(column), attr(prototype, "tzone")),
    difftime = `units<-`(column, units(prototype)),
    column
  )
}

conform_factor <- function(column, source, name, what) {
  known <- levels(source$prototype)
  codes <- level_codes(column, known, name, what, source$open)
  attributes(codes) <- list(levels = c(known, attr(codes, "unseen")), class = class(source$prototype))
  codes
}

conform_matrix <- function(column, prototype, name, what) {
  if (NCOL(column) != NCOL(prototype)) {
    sgp_abort(
      "`", name, "` in `", what, "` must have ", NCOL(prototype), " column(s), as in the fit, but has ",
      NCOL(column), "."
    )
  }
  if (!is.matrix(prototype)) return(column[, 1L])
  wanted <- colnames(prototype)
  if (!is.matrix(column)) column <- as.matrix(column)
  if (identical(colnames(column), wanted)) return(column)
  if (length(wanted) && !anyDuplicated(wanted) && setequal(colnames(column), wanted)) {
    return(column[, match(wanted, colnames(column)), drop = FALSE])
  }
  if (length(wanted) && length(colnames(column))) {
    sgp_abort(
      "`", name, "` in `", what, "` has the columns ", enumerate(colnames(column)), ", but the fit's were ",
      enumerate(wanted), ". Give them the same names, or none to match them by position."
    )
  }
  colnames(column) <- wanted
  column
}

# Plain numbers are taken to be in the fit's units already.
in_fitted_units <- function(column, source, name, what) {
  own <- if (!is.null(source$units)) measurement_units(column)
  if (is.null(own) || own == source$units) return(column)
  load_methods(column)
  value_or_null(units::set_units(column, source$units, mode = "standard")) %||%
    sgp_abort("`", name, "` in `", what, "` is in ", own, ", which does not convert to the fit's ", source$units, ".")
}

abort_changed_type <- function(column, source, name, what) {
  labels <- if (column_type(column) == "text") stats::na.omit(observed_labels(column))
  converter <- switch(if (is.null(source$crs)) source$type else "points",
    points = "sf::st_as_sfc()",
    numeric = "as.numeric()", text = "as.character()", logical = "as.logical()", paste0("as.", source$type, "()")
  )
  sgp_abort(
    "`", name, "` in `", what, "` must hold ", if (is.null(source$crs)) type_words(source$prototype) else "sf points",
    ", as in the fit, but holds ", type_words(column),
    if (length(labels)) paste0(" such as ", quote_text(telling_label(labels))), ". ",
    if (length(labels) && source$plain) number_remedy else paste0("Convert it with ", converter, ".")
  )
}
