destination: site

template:
  bootstrap: 5

reference:
  - title: Fitting
    contents:
      - sgp_fit
      - fit_data
      - fit_noise
      - fit_estimation
      - fit_methods
      - formula_terms
      - kernels
      - kernel_levels
      - kernel_custom
      - families
      - family_hurdle
      - sgp_estimate
      - sgp_inducing
      - sgp_sphere
      - sgp_control
      - update.sgp_fit
  - title: Predicting
    contents:
      - predict.sgp_fit
      - simulate.sgp_fit
      - sgp_average
      - population
  - title: Reading a fit
    contents:
      - summary.sgp_fit
      - plot.sgp_fit
      - sgp_importance
      - sgp_parameters
      - sgp_component
      - confint.sgp_fit
      - sgp_groups
      - accessors
      - model-parts
  - title: Checking and comparing
    contents:
      - sgp_loo
      - sgp_score
      - anova.sgp_fit
      - drop1.sgp_fit
  - title: Large data
    contents:
      - sgp_shards
      - sgp_update
      - sgp_restart
  - title: Other packages
    contents:
      - sgp_tidiers
      - sgp_reg
      - sgp_dials
      - sgp_butcher
      - sgp_marginaleffects
      - sgp_emmeans
  - title: Under the hood
    contents:
      - sgp_objective
      - sgp_info

articles:
  - title: Guides
    navbar: ~
    contents:
      - sparsegp
      - methods
      - mauna-loa
      - spatial
      - species
      - emulation
      - grouped
      - large-data
      - ecosystem
  - title: Background
    navbar: Background
    contents:
      - mathematics
      - fitrgp
