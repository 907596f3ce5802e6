# Plots of a fit with groups: the population by default, and each subject's curve beside it.

# What a plot leaves out. `given` has any of `exclude` and `re.form`, and a group that is `asked` about stays.
plot_exclude <- function(fit, given, asked) {
  exclude <- left_out_by_default(fit, given, asked)
  kept_terms(fit_components(fit)[[1L]], exclude)
  drawn <- needed_variables(fit$design$parts[fit$design$roles %in% c("input", "basis")])
  if (length(setdiff(drawn, hidden_variables(fit$design, exclude)))) exclude
}

# Whether the fit is one curve that differs between subjects.
is_growth_curve <- function(design) {
  hidden <- hidden_variables(design, population_exclude(design, random_terms(design)))
  length(design$groups) > 0L && !has_areas(design) && length(setdiff(design$variables, hidden)) == 1L
}

most_subject_curves <- 60L

# The finest groups that were left out and that have several values along the axis: their `grouping` variables, and the
# `subject` of each row. NULL if there are none.
subjects_along <- function(scene, axis) {
  dropped <- Filter(function(term) {
    is.null(term$areas) && is_excluded(term, scene$exclude) && all(term$variables %in% names(scene$rows))
  }, random_terms(scene$fit$design))
  candidates <- lapply(unique(lapply(dropped, `[[`, "grouping")), function(grouping) {
    subject <- equal_values(scene$rows[grouping])
    count <- length(unique(subject))
    varies <- length(unique(equal_values(list(subject, axis$values)))) >= 1.5 * count
    list(grouping = grouping, subject = subject, count = if (varies) count else 0L)
  })
  counts <- vapply(candidates, `[[`, 0L, "count")
  if (any(counts > 0L)) candidates[[which.max(counts)]]
}

# The `lines` of the subjects over their own rows' range, as the population's `curve` plus their effects, and a
# `caption`.
subject_curves <- function(scene, axis, curve) {
  subjects <- if (isTRUE(scene$shows_subjects) && is.null(axis$levels)) subjects_along(scene, axis)
  if (is.null(subjects)) return(NULL)
  fit <- scene$fit
  # Groups that hold whole subjects, such as their sites, come with them.
  groupings <- unique(unlist(lapply(random_terms(fit$design), `[[`, "grouping")))
  whole <- Filter(function(name) identical(scene$rows[[name]], scene$rows[[name]][subjects$subject]), groupings)
  first <- thin_rows(unique(subjects$subject), most_subject_curves)
  position <- axis_position(axis, axis$values)
  x <- lapply(first, function(row) {
    own <- range(position[subjects$subject == row], na.rm = TRUE)
    if (axis$observed) curve$x[is_within(curve$x, own)] else even_positions(own, 40L, TRUE)
  })
  lines <- data.frame(x = unlist(x), group = rep(first, lengths(x)))
  lines <- lines[is_within(lines$x, range(curve$x)), ]
  grid <- scene_grid(scene, stats::setNames(list(lines$x), axis$name), lines$group)
  link <- function(exclude) {
    scene$scale$record$link_at(scene_predict(scene, grid, exclude = exclude), scene$scale$values)
  }
  effects <- link(left_out_by_default(fit, list(), whole)) - link(scene$exclude)
  lines$y <- shifted_on_link(scene, curve_at(curve, lines$x), unname(effects))
  name <- paste(subjects$grouping, collapse = ":")
  list(
    lines = lines,
    caption = c(paste("a thin line for each", name), thinning_words(length(first), subjects$count, "lines"))
  )
}

shifted_on_link <- function(scene, heights, shift) {
  scale <- scene$scale
  scale$record$mean(scale$record$link_at(heights, scale$values) + shift, scale$values)
}

excluded_words <- function(scene) {
  design <- scene$fit$design
  dropped <- Filter(function(term) is_excluded(term, scene$exclude), c(design$smooths, design$groups))
  if (length(scene$exclude)) {
    paste("without", enumerate(if (length(dropped)) labels_of_terms(dropped) else scene$exclude, "", 2L))
  }
}

has_areas <- function(design) any(vapply(design$smooths, function(smooth) !is.null(smooth$areas), NA))
