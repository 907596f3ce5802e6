# What a plot can vary. Plots are drawn over the raw variables, not the terms, so that every grid is data that predict()
# takes. An axis is one variable, or one column of a matrix variable:
#   name, variable, column   what it is called, and where it lives in the rows
#   values                   its value in each row
#   held                     its typical value, or the plain form of the one `given` by the user, when it `is_held`
#   levels                   the values that it steps through, if it is discrete
#   roles                    how the model reads it; none if only the terms that the scene `exclude`s do
#   observed                 whether only values that occur can be predicted at, as under factor(x)
#   originals                for a class that hides its value (see hides_value()), the column that `values` stands for
#   wraps                    whether it is a longitude, shown from 0 to 360 to keep the data in one piece

# The `rows` to draw and to take ranges from, their response `y` if known, and their `axes`. Inducing points
# `stand_in` for rows that the fit does not hold.
plot_scene <- function(fit, data, at, exclude = NULL, scale = NULL) {
  scene <- if (is.null(data)) {
    list(rows = fit$data, y = fit$y, weights = fit$weights)
  } else {
    complete_rows(fit$design, data, TRUE, exclude)
  }
  if (!is.null(data) && !is.null(scene$y)) scene$y <- plain_response(fit_family(fit), scene$y)
  # A censored value is drawn at its limit.
  if (is.matrix(scene$y)) scene[c("limits", "y")] <- list(scene$y, nearest_limit(scene$y))
  inducing <- inducing_variables(fit_components(fit)[[1L]], scene$rows)
  if (is.null(scene$rows)) scene <- list(rows = rows_from_inducing(fit, inducing, exclude), stand_in = TRUE)
  design <- fit$design
  variables <- intersect(c(design$kernel_variables, design$variables, design$noise$variables), names(scene$rows))
  axes <- do.call(c, lapply(variables, variable_axes, design, scene$rows, inducing))
  names(axes) <- make.unique(vapply(axes, `[[`, "", "name"))
  axes <- Map(settle_axis, axes, names(axes), MoreArgs = list(design = design, alone = length(axes) == 1L))
  hidden <- hidden_variables(design, exclude)
  axes <- lapply(axes, function(axis) if (axis$variable %in% hidden) replace(axis, "roles", list(NULL)) else axis)
  c(scene, list(
    fit = fit, is_given = !is.null(data), axes = hold_axes(axes, at), exclude = exclude,
    scale = plotted_scale(fit, scale)
  ))
}

rows_from_inducing <- function(fit, inducing, exclude) {
  unknown <- setdiff(remaining_variables(fit$design, exclude), names(inducing))
  if (length(unknown)) {
    sgp_abort(
      "A plot needs the range of every variable, but this fit holds no rows to give that of ", enumerate(unknown),
      ". Pass some rows as `data`.",
      class = "sgp_no_rows_error"
    )
  }
  new_frame(inducing, seq_len(inducing_count(fit_components(fit)[[1L]]$model)))
}

variable_axes <- function(variable, design, rows, inducing) {
  flatten <- function(value) if (is_sphere_matrix(value)) sphere_degrees(value) else value
  values <- flatten(rows[[variable]])
  points <- flatten(inducing[[variable]])
  if (hides_value(values)) {
    return(list(list(name = variable, variable = variable, values = plain_column(values), originals = values)))
  }
  if (!is.matrix(values)) return(list(list(name = variable, variable = variable, values = values, inducing = points)))
  degrees <- is_sphere_matrix(rows[[variable]]) || isTRUE(design$sources[[variable]]$crs$degrees)
  names <- if (degrees) {
    c("longitude", "latitude", "Z")[seq_len(ncol(values))]
  } else {
    paste0(if (is.null(design$sources[[variable]]$crs)) variable, column_suffixes(values))
  }
  lapply(seq_along(names), function(j) {
    list(name = names[j], variable = variable, column = j, values = values[, j], inducing = points[, j])
  })
}

settle_axis <- function(axis, name, design, alone) {
  # A term such as is.na(x) keeps rows in which its variable is missing.
  values <- axis$values[!is.na(axis$values)]
  users <- Filter(function(part) part$role != "response" && axis$variable %in% part$needs, design$parts)
  axis$name <- name
  axis$roles <- vapply(users, `[[`, "", "role")
  axis$observed <- !is.null(axis$originals) || any(vapply(users, `[[`, "", "type") == "text")
  distinct <- unique(values)
  is_category <- column_type(values) %in% c("text", "logical")
  if (is_category || length(distinct) <= (if (axis$observed) 30L else if (alone) 0L else 2L)) {
    axis$levels <- sort(distinct)
    axis$held <- axis$levels[which.max(tabulate(match(values, axis$levels)))]
  } else {
    axis$held <- values[order(values)[(length(values) + 1L) %/% 2L]]
  }
  if (is_longitude(axis, design)) axis <- center_longitude(axis)
  axis
}

