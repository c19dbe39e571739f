// Dense matmul: a tile for each matrix of the batch and each block of its product.
#pragma once

#include "schedules/cpu/gemm/Gemm.h"

namespace tenon {

class TiledMatmul : public GemmAlgorithm {
public:
  StringRef name() const override { return "tiled"; }
  bool applies(Workload workload) const override;
  LayoutPreferences preferences(Workload workload, const Schedule &schedule) const override;
  void generate(Kernel &kernel, const Schedule &schedule) const override;

protected:
  GemmShape gemmOf(Operation *op) const override;
};

} // namespace tenon
