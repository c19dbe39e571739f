// A model as some answers to the passes' choices (passes/GraphChoice.h) have shaped it.
#pragma once

#include "autotune/tasks/Tasks.h"

#include <set>

namespace tenon::autotune {

/// The places in a model where a pass asked the same question.
struct Site {
  std::string key, name;
  const Target *target;
  SmallVector<int64_t> values;
  int64_t byDefault, value;
  std::set<std::string> nodes; ///< of all the places
  int64_t count = 0;
};

/// The value for the sites with a key. Nothing means the default.
using Answers = function_ref<std::optional<int64_t>(StringRef key, const Target &)>;

/// What a model is loaded from.
struct ModelRecipe {
  const ModelSource &source;
  CompileOptions options;
  const Inputs &inputs;
};

struct ShapedModel {
  static Expected<ShapedModel> load(const ModelRecipe &recipe, Answers answers);

  /// Loads the model again, unless it already has the shape that `answers` give.
  Error reshape(const ModelRecipe &recipe, Answers answers);

  std::unique_ptr<Model> model;
  std::vector<Site> sites;
};

} // namespace tenon::autotune
