#include "numeric/sparse.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

namespace sparsegp {

void add_product(MatrixRef c, const SparseRows& a, const ConstMatrixRef& b, double alpha) {
  for (Index i = 0; i < static_cast<Index>(a.size()); ++i) {
    for (const SparseEntry& entry : a[i]) c.row(i) += alpha * entry.value * b.col(entry.column).transpose();
  }
}

void add_outer(MatrixRef c, const SparseRows& a, double alpha) {
  std::map<int, SparseRow> transposed;
  for (int i = 0; i < static_cast<int>(a.size()); ++i) {
    for (const SparseEntry& entry : a[i]) transposed[entry.column].push_back({i, entry.value});
  }
  for (const auto& [column, entries] : transposed) {
    for (const SparseEntry& right : entries) {
      for (const SparseEntry& left : entries) c(left.column, right.column) += alpha * left.value * right.value;
    }
  }
}

SymmetricSum::Slot& SymmetricSum::slot_for(std::uint64_t key) {
  const std::size_t mask = slots_.size() - 1;
  const std::uint64_t mixed = (key ^ (key >> 29U)) * 0x9E3779B97F4A7C15U;
  std::size_t at = (mixed >> 32U) & mask;
  while (slots_[at].key != key && slots_[at].key != kEmpty) at = (at + 1) & mask;
  return slots_[at];
}

void SymmetricSum::add(int i, int j, double value) {
  const std::uint64_t key = static_cast<std::uint64_t>(std::min(i, j)) << 32U | static_cast<unsigned>(std::max(i, j));
  Slot& slot = slot_for(key);
  slot.value += value;
  if (std::exchange(slot.key, key) == key || 2 * ++count_ <= slots_.size()) return;
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size(), {kEmpty, 0}));
  for (const Slot& moved : old) {
    if (moved.key != kEmpty) slot_for(moved.key) = moved;
  }
}

SymmetricEntries SymmetricSum::entries() const {
  std::vector<Slot> used;
  used.reserve(count_);
  std::copy_if(slots_.begin(), slots_.end(), std::back_inserter(used), [](const Slot& s) { return s.key != kEmpty; });
  std::sort(used.begin(), used.end(), [](const Slot& a, const Slot& b) { return a.key < b.key; });
  SymmetricEntries result;
  for (const Slot& slot : used) {
    result.add(static_cast<int>(slot.key & 0xFFFFFFFFU), static_cast<int>(slot.key >> 32U), slot.value);
  }
  return result;
}

}  // namespace sparsegp
