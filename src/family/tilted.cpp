#include "family/tilted.h"

#include <map>
#include <stdexcept>

#include "family/likelihoods.h"

namespace sparsegp {

FamilyLikelihood make_family_likelihood(const std::string& name, const FamilyValues& values) {
  static const std::map<std::string, FamilyLikelihood (*)(const FamilyValues&)> kLikelihoods{
      {"logit", logit_likelihood},
      {"probit", probit_likelihood},
      {"cloglog", cloglog_likelihood},
      {"poisson", poisson_likelihood},
      {"negbin", negbin_likelihood},
      {"truncated_poisson", truncated_poisson_likelihood},
      {"truncated_negbin", truncated_negbin_likelihood},
      {"gamma", gamma_likelihood},
      {"tweedie", tweedie_likelihood},
      {"beta", beta_likelihood},
      {"student", student_likelihood},
      {"student_sites", student_sites_likelihood},
      {"censored", censored_likelihood},
      {"ordinal_logit", ordinal_logit_likelihood},
      {"ordinal_probit", ordinal_probit_likelihood},
  };
  const auto entry = kLikelihoods.find(name);
  if (entry == kLikelihoods.end()) throw std::invalid_argument("sparsegp: unknown likelihood");
  return entry->second(values);
}

}  // namespace sparsegp
