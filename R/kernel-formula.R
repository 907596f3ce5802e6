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

# Their positions among layout$terms.
formula_terms <- function(layout) {
  which(vapply(layout$terms, function(term) isTRUE(layout$leaves[[term[1L]]]$from_formula), NA))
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

# The columns of x that multiply a leaf, if any.
by_column <- function(spec, design) match(c(spec$slope, design$by[spec$by]), design$columns$name)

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
