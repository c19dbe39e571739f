// Prints the generated part of docs/operators.md, from the importer's own tables. With `limits`, it
// prints the table of limits in docs/formats.md.
#include "compiler/onnx/operators/Operators.h"

using namespace tenon::onnx;

static void printLimits(llvm::raw_ostream &out) {
  out << "| What | At most |\n|---|---|\n";
  const std::pair<const char *, int64_t> rows[] = {
      {"Nodes, with functions inlined and loops unrolled", limits::nodes},
      {"The primitive operations that they become, and the operands of those", limits::primitives},
      {"Trips of a loop that has to be unrolled; tensors in a sequence", limits::steps},
      {"Subgraphs and function calls inside one another", limits::nesting},
      {"Reshapes, transposes and slices of one another, with nothing computed between",
       limits::views},
      {"Rank", limits::rank},
      {"An open size, or the trips of a loop", tenon::largestSize},
      {"Elements of one tensor", limits::elements},
      {"A window's size, stride, dilation or padding; heads; groups; a resized extent",
       limits::size},
      {"Scalar operations to compute the tensors that decide shapes", limits::foldingWork},
      {"Bytes of those tensors, and of tables such as Resize's", limits::foldingBytes},
      {"Bytes of all sparse initializers made dense, beyond 1,000 for each byte of their values",
       limits::sparseBytes}};
  for (auto [what, limit] : rows)
    out << llvm::formatv("| {0} | {1:N} |\n", what, limit);
}

static void printOperators(llvm::raw_ostream &out) {
  out << "\n## Supported operators\n\nThe newest known opset is " << newestOpset << ".\n";
  for (const Family &family : allFamilies()) {
    out << "\n### " << family.title << "\n";
    std::vector<std::string> plain;
    std::string table;
    for (const Operator &it : family.operators) {
      if (it.known.empty() && it.note.empty())
        plain.push_back(it.name.str());
      else
        table += llvm::formatv("| {0} | {1} | {2} |\n", it.name, it.known, it.note);
    }
    if (!plain.empty())
      out << "\n" << llvm::join(plain, ", ") << "\n";
    if (!table.empty())
      out << "\n| Operator | Inputs that must be known | Notes |\n|---|---|---|\n" << table;
  }
}

int main(int count, char **words) {
  (count > 1 && llvm::StringRef(words[1]) == "limits" ? printLimits : printOperators)(llvm::outs());
}
