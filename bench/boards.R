# Shared by the scoreboards: scoreboard.R, maps.R, series.R and emulators.R. Each has cases in two halves. Defaults are
# developed on one half, and the other only checks them. All four take these options:
#
#   --half=develop   --cases=cars,swiss   --models=sparsegp,lm   run a part
#   --store=DIR      keep the peers' scores between runs

# nolint start: object_usage_linter. The linter cannot see what other scripts define.

# A row for each case and model that the command line asks for. `score(case, model)` gives named numbers.
run_board <- function(board, halves, models, score, peers = setdiff(models, "sparsegp")) {
  settings <- bench_options(list(half = c("develop", "check"), cases = names(halves), models = models, store = ""))
  if (nzchar(settings$store)) dir.create(settings$store, showWarnings = FALSE, recursive = TRUE)
  cases <- intersect(settings$cases, names(halves)[halves %in% settings$half])
  runs <- expand.grid(model = settings$models, case = cases, stringsAsFactors = FALSE)
  do.call(rbind, unname(Map(function(case, model) {
    file <- file.path(settings$store, paste0(board, "-", case, "-", model, ".rds"))
    is_stored <- nzchar(settings$store) && model %in% peers
    if (is_stored && file.exists(file)) return(readRDS(file))
    run <- timed(score(case, model))
    row <- data.frame(case, half = halves[[case]], model, t(run$value), seconds = run$seconds)
    if (is_stored) saveRDS(row, file)
    row
  }, runs$case, runs$model)))
}

# Prints a row for each half and model, with the columns that `summarise(scores)` gives.
print_halves <- function(scores, summarise) {
  markdown_table(do.call(rbind, lapply(split(scores, scores[c("model", "half")], drop = TRUE), function(some) {
    data.frame(Half = some$half[1L], Model = some$model[1L], Cases = nrow(some), summarise(some), check.names = FALSE)
  })))
}

# Prints a row for each case, with each model's `cells` and then the `own` columns of the first model.
print_cases <- function(scores, cells, own) {
  first <- scores$model == scores$model[1L]
  cells <- matrix(cells, sum(first), byrow = TRUE, dimnames = list(NULL, unique(scores$model)))
  table <- data.frame(Case = scores$case[first], Half = scores$half[first], cells, check.names = FALSE)
  table[names(own)] <- lapply(own, `[`, first)
  markdown_table(table)
}

# Each row's RMSE over the least of the `peers` on its case.
rmse_ratio <- function(scores, peers) {
  least <- tapply(ifelse(scores$model %in% peers, scores$rmse, Inf), scores$case, min)
  replace(scores$rmse / as.numeric(least[scores$case]), !any(scores$model %in% peers), NA)
}

package_data <- function(package, file, name = file) {
  place <- new.env()
  utils::data(list = file, package = package, envir = place)
  place[[name]]
}

# The complete rows of a formula's columns, shuffled, with the response as `y` and text as factors.
model_rows <- function(data, formula, most) {
  data <- as.data.frame(data)
  inputs <- attr(terms(formula, data = data), "term.labels")
  rows <- na.omit(data.frame(y = eval(formula[[2L]], data), setNames(data[inputs], sub("^y$", "y_input", inputs))))
  rows[] <- lapply(rows, function(column) {
    if (is.character(column) || is.factor(column)) droplevels(as.factor(column)) else as.numeric(column)
  })
  set.seed(1)
  rows[utils::head(sample(nrow(rows)), most), ]
}

# Holds out each of `folds` in turn. A row whose level its training rows lack is left out.
cross_validate <- function(rows, model, fold, folds = unique(fold)) {
  predicted <- do.call(rbind, lapply(folds, function(k) {
    train <- droplevels(rows[fold != k, ])
    test <- rows[fold == k, ]
    for (name in names(Filter(is.factor, train))) {
      test[[name]] <- factor(test[[name]], levels(train[[name]]), ordered = is.ordered(train[[name]]))
    }
    test <- na.omit(test)
    data.frame(suppressWarnings(model(train, test)), y = test$y)
  }))
  c(rows = nrow(rows), held_out_scores(predicted, list(train = rows, test = predicted)))
}

with_noise <- function(p, sigma) list(mean = as.numeric(p$fit), variance = as.numeric(p$se.fit)^2 + sigma^2)

# A smooth for each numeric input with enough values, as large as the rows allow, and one surface of any `place`.
gam_model <- function(train, test, place = NULL) {
  inputs <- train[!names(train) %in% c("y", place)]
  distinct <- vapply(inputs, function(column) if (is.numeric(column)) length(unique(column)) else 0L, 0L)
  k <- pmin(distinct - 1L, 10L, nrow(train) %/% (2L * (ncol(train) - 1L)))
  formula <- reformulate(response = "y", c(
    ifelse(k >= 3L, sprintf("s(%s, k = %d, bs = 'cr')", names(inputs), k), names(inputs)),
    if (length(place)) sprintf("s(%s, k = %d)", toString(place), min(nrow(train) %/% 4L, 60L))
  ))
  fitter <- if (nrow(train) > 2000) mgcv::bam else mgcv::gam
  fit <- fitter(formula, data = train, method = if (nrow(train) > 2000) "fREML" else "REML")
  with_noise(predict(fit, test, se.fit = TRUE), sqrt(fit$sig2))
}

# Each gives the mean and the variance of a new observation at the test rows.
table_models <- list(
  sparsegp = function(train, test) predictive_moments(sparsegp::sgp_fit(y ~ ., train), test),
  lm = function(train, test) {
    fit <- lm(y ~ ., train)
    with_noise(predict(fit, test, se.fit = TRUE), sigma(fit))
  },
  mgcv = gam_model,
  ranger = function(train, test) {
    fit <- ranger::ranger(y ~ ., train, seed = 1, respect.unordered.factors = "order", verbose = FALSE)
    list(mean = predict(fit, test)$predictions, variance = rep(fit$prediction.error, nrow(test)))
  },
  # A fifth of the rows sets the number of trees and the variance, and then all of them are fitted.
  gbm = function(train, test) {
    set.seed(1)
    boost <- function(trees, ...) {
      gbm::gbm(y ~ ., "gaussian", train,
        n.trees = trees, interaction.depth = 6, shrinkage = if (nrow(train) > 2000) 0.1 else 0.05, bag.fraction = 0.8,
        n.minobsinnode = min(nrow(train) %/% 10L, 10L), ...
      )
    }
    errors <- boost(500, train.fraction = 0.8)$valid.error
    list(mean = predict(boost(which.min(errors)), test, which.min(errors)), variance = rep(min(errors), nrow(test)))
  }
)

# nolint end
