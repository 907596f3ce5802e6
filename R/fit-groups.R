# A group with one row for each level adds the same variance to every row, independently. So does the noise.

# What to say of such groups, or NULL. Weights that differ, or counts, do tell the two apart.
noise_group_words <- function(fit) {
  record <- family_record(fit$observation$family)
  has_free_noise <- any(fit$parameters$role == "sigma" & !fit$parameters$fixed) && length(unique(fit$weights)) <= 1L
  is_one_class <- record$is_discrete && is.finite(record$support[2L]) && !is.null(fit$y) && all(fit$weights == 1)
  if (!has_free_noise && !is_one_class) return(NULL)
  groups <- Filter(function(group) {
    any(group$coding[1L, ] != 0) && length(group_part(fit$design, group)$levels) >= max(fit$nobs, NROW(fit$y))
  }, fit$design$groups)
  if (!length(groups)) return(NULL)
  paste0(
    enumerate(labels_of_terms(groups)), " has one row for each level, so its effects cannot be told from the noise",
    if (has_free_noise) ": the data set only the sum of the two variances. Drop the term, or give `sigma`.",
    if (!has_free_noise) " of a single class. Drop the term."
  )
}

# A group term may be left to neighbours that cannot reach the other rows of its levels.
warn_if_unreached <- function(model, x) {
  layout <- without_carried(model)$layout
  for (leaf in layout$leaves[unlist(layout$terms[lengths(layout$terms) == 1L])]) {
    is_many <- leaf$type == "group" && max(x[, leaf$inputs]) > cheap_columns(nrow(x))
    if (!is_many || has_local_levels(layout, leaf$inputs, x)) next
    sgp_warn(
      "`", leaf$label, "` has too many levels to be exact beside a term that needs neighbours, so its effects learn ",
      "from only some of their rows. Write that term as curves in s(), or use method = \"fic\", which keeps groups ",
      "exact.",
      class = "sgp_group_warning"
    )
  }
}
