# Every feature through each interface that users call, at three sizes of simulated data, as ratios within the run.
#
#   Rscript bench/wide.R [options]
#
#   --only=       regular expressions for the rows to run, as in --only=^plot,poisson
#   --rows=2500   the middle size; the others are a tenth of it and ten times it
#   --threads=2   for sparsegp
#   --cpu         count processor time, which other work on the machine disturbs less
#
# A fit is held to the plain fit of the same rows, and a use of a fit to predicting as many new rows with standard
# errors. The default kernel's search takes a sample, and "auto" changes method with the size, so growth can be well
# below or above 10. A row whose package is missing is left out.
# nolint start: object_usage_linter. The linter cannot see what other scripts define or attach.
bench <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
source(file.path(bench, "common.R"))
library(sparsegp)

settings <- bench_options(list(only = "", rows = 2500, threads = 2, cpu = FALSE))
sizes <- round(settings$rows * c(0.1, 1, 10))
control <- sgp_control(threads = settings$threads, progress = FALSE)
pdf(NULL)

# A map, with a column for each family's response and for each kind of term.
map_rows <- function(n, seed) {
  rows <- simulate_field(n, seed)
  mean <- exp(rows$y / 2)
  site <- sample(ceiling(n / 20), n, replace = TRUE)
  transform(rows,
    site = factor(site), by_site = y + rnorm(max(site), sd = 0.3)[site], kind = factor(sample(3, n, replace = TRUE)),
    block = floor(3 * lon) + 3 * floor(3 * lat), present = rbinom(n, 1, plogis(2 * y)), count = rpois(n, mean),
    clumped = rnbinom(n, 3, mu = mean), amount = rgamma(n, 4, 4 / mean), catch = rgamma(n, 2 * rpois(n, mean), 2),
    wild = y + rt(n, 3) / 10, uneven = y + rnorm(n, sd = lon / 2), share = rbeta(n, 10 * mean, 10),
    rank = cut(y + rlogis(n) / 3, c(-Inf, -1, 0, 1, Inf), ordered_result = TRUE), floored = pmax(y, quantile(y, 0.3)),
    class = factor(max.col(cbind(y, lon - lat, 0) + rlogis(3 * n) / 3)), gappy = replace(lat, runif(n) < 0.1, NA)
  )
}

# Visits of subjects at clinics, with two curves, a season, and a level and a slope for each subject.
visit_rows <- function(n, seed) {
  set.seed(seed)
  id <- sample(rep_len(seq_len(ceiling(n / 10)), n))
  day <- sample(1460, n, replace = TRUE)
  age <- runif(n)
  dose <- rexp(n)
  clinic <- sample(20, n, replace = TRUE)
  y <- sin(5 * age) + log1p(dose) + sinpi(2 * day / 365) + sin(clinic) / 2 + sin(7 * id) + cos(3 * id) * age + rnorm(n)
  data.frame(id = factor(id), clinic = factor(clinic), day, age, dose, y, relapse = rbinom(n, 1, plogis(y - 1)))
}

# A count for each square of a board, whose neighbours `touch` it.
area_rows <- function(n) {
  side <- round(sqrt(n))
  rows <- expand.grid(i = seq_len(side), j = seq_len(side))
  touch <- lapply(seq_len(side^2), function(k) {
    with(rows[k, ], k + c(-1, 1, -side, side)[c(i > 1, i < side, j > 1, j < side)])
  })
  rows <- transform(rows, area = factor(seq_len(side^2)), count = rpois(side^2, exp(2 + sin(i / 5) * cos(j / 4) / 2)))
  list(rows = rows, touch = setNames(touch, rows$area))
}

# Ten years of a trend, a yearly cycle and a wandering level.
series_rows <- function(n) {
  year <- 10 * seq_len(n) / n
  data.frame(year, y = year / 3 + sinpi(2 * year) + cumsum(rnorm(n)) / sqrt(n) + rnorm(n, sd = 0.2))
}

fit_to <- function(formula, data, ...) sgp_fit(formula, data, ..., control = control)

# What the cases can name. Each is made when a case first names it, before the clock starts.
new_scope <- function(n) {
  delayedAssign("map", map_rows(n, 11))
  delayedAssign("new_map", map_rows(n, 12))
  delayedAssign("wide", simulate_rows(n, 8, 13))
  delayedAssign("new_wide", simulate_rows(n, 8, 14))
  delayedAssign("map_fit", fit_to(y ~ lon + lat, map))
  delayedAssign("wide_fit", fit_to(y ~ ., wide))
  delayedAssign("count_fit", fit_to(count ~ lon + lat, map, family = poisson()))
  delayedAssign("visits", visit_rows(n, 15))
  delayedAssign("new_visits", visit_rows(n, 16))
  delayedAssign("areas", area_rows(n))
  delayedAssign("series", series_rows(n))
  delayedAssign("mixed_fit", fit_to(y ~ s(age) + s(dose) + s(day, period = 365) + (age | id) + (1 | clinic), visits))
  delayedAssign("hurdle_fit", fit_to(catch ~ lon + lat, map, family = family_hurdle()))
  delayedAssign("grid", terra::rast(terra::ext(0, 1, 0, 1), resolution = 1 / round(sqrt(n)), crs = "local"))
  delayedAssign("grid_fit", fit_to(z ~ x + y, setNames(map[c("lon", "lat", "y")], c("x", "y", "z"))))
  delayedAssign("specification", parsnip::set_engine(sgp_reg(), "sparsegp", control = control))
  delayedAssign("parsnip_fit", parsnip::fit(specification, y ~ lon + lat, map))
  environment()
}

