kept_by <- function(fit) component_of(fit)$extensions

# The kernel that a default fit grew must describe that fit in full.
expect_restarts <- function(fit, formula, rows) {
  again <- do.call(sgp_fit, c(list(formula, rows, control = sgp_control(max_iter = 0)), sgp_restart(fit)))
  expect_close(logLik(again), logLik(fit))
}
