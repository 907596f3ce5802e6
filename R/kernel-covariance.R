# A covariance among a few variables, as standard deviations and the correlations cov2cor(exp(S)). The parameters
# "mixing" are the lower triangle of S; see src/kernel/covariance.h.

# Their prior treats all pairs alike. Between two variables it is near uniform in the correlation.
mixing_parameters <- function(spec, labels) {
  if (length(labels) < 2L) return(NULL)
  entries <- which(lower.tri(diag(length(labels))), arr.ind = TRUE)
  pairs <- paste0(labels[entries[, 2L]], ".", labels[entries[, 1L]])
  new_parameters(restart_of(spec, "mixing", length(pairs)), "mixing", -8, 8,
    name = paste0("mixing.", pairs), link = "identity", start = 0, prior_sd = sqrt(2 / length(labels)), inputs = pairs
  )
}

covariance_matrix <- function(sds, mixing) {
  s <- diag(0, length(sds))
  s[lower.tri(s)] <- mixing
  spectrum <- eigen(s, symmetric = TRUE)
  root <- t(t(spectrum$vectors) * exp((spectrum$values - spectrum$values[1L]) / 2))
  tcrossprod(root * sds / sqrt(rowSums(root^2)))
}
