// Runs the numerical core without R, so that it can be tried on other platforms. See platforms.sh.
//
//   platforms          prints the results of the portable instruction set
//   platforms FILE     compares those of each instruction set that the processor has with the ones in FILE
#include <cmath>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <vector>

#include "kernel/profile_table.h"
#include "numeric/cholesky.h"

namespace sparsegp {
namespace {

using Results = std::vector<double>;

constexpr double kTolerance = 1e-10;

Matrix scattered(Index rows, Index cols, double phase) {
  return Matrix::NullaryExpr(rows, cols, [=](Index i, Index j) { return std::sin(phase + i * (1.3 + 0.37 * j) + j); });
}

// One number that every element moves.
void record(Results& results, const ConstMatrixRef& a) {
  results.push_back(a.cwiseProduct(scattered(a.rows(), a.cols(), 0.5)).sum() / (1 + a.norm()));
}

Matrix positive_definite(Index size) { return outer(scattered(size, size + 3, 2)) + Matrix::Identity(size, size); }

void record_products(Results& results, Index size) {
  const Matrix a = scattered(size + 5, size, 0);
  record(results, product(a, scattered(size, size + 2, 1)));
  record(results, inner(a, scattered(size + 5, size + 1, 1)));
  record(results, row_norms(a));
}

void record_factors(Results& results, Index size, const Executor& executor) {
  const Cholesky factor(positive_definite(size), executor);
  Matrix x = scattered(size + 7, size, 3);
  factor.whiten(x, executor);
  record(results, x);
  factor.unwhiten(x, executor);
  record(results, x);
  record(results, factor.inverse(executor));
  results.push_back(factor.log_determinant() / size);
}

void record_padded(Results& results, Index size) {
  Matrix a = positive_definite(padded(size));
  Vector x = scattered(a.rows(), 1, 4);
  results.push_back(ops().factor(view(a)) ? 1 : 0);
  ops().padded->forward_substitute(const_view(a), x.data());
  ops().padded->back_substitute(const_view(a), x.data());
  record(results, x);
  Matrix rows = scattered(padded(size + 3), a.rows(), 7);
  ops().whiten_small(view(rows), const_view(a));
  ops().unwhiten_small(view(rows), const_view(a));
  const Matrix b = scattered(a.rows(), a.rows(), 8);
  ops().small_product(view(rows), columns_of(scattered(rows.rows(), b.rows(), 9)), {b.data(), 1, b.rows()}, 0.5,
                      Part::kFull, true);
  record(results, rows);
}

void record_functions(Results& results, Index size) {
  Vector x = 3 * scattered(size * kShortRun, 1, 10);
  ops().exponentials(x.data(), x.size());
  record(results, x);
  ops().logs_of_one_plus(x.data(), x.size());
  record(results, x);
}

void record_kernels(Results& results, Index size) {
  const Matrix a = scattered(size, 3, 5);
  const Matrix b = scattered(size + 1, 3, 6);
  const ProfileTable table([](double r2) { return ProfilePoint{std::exp(-std::sqrt(r2)), 0}; });
  for (const Profile profile : {Profile::kTable, Profile::kGaussian, Profile::kMatern32, Profile::kRationalQuadratic}) {
    Radial radial{};
    radial.profile = profile;
    radial.variance = 2;
    radial.shape = 1.5;
    radial.pieces = table.pieces();
    Matrix value(a.rows(), b.rows());
    Matrix slope(a.rows(), b.rows());
    Vector moments = Vector::Zero(a.cols());
    ops().radial(radial, const_view(a), const_view(b), Part::kFull, {view(value), slope.data(), nullptr});
    ops().squared_moments(radial, const_view(slope), const_view(a), const_view(b), Part::kFull, moments.data());
    record(results, value);
    record(results, moments);
  }
}

// Sizes on both sides of every tile, vector and panel, shared between threads.
Results all_results() {
  const std::vector<Index> sizes = {1, 2, 3, 4, 5, 7, 8, 9, 12, 13, 17, 23, 24, 25, 31, 40, 95, 97, 130, 261};
  const Executor executor(2, [] {});
  std::vector<Results> by_size(sizes.size());
  executor.run(static_cast<Index>(sizes.size()), [&](Index task, int) {
    record_products(by_size[task], sizes[task]);
    record_factors(by_size[task], sizes[task], Executor());
    record_padded(by_size[task], sizes[task]);
    record_functions(by_size[task], sizes[task]);
    record_kernels(by_size[task], sizes[task]);
  });
  Results results;
  for (const Results& some : by_size) results.insert(results.end(), some.begin(), some.end());
  record_factors(results, 300, executor);
  return results;
}

bool agrees_with(const Results& expected) {
  const Results found = all_results();
  bool agrees = found.size() == expected.size();
  double worst = 0;
  for (std::size_t i = 0; agrees && i < found.size(); ++i) {
    const double error = std::abs(found[i] - expected[i]);
    worst = std::max(worst, error);
    agrees = error <= kTolerance;
  }
  std::printf("%s %s: largest difference %.1e\n", ops().name, agrees ? "agrees" : "DISAGREES", worst);
  return agrees;
}

}  // namespace
}  // namespace sparsegp

int main(int count, char** arguments) {
  if (count == 1) {
    sparsegp::use_ops(sparsegp::kPortableOps);
    for (const double result : sparsegp::all_results()) std::printf("%.17g\n", result);
    return 0;
  }
  std::ifstream file(arguments[1]);
  const sparsegp::Results expected{std::istream_iterator<double>(file), std::istream_iterator<double>()};
  bool agrees = true;
  for (const sparsegp::BlockOps* set : sparsegp::supported_ops()) {
    sparsegp::use_ops(*set);
    agrees = sparsegp::agrees_with(expected) && agrees;
  }
  return agrees ? 0 : 1;
}
