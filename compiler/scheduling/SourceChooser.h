// Answers the passes' choices about the graph from a source of schedules.
#pragma once

#include "compiler/ScheduleSource.h"

namespace tenon {

class SourceChooser : public GraphChooser {
public:
  /// Without a source, every choice gets its default.
  SourceChooser(ScheduleSource *source, const Target &target) : source_(source), target_(target) {}

  int64_t choose(const GraphChoice &choice) const override;

private:
  ScheduleSource *source_;
  const Target &target_;
};

} // namespace tenon