with_kernel <- function(kernel) bquote(fit_to(y ~ lon + lat, map, kernel = .(substitute(kernel))))
with_family <- function(response, family) {
  bquote(fit_to(.(substitute(response)) ~ lon + lat, map, family = .(substitute(family))))
}
with_method <- function(method) bquote(fit_to(y ~ lon + lat, map, kernel = kernel_matern(1.5), method = .(method)))

# A case that is just the name of a fit times the making of it.
fits <- list(
  "fit, plain" = quote(map_fit),
  "fit, 8 inputs" = quote(wide_fit),
  "fit, x and y" = quote(fit_to(as.matrix(map[c("lon", "lat")]), map$y)),
  "fit, parsnip" = quote(parsnip_fit),
  "fit, maximum likelihood" = quote(fit_to(y ~ lon + lat, map, prior = "none")),
  "fit, fic" = with_method("fic"),
  "fit, vfe" = with_method("vfe"),
  "fit, kernel_matern" = with_kernel(kernel_matern(1.5)),
  "fit, kernel_se" = with_kernel(kernel_se()),
  "fit, kernel_rq" = with_kernel(kernel_rq()),
  "fit, kernel_periodic" = with_kernel(kernel_matern(1.5) + kernel_periodic(0.3, inputs = "lon")),
  "fit, kernel_linear" = with_kernel(kernel_matern(1.5) + kernel_linear()),
  "fit, kernel by a factor" = with_kernel(kernel_matern(1.5) + kernel_matern(1.5, by = "kind")),
  "fit, kernel_custom" = with_kernel(kernel_custom(function(x1, x2, range, sd) {
    sd^2 * exp(-sqrt(outer(x1[, 1], x2[, 1], "-")^2 + outer(x1[, 2], x2[, 2], "-")^2) / range)
  }, range = sgp_estimate(0.3), sd = sgp_estimate(1))),
  "fit, kernel_levels" = quote(fit_to(
    y ~ lon + lat + kind, map, kernel = kernel_matern(1.5, inputs = c("lon", "lat")) * kernel_levels("kind")
  )),
  "fit, group effects" = quote(fit_to(by_site ~ lon + lat + (1 | site), map)),
  "fit, two curves" = quote(fit_to(y ~ s(age) + s(dose), visits)),
  "fit, curves by a factor" = quote(fit_to(y ~ s(age, by = clinic), visits)),
  "fit, curves and groups" = quote(mixed_fit),
  "fit, curve and groups, binomial" = quote(fit_to(relapse ~ s(age) + (1 | id), visits, family = binomial())),
  "fit, field and curve" = quote(fit_to(y ~ lon + lat + s(amount), map)),
  "fit, areas" = quote(fit_to(count ~ s(area, neighbors = areas$touch), areas$rows, family = poisson())),
  "fit, seasonal series" = quote(fit_to(y ~ year, series)),
  "fit, missing inputs" = quote(fit_to(y ~ lon + gappy, map, na.action = na.pass)),
  "fit, four shards" = quote(fit_to(y ~ lon + lat, sgp_shards(split(map, seq_len(nrow(map)) %% 4), identity))),
  "fit, varying noise" = quote(fit_to(uneven ~ lon + lat, map, sigma = "varying")),
  "fit, binomial" = with_family(present, binomial()),
  "fit, poisson" = quote(count_fit),
  "fit, negative binomial" = with_family(clumped, family_negbin()),
  "fit, Gamma" = with_family(amount, Gamma("log")),
  "fit, Tweedie" = with_family(catch, family_tweedie()),
  "fit, Student" = with_family(wild, family_student()),
  "fit, beta" = with_family(share, family_beta()),
  "fit, ordinal" = with_family(rank, family_ordinal()),
  "fit, three classes" = with_family(class, family_multinomial()),
  "fit, censored" = quote(fit_to(survival::Surv(floored, floored == y, type = "left") ~ lon + lat, map)),
  "fit, hurdle" = quote(hurdle_fit),
  "update by 10 rows" = quote(sgp_update(map_fit, head(new_map, 10)))
)

