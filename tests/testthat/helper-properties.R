# Fits that draw their features together, and what must hold of every one of them. bench/properties.R runs many.

# For each family, how it observes a link in rows of these weights, and whether it takes `weights` and a `sigma`.
property_families <- function() {
  one <- function(family, observe, weights = FALSE, sigma = FALSE, response = "y") {
    list(family = family, observe = observe, takes_weights = weights, takes_sigma = sigma, response = response)
  }
  drawn <- function(name) one(family_draws[[name]][[1L]], function(link, w) family_draws[[name]][[2L]](link))
  normal <- function(link, w) link + stats::rnorm(length(link), sd = 0.3 / sqrt(w))
  classes <- function(link, w) cut(link + stats::rlogis(length(link)), c(-Inf, -0.7, 0.7, Inf), ordered_result = TRUE)
  list(
    gaussian = one(stats::gaussian(), normal, TRUE, TRUE),
    student = one(family_student(), function(link, w) link + 0.3 * stats::rt(length(link), 4) / sqrt(w), TRUE, TRUE),
    censored = one(stats::gaussian(), normal, response = "survival::Surv(pmin(y, 1), y < 1)"),
    gamma = one(stats::Gamma("log"), function(link, w) stats::rgamma(length(link), 3 * w, 3 * w) * exp(link), TRUE),
    logit = drawn("logit"), poisson = drawn("poisson"), negbin = drawn("negbin"), tweedie = drawn("tweedie"),
    beta = one(family_beta(), function(link, w) {
      stats::rbeta(length(link), 20 * stats::plogis(link / 2), 20 * stats::plogis(-link / 2))
    }),
    ordinal = one(family_ordinal(), classes),
    multinomial = one(family_multinomial(), function(link, w) factor(classes(link, w), ordered = FALSE)),
    hurdle = one(family_hurdle(stats::Gamma("log")), function(link, w) {
      family_draws$logit[[2L]](link + 0.5) * family_draws$gamma[[2L]](link / 2)
    })
  )
}

# For each term of a formula, its part of the link.
property_terms <- list(
  "a + b" = function(rows) sin(5 * rows$a) * cos(4 * rows$b),
  "s(c)" = function(rows) 0.7 * sin(2 * log1p(rows$c)),
  "s(b, by = h)" = function(rows) 0.6 * sin(3 * rows$b + as.integer(rows$h)),
  "s(day, period = 7)" = function(rows) 0.5 * sinpi(2 * rows$day / 7),
  "(1 | g)" = function(rows) stats::rnorm(nlevels(rows$g), sd = 0.5)[rows$g],
  "(z | site)" = function(rows) rowSums(matrix(stats::rnorm(24, sd = 0.4), 12)[rows$site, ] * cbind(1, rows$z))
)

property_kernels <- list(
  default = NULL, matern = kernel_matern(), smooth = kernel_se(ard = FALSE),
  sum = kernel_matern(1.5, inputs = c("a", "b")) + kernel_se(inputs = "a")
)

property_case <- function(seed, sizes) {
  withr::local_seed(seed)
  pick <- function(choices, ...) choices[[sample(length(choices), 1L, ...)]]
  families <- property_families()
  name <- pick(c(names(families), rep("gaussian", 4L)))
  family <- families[[name]]
  n <- pick(sizes)
  terms <- names(property_terms)[stats::runif(6L) < c(0.7, 0.3, 0.15, 0.15, 0.3, 0.15)]
  if (!length(terms)) terms <- "a + b"
  methods <- if ("a + b" %in% terms) c("vecchia", "fic", "pp", if (name == "gaussian") "vfe")
  method <- pick(c(rep("auto", 4L), if (n <= 500) "exact", methods))
  case <- list(
    seed = seed, family = name, n = n, terms = terms, method = method,
    kernel = if ("a + b" %in% terms) pick(names(property_kernels), prob = c(3, 1, 1, 1)) else "default",
    weighted = family$takes_weights && stats::runif(1L) < 0.3,
    noise_by_level = family$takes_sigma && stats::runif(1L) < 0.25,
    sharded = method %in% c("auto", "fic", "pp", "vfe") && stats::runif(1L) < 0.25
  )
  c(case, property_rows(case, family))
}

# The `rows` to fit, and `new` ones.
property_rows <- function(case, family) {
  n <- case$n + 20L
  level <- function(count) factor(sprintf("l%04d", sample(rep_len(seq_len(count), n))))
  rows <- data.frame(
    a = stats::runif(n), b = stats::runif(n), c = stats::rexp(n, 0.3), day = stats::runif(n, 0, 100),
    z = stats::rnorm(n), g = level(case$n %/% 8L), h = level(3L), site = level(12L),
    w = if (case$weighted) stats::runif(n, 0.5, 2) else 1
  )
  link <- Reduce(`+`, lapply(property_terms[case$terms], function(term) term(rows)), 0.3 * rows$z)
  rows$y <- family$observe(link, rows$w * if (case$noise_by_level) c(0.4, 1, 3)[rows$h] else 1)
  list(rows = rows[seq_len(case$n), ], new = rows[-seq_len(case$n), ])
}

describe_case <- function(case) {
  options <- c("weighted", "noise_by_level", "sharded")
  paste(c(
    "seed", case$seed, case$family, case$n, "rows", case$method, case$kernel, "~", paste(case$terms, collapse = " + "),
    options[unlist(case[options])]
  ), collapse = " ")
}

