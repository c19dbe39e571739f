// The tensors of one run of the modules that are timed. Open modules are timed on several cases.
#pragma once

#include "runtime/Context.h"
#include "runtime/system/Pages.h"

#include <deque>

namespace tenon::autotune {

/// Tensors in one block of memory, each on cache lines of its own.
class TensorBlock {
public:
  using Shapes = std::vector<std::vector<int64_t>>;

  TensorBlock(const std::vector<runtime::TensorSpec> &specs, Shapes shapes);
  TensorBlock(const TensorBlock &) = delete;

  /// Takes the tensors' elements from the front of `bytes`.
  void fill(std::string_view &bytes);

  /// With NaNs, so that an element which is never written shows.
  void poison();

  std::string contents() const;
  std::span<const char> memory() const { return {pages_.data(), pages_.size()}; }

  std::vector<TenonTensor> tensors;

private:
  Shapes shapes_;
  runtime::Pages pages_;
  std::vector<std::span<char>> parts_;
};

class Case {
public:
  /// Takes the inputs from the front of `bytes`. It may run `context`, to find the outputs' sizes.
  Case(runtime::Context &context, std::string_view &bytes);

  void run(runtime::Context &context) {
    if (!context.runIfPlain(inputs.tensors, outputs.tensors))
      context.run(inputs.tensors, outputs.tensors, options_);
  }
  void run(runtime::Context &context, runtime::Recording &recording);

private:
  /// So that every run draws the same random numbers.
  runtime::RunOptions options_{.seed = runtime::Seed{}};

public:
  TensorBlock inputs, outputs;
};

/// All that the file of inputs holds.
std::deque<Case> readCases(runtime::Context &context, std::string_view bytes);

} // namespace tenon::autotune
