// A k-d tree that finds the rows nearest to any of a set of points, among the rows whose turn comes before a given one.
#ifndef SPARSEGP_NEIGHBORS_TREE_H_
#define SPARSEGP_NEIGHBORS_TREE_H_

#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "numeric/dense.h"
#include "numeric/parallel.h"

namespace sparsegp {

constexpr int kAnyTurn = std::numeric_limits<int>::max();

// The rows whose coordinate c is below the first point's where bit c of `below` is set, and not below it elsewhere.
struct Orthant {
  std::vector<Index> axes;  // The coordinates that the bits stand for; with none, all rows qualify.
  unsigned below = 0;
};

struct TreeQuery {
  ConstView points;  // A row for each.
  Index count;
  int before = kAnyTurn;
  // In many dimensions a tree prunes little, so the search stops after this many of the most promising rows.
  Index effort = std::numeric_limits<Index>::max();
  const Orthant* orthant = nullptr;
};

class KdTree {
 public:
  class Searcher;

  // `points` has a column for each row. Nearly all leaves hold exactly `leaf_size` rows, and none holds more.
  KdTree(const Matrix& points, Index leaf_size, const Executor& executor);

  [[nodiscard]] Index size() const { return static_cast<Index>(order_.size()); }
  // Leaves are numbered from left to right, and hold ranges of order().
  [[nodiscard]] Index leaf_count() const { return static_cast<Index>(leaves_.size()); }
  [[nodiscard]] Range leaf(Index which) const { return nodes_[leaves_[which]].rows(); }
  [[nodiscard]] const std::vector<int>& order() const { return order_; }
  // The leaves in an order that covers the space coarsely first, and then ever more finely.
  [[nodiscard]] std::vector<int> coarse_to_fine() const;

  void set_turns(const std::vector<int>& turn_of_row);

 private:
  struct Node {
    int begin;
    int end;
    int left = -1;  // The right child follows it.
    int first_turn = 0;

    [[nodiscard]] Range rows() const { return {begin, end - begin}; }
  };

  void grow(const Matrix& points, Index leaf_size, const Executor& executor);
  void fill_boxes(const Matrix& points, const Executor& executor);
  [[nodiscard]] ConstView tile(const Node& leaf) const {
    return {coordinates_.data() + leaf.begin * dimensions_, leaf.rows().size, dimensions_, leaf.rows().size};
  }

  Index dimensions_;
  std::vector<Node> nodes_;
  std::vector<int> leaves_;
  std::vector<int> order_;
  std::vector<int> turns_;  // Along order_; empty when all are 0.
  Vector coordinates_;      // A column-major tile for each leaf.
  Matrix boxes_;            // For each node, the lower corner above the upper one.
};

// One thread's workspace.
class KdTree::Searcher {
 public:
  explicit Searcher(const KdTree& tree) : tree_(&tree) {}

  // Sets `rows` to the nearest ones, nearest first, and returns the squared distance of the last. Ties go to the
  // earlier row.
  double nearest(const TreeQuery& query, std::vector<int>& rows);
  // Whether `count` rows lie within a squared distance of the point.
  bool has_within(const Vector& point, double distance, Index count);

 private:
  void push(const TreeQuery& query, int node);
  void scan(const TreeQuery& query, const Node& leaf);
  void prune(Index count);

  const KdTree* tree_;
  Vector box_;     // Of the points.
  Vector center_;  // As a box.
  // Each key is a distance in single precision above a number, so keys sort by distance, and distances that differ
  // only by rounding error tie.
  std::vector<std::uint64_t> found_;
  std::vector<std::uint64_t> selected_;
  std::vector<std::uint64_t> spare_;
  std::vector<std::pair<std::uint64_t, double>> waiting_;  // Nodes, with the least distance to their box.
  std::vector<int> stack_;
  std::vector<double> distances_;
  double limit_ = 0;
};

}  // namespace sparsegp

#endif  // SPARSEGP_NEIGHBORS_TREE_H_
