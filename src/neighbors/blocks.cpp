#include "neighbors/blocks.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "neighbors/choice.h"
#include "numeric/random.h"

namespace sparsegp {
namespace {

constexpr Index kBlocksPerTask = 64;
// The rows that a search may look at, for each neighbour that it is to find.
constexpr Index kEffort = 24;
constexpr Index kLeastLeaf = 8;
// Fewer neighbours than the first are asked for speed. Choosing takes the cube of their number, and more than the
// second leave little to gain.
constexpr Index kLeastChosen = 32;
constexpr Index kMostChosen = 128;
constexpr Index kTrialBlocks = 64;

// The nearest rows will do if choosing gains less than this in expected log likelihood a row. More rows pin down the
// parameters with less.
double least_gain(Index rows) { return std::clamp(2e-8 * static_cast<double>(rows), 0.001, 0.02); }

// The leaves that fall in the plan's sample, from left to right.
std::vector<int> sampled_leaves(const KdTree& tree, const BlockPlan& plan) {
  std::vector<int> leaves(tree.leaf_count());
  std::iota(leaves.begin(), leaves.end(), 0);
  Random(plan.seed).shuffle(leaves, tree.leaf_count());
  std::vector<int> kept;
  Index passed = 0;
  for (const int leaf : leaves) {
    if (passed >= plan.sample.start && passed < plan.sample.end()) kept.push_back(leaf);
    passed += tree.leaf(leaf).size;
  }
  std::sort(kept.begin(), kept.end());
  return kept;
}

}  // namespace

Index Blocks::largest() const {
  Index most = 0;
  for (Index block = 0; block < count(); ++block) most = std::max(most, size_of(block));
  return most;
}

void Blocks::add(const int* neighbors, Index neighbor_count, const int* rows, Index row_count, int turn) {
  members.insert(members.end(), neighbors, neighbors + neighbor_count);
  members.insert(members.end(), rows, rows + row_count);
  starts.push_back(static_cast<int>(members.size()));
  own.push_back(static_cast<int>(row_count));
  turns.push_back(turn);
}

Blocks& Blocks::operator+=(const Blocks& other) {
  for (Index block = 0; block < other.count(); ++block) {
    const Index rows = other.own[block];
    add(other.members_of(block), other.size_of(block) - rows, other.own_of(block), rows, other.turns[block]);
  }
  return *this;
}

Blocks arrange_blocks(const Embedding& embedding, const ConstMatrixRef& x, const Vector& noise, const BlockPlan& plan,
                      const Executor& executor) {
  const Matrix embedded = embedding(x, executor);
  NeighborSearch search(embedding.spaces(), embedded, std::max(plan.rows, kLeastLeaf), executor);
  // The blocks are the leaves of a tree, which as a rule is the search's own.
  std::optional<KdTree> separate;
  if (plan.given > 0 || plan.rows < kLeastLeaf) {
    separate = tree_in(embedding.spaces()[0], embedded.bottomRows(x.rows() - plan.given), plan.rows, executor);
  }
  const KdTree& tree = separate ? *separate : search.main_tree();
  std::vector<int> order = tree.order();
  for (int& row : order) row += static_cast<int>(plan.given);

  std::vector<int> turn_of_row(x.rows(), -1);
  const std::vector<int> sequence = tree.coarse_to_fine();
  for (int turn = 0; turn < tree.leaf_count(); ++turn) {
    const Range rows = tree.leaf(sequence[turn]);
    for (Index at = rows.start; at < rows.end(); ++at) turn_of_row[order[at]] = turn;
  }
  search.set_turns(turn_of_row);

  const std::vector<int> leaves = sampled_leaves(tree, plan);
  const bool may_choose = noise.size() > 0 && plan.neighbors > 0 && plan.neighbors <= kMostChosen &&
                          (plan.neighbors >= kLeastChosen || search.spaces().size() > 1);
  const Matrix features = may_choose ? transposed(embedding.kernel().features(x)) : Matrix();
  std::vector<NeighborChoice> choices = executor.copies(NeighborChoice(embedding.kernel(), features, noise));
  std::vector<NeighborSearch::Searcher> searchers = executor.copies(NeighborSearch::Searcher(search));
  const auto find_nearest = [&](Range leaf, Index count, int worker, std::vector<int>& members) {
    const int* rows = &order[leaf.start];
    const Index taken = plan.surrounds ? leaf.size : 0;
    members.assign(rows, rows + taken);
    const TreeQuery query{{}, count, plan.surrounds ? kAnyTurn : turn_of_row[rows[0]], kEffort * plan.neighbors};
    searchers[worker].add_neighbors(gather_rows(embedded, rows, leaf.size), query, members);
    members.erase(members.begin(), members.begin() + taken);
  };
  const Range all{0, static_cast<Index>(leaves.size())};
  // Choosing takes several times as long as all the rest, so among many blocks it is first tried on a few.
  const auto choosing_pays = [&] {
    double gain = 0;
    executor.add_tasks(gain, kTrialBlocks, [&](Index trial, int worker) {
      const Range leaf = tree.leaf(leaves[Random(plan.seed + trial).below(all.size)]);
      std::vector<int> best;
      find_nearest(leaf, 2 * plan.neighbors, worker, best);
      std::vector<int> nearest = best;
      return choices[worker].choose(&order[leaf.start], leaf.size, plan.neighbors, best) -
             choices[worker].choose(&order[leaf.start], leaf.size, plan.neighbors, nearest, false);
    });
    return !(gain / 2 < least_gain(x.rows()) * static_cast<double>(kTrialBlocks * plan.rows));
  };
  const bool chooses = may_choose && (all.size < 8 * kTrialBlocks || choosing_pays());
  Blocks total;
  executor.add_tasks(total, all.pieces(kBlocksPerTask), [&](Index task, int worker) {
    Blocks part;
    std::vector<int> members;
    const Range some = all.piece(task, kBlocksPerTask);
    for (Index which = some.start; which < some.end(); ++which) {
      const Range leaf = tree.leaf(leaves[which]);
      const int* rows = &order[leaf.start];
      find_nearest(leaf, (chooses ? 2 : 1) * plan.neighbors, worker, members);
      choices[worker].choose(rows, leaf.size, plan.neighbors, members);
      part.add(members.data(), static_cast<Index>(members.size()), rows, leaf.size, turn_of_row[rows[0]]);
    }
    return part;
  });
  return total;
}

}  // namespace sparsegp
