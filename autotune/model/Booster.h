// Gradient-boosted trees from features to a number, through XGBoost's C API.
#pragma once

#include "autotune/model/Features.h"

namespace tenon::autotune {

class Booster {
public:
  struct Examples {
    std::vector<const Features *> rows;
    std::vector<float> labels, weights; ///< all finite
  };

  struct Size {
    int trees, depth;
    double rate;
  };

  /// An untrained model, which predicts 0.
  Booster() = default;

  static Expected<Booster> train(const Examples &examples, Size size);

  /// A model that was saved for another version of the features comes back untrained.
  static Expected<Booster> load(const std::string &path);
  Error save(const std::string &path) const;

  Expected<std::vector<float>> predict(ArrayRef<const Features *> rows) const;

  explicit operator bool() const { return handle_ != nullptr; }

private:
  std::shared_ptr<void> handle_;
};

} // namespace tenon::autotune
