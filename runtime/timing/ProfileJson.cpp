#include "runtime/timing/Profile.h"

#include <nlohmann/json.hpp>

namespace tenon::runtime {

using Json = nlohmann::json;

static Json otherRow(std::string_view name, std::string_view kind, double seconds) {
  return {{"name", name}, {"kind", kind}, {"nodes", Json::array()}, {"seconds", seconds}};
}

static Json listRows(const Profile &profile, const Json &variant, bool onCpu, int threads) {
  const Recording &recording = profile.recording;
  Json rows = Json::array();
  for (size_t step = 0; step < recording.steps.size(); ++step) {
    Json row = variant["kernels"][step];
    row.erase("launches");
    row["step"] = step;
    row["calls"] = recording.launches[step];
    if (profile.variant->steps[step].sizes && !profile.atTypicalSizes)
      for (const char *field : {"tiles", "flops", "bytes"})
        row.erase(field);
    row["seconds"] = recording.steps[step];
    rows.push_back(std::move(row));
  }
  if (onCpu && threads > 1)
    rows.push_back(otherRow("waiting for threads", "wait", recording.waiting));
  if (!onCpu) {
    rows.push_back(otherRow("transfer to device", "transfer", recording.upload));
    rows.push_back(otherRow("transfer from device", "transfer", recording.download));
  }
  rows.push_back(otherRow("dispatch", "dispatch", profile.dispatch));
  return rows;
}

static Json listSpans(const Profile &profile) {
  const Variant &variant = *profile.variant;
  Json spans = Json::array();
  for (const Recording::Span &span : profile.recording.spans) {
    Json entry = {{"track", span.track}, {"start", span.start}, {"seconds", span.seconds}};
    switch (span.activity) {
    case Recording::Activity::Kernel:
      entry["name"] = variant.steps[span.index].name;
      entry["step"] = span.index;
      break;
    case Recording::Activity::Upload:
      entry["name"] =
          "upload " +
          (span.index < variant.inputs.size() ? variant.inputs[span.index].name : "the seed");
      break;
    case Recording::Activity::Download:
      entry["name"] = "download " + variant.outputs[span.index].name;
      break;
    }
    spans.push_back(std::move(entry));
  }
  return spans;
}

std::string toJson(const Profile &profile, const Module &module) {
  std::string_view text = module.file->manifestJson;
  const Json manifest = Json::parse(text.begin(), text.end());
  const Json &variant = manifest["variants"][profile.variant->index];
  const Program &program = module.program();
  Json report = {{"format", 1},
                 {"device", program.deviceName()},
                 {"threads", program.threads()},
                 {"runs", profile.runs},
                 {"unprofiled", profile.unprofiled},
                 {"scaled", profile.scaled},
                 {"rows", listRows(profile, variant, module.file->manifest.device == "cpu",
                                   program.threads())},
                 {"elided", variant.contains("elided") ? variant["elided"] : Json::array()},
                 {"spans", listSpans(profile)}};
  return report.dump(-1, ' ', false, Json::error_handler_t::replace);
}

} // namespace tenon::runtime
