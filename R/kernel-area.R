# Areas, which the formula asks for as s(county, neighbors = ). See src/kernel/area_leaf.cpp.

area_record <- function() {
  new_leaf_record("areas", bind_area,
    lengthscale = function(...) unrelated_levels, takes = "levels",
    # Each area's variance given its neighbours, which takes no inverse.
    variance = function(leaf, model, ...) {
      rho <- model$theta[leaf$parameters$rho]
      mean(model$theta[leaf$parameters$sd]^2 / (rho * tabulate(leaf$settings$edges, leaf$settings$count) + 1 - rho))
    }
  )
}

bind_area <- function(spec, inputs, data, size) {
  tables <- list(
    sd = amplitude_parameters(spec, data, size),
    rho = new_parameters(spec$parameters$rho, "rho", 1e-5, 1 - 1e-5, link = "logit", start = 0.5, prior_sd = 2)
  )
  list(tables = tables, settings = list(edges = spec$areas$edges, count = as.double(length(spec$areas$labels))))
}
