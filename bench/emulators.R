# Emulators of standard test functions, fitted without noise to Latin hypercubes of 10, 25 and 50 runs for each input.
# See boards.R for the options.
#
#   Rscript bench/emulators.R

bench <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
for (file in c("common.R", "boards.R")) source(file.path(bench, file))

# The default of each argument is its range. Surjanovic and Bingham's library of simulation experiments has the sources.
test_functions <- list(
  branin = function(a = c(-5, 10), b = c(0, 15)) {
    (b - 5.1 * a^2 / (4 * pi^2) + 5 * a / pi - 6)^2 + 10 * (1 - 1 / (8 * pi)) * cos(a) + 10
  },
  currin = function(a = 0:1, b = 0:1) {
    (1 - exp(-1 / (2 * b))) * (2300 * a^3 + 1900 * a^2 + 2092 * a + 60) / (100 * a^3 + 500 * a^2 + 4 * a + 20)
  },
  dette = function(a = 0:1, b = 0:1, c = 0:1) {
    4 * (a - 2 + 8 * b - 8 * b^2)^2 + (3 - 4 * b)^2 + 16 * sqrt(c + 1) * (2 * c - 1)^2
  },
  ishigami = function(a = c(-pi, pi), b = c(-pi, pi), c = c(-pi, pi)) sin(a) * (1 + 0.1 * c^4) + 7 * sin(b)^2,
  circuit = function(b1 = c(50, 150), b2 = c(25, 70), f = c(0.5, 3), c1 = c(1.2, 2.5), c2 = c(0.25, 1.2),
                     gain = c(50, 300)) {
    load <- gain * (c2 + 9)
    ((12 * b2 / (b1 + b2) + 0.74) * load + 11.35 * f + 0.74 * f * load / c1) / (load + f)
  },
  friedman = function(a = 0:1, b = 0:1, c = 0:1, d = 0:1, e = 0:1) {
    10 * sin(pi * a * b) + 20 * (c - 0.5)^2 + 10 * d + 5 * e
  },
  borehole = function(rw = c(0.05, 0.15), r = c(100, 5e4), tu = c(63070, 115600), hu = c(990, 1110), tl = c(63.1, 116),
                      hl = c(700, 820), l = c(1120, 1680), kw = c(9855, 12045)) {
    2 * pi * tu * (hu - hl) / (log(r / rw) * (1 + tu / tl) + 2 * l * tu / (rw^2 * kw))
  },
  piston = function(m = c(30, 60), s = c(0.005, 0.02), v0 = c(0.002, 0.01), k = c(1000, 5000), p0 = c(9e4, 11e4),
                    ta = c(290, 296), t0 = c(340, 360)) {
    force <- p0 * s + 19.62 * m - k * v0 / s
    gas <- p0 * v0 * ta / t0
    volume <- s / (2 * k) * (sqrt(force^2 + 4 * k * gas) - force)
    2 * pi * sqrt(m / (k + s^2 * gas / volume^2))
  },
  park = function(a = 0:1, b = 0:1, c = 0:1, d = 0:1) {
    a / 2 * (sqrt(1 + (b + c^2) * d / a^2) - 1) + (a + 3 * d) * exp(1 + sin(c))
  },
  wing = function(sw = c(150, 200), fuel = c(220, 300), a = c(6, 10), sweep = c(-10, 10), q = c(16, 45),
                  taper = c(0.5, 1), tc = c(0.08, 0.18), nz = c(2.5, 6), gross = c(1700, 2500),
                  paint = c(0.025, 0.08)) {
    slant <- cospi(sweep / 180)
    0.036 * sw^0.758 * fuel^0.0035 * (a / slant^2)^0.6 * q^0.006 * taper^0.04 * (100 * tc / slant)^-0.3 *
      (nz * gross)^0.49 + sw * paint
  }
)
halves <- setNames(rep_len(c("develop", "check"), length(test_functions)), names(test_functions))

latin_runs <- function(f, n) {
  ranges <- lapply(formals(f), eval)
  x <- as.data.frame(lapply(ranges, function(range) range[1L] + diff(range) * (sample(n) - runif(n)) / n))
  data.frame(x, y = do.call(f, x))
}

runs_per_input <- c(`10 runs` = 10, `25 runs` = 25, `50 runs` = 50)

# The mean over three designs.
scores <- run_board("emulators", halves, names(runs_per_input), peers = NULL, function(case, size) {
  f <- test_functions[[case]]
  set.seed(1)
  test <- latin_runs(f, 1000)
  rowMeans(replicate(3, {
    train <- latin_runs(f, runs_per_input[[size]] * length(formals(f)))
    fit <- suppressWarnings(sparsegp::sgp_fit(y ~ ., train, sigma = 0))
    held_out_scores(predictive_moments(fit, test), list(train = train, test = test))
  }))
})
with(scores, print_cases(scores, paste(figure(rmse, 2), "/", figure(coverage, decimals = 2)), list()))
