// How a pass asks for a choice that measurements may make better than its own rule does.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// One decision about the graph, at one place in it. Every value must give a correct graph.
struct GraphChoice {
  StringRef name;              ///< part of the format of records, and so never changed
  ArrayRef<Operation *> site;  ///< the ops that it is about; equal sites get equal answers
  SmallVector<int64_t> values; ///< all that are legal, ascending
  int64_t byDefault;           ///< one of them: what the pass's own rule gives
};

class GraphChooser {
public:
  virtual ~GraphChooser() = default;

  /// One of `choice.values`.
  virtual int64_t choose(const GraphChoice &choice) const = 0;

  /// Asks whether to apply a rewrite.
  bool wants(StringRef name, ArrayRef<Operation *> site, bool byDefault) const {
    return choose({name, site, {0, 1}, byDefault}) != 0;
  }
};

} // namespace tenon
