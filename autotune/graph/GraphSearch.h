// Tunes the choices that shape the graph. They decide what the kernels are, so they come first.
//
//   while there is time:  give many sites another value at once;  build the model;
//                         time it against the recorded one, and each site by its own nodes' steps
//   build the model with the best values
//   record them if it wins in fresh processes, each time by more than the noise
#pragma once

#include "autotune/Session.h"
#include "autotune/graph/ShapedModel.h"

namespace tenon::autotune {

/// Expects `shaped` to have just been loaded. It leaves it as the records now shape it, and gives
/// the choices that are not defaults.
///
/// It searches only in a call that is for all the tasks of one variant, and that is limited by time
/// alone, with enough of that for a few compilations.
Expected<std::vector<ChoiceResult>> tuneGraph(const ModelRecipe &recipe, ShapedModel &shaped,
                                              const TuneOptions &options, Runner &runner,
                                              RecordFile &file, Budget &budget);

} // namespace tenon::autotune
