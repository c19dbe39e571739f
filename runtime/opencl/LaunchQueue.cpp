#include "runtime/opencl/LaunchQueue.h"

#include "runtime/Error.h"

#include <algorithm>
#include <utility>

namespace tenon::runtime::opencl {

static_assert(sizeof(cl_mem) == sizeof(cl_ulong));

static void bind(StepKernel &kernel, const cl_ulong *arguments, size_t allocations) {
  bool isStale = std::exchange(kernel.allocations, SIZE_MAX) != allocations;
  for (cl_uint index = 0; index < kernel.bound.size(); ++index) {
    if (isStale || kernel.bound[index] != arguments[index])
      check(api().SetKernelArg(kernel.kernel.get(), index, sizeof(cl_ulong), &arguments[index]),
            "set a kernel's argument");
    kernel.bound[index] = arguments[index];
  }
  kernel.allocations = allocations;
}

LaunchQueue::LaunchQueue(const Connection &connection)
    : connection(connection), queue(connection.createQueue()),
      hasCommandBuffers(connection.device.offers(CommandBuffer::extension)) {}

void LaunchQueue::start(EventLog &events, bool mayReplay) {
  log = &events;
  defers = mayReplay && hasCommandBuffers;
  pending.launches.clear();
  pending.arguments.clear();
}

void LaunchQueue::launch(StepKernel &kernel, size_t groups) {
  pending.launches.push_back({&kernel, groups * kernel.step->workGroup});
  if (!defers)
    submit();
}

cl_command_queue LaunchQueue::flushed() {
  if (!pending.launches.empty())
    submit();
  return queue.get();
}

void LaunchQueue::submit() {
  pending.allocations = connection.allocations();
  bool repeats = defers && pending == last;
  std::swap(pending, last);
  pending.launches.clear();
  pending.arguments.clear();
  if (!repeats) {
    recorded.reset();
  } else if (!recorded && areStepsInOrder()) {
    issue(&recorded.emplace(connection.device, queue.get()));
    recorded->finalize();
  }
  if (!recorded || !recorded->replay())
    issue(nullptr);
}

bool LaunchQueue::areStepsInOrder() const {
  auto stepOf = [](const Launch &launch) { return launch.kernel->index; };
  return std::ranges::adjacent_find(last.launches, std::greater_equal(), stepOf) ==
         last.launches.end();
}

void LaunchQueue::issue(CommandBuffer *recording) {
  const cl_ulong *arguments = last.arguments.data();
  for (const Launch &launch : last.launches) {
    StepKernel &kernel = *launch.kernel;
    bind(kernel, arguments, last.allocations);
    arguments += kernel.bound.size();
    if (recording) {
      recording->record(kernel.kernel.get(), launch.items, kernel.step->workGroup);
      continue;
    }
    cl_int code = log->add(Recording::Activity::Kernel, kernel.index, [&](cl_event *event) {
      return api().EnqueueNDRangeKernel(queue.get(), kernel.kernel.get(), 1, nullptr, &launch.items,
                                        &kernel.step->workGroup, 0, nullptr, event);
    });
    if (code != CL_SUCCESS)
      failWithCode(code, concat("launch the kernel ", quote(kernel.step->name)));
  }
}

} // namespace tenon::runtime::opencl
