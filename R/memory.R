# What each method holds beyond the data, in bytes, and the refusal of work that needs too much.

check_memory <- function(bytes, control, work, alternative) {
  if (bytes > control$max_memory) {
    sgp_abort(
      work, " needs about ", format_bytes(bytes), ", which is more than `max_memory` (",
      format_bytes(control$max_memory), "). ", alternative, ", or raise `max_memory` in sgp_control().",
      class = "sgp_memory_error"
    )
  }
}

# `width` is the length of a row's w = (v, h, y).
method_bytes <- function(method, n, m, k, width, gradient) {
  small <- 12 * width^2 + 2000 * width
  8 * switch(method,
    exact = ,
    sd = (1 + gradient) * n^2,
    vecchia = small + n * (width + gradient * m + 1.5 * k),
    small
  )
}

check_method_memory <- function(method, n, m, k, p, gradient, control) {
  sizes <- paste0(format_count(n), " rows", if (m > 0) paste(" with", format_count(m), "inducing points"))
  check_memory(
    method_bytes(method, n, m, k, m + p + 1, gradient), control, paste0("Method \"", method, "\" on ", sizes),
    switch(method,
      exact = "Use method = \"auto\" or \"vecchia\"",
      vecchia = "Use fewer inducing points or method = \"fic\"",
      "Lower `inducing`"
    )
  )
}

# What may be kept for speed beside `bytes` that are needed.
spare_cache <- function(control, bytes = 0) max(min(control$cache, control$max_memory - bytes), 0)
