# The default fits of classes and counts beside glm() or multinom(), glmnet and ranger, on held-out rows of real tables.
# See boards.R for the options.
#
#   Rscript bench/responses.R
#
# The log loss is the mean negative log probability of a row's class or count. Counts are negative binomial under every
# model. The calibration slope is the power of the predicted probabilities, or of the predicted mean, that fits the
# held-out rows best: above 1 the predictions are too timid, and below 1 too bold.

# nolint start: object_usage_linter. The linter cannot see what other scripts define.

bench <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
for (file in c("common.R", "boards.R", "response-tables.R")) source(file.path(bench, file))

both_classes <- function(p) if (NCOL(p) == 1L) cbind(1 - p, p) else p

# A peer's means, with the size that suits its `held_out` means of the training rows.
negbin_result <- function(mean, train, test, held_out) {
  loss <- function(log_size, y, mean) -sum(dnbinom(y, exp(log_size), mu = pmax(mean, 0.01), log = TRUE))
  size <- optimize(loss, c(-5, 10), y = train$y, mean = held_out)$minimum
  list(mean = pmax(mean, 0.01), loss = loss(size, test$y, mean) / nrow(test))
}

# For classes each gives a column of probabilities for each. For counts it gives the `mean` and the log `loss`.
response_models <- list(
  sparsegp = function(train, test) {
    family <- c("negbin", NA, "binomial", "multinomial")[min(nlevels(train$y), 3L) + 1L]
    fit <- sparsegp::sgp_fit(y ~ ., train, family = family)
    if (is.factor(train$y)) return(both_classes(predict(fit, test)))
    list(mean = predict(fit, test), loss = sparsegp::sgp_score(fit, test)$log_score)
  },
  glm = function(train, test) {
    if (nlevels(train$y) > 2L) return(predict(nnet::multinom(y ~ ., train, trace = FALSE, maxit = 500), test, "probs"))
    if (is.factor(train$y)) return(both_classes(predict(glm(y ~ ., binomial(), train), test, "response")))
    fit <- MASS::glm.nb(y ~ ., train)
    negbin_result(predict(fit, test, "response"), train, test, fitted(fit))
  },
  glmnet = function(train, test) {
    x <- function(rows) model.matrix(y ~ ., rows)
    family <- c("poisson", NA, "binomial", "multinomial")[min(nlevels(train$y), 3L) + 1L]
    # The folds share out each class, and a class of a row or two is repeated so that every fold can see it.
    rare <- if (is.factor(train$y)) which(table(train$y)[train$y] < 3L)
    train <- train[c(seq_len(nrow(train)), rare, rare), ]
    folds <- rank(train$y, ties.method = "first") %% 5L + 1L
    fit <- glmnet::cv.glmnet(x(train), train$y, family = family, alpha = 0.5, foldid = folds, keep = TRUE)
    predicted <- drop(predict(fit, x(test), s = "lambda.min", type = "response"))
    if (is.factor(train$y)) return(both_classes(predicted))
    negbin_result(predicted, train, test, exp(fit$fit.preval[, fit$index[1L]]))
  },
  ranger = function(train, test) {
    fit <- ranger::ranger(y ~ ., train,
      probability = is.factor(train$y), seed = 1, respect.unordered.factors = "order", verbose = FALSE
    )
    predicted <- predict(fit, test)$predictions
    if (is.factor(train$y)) predicted[, levels(train$y)] else negbin_result(predicted, train, test, fit$predictions)
  }
)

# A probability of 0 would make one row's loss infinite.
class_loss <- function(probabilities, y, power = 1) {
  odds <- pmax(probabilities, 1e-6)^power
  -log(odds[cbind(seq_along(y), as.integer(y))] / rowSums(odds))
}

score_responses <- function(case, model) {
  folds <- response_folds(case)
  predicted <- lapply(folds, function(fold) suppressWarnings(response_models[[model]](fold$train, fold$test)))
  y <- lapply(folds, function(fold) fold$test$y)
  rows <- c(rows = nrow(folds[[1L]]$train))
  if (response_kind[[case]] == "counts") {
    # The slope is that of a Poisson regression, which holds whatever the variance.
    slope <- coef(glm(unlist(y) ~ log(unlist(lapply(predicted, `[[`, "mean"))), quasipoisson()))[[2L]]
    return(c(rows, loss = weighted.mean(vapply(predicted, `[[`, 0, "loss"), lengths(y)), slope = slope))
  }
  loss <- function(power) mean(unlist(Map(class_loss, predicted, y, power)))
  c(rows, loss = loss(1), slope = optimize(loss, c(0, 5))$minimum)
}

scores <- run_board("responses", response_half, names(response_models), score_responses)
best_peer <- tapply(ifelse(scores$model == "sparsegp", Inf, scores$loss), scores$case, min)
scores$ratio <- scores$loss / as.numeric(best_peer[scores$case])

for (some in split(scores, factor(response_kind[scores$case], names(response_specs)), drop = TRUE)) {
  cat("Response:", response_kind[[some$case[1L]]], "\n\n")
  print_halves(some, function(half) {
    list(`Log loss` = mean(half$loss), `Worst / best peer's` = max(half$ratio), `Median slope` = median(half$slope))
  })
  print_cases(some, figure(some$loss, decimals = 3), list(
    Rows = as.integer(some$rows), Slope = some$slope, `Loss / best peer's` = some$ratio
  ))
}

# nolint end