hold_axes <- function(axes, at) {
  if (is.null(at)) return(axes)
  if (!is.list(at) || length(at) && (is.null(names(at)) || any(lengths(at) != 1L) || anyNA(at, recursive = TRUE))) {
    sgp_abort("`at` must be a named list with one value for each variable to hold, such as list(x = 1).")
  }
  check_axis_names(names(at), axes, "at")
  for (name in names(at)) {
    value <- plain_column(at[[name]])
    originals <- axes[[name]]$originals
    if (!is.null(originals) && !identical(class(at[[name]]), class(originals))) {
      sgp_abort("`", name, "` in `at` must be a ", class(originals), ", as in the fit.")
    }
    if (column_type(value) != column_type(axes[[name]]$values)) {
      sgp_abort("`", name, "` in `at` must hold ", type_words(axes[[name]]$values), ", not ", type_words(value), ".")
    }
    axes[[name]][c("held", "is_held", "given")] <- list(value, TRUE, at[[name]])
  }
  axes
}

check_axis_names <- function(given, axes, argument) {
  unknown <- setdiff(given, names(axes))
  if (length(unknown)) {
    sgp_abort(
      "`", argument, "` must name variables of the model (", enumerate(names(axes), most = 10L), "), but ",
      enumerate(unknown), " is not among them."
    )
  }
}

# Where values of the variable fall along the axis, as plain numbers.
axis_position <- function(axis, values) {
  if (!is.null(axis$levels)) return(match(values, axis$levels))
  if (isTRUE(axis$wraps)) values %% 360 else as.double(unclass(values))
}

axis_value <- function(axis, positions) {
  if (!is.null(axis$levels)) return(axis$levels[positions])
  if (isTRUE(axis$signed)) positions <- positions - 360 * (positions > 180)
  with_class_of(positions, axis$values)
}

axis_limits <- function(axis) {
  if (!is.null(axis$levels)) return(c(0.5, length(axis$levels) + 0.5))
  limits <- range(axis_position(axis, axis$values), na.rm = TRUE)
  if (limits[1L] < limits[2L]) limits else limits + c(-0.5, 0.5) * max(abs(limits[1L]), 1)
}

# The limits without a thin tail that would take up most of the axis.
bulk_limits <- function(axis) {
  limits <- axis_limits(axis)
  if (!is.null(axis$levels)) return(limits)
  bulk <- stats::quantile(axis_position(axis, axis$values), c(0.02, 0.98), na.rm = TRUE, names = FALSE, type = 1L)
  if (bulk[1L] == bulk[2L]) return(limits)
  ifelse(abs(limits - bulk) > diff(bulk), bulk + c(-0.1, 0.1) * diff(bulk), limits)
}

has_role <- function(axes, roles) vapply(axes, function(axis) any(roles %in% axis$roles), NA)

is_continuous <- function(axes) vapply(axes, function(axis) is.null(axis$levels) && !axis$observed, NA)

# What drawing needs to know: the label, and the `levels` or the `class` of dates that tick marks take.
axis_guide <- function(axis) {
  values <- axis$values
  if (!is.null(axis$levels)) return(list(label = axis$name, levels = as.character(axis$levels)))
  list(
    label = paste0(axis$name, if (inherits(values, "difftime")) paste0(" (", units(values), ")")),
    class = if (inherits(values, c("Date", "POSIXct"))) values[0L]
  )
}

# New data in which the axes named in `positions` vary, and the others are held. With `rows`, those that the user
# does not hold take the values of those rows.
scene_grid <- function(scene, positions, rows = NULL) {
  count <- length(positions[[1L]])
  values <- lapply(scene$axes, function(axis) {
    if (axis$name %in% names(positions)) return(as_original(axis, axis_value(axis, positions[[axis$name]])))
    if (!is.null(axis$originals) && isTRUE(axis$is_held)) return(axis$given[rep(1L, count)])
    as_original(axis, if (is.null(rows) || isTRUE(axis$is_held)) rep(axis$held, count) else axis$values[rows])
  })
  variables <- vapply(scene$axes, `[[`, "", "variable")
  columns <- lapply(stats::setNames(nm = unique(variables)), function(variable) {
    own <- unname(values[variables == variable])
    original <- scene$rows[[variable]]
    if (is_sphere_matrix(original)) return(sgp_sphere(own[[1L]], own[[2L]]))
    if (is.matrix(original)) do.call(cbind, own) else own[[1L]]
  })
  new_frame(columns, seq_len(count))
}

