# Group effects, which the formula asks for as (1 | g), and `by`. A random slope is a group effect `by` a number.

# The length scale at which the levels of a factor are as good as independent.
unrelated_levels <- 0.1

group_record <- function() {
  new_leaf_record("group effect",
    bind = function(spec, inputs, data, size) list(tables = list(sd = amplitude_parameters(spec, data, size))),
    reach = function(...) unrelated_levels, takes = "levels"
  )
}

group_kernels <- function(design) {
  lapply(design$groups, function(group) {
    new_kernel("group", list(sd = NULL), group$group, NULL, label = group$label, slope = group$slope)
  })
}

# The column of x that multiplies a leaf, if any.
by_column <- function(spec, design) {
  match(c(spec$slope, design$by[spec$by]), design$columns$name)
}

# The positions among layout$terms of those that predict(exclude =) leaves out.
excluded_terms <- function(layout, design, exclude) {
  groups <- stats::setNames(lapply(design$groups, `[[`, "variables"), vapply(design$groups, `[[`, "", "label"))
  variables <- lapply(layout$leaves, function(leaf) {
    if (leaf$type == "group") groups[[leaf$label]] else names(design$by)[design$by %in% design$columns$name[leaf$by]]
  })
  check_exclude(exclude, unique(unlist(variables)))
  kept <- !vapply(variables, function(names) any(names %in% exclude), NA)
  left <- vapply(layout$terms, term_value, 0, as.double(kept))
  if (any(left > 0 & !vapply(layout$terms, function(term) all(kept[term]), NA))) {
    sgp_abort(
      "`exclude` cannot take ", enumerate(exclude), " out of a product of this many sums. ",
      "Write the parts of `kernel` that have `by` as summands of their own."
    )
  }
  which(left == 0)
}

check_exclude <- function(exclude, known) {
  if (!is.character(exclude) || anyNA(exclude)) {
    sgp_abort("`exclude` must be the names of columns, as in exclude = \"subject\", not ", describe(exclude), ".")
  }
  unknown <- setdiff(exclude, known)
  if (length(unknown)) {
    sgp_abort(
      enumerate(unknown), " in `exclude` has no group effect and is no kernel's `by`. ",
      if (length(known)) paste0("Choose from ", enumerate(known), ".") else "This fit has none, so drop `exclude`."
    )
  }
}
