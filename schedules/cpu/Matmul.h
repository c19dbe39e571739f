// Dense matmul: a tile for each matrix of the batch and each block of its product.
#pragma once

#include "schedules/cpu/Product.h"

namespace tenon {

class TiledMatmul : public ProductAlgorithm {
public:
  StringRef name() const override { return "tiled"; }
  bool applies(Workload workload) const override;
  Wishes wishes(Workload workload, const Schedule &schedule) const override;
  void generate(Kernel &kernel, const Schedule &schedule) const override;

protected:
  ProductShape productOf(Operation *op) const override;
};

} // namespace tenon