as_original <- function(axis, values) {
  if (is.null(axis$originals)) values else axis$originals[match(as.double(values), as.double(axis$values))]
}

is_within <- function(x, limits) x >= min(limits) & x <= max(limits)

# Limits that the user gives are not themselves predicted at: xlim = c(0, 10) suits a model in log(x).
even_positions <- function(limits, count, with_ends) {
  shares <- if (with_ends) (seq_len(count) - 1) / (count - 1) else (seq_len(count) - 0.5) / count
  min(limits) + abs(diff(limits)) * shares
}

thinning_words <- function(shown, all, what = "rows") {
  if (shown > 0L && shown < all) paste(format_count(shown), "of", format_count(all), what, "shown")
}

held_value_words <- function(scene, varied) {
  held <- scene$axes[!names(scene$axes) %in% varied & has_role(scene$axes, c("input", "basis", "offset"))]
  if (length(held) > 3L) return("other variables at typical values")
  values <- vapply(held, function(axis) format(axis$held, digits = 3L), "")
  if (length(held)) paste("at", paste(names(held), "=", values, collapse = ", "))
}

# Multiples of the golden ratio spread the rows of a level evenly, with no random numbers.
spread_levels <- function(axis, x) if (is.null(axis$levels)) x else x + 0.5 * ((seq_along(x) * 0.618034) %% 1 - 0.5)

# Numbers each x by its bin: its level, or one of several bins with about equal counts.
bin_of <- function(x, is_discrete = FALSE) {
  if (is_discrete) return(x)
  count <- min(max(round(sqrt(length(x)) / 1.5), 2), 20)
  findInterval(x, unique(stats::quantile(x, seq_len(count - 1L) / count, names = FALSE)), left.open = TRUE)
}

bin_means <- function(x, y, bin = bin_of(x)) {
  sums <- rowsum(cbind(x, y, 1), bin)
  data.frame(x = sums[, 1L] / sums[, 3L], y = sums[, 2L] / sums[, 3L], row.names = NULL)
}

# A curve over levels, as a flat piece at each.
as_steps <- function(curve) {
  curve <- curve[rep(seq_len(nrow(curve)), each = 2L), ]
  curve$group <- curve$x
  curve$x <- curve$x + c(-0.35, 0.35)
  curve
}

response_label <- function(fit) {
  design <- fit$design
  if (!is.null(fit_record(fit)$classes)) return(paste("Class of", design$response))
  if (!has_trials(fit)) return(design$response)
  paste0("P(", design$response, if (length(design$classes)) paste(" =", design$classes[2L]), ")")
}

curve_at <- function(curve, x) {
  if (nrow(curve) > 1L) stats::approx(curve$x, curve$y, x, rule = 2L, ties = mean)$y else rep(curve$y, length(x))
}

# The variables that only the terms left out read. A slope stays, for the subjects' curves.
hidden_variables <- function(design, exclude) {
  slopes <- unlist(lapply(random_terms(design), function(term) setdiff(term$variables, term$grouping)))
  setdiff(design$variables, c(remaining_variables(design, exclude), slopes))
}

# What a scene predicts: predict()'s `type`; whether it is drawn `on_link`; the `link` record and its `values`; and the
# `record` that takes what is drawn to the link. A hurdle has no one link, so its mean is drawn by its `log`. A
# multinomial fit is drawn one `class` at a time.
plotted_scale <- function(fit, scale) {
  link <- fit_record(fit)
  is_classes <- is_nominal(link)
  on_link <- check_choice(scale %||% "link", "scale", c("link", "response")) == "link" && has_link(fit) && !is_classes
  if (is_joint(fit)) link <- family_record(check_family(if (is_classes) stats::binomial() else stats::poisson()))
  list(
    on_link = on_link, type = if (is_classes) "response" else if (on_link && !is_joint(fit)) "link" else "mean",
    log = on_link && is_joint(fit), link = link, values = fit$model$observed,
    record = if (on_link) family_record(gaussian_family) else link
  )
}
