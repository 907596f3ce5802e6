#' @keywords internal
#' @useDynLib sparsegp, .registration = TRUE
#' @importFrom Rcpp evalCpp
"_PACKAGE"