# With the shipped defaults for all that the case does not name. `count` is the column of weights, if any.
property_fit <- function(case, rows = case$rows, sharded = FALSE, count = if (case$weighted) "w", ...) {
  family <- property_families()[[case$family]]
  arguments <- list(
    stats::reformulate(case$terms, str2lang(family$response)),
    if (sharded) sgp_shards(split(rows, seq_len(nrow(rows)) %% 3L), identity) else rows,
    basis = ~z, kernel = property_kernels[[case$kernel]], method = case$method, sigma = if (case$noise_by_level) ~h,
    inducing = if (case$method %in% c("fic", "pp", "vfe")) 40L, weights = if (!is.null(count)) as.name(count),
    family = family$family
  )
  do.call(sgp_fit, utils::modifyList(arguments, list(...)))
}

# The link's `mean` and `se` at new rows, over all components.
property_link <- function(fit, new) {
  links <- lapply(fit_components(fit), predict, new, type = "link", se.fit = TRUE)
  list(mean = unlist(lapply(links, `[[`, "fit")), se = unlist(lapply(links, `[[`, "se.fit")))
}

# The root mean square gaps between the means, in standard errors, and between the logs of those.
link_gaps <- function(link, other) {
  c(mean = sqrt(mean(((link$mean - other$mean) / other$se)^2)), se = sqrt(mean(log(link$se / other$se)^2)))
}

# The first draw of a component against the dense model on the same Gaussian rows. A low-rank method is held to its own
# equations, and every other to the exact model.
oracle_gaps <- function(component, new) {
  component <- replace(component, c("draws", "scale"), list(component$draws[1L], NULL))
  model <- drawn_models(component)[[1L]]
  rows <- drawn_rows(component, likelihood_rows(component, "This test"), model)
  if (!inducing_count(model) || uses_neighbors(model$method)) model[c("method", "forms")] <- list("exact", NULL)
  points <- design_rows(component$design, new, noise = FALSE)
  h <- conditioned_basis(component$basis, points$h)
  dense <- oracle_predict(oracle_at(model, rows, NULL), unname(points$x), h)
  link <- predict(component, new, type = "link", se.fit = TRUE)
  link_gaps(
    list(mean = link$fit, se = link$se.fit),
    list(mean = dense$mean + drop(h %*% component$basis$fit), se = sqrt(dense$variance))
  )
}

reversed_labels <- function(rows) {
  for (name in c("g", "h", "site")) {
    rows[[name]] <- factor(sprintf("m%04d", nlevels(rows[[name]]) + 1L - as.integer(rows[[name]])))
  }
  rows
}

# Each property gives its `figures` and the `most` that they may be, or NULL where it does not apply.
properties <- list(
  oracle = function(case, fit) {
    if (case$n > 2500L) return(NULL)
    gaps <- apply(vapply(fit_components(fit), oracle_gaps, numeric(2L), case$new), 1L, max)
    list(figures = gaps, most = if (case$method == "exact") c(1e-4, 1e-4) else c(0.25, 0.1))
  },

  # The share of left-out rows that fall outside their own 95% intervals, to within four standard errors.
  coverage = function(case, fit) {
    if (case$family == "multinomial") return(NULL)
    missed <- mean(abs(stats::residuals(fit, "quantile")) > stats::qnorm(0.975), na.rm = TRUE)
    list(figures = abs(missed - 0.05), most = 0.01 + 4 * sqrt(0.05 * 0.95 / case$n))
  },
  reordering = function(case, fit) {
    other <- property_fit(case, case$rows[rev(seq_len(case$n)), ])
    list(figures = link_gaps(property_link(other, case$new), property_link(fit, case$new)), most = c(0.02, 0.02))
  },

  # Labels order the draws' random numbers, so only chance may differ.
  relabelling = function(case, fit) {
    if (!case$noise_by_level && !any(grepl("[|]|by", case$terms))) return(NULL)
    relabelled <- reversed_labels(rbind(case$rows, case$new))
    other <- property_link(property_fit(case, relabelled[seq_len(case$n), ]), relabelled[-seq_len(case$n), ])
    list(figures = link_gaps(other, property_link(fit, case$new)), most = c(0.25, 0.15))
  },

  # Trials at the levels of a design, one by one and as a frequency table. "fic" gives each row a variance of its own,
  # so by definition its model depends on how the trials are put in rows.
  aggregating = function(case, fit) {
    if (case$family != "logit" || case$method == "fic" || case$n > 2500L) return(NULL)
    used <- c(all.vars(stats::reformulate(case$terms)), "z")
    rows <- case$rows[rep_len(seq_len(max(case$n %/% 6L, 20L)), case$n), used]
    rows$y <- withr::with_seed(case$seed, stats::rbinom(case$n, 1L, stats::plogis(rows$z)))
    table <- stats::aggregate(list(count = rep(1, case$n)), rows, sum)
    link <- function(...) property_link(property_fit(case, ...), rows[1:20, ])
    list(figures = link_gaps(link(table, count = "count"), link(rows)), most = c(0.25, 0.15))
  },
  shards = function(case, fit) {
    if (!case$sharded) return(NULL)
    other <- property_link(property_fit(case, sharded = TRUE), case$new)
    list(figures = link_gaps(other, property_link(fit, case$new)), most = c(0.5, 0.25))
  }
)

# A line for each property that the case breaks. A warning or an error breaks it too.
property_faults <- function(case) {
  attempt <- function(name, code) {
    describe <- function(condition) paste0(name, ": ", conditionMessage(condition))
    tryCatch(code, warning = describe, error = describe)
  }
  fit <- attempt("fit", property_fit(case))
  if (is.character(fit)) return(fit)
  as.character(unlist(lapply(names(properties), function(name) {
    attempt(name, {
      result <- properties[[name]](case, fit)
      if (!isTRUE(all(result$figures <= result$most))) {
        shown <- vapply(result, function(figures) toString(signif(figures, 2L)), "")
        paste0(name, ": ", shown[["figures"]], ", where ", shown[["most"]], " is allowed")
      }
    })
  })))
}
