#include "compiler/onnx/PostOrder.h"

namespace tenon::onnx {

std::vector<size_t> postOrder(size_t count, ArrayRef<size_t> roots,
                              function_ref<void(size_t, AddEdge)> visit) {
  enum State : char { Unseen, OnPath, Done };
  std::vector<State> states(count, Unseen);
  std::vector<size_t> order, pending(roots.rbegin(), roots.rend());
  while (!pending.empty()) {
    size_t next = pending.back();
    if (states[next] == Unseen) {
      states[next] = OnPath;
      visit(next, [&](size_t child) {
        pending.push_back(child);
        return states[child] != OnPath;
      });
      continue;
    }
    if (std::exchange(states[next], Done) == OnPath)
      order.push_back(next);
    pending.pop_back();
  }
  return order;
}

} // namespace tenon::onnx