# What can be done with any `fit`, given its `rows` and as many `new` ones.
uses <- alist(
  "predict, standard errors" = predict(fit, new, se.fit = TRUE),
  "predict, mean" = predict(fit, new),
  "predict, interval" = predict(fit, new, interval = "prediction"),
  "predict, terms" = predict(fit, new, type = "terms"),
  "predict, gradient" = predict(fit, new, type = "gradient"),
  "predict, covariance of 200" = predict(fit, head(new, 200), type = "link", cov.fit = TRUE),
  "predict, one row 100 times" = for (i in 1:100) predict(fit, new[1L, ], se.fit = TRUE),
  "score" = sgp_score(fit, new),
  "leave out rows" = sgp_loo(fit),
  "leave out 10 groups" = sgp_loo(fit, groups = ceiling(10 * rank(rows[[1L]]) / nrow(rows))),
  "average" = sgp_average(fit, new),
  "importance" = sgp_importance(fit),
  "summary" = capture.output(summary(fit)),
  "10 draws" = simulate(fit, 10, newdata = new),
  "plot" = plot(fit),
  "plot, residuals" = plot(fit, type = "residuals")
)

uses_of <- function(label, fit, rows, new) {
  given <- list(fit = substitute(fit), rows = substitute(rows), new = substitute(new))
  setNames(lapply(uses, function(use) do.call(substitute, list(use, given))), paste0(names(uses), " (", label, ")"))
}

# The first case of each group is its yardstick.
groups <- list(
  fits,
  c(uses_of("map", map_fit, map, new_map), alist(
    "plot, variogram (map)" = plot(map_fit, type = "variogram"),
    "predict, parsnip (map)" = predict(parsnip_fit, new_map, type = "pred_int"),
    "predict, terra (map)" = predict(grid_fit, grid, se.fit = TRUE)
  )),
  uses_of("8 inputs", wide_fit, wide, new_wide),
  uses_of("poisson", count_fit, map, new_map),
  c(uses_of("mixed", mixed_fit, visits, new_visits)[!grepl("gradient|importance|10 groups", names(uses))], alist(
    "predict, population (mixed)" = predict(mixed_fit, new_visits, re.form = NA, se.fit = TRUE),
    "leave out subjects (mixed)" = sgp_loo(mixed_fit, groups = visits$id),
    "ranef (mixed)" = nlme::ranef(mixed_fit),
    "emmeans (mixed)" = summary(emmeans::emmeans(mixed_fit, ~age, at = list(age = 1:4 / 5)))
  )),
  c(uses_of("hurdle", hurdle_fit, map, new_map)[!grepl("terms|gradient|covariance|importance", names(uses))], alist(
    "total by a factor (hurdle)" = sgp_average(hurdle_fit, new_map, by = "kind", total = TRUE)
  ))
)

clock <- function() if (settings$cpu) sum(proc.time()[1:2]) else as.numeric(Sys.time())

# A quick case is repeated, which also leaves out the building of the posterior that the first use of a fit pays for.
case_seconds <- function(case, scope) {
  needed <- if (is.name(case)) c("map", "wide", "visits") else intersect(all.names(case), names(scope))
  mget(needed, scope)
  once <- function() {
    start <- clock()
    suppressWarnings(eval(case, scope))
    max(clock() - start, 0.001)
  }
  seconds <- once()
  if (seconds < 0.5 && !is.name(case)) min(seconds, once()) else seconds
}

is_chosen <- function(labels) {
  chosen <- grepl(paste(settings$only, collapse = "|"), labels)
  for (package in c("parsnip", "terra", "emmeans")) {
    needs <- chosen & grepl(package, labels)
    if (any(needs) && !requireNamespace(package, quietly = TRUE)) chosen[needs] <- FALSE
  }
  chosen
}

measure_group <- function(cases, scopes) {
  chosen <- is_chosen(names(cases))
  if (!any(chosen)) return(NULL)
  cases <- cases[replace(chosen, 1L, TRUE)]
  seconds <- t(vapply(names(cases), function(label) {
    found <- vapply(scopes, case_seconds, 0, case = cases[[label]])
    message(label, ": ", toString(figure(found, 2)), " s")
    found
  }, sizes))
  beside <- matrix(figure(sweep(seconds, 2L, seconds[1L, ], "/"), 2), ncol = length(sizes))
  colnames(beside) <- paste("Beside plain,", figure(sizes, decimals = 0))
  data.frame(
    Case = names(cases), beside, Growth = figure(seconds[, 3L] / seconds[, 2L], 2), Seconds = figure(seconds[, 3L], 2),
    check.names = FALSE
  )
}

# What R loads at a first call belongs to no case.
invisible(predict(fit_to(dist ~ speed, cars), se.fit = TRUE))
table <- do.call(rbind, lapply(groups, measure_group, lapply(sizes, new_scope)))
if (is.null(table)) stop("--only matches no row.", call. = FALSE)
cat(
  "Measured on ", hardware_line(settings$threads), ".\nGrowth is the time for ", figure(sizes[3L], decimals = 0),
  " rows, which is in ", if (settings$cpu) "processor ", "seconds, over that for a tenth of them.\n\n",
  sep = ""
)
markdown_table(table)
# nolint end
