# `rotate`: a full metric on a radial kernel's numeric inputs. src/kernel/rotation.h defines its parameters.

# `index` says which inputs share a length scale. Those need a parameter for their ratio too.
bind_rotation <- function(spec, inputs, index, data) {
  numeric <- sum(!data$columns$categorical[inputs])
  if (numeric < 2L) {
    sgp_abort(
      "`rotate` needs two or more numeric inputs, but kernel_", spec$type, "() sees only ",
      enumerate(data$columns$name[inputs]), ". Drop `rotate`."
    )
  }
  first <- match(index, index)[seq_len(numeric)]
  tied <- which(first < seq_len(numeric))
  pairs <- rbind(
    cbind(which(upper.tri(diag(numeric)), arr.ind = TRUE), 0),
    matrix(c(tied, first[tied], rep(1, length(tied))), ncol = 3L)
  )
  names <- data$columns$name[inputs]
  labels <- paste0(names[pairs[, 1L]], ifelse(pairs[, 3L] == 1, "/", ":"), names[pairs[, 2L]])
  table <- new_parameters(restart_of(spec, "rotate", nrow(pairs)), "rotate", -4, 4,
    name = paste0("rotate.", labels), link = "identity", start = 0, prior_sd = 0.8 / sqrt(numeric - 1), inputs = labels
  )
  list(table = table, settings = list(pairs = unname(pairs)))
}

# The principal `axes` as columns, with the length scale along each from long to short, and the `ratio` of the two
# extremes. With two inputs, `angle` is that of the longer axis, in degrees from the first input towards the second.
describe_rotation <- function(leaf, model, design) {
  if (!length(leaf$parameters$rotate)) return(NULL)
  leaf$settings[c("knots", "basis")] <- NULL
  inputs <- leaf$inputs[!model$layout$categorical[leaf$inputs]]
  model$layout$center[] <- 0
  steps <- diag(length(model$layout$center))[inputs, , drop = FALSE]
  principal <- svd(leaf_features(leaf, model, steps)[, seq_along(inputs)])
  order <- rev(seq_along(inputs))
  axes <- principal$u[, order]
  rownames(axes) <- design$columns$name[inputs]
  list(
    axes = axes, lengthscales = 1 / principal$d[order], ratio = principal$d[1L] / principal$d[length(inputs)],
    angle = if (length(inputs) == 2L) (atan2(axes[[2L, 1L]], axes[[1L, 1L]]) * 180 / pi) %% 180
  )
}
