// One function for each likelihood. The constants of its density are added to the integral of the rest.
#ifndef SPARSEGP_FAMILY_LIKELIHOODS_H_
#define SPARSEGP_FAMILY_LIKELIHOODS_H_

#include "family/tilted.h"

namespace sparsegp {

// y is a proportion, and the weight its number of trials.
FamilyLikelihood logit_likelihood(const FamilyValues& values);
FamilyLikelihood probit_likelihood(const FamilyValues& values);
FamilyLikelihood cloglog_likelihood(const FamilyValues& values);

// The weight multiplies the log density. The negative binomial's value is its size. A truncated count is above zero.
FamilyLikelihood poisson_likelihood(const FamilyValues& values);
FamilyLikelihood negbin_likelihood(const FamilyValues& values);
FamilyLikelihood truncated_poisson_likelihood(const FamilyValues& values);
FamilyLikelihood truncated_negbin_likelihood(const FamilyValues& values);

// The weight divides the dispersion. The values are the dispersion; and the power and the dispersion.
FamilyLikelihood gamma_likelihood(const FamilyValues& values);
FamilyLikelihood tweedie_likelihood(const FamilyValues& values);

// The weight multiplies the log density. The values are the precision, and how near to 0 or 1 a share is given as that.
FamilyLikelihood beta_likelihood(const FamilyValues& values);

// The weight divides the square of the scale. The values are df and the scale; and the scale alone, for a y that is
// the lower and upper limits of a value with normal noise.
FamilyLikelihood student_likelihood(const FamilyValues& values);
FamilyLikelihood student_sites_likelihood(const FamilyValues& values);
FamilyLikelihood censored_likelihood(const FamilyValues& values);

// y is a class from 1, and the weight multiplies its log probability. The values are the widths of the inner classes,
// and then the number of the cutpoint that lies at zero.
FamilyLikelihood ordinal_logit_likelihood(const FamilyValues& values);
FamilyLikelihood ordinal_probit_likelihood(const FamilyValues& values);

}  // namespace sparsegp

#endif  // SPARSEGP_FAMILY_LIKELIHOODS_H_
