.onLoad <- function(libname, pkgname) {
  when_loaded("parsnip", register_parsnip_model)
  when_loaded("marginaleffects", register_marginaleffects_model)
}

# Runs `action` now if `package` is loaded, and whenever it loads later. It never loads the package itself.
when_loaded <- function(package, action) {
  setHook(packageEvent(package, "onLoad"), function(...) action())
  if (isNamespaceLoaded(package)) action()
}
