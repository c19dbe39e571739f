// The tensors of one run of the modules that are timed. Open modules are timed on several cases.
#pragma once

#include "runtime/Context.h"
#include "runtime/State.h"
#include "runtime/system/Pages.h"

#include <deque>
#include <map>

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
    if (!context.runIfPlain(passed(context), outputs.tensors))
      context.run(passed(context), outputs.tensors, optionsFor(context));
  }
  void run(runtime::Context &context, runtime::Recording &recording);

private:
  runtime::Tensors passed(const runtime::Context &context) const {
    return runtime::Tensors(inputs.tensors).first(context.module.variants.front()->inputs.size());
  }
  /// Every run draws the same random numbers, and starts from the same state.
  runtime::RunOptions optionsFor(runtime::Context &context);
  TensorBlock::Shapes outputShapes(runtime::Context &context, std::string_view &bytes);

  std::map<const runtime::Module *, runtime::State> states_;

public:
  TensorBlock inputs; ///< and then the state's tensors
  TensorBlock outputs;
};

/// All that the file of inputs holds.
std::deque<Case> readCases(runtime::Context &context, std::string_view bytes);

} // namespace tenon::autotune
