// A forest as flat tables, for the kernel of Forest.cpp to walk.
//
// Features are compared as *keys*: unsigned integers that are in the order of the floats. Every
// kind of split then becomes one or more tests of the form "is this key above that threshold?".
#pragma once

#include "compiler/onnx/operators/ml/Forest.h"

#include "llvm/ADT/MapVector.h"

namespace tenon::onnx {

struct ForestTables {
  /// The words of a node's record. An address is the position of a record's first word. A leaf's
  /// children are itself, so a walk that has ended stays where it is.
  enum Field : int64_t { Column, Threshold, LowChild, HighChild, RecordWords };

  /// For features of float64 if `isDouble`, and otherwise of float32. Refuses a tree with a cycle.
  static ForestTables of(const Forest &forest, Graph &graph, bool isDouble);

  /// A bank is a set of trees that vote for the same targets. In a boosted model each target has
  /// its own bank, and a leaf has a `width` of one vote. Otherwise there is one bank, and a leaf
  /// has a vote for every target.
  int64_t banks = 1, width = 1;
  /// Each bank is cut into `groups` of `treesAtOnce` trees, which are walked together.
  int64_t treesAtOnce = 1, groups = 1;
  int64_t depth = 0; ///< of the deepest tree

  std::vector<uint64_t> records; ///< the leaves', and from `firstSplit` on the splits'
  int64_t firstSplit = 0;
  std::vector<double> votes; ///< [leaves, width]
  Integers roots;            ///< [banks, groups, treesAtOnce]
  /// Numbers the columns of keys. Each is a feature, and whether NaN is its highest key or its
  /// lowest.
  llvm::MapVector<std::pair<int64_t, int>, uint64_t> columns;
};

} // namespace tenon::onnx
