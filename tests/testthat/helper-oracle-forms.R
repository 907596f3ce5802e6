# The carried terms of a model in dense base R: their covariance among the training `rows`, `cross(new)` between those
# and new points, and `prior(new)`. A linear form is the kernel itself. The others interpolate from their points.
oracle_carried <- function(model, x) {
  parts <- lapply(model$forms, function(form) {
    k <- oracle_covariance(model, form$term)
    if (form$type == "linear") return(list(rows = k(x, x), cross = function(new) k(x, new), k = k))
    points <- form$points[rep(seq_len(nrow(form$points)), form$levels), , drop = FALSE]
    points[, form$factor] <- rep(seq_len(form$levels), each = nrow(form$points))
    w <- oracle_interpolation(form, x)[, rep(seq_len(nrow(form$points)), form$levels), drop = FALSE]
    for (j in form$factor) w <- w * outer(x[, j], points[, j], "==")
    for (j in form$multiplier) w <- w * x[, j]
    k_uu <- k(points, points)
    k_uu <- k_uu + diag(model$jitter * form$jitter * mean(diag(k_uu)), nrow(k_uu))
    list(rows = w %*% tcrossprod(k_uu, w), cross = function(new) w %*% k(points, new), k = k)
  })
  total <- function(part) Reduce(`+`, lapply(parts, part), 0)
  list(
    rows = total(function(part) part$rows), cross = function(new) total(function(part) part$cross(new)),
    prior = function(new) total(function(part) part$k(new, new))
  )
}

# The weights of each row of x on the values at a form's points.
oracle_interpolation <- function(form, x) {
  if (form$type == "points") {
    return(Reduce(`*`, lapply(form$inputs, function(j) outer(x[, j], form$points[, j], "=="))))
  }
  splines <- function(at) {
    if (form$period == 0) return(splines::splineDesign(form$knots, at))
    unjoined <- splines::splineDesign(form$knots, at %% form$period)
    t(rowsum(t(unjoined), (seq_len(ncol(unjoined)) - 1L) %% nrow(form$points)))
  }
  splines(x[, form$inputs]) %*% solve(splines(form$points[, form$inputs]))
}
