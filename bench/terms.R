# Additive, mixed and areal models beside lme4, glmmTMB and mgcv, on one thread.
#
#   Rscript bench/terms.R [--quick] [--only=case,...]
#
# Run it on an idle machine, with OPENBLAS_NUM_THREADS=1. Each error is the root mean square against the truth, or for
# real data against the peer's fitted values. --quick is a smoke test with a twentieth of the rows.
# nolint start: object_usage_linter. The linter cannot see what other scripts define or attach.
bench <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
source(file.path(bench, "common.R"))
library(sparsegp)

settings <- bench_options(list(quick = FALSE, only = character()))
scaled <- function(n) if (settings$quick) n / 20 else n

# A case has its `data`, with any `truth` on the scale of the link; the `peer` and how it fits; our `formula` and other
# arguments; and the least ratio of times that is `wanted`.
cases <- list(
  lecturers = function() {
    list(
      title = "InstEval: three crossed groups", data = utils::head(lme4::InstEval, scaled(73421)), wanted = 4,
      peer = "lme4::lmer()", fit_peer = function(data) lme4::lmer(y ~ service + (1 | s) + (1 | d) + (1 | dept), data),
      formula = y ~ (1 | s) + (1 | d) + (1 | dept), arguments = list(basis = ~service)
    )
  },
  subjects = function() {
    count <- scaled(1e5)
    level <- rnorm(count)
    data <- data.frame(id = gl(count, 10), t = 0:9)
    data$truth <- level[data$id] + (1 + 0.2 * level + rnorm(count, sd = 0.2))[data$id] * data$t
    list(
      title = "Subjects with slopes", data = transform(data, y = truth + rnorm(10 * count)), wanted = 5,
      peer = "lme4::lmer()", fit_peer = function(data) lme4::lmer(y ~ t + (t | id), data),
      formula = y ~ (t | id), arguments = list(basis = ~t)
    )
  },
  binomial = function() {
    n <- scaled(2e5)
    data <- data.frame(g = factor(sample(n / 20, n, TRUE)), h = factor(sample(200, n, TRUE)), x = rnorm(n))
    data$truth <- data$x / 2 - 0.5 + rnorm(n / 20)[data$g] + rnorm(200, sd = 0.5)[data$h]
    list(
      title = "Binomial, two crossed groups", data = transform(data, y = rbinom(n, 1, plogis(truth))), wanted = 5,
      peer = "glmmTMB::glmmTMB()",
      fit_peer = function(data) glmmTMB::glmmTMB(y ~ x + (1 | g) + (1 | h), data, family = binomial()),
      formula = y ~ (1 | g) + (1 | h), arguments = list(basis = ~x, family = binomial())
    )
  },
  # The test function of Gu and Wahba (1991).
  curves = function() {
    n <- scaled(1e6)
    data <- data.frame(a = runif(n), b = runif(n), c = runif(n), e = runif(n))
    bumps <- function(x) 0.2 * x^11 * (10 * (1 - x))^6 + 10 * (10 * x)^3 * (1 - x)^10
    data$truth <- 2 * sin(pi * data$a) + exp(2 * data$b) + bumps(data$c)
    list(
      title = "Four curves", data = transform(data, y = truth + rnorm(n, sd = 2)), wanted = 2,
      peer = "mgcv::bam(discrete = TRUE)", fit_peer = function(data) {
        mgcv::bam(y ~ s(a, k = 20) + s(b, k = 20) + s(c, k = 20) + s(e, k = 20), data = data, discrete = TRUE)
      },
      formula = y ~ s(a) + s(b) + s(c) + s(e)
    )
  },
  areas = function() {
    side <- round(sqrt(scaled(3136)))
    data <- expand.grid(i = seq_len(side), j = seq_len(side))
    touches <- apply(as.matrix(dist(data)) == 1, 1L, which, simplify = FALSE)
    data$area <- factor(names(touches), names(touches))
    data$truth <- 2 + sin(data$i / 5) * cos(data$j / 4) / 2 + rnorm(side^2, sd = 0.1)
    list(
      title = "Counts in areas", data = transform(data, y = rpois(side^2, exp(truth))), wanted = NA,
      peer = "mgcv::bam(), rank 200", fit_peer = function(data) {
        formula <- y ~ s(area, bs = "mrf", k = min(200, side^2 / 2), xt = list(nb = touches))
        mgcv::bam(formula, poisson(), data, discrete = TRUE)
      },
      formula = y ~ s(area, neighbors = touches), arguments = list(family = poisson())
    )
  }
)

run_case <- function(name) {
  set.seed(1)
  case <- cases[[name]]()
  loadNamespace(sub("::.*", "", case$peer))
  arguments <- c(list(case$formula, case$data, control = sgp_control(threads = 1)), case$arguments)
  ours <- timed(do.call(sgp_fit, arguments))
  theirs <- timed(suppressWarnings(case$fit_peer(case$data)))
  links <- list(ours = predict(ours$value, type = "link"), theirs = as.vector(predict(theirs$value, type = "link")))
  truth <- if (is.null(case$data$truth)) links$theirs else case$data$truth
  errors <- vapply(links, function(link) sqrt(mean((link - truth)^2)), 0)
  data.frame(
    Model = case$title, Rows = figure(nrow(case$data), decimals = 0), Peer = case$peer, Seconds = ours$seconds,
    `Peer's` = theirs$seconds, Ratio = theirs$seconds / ours$seconds, Wanted = case$wanted, Error = errors[["ours"]],
    `Peer's error` = errors[["theirs"]], check.names = FALSE
  )
}

if (!all(settings$only %in% names(cases))) stop("--only takes ", toString(names(cases)), ".", call. = FALSE)
table <- do.call(rbind, lapply(if (length(settings$only)) settings$only else names(cases), run_case))
cat("Measured on ", hardware_line(1), ".\n\n", sep = "")
markdown_table(table)
# nolint end
