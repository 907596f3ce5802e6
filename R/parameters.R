#' The kernel's parameters and the noise
#'
#' @param fit An `sgp_fit`.
#' @return A data frame with a row for each continuous kernel parameter, in the order of each constructor's arguments,
#'   and then `sigma`: its name as `parameter`, its `estimate` in the data's units, and whether it was `fixed`.
#' @examples
#' sgp_parameters(sgp_fit(Volume ~ Girth + Height, trees))
#' @export
sgp_parameters <- function(fit) {
  check_fit(fit)
  data.frame(parameter = fit$parameters$name, estimate = model_values(fit$model), fixed = fit$parameters$fixed)
}
