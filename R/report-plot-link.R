# Under a link, curves and maps are drawn on its scale, where effects add up, and labelled in the response's units.

# predict() on the scene's scale.
scene_predict <- function(scene, rows, ..., exclude = scene$exclude) {
  scale <- scene$scale
  predicted <- predict.sgp_fit(scene$fit, rows, ..., type = scale$type, exclude = exclude)
  if (!is.null(scale$class)) {
    if (!is.list(predicted)) return(predicted[, scale$class])
    own <- lapply(Filter(is.matrix, predicted), function(values) values[, scale$class])
    return(if (is.null(own$lwr)) own else do.call(cbind, own[c("fit", "lwr", "upr")]))
  }
  if (!scale$log) return(predicted)
  if (is.list(predicted)) list(fit = log(predicted$fit), se.fit = predicted$se.fit / predicted$fit) else log(predicted)
}

# The same on the scale of the response.
scene_means <- function(scene, rows, exclude) {
  scene$scale[c("type", "log")] <- list(if (is.null(scene$scale$class)) "mean" else "response", FALSE)
  unname(scene_predict(scene, rows, exclude = exclude))
}

link_of_response <- function(scene, mean) scene$scale$link$link_at(mean, scene$scale$values)

response_guide <- function(scene, label = response_label(scene$fit)) {
  if (!is.null(scene$scale$class)) return(list(label = "Probability"))
  if (!scene$scale$on_link) return(list(label = label))
  c(
    list(label = paste0(label, " (", scene$scale$link$link, " scale)")),
    link_guide(scene$scale$link, scene$scale$values)
  )
}

# The function `link_at` that places a response, and `ticks`, from limits to the positions and labels of round ones.
link_guide <- function(record, values) {
  force(record)
  force(values)
  list(link_at = function(mean) record$link_at(mean, values), ticks = function(limits) {
    cutpoints <- Filter(function(at) is_within(at, limits), record$details(values)$Cutpoints)
    if (length(cutpoints)) return(list(at = unname(cutpoints), labels = names(cutpoints)))
    means <- round_means(record$mean(seq(min(limits), max(limits), length.out = 9L), values), record$support)
    at <- record$link_at(means, values)
    shown <- which(is_within(at, limits))
    # Ticks that crowd the one before are left out.
    kept <- Reduce(function(kept, i) c(kept, if (all(at[i] - at[kept] > abs(diff(limits)) / 9)) i), shown, integer())
    list(at = at[kept], labels = vapply(means[kept], format, "", digits = 10L, big.mark = ",", scientific = 4L))
  })
}

# Round numbers that span the increasing `means`. Near either end of the `support` they go by their distance from it.
round_means <- function(means, support) {
  from_end <- function(distances) {
    ends <- log10(pmin(pmax(range(distances), 1e-300), 1e300))
    if (diff(ends) < 0.7) pretty(10^ends) else grDevices::axisTicks(ends, TRUE, nint = 5L)
  }
  if (is.infinite(support[2L])) return(from_end(means))
  gaps <- cbind(means - support[1L], support[2L] - means)
  if (min(gaps) > 0.1 * diff(support)) return(pretty(means))
  tails <- lapply(1:2, function(side) {
    distances <- if (min(gaps[, side]) < 0.3) from_end(pmin(gaps[, side], 0.5))
    support[side] + c(1, -1)[side] * distances[distances <= 0.5]
  })
  sort(unique(c(unlist(tails), if (diff(support) > 1) pretty(means) else 0.5)))
}

# Partial residuals on the link's scale. Single rows may have none, as at a count of 0, so they are means over bins.
link_points <- function(scene, axis, rows, means, curve, limits) {
  x <- axis_position(axis, axis$values[rows])
  inside <- which(is_within(x, limits) & is.finite(means))
  if (!length(inside)) return(NULL)
  weights <- (scene$weights[rows] %||% rep(1, length(rows)))[inside]
  columns <- cbind(x = x, curve = curve_at(curve, x), observed = scene$y[rows], fitted = means)[inside, , drop = FALSE]
  bin <- bin_of(x[inside], !is.null(axis$levels))
  bins <- as.data.frame(rowsum(weights * columns, bin) / as.vector(rowsum(weights, bin)))
  gaps <- link_of_response(scene, bins$observed) - link_of_response(scene, bins$fitted)
  data.frame(x = bins$x, y = bins$curve + gaps)
}
