#include "runtime/Failures.h"

#include "runtime/Error.h"

#include <algorithm>

namespace tenon::runtime {

void failInStep(const Step &step) {
  std::string where = step.nodes.empty() ? concat("kernel ", quote(step.name))
                                         : concat(step.nodes.size() == 1 ? "node " : "nodes ",
                                                  join(step.nodes, ", ", quote));
  fail(TENON_BAD_INPUT, where, ": ", step.failure.empty() ? "a check failed" : step.failure);
}

void failAsCancelled() { fail(TENON_STOPPED, "the run was cancelled"); }

/// An opening brace that is part of the text is doubled.
static std::string fillIn(std::string_view message, std::span<const int64_t, 3> numbers) {
  static constexpr std::string_view fields[] = {"{value}", "{low}", "{high}"};
  std::string text;
  while (!message.empty()) {
    const auto *field =
        std::ranges::find_if(fields, [&](auto name) { return message.starts_with(name); });
    if (field != std::end(fields)) {
      text += concat(numbers[field - fields]);
      message.remove_prefix(field->size());
    } else {
      text += message.front();
      message.remove_prefix(message.starts_with("{{") ? 2 : 1);
    }
  }
  return text;
}

void failWithStatus(const Variant &variant, int32_t status, std::span<const int64_t, 3> numbers) {
  if (status == TENON_CANCELLED)
    failAsCancelled();
  size_t step = static_cast<size_t>(status) - 1;
  if (step < variant.steps.size())
    failInStep(variant.steps[step]);
  if (size_t check = step - variant.steps.size(); check < variant.checks.size())
    fail(TENON_BAD_INPUT, fillIn(variant.checks[check], numbers));
  fail(TENON_BAD_MODULE, "the module is damaged: its run ended with the status ", status);
}

} // namespace tenon::runtime
