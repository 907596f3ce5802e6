#include "numeric/block_ops.h"

namespace sparsegp {
namespace {

const BlockOps* fastest_ops() noexcept {
#ifdef SPARSEGP_HAS_AVX2
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return &avx2_ops();
#endif
  return &portable_ops();
}

const BlockOps* chosen = fastest_ops();

}  // namespace

const BlockOps& ops() { return *chosen; }

void use_portable_ops(bool portable) { chosen = portable ? &portable_ops() : fastest_ops(); }

}  // namespace sparsegp
