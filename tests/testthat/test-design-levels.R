d <- design_data()

test_that("levels go by label, and contrasts are those of the fit", {
  fit <- train_on(y ~ g, basis = ~g)
  withr::local_options(contrasts = c("contr.sum", "contr.poly"))
  for (g in list(factor(d$g, c("z", "c", "b", "a")), as.character(d$g))) {
    expect_identical(design_rows(fit$design, data.frame(g))[c("x", "h")], fit[c("x", "h")])
  }
  expect_refusal(design_rows(fit$design, data.frame(g = "zebra")))
  expect_refusal(design_rows(fit$design, data.frame(g = "a ")))
  contrasts(d$g) <- contr.helmert(3)
  expect_equal(c(train_on(y ~ u, d, ~g)$h), c(model.matrix(~g, d)))
  expect_warning(train_on(y ~ u, d, ~g, subset = g != "a"), class = "sgp_warning")
})

test_that("unused levels are dropped", {
  expect_identical(train_on(y ~ g, subset = g != "a")$design$levels$g, c("b", "c"))
})

test_that("a basis factor with one level is a constant column", {
  expect_identical(train_on(y ~ u, basis = ~g, subset = g == "a")$h, cbind(`(Intercept)` = rep(1, 20), ga = 1))
})

test_that("kernel codes depend on neither locale nor encoding", {
  accented <- "caf\u00e9"
  d$s <- c("b", "Z", accented, iconv(accented, "UTF-8", "latin1"))
  fit <- train_on(y ~ s + factor(s), d)
  expect_identical(unname(fit$design$levels), rep(list(c("Z", "b", accented)), 2))
  expect_identical(fit$x[1:4, 1], c(2, 1, 3, 3))
})

test_that("unmarked UTF-8 text works in an ASCII locale", {
  withr::local_locale(c(LC_CTYPE = "C"))
  d$s <- c("tea", rawToChar(charToRaw("caf\u00e9")))
  fit <- train_on(y ~ s, d, ~s)
  expect_identical(fit$x[1:2], c(2, 1))
  expect_identical(c(design_rows(fit$design, list(s = "caf\u00e9"))$x), 1)
})

test_that("numbers and dates that arrived as text are refused", {
  texts <- list(
    c("1,5", "2,5"), c("1,234.5", "12"), c("1", "n/a", "-"), c(" 3", "4"), c("12%", "5%"), c("$1.50", "$2"),
    c("1 234", "<0.5"), c("1", ""), c("31/12/2020", "01/01/2021"), c("2020-12-31", "2021-01-01 10:00"),
    c("31-Dec-20", "1-Jan-21"), c("Dec 31, 2020", "January 1, 2021"), c("9:30", "10:15"), paste(d$u, "kg"),
    paste("EUR", d$u), c("2020-11", "2020-12"), c("13 janv. 2020", "2 mars 2020"), c("1e-5", "2,5"),
    c("2020-01-01T10:00:00Z", "2020-01-01T11:00:00Z")
  )
  for (text in texts) {
    for (v in list(text, factor(text))) {
      expect_error(train_on(y ~ v, cbind(d, v)), "`v` looks like", class = "sgp_error", info = text[1])
      expect_error(train_on(y ~ u, cbind(d, v), ~v), "`v` looks like", class = "sgp_error")
    }
  }
  expect_refusal(train_on(y ~ v, cbind(d, v = c("1.5", "n/a"))))
  expect_refusal(train_on(y ~ v, cbind(d, v = "31/12/2020")))
  expect_refusal(train_on(y ~ v, cbind(d, v = factor(1:60 + 0.5))))
  expect_refusal(train_on(v ~ u, cbind(d, v = c("1", "1,5"))))
})

test_that("real categories are accepted", {
  categories <- list(
    factor(c(4, 6, 8)), c("5 mg", "10 mg"), c("<18", "18-65", "65+"), month.abb, paste0("id", 1:60), c("1a", "2b"),
    c("$0 - $9,999", "$10,000 - $19,999"), c("18 to 24", "25 to 34"), cut(1:3, 3), c("Q1", "Q2"),
    c("market 1", "market 2"), c("1_1", "1_2")
  )
  for (v in categories) {
    expect_length(train_on(y ~ v, cbind(d, v))$design$levels$v, length(v))
  }
  expect_length(train_on(y ~ factor(v), cbind(d, v = c("1,5", "2,5")))$design$levels[[1]], 2)
})

test_that("untidy labels are refused", {
  expect_refusal(train_on(y ~ v, cbind(d, v = c("a", "a ", "b"))))
  expect_refusal(train_on(y ~ v, cbind(d, v = c("a", ""))))
  skip_if_not(l10n_info()$`UTF-8`)
  expect_error(train_on(y ~ v, cbind(d, v = c("\u00e9", "e\u0301"))), "accents", class = "sgp_error")
  for (twin in c("North\u00a0field", "North  field", "Northfield", "North field\u200b")) {
    expect_error(train_on(y ~ v, cbind(d, v = c("North field", twin))), "stray spaces", class = "sgp_error")
    design <- train_on(y ~ (1 | v), cbind(d, v = c("North field", "River")))$design
    expect_error(design_rows(design, list(v = twin)), "spaces", class = "sgp_error")
  }
  expect_error(train_on(y ~ v, cbind(d, v = c("a", "caf\xe9"))), "encoding", class = "sgp_error")
})

test_that("a CSV file gives the same design or an error with the cause, however it was saved", {
  skip_if_not_installed("readr")
  skip_if_not(l10n_info()$`UTF-8`)
  cells <- cbind(c("y", 1:6 / 2), c("u", 998:1003 + 0.5), c("site", rep(c("Gen\u00e8ve", "Bern"), 3)))
  lines <- function(cells, sep = ",") apply(cells, 1, paste, collapse = sep)
  with_u <- function(u) lines(replace(cells, 9:14, u))
  clean <- lines(cells)
  forms <- list(
    list(c(clean, ",,", "")), list(paste0(clean, "\r")), list(lines(cells, ", ")),
    list(c(clean, "1,2,"), "empty text"),
    list(c(clean[-7], paste0(clean[7], " ")), "stray spaces"),
    list(lines(cells, ";"), "separator"),
    list(c("Survey,,", clean), "title"),
    list(with_u(paste0("\"", prettyNum(998:1003 + 0.5, ","), "\"")), "stored as text"),
    list(c(clean, "1,n/a,Bern"), "n/a"),
    list(with_u(paste0(13:18, "/12/2020")), "dates"),
    list(iconv(clean, "UTF-8", "latin1"), "encoding")
  )
  file <- withr::local_tempfile()
  readers <- list(read.csv, function(file) {
    readr::read_csv(file, col_types = readr::cols(), progress = FALSE)
  })
  for (read in readers) {
    fit_on <- function(text) {
      writeLines(text, file, useBytes = TRUE)
      train_on(y ~ u + site, suppressMessages(suppressWarnings(read(file))))[c("x", "y")]
    }
    expected <- fit_on(clean)
    for (form in forms) {
      found <- tryCatch(fit_on(form[[1]]), sgp_error = conditionMessage)
      if (is.character(found)) expect_match(found, form[[2]]) else expect_identical(found, expected)
    }
  }
})

test_that("a factor of whole numbers is a set of labels, even with a level for each row", {
  rows <- data.frame(area = factor(1:56), y = sin(1:56))
  expect_identical(train_on(y ~ area, rows)$design$levels$area, as.character(1:56))
})
