// Attention for many queries, with vectors along them. The softmax then combines nothing across
// lanes, keys and values are only ever broadcast, and just one panel of scores exists at a time.
//
//   stage the keys and values of this head that the task's queries see
//   for panel of queries of this task:
//     stage the panel, rotated and transposed
//     for tile of keys that it sees:  scores = score(keys * panel)
//     for key that only some see:     hide it from the others
//     for key:                        largest;  then scores = exp(scores - largest), and their sum
//     for tile of features:           results = values * scores / sum
//     store the results, transposed
//
// Of open queries, those after the last whole panel are taken one masked vector at a time.
#pragma once

#include "schedules/cpu/attention/Operands.h"

namespace tenon {

struct PanelTiling {
  int64_t rows;   ///< keys, or features of the values, in a register tile
  int64_t width;  ///< queries in a panel
  int64_t unroll; ///< of both products' loops over K
};

/// Computes some of the panels of one query head.
void emitPanels(Kernel &kernel, const AttentionOperands &operands, const PanelTiling &tiling,
                const Index &head, const Range &panels);

} // namespace tenon
