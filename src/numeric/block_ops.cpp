#include "numeric/block_ops.h"

namespace sparsegp {
namespace {

const BlockOps*& chosen() {
  static const BlockOps* current = supported_ops().front();
  return current;
}

}  // namespace

std::vector<const BlockOps*> supported_ops() {
#ifdef SPARSEGP_HAS_AVX
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f")) return {&kAvx512Ops, &kAvx2Ops, &kPortableOps};
    return {&kAvx2Ops, &kPortableOps};
  }
#endif
  return {&kPortableOps};
}

const BlockOps& ops() { return *chosen(); }

void use_ops(const BlockOps& wanted) { chosen() = &wanted; }

}  // namespace sparsegp
